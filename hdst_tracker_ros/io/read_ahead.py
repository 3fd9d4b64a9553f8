"""Reads and decodes a recording's next frame on another thread, while the caller tracks this one."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from weakref import WeakValueDictionary

import numpy as np

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.events import Event, ImageEvent

MOST_EVENTS = 1000


class _Decoder:
    """Pixels that were made ahead are given once, so that an image which is kept stays as small as it came."""

    def __init__(self, decode: Callable[[], np.ndarray]) -> None:
        self._decode, self._ready = decode, list[np.ndarray]()

    def prepare(self) -> None:
        with suppress(InputError):  # It is raised again when the image is asked for.
            self._ready.append(self._decode())

    def __call__(self) -> np.ndarray:
        return self._ready.pop() if self._ready else self._decode()


def read_ahead(read: Callable[[], Iterable[Event]], needs_image: type[Event]) -> Generator[Event, None, None]:
    """The events of `read`. An image is decoded ahead once an event of the type `needs_image` has its stamp."""
    batches = _batches(read, needs_image)
    with ThreadPoolExecutor(1, "reader") as reader:
        following = reader.submit(next, batches, None)
        try:
            while (batch := following.result()) is not None:
                following = reader.submit(next, batches, None)
                yield from batch
        finally:
            reader.submit(batches.close)  # SQLite must be closed by the thread that opened it.


def _batches(read: Callable[[], Iterable[Event]], needs_image: type[Event]) -> Generator[list[Event], None, None]:
    """Each ends with an image that was decoded, or with its second image."""
    batch: list[Event] = []
    decoders, images = WeakValueDictionary[int, _Decoder](), 0
    for event in read():
        if isinstance(event, ImageEvent):
            decoders[event.stamp] = made = _Decoder(event.decode)
            event, images = replace(event, decode=made), images + 1
        batch.append(event)
        if decoder := decoders.pop(event.stamp, None) if isinstance(event, needs_image) else None:
            decoder.prepare()
        if decoder or images > 1 or len(batch) >= MOST_EVENTS:
            yield batch
            batch, images = [], 0
    yield batch
