"""A thread for pictures, which works only while the tracker does not."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

SHARE = 0.2
"""Of one core. Pictures that cost more are made of fewer frames."""
LEFT_OVER = 0.1
"""Seconds after which an order that no other has replaced is the last for a while."""


class Studio:
    """Python runs one thread at a time, so a busy painter would take half of the tracker's time."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn, self._thread, self._free = warn, ThreadPoolExecutor(1, "painter"), Event()
        self._free.set()
        self._order: Callable[[], None] | None = None
        self._job: Future[None] | None = None
        self._ordered_at = self._rested_at = 0.0

    def order(self, work: Callable[[], None]) -> None:
        """It takes the place of one that has not been started."""
        self._order, self._ordered_at = work, time.monotonic()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Around the tracker's work. A picture starts right after its frame, when the next is furthest off."""
        self._free.clear()
        began = time.monotonic()
        try:
            yield
        finally:
            self._free.set()
        if self._job and self._job.done():
            if error := self._job.exception():
                self._warn(f"Tracks cannot be drawn: {error}.")
            self._job = None
        if self._order and not self._job and time.monotonic() >= self._rested_at:
            if not 0 < began - self._ordered_at < LEFT_OVER:
                self._job, self._order = self._thread.submit(self._work, self._order), None

    def give_way(self) -> None:
        """The painter calls this between small steps."""
        if not self._free.is_set():
            self._free.wait()

    def close(self) -> None:
        self._thread.shutdown()

    def _work(self, order: Callable[[], None]) -> None:
        began, used = time.monotonic(), time.thread_time()
        order()
        self._rested_at = began + (time.thread_time() - used) / SHARE
