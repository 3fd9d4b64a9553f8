"""Image motion from a gyro."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce

import cv2
import numpy as np
from numpy.typing import ArrayLike

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.motion.bias import BiasFilter
from hdst_tracker_ros.motion.camera import Camera
from hdst_tracker_ros.motion.history import History

LONGEST_GAP = 0.075
"""Seconds between samples. A drone's turn rate cannot be interpolated over more."""
LONGEST_EXTRAPOLATION = 0.03
"""Seconds past the newest sample, or before the oldest, for which its rate is held."""
FASTEST = 100.0
"""Rad/s. No gyro reads more, so such a sample is corrupt."""
LESSON = 0.39
"""Seconds of frames that go into one measurement of the bias."""
EAGER_LESSONS = 12
"""After this many, only every third is studied, which saves time."""
LESSON_POINTS = 100
"""The most that are kept of a frame."""
GRID = (8, 6)


@dataclass(frozen=True)
class Turn:
    """The camera's rotation between two frames. Call it with (n, 2) pixels of the earlier to get those of the later."""

    camera: Camera
    R_later_from_earlier: np.ndarray
    start: float
    end: float
    """Seconds on the camera's clock."""
    sigma: float = 0.0
    """The standard deviation of the motion that it predicts, in pixels at the image's centre. It leaves out travel."""

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        return self.camera.pixels(self.camera.rays(pixels) @ self.R_later_from_earlier.T)


class Gyro:
    """Buffers turn rates, integrates them between image stamps, and learns their bias.

    `R_camera_from_imu` takes vectors from the IMU's frame to the optical frame, and may be set later.
    `time_offset` is the seconds added to IMU stamps to reach the camera's clock. `bias` is the initial bias in the
    IMU's frame, in rad/s. After each `turn` or `rotation`, `problem` says why there was none, or is empty.
    """

    def __init__(
        self, R_camera_from_imu: ArrayLike | None = None, time_offset: float = 0.0, bias: ArrayLike = (0, 0, 0)
    ) -> None:
        initial = np.array(bias, dtype=np.float64)
        if initial.shape != (3,) or not np.isfinite(initial).all() or not math.isfinite(time_offset):
            raise InputError("the IMU's bias must be three finite numbers, and its time offset finite")
        self.R_camera_from_imu = np.eye(3) if R_camera_from_imu is None else np.array(R_camera_from_imu, dtype=float)
        mounting = self.R_camera_from_imu
        if not (mounting.shape == (3, 3) and np.allclose(mounting @ mounting.T, np.eye(3), atol=1e-3)):
            raise InputError("the IMU's mounting must be a 3x3 rotation matrix")
        if np.linalg.det(mounting) < 0:
            raise InputError("the IMU's mounting is a reflection, not a rotation")
        self.time_offset = time_offset
        self.problem = ""
        self._filter = BiasFilter(initial)
        self._homework: Callable[[], None] | None = None
        self._history: History[tuple[float, float, float]] = History()
        self._lesson: list[tuple[Turn, np.ndarray]] = []
        self._lessons = 0

    @property
    def bias(self) -> np.ndarray:
        """The present estimate, in rad/s in the IMU's frame."""
        return self._bias.value.copy()

    @property
    def _bias(self) -> BiasFilter:
        self.catch_up()
        return self._filter

    def catch_up(self) -> None:
        """Study now what `learn` has left, which takes milliseconds. Otherwise the next use of the bias does."""
        homework, self._homework = self._homework, None
        if homework:
            homework()

    def add(self, time: float, rate: Sequence[float] | np.ndarray) -> None:
        """Take one sample: seconds on the IMU's clock and rad/s in its frame. Late or corrupt ones are dropped."""
        x, y, z = rate
        if abs(x) + abs(y) + abs(z) < FASTEST:
            self._history.add(time, (x, y, z))

    def rotation(self, start: float, end: float) -> np.ndarray | None:
        """R_later_from_earlier of the optical frame between two times on the camera's clock, or None. Never waits."""
        start, end = start - self.time_offset, end - self.time_offset
        times, rates = self._history.times, self._history.values
        span = slice(max(bisect_right(times, start) - 1, 0), bisect_left(times, end) + 1)
        self.problem = self._check(times[span], start, end)
        if self.problem:
            return None
        R_imu = integrate(np.array(times[span]) - start, np.array(rates[span]) - self._bias.value, end - start)
        return self.R_camera_from_imu @ R_imu.T @ self.R_camera_from_imu.T

    def turn(self, camera: Camera, start: float, end: float) -> Turn | None:
        """How the pixels of the frame stamped `start` move by the frame stamped `end`, or None."""
        rotation = self.rotation(start, end)
        if rotation is None:
            return None
        unmeasured = max(end - self.time_offset - self._history.times[-1], 0)
        variance = self._bias.covariance.trace() / 3 * (end - start) ** 2 + (0.02 * _angle(rotation)) ** 2
        # An angular acceleration of 10 rad/s^2 is ordinary for a drone.
        variance += (5 * unmeasured**2) ** 2
        return Turn(camera, rotation, start, end, camera.focal * math.sqrt(variance))

    def learn(self, turn: Turn, before: np.ndarray, after: np.ndarray) -> None:
        """Refine the bias from (n, 2) pixels that really moved from `before` to `after` during the latest `turn`.

        Call it for every frame. It only keeps the points until it has LESSON seconds of them, and measures their
        noise itself. Points that are few, bunched or noisy cannot tell rotation from travel, and teach nothing.
        """
        if turn.end - turn.start < 1e-3:
            return
        if self._lesson and self._lesson[0][0].camera.size != turn.camera.size:
            self._lesson.clear()
        pairs = np.hstack([before, after])[:: len(before) // LESSON_POINTS + 1]
        self._lesson.append((turn, pairs[(np.abs(pairs) < 1e6).all(axis=1)]))
        duration = sum(each.end - each.start for each, _ in self._lesson)
        if duration >= LESSON:
            self._lessons += 1
            if self._lessons <= EAGER_LESSONS or self._lessons % 3 == 0:
                self._homework = partial(_study, self._bias, self._lesson, self.R_camera_from_imu, duration)
            self._lesson = []

    def _check(self, times: list[float], start: float, end: float) -> str:
        if not self._history.times:
            return "No IMU samples have arrived."
        if not start <= end:
            return "The images' stamps go backward."
        if end - times[-1] > LONGEST_EXTRAPOLATION:
            return self._slowness() or f"The newest IMU sample is {end - times[-1]:.3f} s older than the image."
        if times[0] - start > LONGEST_EXTRAPOLATION:
            return f"The oldest IMU sample is {times[0] - start:.3f} s newer than the image."
        gap = max((later - earlier for earlier, later in zip(times, times[1:], strict=False)), default=0.0)
        if gap > LONGEST_GAP:
            return self._slowness() or f"The IMU has a gap of {gap:.2f} s."
        return ""

    def _slowness(self) -> str:
        periods = np.diff(self._history.times[-10:])
        if len(periods) < 2 or np.median(periods) <= LONGEST_GAP:
            return ""
        return f"The IMU runs at {1 / np.median(periods):.1f} Hz, and at least {1 / LONGEST_GAP:.0f} Hz is needed."


def _study(bias: BiasFilter, lesson: list[tuple[Turn, np.ndarray]], mounting: np.ndarray, duration: float) -> None:
    turns, frames = zip(*lesson, strict=True)
    camera, pairs, counts = turns[-1].camera, np.concatenate(frames), [len(frame) for frame in frames]
    if not len(pairs):
        return
    earlier = np.split(camera.rays(pairs[:, :2]), np.cumsum(counts)[:-1])
    predicted = np.concatenate([rays @ t.R_later_from_earlier.T for rays, t in zip(earlier, turns, strict=True)])
    drifts = (camera.rays(pairs[:, 2:]) - predicted) / np.repeat([t.end - t.start for t in turns], counts)[:, None]
    cells = (pairs[:, :2] / camera.size * GRID).astype(int).clip(0, np.subtract(GRID, 1)) @ (1, GRID[0])
    rate = _angle(reduce(np.matmul, [t.R_later_from_earlier for t in reversed(turns)])) / duration
    bias.update(predicted @ mounting, drifts @ mounting, cells, rate, duration)


def integrate(times: np.ndarray, rates: np.ndarray, duration: float) -> np.ndarray:
    """R_earlier_from_later of a body from time 0 to `duration`, given (n, 3) rates about its own axes.

    Rates are linear between the samples and constant beyond them.
    """
    edges = np.concatenate([[0], times[(times > 0) & (times < duration)], [duration]])
    middles, lengths = (edges[1:] + edges[:-1]) / 2, edges[1:] - edges[:-1]
    steps = np.array([np.interp(middles, times, axis) * lengths for axis in rates.T]).T.copy()
    rotation = np.eye(3)
    for step in steps:
        rotation = rotation.dot(cv2.Rodrigues(step)[0])
    return rotation


def _angle(rotation: np.ndarray) -> float:
    return math.acos(min(max((rotation.trace() - 1) / 2, -1), 1))
