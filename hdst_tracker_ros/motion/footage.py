"""What calibration needs of a flight: the gyro's samples, and rays matched between pairs of frames."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.integrate import cumulative_trapezoid

from hdst_tracker_ros.boxes import centres
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.events import SECOND, CameraInfoEvent, DetectionsEvent, Event, ImageEvent, ImuEvent
from hdst_tracker_ros.motion.camera import Camera
from hdst_tracker_ros.motion.flow import FEWEST_POINTS, Flow
from hdst_tracker_ros.motion.gyro import LONGEST_GAP

SHORTEST_PAIR, LONGEST_PAIR = 0.09, 0.5
"""Seconds between the frames of a pair. Over less, travel and rotation look too alike."""
MOST_FOLLOWED = 6000
"""Pairs: ten minutes. The rest of a longer recording is not read."""
_NO_BOXES = np.empty((0, 4))


@dataclass(frozen=True, eq=False)
class Pair:
    start: float
    end: float
    before: np.ndarray
    after: np.ndarray
    """(n, 3) unit rays in the optical frame."""


@dataclass(frozen=True, eq=False)
class Footage:
    pairs: list[Pair]
    imu_times: np.ndarray
    """(n,) increasing seconds. Each sensor's times count from its own first stamp."""
    imu_rates: np.ndarray
    """(n, 3) rad/s."""
    origins: float = 0.0
    """The camera's first stamp less the IMU's, in seconds."""
    likely_offsets: tuple[float, ...] = (0.0,)
    """Guesses at the seconds to add to `imu_times` to reach the pairs' times."""

    def covers(self, spans: np.ndarray) -> np.ndarray:
        """Which of (n, 2) spans of the IMU's time have samples throughout."""
        gaps, (first, last) = self._gaps, np.searchsorted(self.imu_times, spans).T
        unbroken = gaps[np.maximum(first - 1, 0)] == gaps[np.minimum(last, len(gaps) - 1)]
        return (first > 0) & (last < len(gaps)) & unbroken

    def mean_rates(self, spans: np.ndarray) -> np.ndarray:
        return np.hstack([np.diff(np.interp(spans, self.imu_times, axis)) for axis in self._angles]) / np.diff(spans)

    @cached_property
    def _gaps(self) -> np.ndarray:
        """How many there are before each sample."""
        return np.concatenate([[0], np.cumsum(np.diff(self.imu_times) > LONGEST_GAP)])

    @cached_property
    def _angles(self) -> np.ndarray:
        return cumulative_trapezoid(self.imu_rates, self.imu_times, axis=0, initial=0).T.copy()


def gather(events: Iterable[Event], rectified: bool = False) -> Footage:
    """Follow the scene through a flight's images, off any detections. `rectified` says that the images are."""
    flow = Flow(area=640 * 400, points=240, careful=True)
    info: CameraInfoEvent | None = None
    camera: Camera | None = None
    followed: list[tuple[int, int, np.ndarray, np.ndarray, np.ndarray]] = []
    boxes: dict[int, np.ndarray] = {}
    images: list[tuple[int, int]] = []
    samples: list[tuple[int, int]] = []
    rates: list[np.ndarray] = []
    for event in events:
        if isinstance(event, CameraInfoEvent):
            info = event
        elif isinstance(event, DetectionsEvent):
            boxes[event.stamp] = event.detections.boxes
        elif isinstance(event, ImuEvent) and np.isfinite(event.angular_velocity).all():
            if _advances(event, samples, "IMU", 0):
                rates.append(event.angular_velocity)
        elif isinstance(event, ImageEvent) and info is not None and _advances(event, images, "image", SHORTEST_PAIR):
            image = event.decode()
            camera = Camera.from_event(info, rectified, (image.shape[1], image.shape[0]))
            if camera is None:
                raise InputError("camera_info is uncalibrated (k[0] is 0); calibrate the camera's intrinsics first")
            matches = flow.update(image, _NO_BOXES)
            if matches is not None and event.stamp - images[-2][0] <= LONGEST_PAIR * SECOND:
                followed.append((images[-2][0], event.stamp, *matches, np.array(list(map(camera.rays, matches)))))
            if len(followed) == MOST_FOLLOWED:
                break
    if camera is None:
        raise InputError("calibration needs stamped images that come after a camera_info, and there are none")
    if len(samples) < 2:
        raise InputError("calibration needs stamped angular velocities from an IMU, and there are none")

    # Detections come after their image, so the objects are taken out only now.
    pairs, first = [], images[0][0]
    for start, end, before, after, rays in followed:
        free = _clear_of(before, boxes.get(start, _NO_BOXES)) & _clear_of(after, boxes.get(end, _NO_BOXES))
        if free.sum() >= FEWEST_POINTS:
            pairs.append(Pair((start - first) / SECOND, (end - first) / SECOND, *rays[:, free]))

    (image_stamps, image_arrivals), (imu_stamps, imu_arrivals) = np.array(images).T, np.array(samples).T
    origins = (first - samples[0][0]) / SECOND
    # The two sensors may share a clock. If they do not, their messages still arrived at about the same time.
    lag = float(np.median(imu_arrivals - imu_stamps) - np.median(image_arrivals - image_stamps)) / SECOND
    return Footage(pairs, (imu_stamps - imu_stamps[0]) / SECOND, np.array(rates), origins, (-origins, lag - origins))


def _clear_of(pixels: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Which pixels are off every box, with a margin for its shadow."""
    return ~(np.abs(pixels[:, None] - centres(boxes)) < 0.75 * boxes[:, 2:]).all(axis=2).any(axis=1)


def _advances(event: Event, seen: list[tuple[int, int]], name: str, least: float) -> bool:
    """Note the stamp and arrival of an event that comes more than `least` seconds after the last one noted."""
    if event.stamp == 0:
        return False
    step = (event.stamp - seen[-1][0]) / SECOND if seen else np.inf
    if step < -1:
        raise InputError(f"the {name} stamps go back by {-step:.1f} s; calibration needs one unbroken recording")
    if step > least:
        seen.append((event.stamp, event.arrival))
    return step > least
