"""Work that a process must be able to leave behind, since it may never end."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread
from typing import TypeVar

T = TypeVar("T")

_POLL_SECONDS = 0.02


def in_background(work: Callable[[], T]) -> Future[T]:
    """Unlike an executor's, its thread is not waited for when the process exits."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return future


def wait_until(is_ready: Callable[[], bool], end: float) -> bool:
    """Asks at least once. `end` is by `time.monotonic`."""
    while not is_ready():
        if time.monotonic() >= end:
            return False
        time.sleep(_POLL_SECONDS)
    return True
