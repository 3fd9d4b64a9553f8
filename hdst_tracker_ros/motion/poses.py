"""Rigid poses, and the drone's pose at an image's stamp."""

from __future__ import annotations

import math
from bisect import bisect_left
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.motion.history import History

LONGEST_GAP = 0.5
LONGEST_EXTRAPOLATION = 0.12
"""Seconds past the newest pose for which its motion is continued: enough for odometry at 10 Hz."""
SHORTEST_BASELINE = 0.02
"""Seconds. Poses that were stamped in a burst are too close together to give a velocity."""


@dataclass(frozen=True, eq=False)
class Pose:
    """Maps a child frame's coordinates to its parent's: `world_from_body @ body_from_camera` is `world_from_camera`."""

    rotation: np.ndarray
    """(3, 3)."""
    translation: np.ndarray
    """(3,) metres."""

    @classmethod
    def from_quaternion(cls, xyzw: ArrayLike, translation: ArrayLike = (0, 0, 0)) -> Pose:
        xyzw, translation = np.array(xyzw, dtype=np.float64), np.array(translation, dtype=np.float64)
        if xyzw.shape != (4,) or translation.shape != (3,) or not _is_pose(xyzw, translation):
            raise InputError(f"a pose needs a unit x, y, z, w quaternion and a finite place, not {xyzw}, {translation}")
        sine = math.hypot(*xyzw[:3])
        return cls(cv2.Rodrigues(xyzw[:3] * (2 * math.atan2(sine, xyzw[3]) / (sine or 1)))[0], translation)

    def __matmul__(self, other: Pose) -> Pose:
        return Pose(self.rotation @ other.rotation, self.rotation @ other.translation + self.translation)

    def inverse(self) -> Pose:
        return Pose(self.rotation.T, -self.rotation.T @ self.translation)


class PoseBuffer:
    """The latest odometry. After each `at`, `problem` says why there was no pose, or is empty."""

    def __init__(self) -> None:
        self._history: History[tuple[np.ndarray, np.ndarray]] = History()
        self.problem = ""

    def add(self, time: float, translation: np.ndarray, xyzw: np.ndarray) -> None:
        """Take world_from_body at `time` seconds. Late or corrupt poses are dropped."""
        if _is_pose(xyzw, translation):
            self._history.add(time, (xyzw, translation))

    def at(self, time: float) -> Pose | None:
        """world_from_body at `time`, interpolated, or None. Never waits."""
        times, poses = self._history.times, self._history.values
        last = min(bisect_left(times, time), len(times) - 1)
        first = max(last - 1, 0)
        self.problem = self._check(time, first, last)
        if self.problem:
            return None
        if time > times[last]:
            first = max(bisect_left(times, times[last] - SHORTEST_BASELINE) - 1, 0)
        earlier, later = Pose.from_quaternion(*poses[first]), Pose.from_quaternion(*poses[last])
        span = times[last] - times[first]
        if span == 0 or (time > times[last] and span < SHORTEST_BASELINE):
            return later
        share = (time - times[first]) / span
        turn = cv2.Rodrigues(earlier.rotation.T @ later.rotation)[0]
        place = earlier.translation + share * (later.translation - earlier.translation)
        return Pose(earlier.rotation @ cv2.Rodrigues(share * turn)[0], place)

    def _check(self, time: float, first: int, last: int) -> str:
        times = self._history.times
        if not times:
            return "No usable odometry has arrived."
        if time - times[-1] > LONGEST_EXTRAPOLATION:
            return f"The newest odometry is {time - times[-1]:.2f} s older than the image."
        if times[0] - time > SHORTEST_BASELINE:
            return f"The oldest odometry is {times[0] - time:.2f} s newer than the image."
        if times[last] - times[first] > LONGEST_GAP and time != times[last]:
            return f"The odometry has a gap of {times[last] - times[first]:.2f} s."
        return ""


def _is_pose(xyzw: np.ndarray, translation: np.ndarray) -> bool:
    return abs(math.hypot(*xyzw) - 1) < 0.05 and math.isfinite(math.hypot(*translation))
