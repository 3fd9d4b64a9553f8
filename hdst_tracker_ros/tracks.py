"""What a tracker reports for one frame."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Tracks:
    """One row for each object. The arrays are the caller's to keep."""

    time: float
    """The moment that the boxes describe, in seconds."""
    ids: np.ndarray
    """(n,) from 1. A tracker never gives one id to two objects, even after a reset."""
    classes: np.ndarray
    """(n,) a decaying vote over the detections' classes."""
    confidences: np.ndarray
    """(n,) the probability that the object is in its box."""
    boxes: np.ndarray
    """(n, 4) x, y, w, h in pixels."""
    velocities: np.ndarray
    """(n, 2) of the centre, in pixels a second, net of the camera's motion."""
    image_velocities: np.ndarray
    """(n, 2) of the centre, in pixels a second, as it moves in the image."""
    uncertainties: np.ndarray
    """(n, 4) standard deviations of the centre's x and y, and of w and h, in pixels."""
    ages: np.ndarray
    """(n,) seconds since the object was first detected."""
    seen: np.ndarray
    """(n,) true where a detection backs the box in this frame, false where it is predicted."""
    ended: np.ndarray
    """The ids that ended in this frame and will not return."""
    bearings: np.ndarray | None = None
    """(n, 3) unit vectors to the centres in the camera's optical frame; None without a calibration."""
    ground_points: np.ndarray | None = None
    """(n, 3) in the odometry's frame, NaN where the ray misses the ground; None without odometry."""

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: np.ndarray | slice) -> Tracks:
        """Some of the rows. `ended` stays whole."""
        return replace(self, **{name: rows[index] for name, rows in self._rows().items()})

    def __add__(self, other: Tracks) -> Tracks:
        """These rows and then the other's, with this one's `time` and `ended`."""
        joined: dict[str, Any] = {
            name: np.concatenate([rows, vars(other)[name]]) for name, rows in self._rows().items()
        }
        return replace(self, **joined)

    @classmethod
    def empty(cls, time: float) -> Tracks:
        ids, none, pairs, fours = np.empty(0, np.int64), np.empty(0), np.empty((0, 2)), np.empty((0, 4))
        return cls(time, ids, ids, none, fours, pairs, pairs, fours, none, np.empty(0, bool), ids)

    def _rows(self) -> dict[str, Any]:
        return {name: rows for name, rows in vars(self).items() if name not in ("time", "ended") and rows is not None}
