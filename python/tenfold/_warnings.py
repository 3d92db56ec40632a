"""Warnings that point at the caller's own line."""

import inspect
import warnings
from collections.abc import Iterable


def warn(message: str) -> None:
    frame = inspect.currentframe()
    level = 1
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
        level += 1
    warnings.warn(message, stacklevel=level)


def warn_of_unused(options: Iterable[str]) -> None:
    for option in options:
        warn(f"{option} has no effect in tenfold")
