"""Runs that go on while their caller does something else."""

import functools
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

Callback = Callable[[list[Any], Any, str], object]


@functools.cache
def _executor(process: int) -> ThreadPoolExecutor:
    """The child of a `fork` has none of its parent's threads, so each process has its own."""
    return ThreadPoolExecutor(os.cpu_count(), "tenfold")


def start(run: Callable[[], list[Any]], callback: Callback, user_data: Any) -> None:
    """The callback gets the outputs and an empty text, or no outputs and the message of the error."""

    def outcome() -> tuple[list[Any], str]:
        try:
            return run(), ""
        except Exception as error:
            return [], str(error) or type(error).__name__

    def work() -> None:
        outputs, message = outcome()
        try:
            callback(outputs, user_data, message)
        except Exception as error:
            # Nobody waits for this thread's result, so the error would be lost.
            sys.excepthook(type(error), error, error.__traceback__)

    _executor(os.getpid()).submit(work)
