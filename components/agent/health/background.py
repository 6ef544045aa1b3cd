"""Work that may hang in NVIDIA's driver, kept away from the watcher's loop."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def in_the_background(work: Callable[[], T]) -> Future[T]:
    """Unlike an executor's thread, this one does not keep the watcher from ending."""
    future = Future[T]()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
