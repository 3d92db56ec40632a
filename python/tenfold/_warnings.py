"""Warnings that point at the caller's own line."""

import inspect
import os
import warnings
from collections.abc import Iterable

_FOLDER = os.path.dirname(__file__) + os.sep


def warn(message: str) -> None:
    frame = inspect.currentframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_FOLDER):
        frame = frame.f_back
        level += 1
    warnings.warn(message, stacklevel=level)


def warn_of_unused(options: Iterable[str]) -> None:
    for option in options:
        warn(f"{option} has no effect in tenfold")
