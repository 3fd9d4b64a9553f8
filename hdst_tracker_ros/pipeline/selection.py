"""Turns an operator's box, point or track id into an object on an image."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hdst_tracker_ros.boxes import area, iou
from hdst_tracker_ros.detections import Detections
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.events import SECOND, SelectionEvent
from hdst_tracker_ros.motion.geometry import predict
from hdst_tracker_ros.pipeline.album import MOST_IMAGES, NEAR, Album, Shot
from hdst_tracker_ros.tracks import Tracks

SAME_OBJECT = 0.5
"""The overlap at which two boxes are taken to hold one object."""
CURRENT = 6 * SECOND // 10
"""How long before an image a track may have been reported, and still be looked for in it."""


class Sighting(NamedTuple):
    """What the detector, and HDST-GNN if it runs, made of one image."""

    stamp: int
    detections: Detections
    tracks: Tracks


class Choice(NamedTuple):
    shot: Shot
    box: np.ndarray | None
    """None for a point that is on nothing known."""
    track_id: int | None = None
    label: int | str = ""


class Selector:
    def __init__(self, album: Album, span: int) -> None:
        self._album, self._span = album, span + CURRENT
        self._sightings: deque[Sighting] = deque(maxlen=MOST_IMAGES)

    def clear(self) -> None:
        self._sightings.clear()

    def add(self, sighting: Sighting) -> None:
        while self._sightings and not 0 <= sighting.stamp - self._sightings[0].stamp <= self._span:
            self._sightings.popleft()
        self._sightings.append(sighting)

    def choose(self, event: SelectionEvent) -> Choice:
        """InputError gives the reason for a refusal."""
        if sum(means is not None for means in (event.box, event.point, event.track_id)) != 1:
            raise InputError("give exactly one of a box, a point and a track id")
        shot = self._album.find(event.stamp)
        if event.track_id is not None:
            if choice := self._by_id(event.track_id, shot):
                return choice
            raise InputError(f"no track with id {event.track_id} was seen on that image or just before it")
        if event.box is not None:
            return self._by_box(_numbers(event.box, "box", "x, y, width, height"), shot)
        return self._by_point(_numbers(event.point, "point", "x, y"), shot)

    def _by_id(self, track_id: int, shot: Shot) -> Choice | None:
        """The track where it was last seen. A predicted box would teach the tracker whatever hides the object."""
        for stamp, _, tracks in reversed(self._sightings):
            if stamp <= shot.image.stamp + NEAR and len(row := tracks[(tracks.ids == track_id) & tracks.seen]):
                try:
                    return Choice(self._album.find(stamp), row.boxes[0], track_id, row.classes[0].item())
                except InputError:
                    continue
        return None

    def _by_box(self, box: np.ndarray, shot: Shot) -> Choice:
        if not Detections.from_arrays([box]).usable()[0]:
            raise InputError(f"the box of {box[2]:g} by {box[3]:g} pixels has no size, or is far outside the image")
        tracks = self._tracks_on(shot)
        overlaps = iou(tracks.boxes, box)
        if overlaps.max(initial=0) < SAME_OBJECT:
            return Choice(shot, box)
        return Choice(shot, box, tracks.ids[overlaps.argmax()].item(), tracks.classes[overlaps.argmax()].item())

    def _by_point(self, point: np.ndarray, shot: Shot) -> Choice:
        tracks = self._tracks_on(shot)
        for index in _around(point, tracks.boxes):
            if choice := self._by_id(tracks.ids[index].item(), shot):
                return choice
        if sighting := self._sighting_before(shot, 2 * NEAR):
            found = sighting.detections
            for index in _around(point, found.boxes):
                return Choice(self._album.find(sighting.stamp), found.boxes[index], None, found.classes[index].item())
        return Choice(shot, None)

    def _tracks_on(self, shot: Shot) -> Tracks:
        time, sighting = shot.moment.time / SECOND, self._sighting_before(shot, CURRENT)
        return predict(sighting.tracks, time) if sighting else Tracks.empty(time)

    def _sighting_before(self, shot: Shot, within: int) -> Sighting | None:
        return next((one for one in reversed(self._sightings) if 0 <= shot.image.stamp - one.stamp <= within), None)


def _numbers(values: Sequence[float] | None, name: str, meaning: str) -> np.ndarray:
    numbers = np.asarray(values, float)
    if numbers.shape != (meaning.count(",") + 1,) or not np.isfinite(numbers).all():
        raise InputError(f"a {name} must be the finite numbers {meaning}")
    return numbers


def _around(point: np.ndarray, boxes: np.ndarray) -> list[int]:
    """The boxes that hold the point, smallest first."""
    inside = ((boxes[:, :2] <= point) & (point <= boxes[:, :2] + boxes[:, 2:])).all(axis=1).nonzero()[0]
    return inside[area(boxes[inside]).argsort(kind="stable")].tolist()
