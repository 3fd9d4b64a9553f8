"""The last seconds of images in a fixed amount of memory, for a target that is chosen on one of them."""

from __future__ import annotations

import math
from collections import deque
from typing import NamedTuple

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.events import SECOND, ImageEvent
from hdst_tracker_ros.pipeline.shrinking import as_jpeg
from hdst_tracker_ros.pipeline.timeline import Moment

MEMORY = 64 << 20
MOST_IMAGES = 1024
NEAR = SECOND // 20
"""An image that never reached us is stood in for by one that is at most this far from it."""
MOST_STEPS = 25
"""The images that a new target is followed through to reach the newest."""


class Shot(NamedTuple):
    moment: Moment
    image: ImageEvent


class Album:
    """The newest image is kept as it came. The others are shrunk."""

    def __init__(self, span: int) -> None:
        self._span = span
        self._shots: deque[Shot] = deque(maxlen=MOST_IMAGES)
        self._shrunk: ImageEvent | None = None

    @property
    def newest(self) -> Shot | None:
        return self._shots[-1] if self._shots else None

    def clear(self) -> None:
        self._shots.clear()

    def add(self, shot: Shot) -> None:
        shots, now = self._shots, shot.moment.time
        while shots and now - shots[0].moment.time > self._span:
            shots.popleft()
        if shots:
            shots[-1] = shots[-1]._replace(image=self._shrunk or as_jpeg(shots[-1].image))
        self._shrunk = None
        held = sum(one.image.nbytes for one in shots)
        while held > MEMORY:
            held -= shots.popleft().image.nbytes
        shots.append(shot)

    def prepare(self) -> None:
        """Shrink the newest image in spare time, so that the next one need not wait for that."""
        if self._span and self._shots and not self._shrunk:
            self._shrunk = as_jpeg(self._shots[-1].image)

    def find(self, stamp: int) -> Shot:
        """The image with this stamp, or for 0 the newest. InputError says why there is none."""
        if not self._shots:
            raise InputError("no image has come yet")
        oldest, newest = self._shots[0], self._shots[-1]
        if not stamp:
            return newest
        nearest = min(reversed(self._shots), key=lambda one: abs(one.image.stamp - stamp))
        if abs(nearest.image.stamp - stamp) <= NEAR:
            return nearest
        age = (newest.image.stamp - stamp) / SECOND
        if age < 0:
            raise InputError(f"the stamp is {-age:.2f} s later than the newest image's; give the image's own, or 0")
        if stamp < oldest.image.stamp:
            kept = (newest.moment.time - oldest.moment.time) / SECOND
            raise InputError(f"the image is {age:.2f} s old, and only {kept:.2f} s are kept (max_selection_delay)")
        raise InputError(f"the image of {age:.2f} s ago never reached the tracker")

    def after(self, shot: Shot) -> list[Shot]:
        """At most MOST_STEPS later images, evenly spread, that end with the newest."""
        later = [one for one in self._shots if one.moment.time > shot.moment.time]
        return later[:: -max(math.ceil(len(later) / MOST_STEPS), 1)][::-1]
