"""Finds the image with exactly the stamp of each detections message, whichever of the two comes first."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from hdst_tracker_ros.config import InputConfig
from hdst_tracker_ros.events import DetectionsEvent, Event, ImageEvent, nanoseconds
from hdst_tracker_ros.pipeline.shrinking import halved

MOST_IMAGES = 256
MOST_WAITING = 32
MOST_MEMORY = 400 << 20
WHOLE_IMAGES, WHOLE_MEMORY = 4, 24 << 20
"""Past both, the images that wait are halved, so a detector that is slow or has stopped does not fill the memory."""


class Frame(NamedTuple):
    number: int
    """Which detections message this is, from 1."""
    detections: DetectionsEvent
    image: ImageEvent | None


class Pairing:
    """Frames leave in the order of their detections. Without a camera only the first ones wait."""

    def __init__(self, config: InputConfig) -> None:
        self.newest_image: ImageEvent | None = None
        self._keep, self._wait = nanoseconds(config.max_detector_delay), nanoseconds(config.max_image_wait)
        self._images: dict[int, ImageEvent] = {}
        self._waiting: deque[tuple[int, DetectionsEvent]] = deque()
        self._count = 0
        self._camera_is_alive = True

    def add(self, event: Event) -> None:
        if isinstance(event, DetectionsEvent):
            self._count += 1
            self._waiting.append((self._count, event))
        elif isinstance(event, ImageEvent):
            self.newest_image, self._camera_is_alive = event, True
            older = [one for one in self._images.values() if abs(event.stamp - one.stamp) <= self._keep]
            size = max(event.nbytes, 1)
            older = older[-min(1 + MOST_MEMORY // size, MOST_IMAGES - 1) :]
            crowded = len(older) >= max(WHOLE_IMAGES, WHOLE_MEMORY // size)
            self._images = {one.stamp: one for one in [*(map(halved, older) if crowded else older), event]}

    def ready(self, now: int | None) -> Iterator[Frame]:
        """The frames that need wait no longer at this arrival time. None means that nothing more will come."""
        while self._waiting:
            number, detections = self._waiting[0]
            image = self._images.get(detections.stamp)
            if image is not None:
                self._images = {stamp: one for stamp, one in self._images.items() if stamp > image.stamp}
            elif self._may_still_come(detections.stamp):
                if now is not None and abs(now - detections.arrival) < self._wait and len(self._waiting) < MOST_WAITING:
                    return
                self._camera_is_alive = False
            self._waiting.popleft()
            yield Frame(number, detections, image)

    def _may_still_come(self, stamp: int) -> bool:
        newest = self.newest_image
        return self._camera_is_alive and stamp != 0 and (newest is None or 0 < newest.stamp < stamp)


def pair(events: Iterable[Event], config: InputConfig) -> Iterator[Frame]:
    """The frames of a whole recording."""
    pairing = Pairing(config)
    for event in events:
        pairing.add(event)
        yield from pairing.ready(event.arrival)
    yield from pairing.ready(None)
