"""Tracks drawn on an image."""

from __future__ import annotations

import colorsys
from collections import deque
from collections.abc import Callable
from typing import Protocol

import cv2
import numpy as np

from hdst_tracker_ros.boxes import centres
from hdst_tracker_ros.tracks import Tracks

TRAIL = 1.5
"""Seconds."""
TRAIL_STEP = 0.1
LONGEST_CLASS = 12
_GOLDEN = 0.6180339887
"""Hues this far apart never bunch, so neighbouring ids look different."""
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_BLACK = (0, 0, 0)
_STATES = {"tracking": (120, 255, 120), "predicted": (0, 210, 255), "lost": (100, 100, 255)}
Colour = tuple[int, int, int]


class Chosen(Protocol):
    """The single target."""

    @property
    def id(self) -> int: ...

    @property
    def state(self) -> str: ...


def colour(track_id: int) -> Colour:
    """BGR, and always the same for an id."""
    red, green, blue = colorsys.hsv_to_rgb(track_id * _GOLDEN % 1, 0.75, 255)
    return round(blue), round(green), round(red)


def label(track_id: int, kind: object) -> str:
    """A class that is only a number is left out, as it would read as a second id."""
    name = str(kind)[:LONGEST_CLASS]
    return f"{track_id} {name}" if any(map(str.isalpha, name)) else str(track_id)


class Painter:
    """Draws frame after frame. Trails are of the objects' own motion, so they lie still on the ground."""

    def __init__(self, pause: Callable[[], None] = lambda: None) -> None:
        """`pause` is called for each track, so that drawing can give way to other work."""
        self._pause, self._time = pause, -np.inf
        self._paths: dict[int, deque[tuple[float, complex]]] = {}

    def draw(self, image: np.ndarray, tracks: Tracks, target: Chosen | None = None) -> np.ndarray:
        """A copy of a BGR image with each track's box, label and trail, and the target's mark and state.

        A box that is only predicted shows only its corners.
        """
        canvas, pen = image.copy(), _Pen(image, self._pause)
        for track_id, trail in zip(tracks.ids.tolist(), self._trails(tracks), strict=True):
            self._pause()
            if np.abs(trail[0] - trail[-1]).max() > 3:
                cv2.polylines(canvas, [_pixels(trail)], False, colour(track_id), pen.thickness)
        pen.tracks(canvas, tracks)
        if target and target.state in _STATES:
            for box in tracks.boxes[tracks.ids == target.id]:
                x, y, radius = _pixels(np.r_[centres(box), 0.5 * np.hypot(*box[2:]) + 8 * pen.thickness]).tolist()
                for ink, width in ((_BLACK, 4), (_STATES[target.state], 2)):
                    cv2.circle(canvas, (x, y), radius, ink, width * pen.thickness, cv2.LINE_AA)
            pen.tag(canvas, f"target {target.id}: {target.state}", 0, 0, _STATES[target.state], 1.6)
        return canvas

    def _trails(self, tracks: Tracks) -> list[np.ndarray]:
        now, before, self._time = tracks.time, self._time, tracks.time
        old, self._paths, trails = self._paths if 0 <= now - before < TRAIL else {}, {}, []
        for track_id, centre, velocity in zip(
            tracks.ids.tolist(), centres(tracks.boxes), tracks.velocities.tolist(), strict=True
        ):
            self._pause()
            path = self._paths[track_id] = old.get(track_id) or deque([(now, 0j)] * 2)
            here = path[-1][1] + complex(*velocity) * (now - path[-1][0])
            if path[-1][0] - path[-2][0] < TRAIL_STEP:
                path.pop()
            path.append((now, here))
            while len(path) > 2 and now - path[0][0] > TRAIL:
                path.popleft()
            trails.append(centre + np.array([place - here for _, place in path]).view(float).reshape(-1, 2))
        return trails


class _Pen:
    def __init__(self, image: np.ndarray, pause: Callable[[], None]) -> None:
        self._pause = pause
        self.thickness, self._scale = max(1, round(max(image.shape) / 900)), max(0.35, max(image.shape) / 2600)

    def tracks(self, canvas: np.ndarray, tracks: Tracks) -> None:
        corners = _pixels(np.hstack([tracks.boxes[:, :2], tracks.boxes[:, :2] + tracks.boxes[:, 2:]])).tolist()
        for track_id, kind, box, seen in zip(tracks.ids.tolist(), tracks.classes, corners, tracks.seen, strict=True):
            self._pause()
            left, top, right, bottom = box
            ink = colour(track_id)
            if seen:
                cv2.rectangle(canvas, (left, top), (right, bottom), ink, self.thickness)
            else:
                across, down = (right - left) // 4, (bottom - top) // 4
                brackets = [
                    np.array([(x + dx, y), (x, y), (x, y + dy)], np.int32)
                    for x, dx in ((left, across), (right, -across))
                    for y, dy in ((top, down), (bottom, -down))
                ]
                cv2.polylines(canvas, brackets, False, ink, self.thickness)
            self.tag(canvas, label(track_id, kind), left, top, ink)

    def tag(self, canvas: np.ndarray, text: str, left: int, bottom: int, ink: Colour, larger: float = 1) -> None:
        text, scale = text.encode("ascii", "replace").decode().replace("\0", "?"), larger * self._scale
        (width, height), _ = cv2.getTextSize(text, _FONT, scale, self.thickness)
        base = max(bottom, height + 3)
        cv2.rectangle(canvas, (left, base - height - 3), (left + width + 1, base + 1), ink, cv2.FILLED)
        cv2.putText(canvas, text, (left + 1, base - 2), _FONT, scale, _BLACK, self.thickness, cv2.LINE_AA)


def _pixels(values: np.ndarray) -> np.ndarray:
    return values.clip(-1e4, 3e4).round().astype(np.int32)
