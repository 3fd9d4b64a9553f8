"""A simulated flight: what the drone's sensors would send, and the truth."""

from __future__ import annotations

import heapq
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from hdst_tracker_ros.events import (
    SECOND,
    CameraInfoEvent,
    DetectionsEvent,
    Event,
    ImageEvent,
    ImuEvent,
    OdometryEvent,
    PoseEvent,
    StaticTransformEvent,
    nanoseconds,
)
from hdst_tracker_ros.io.rows import as_detections
from hdst_tracker_ros.io.sequence import by_frame
from hdst_tracker_ros.motion.camera import Camera
from hdst_tracker_ros.simulation.attitude import Attitude, generated_rotations, recorded_attitude
from hdst_tracker_ros.simulation.detector import Detector
from hdst_tracker_ros.simulation.exposure import expose
from hdst_tracker_ros.simulation.imu import Imu
from hdst_tracker_ros.simulation.limits import check_range
from hdst_tracker_ros.simulation.scene import Scene

START = 10 * SECOND
"""The stamp of the first frame."""
WORLD, BODY, CAMERA, IMU = "map", "base_link", "camera_optical", "imu_link"
ODOMETRY_RATE = 50.0
GRAVITY = 9.81
R_BODY_FROM_CAMERA = Rotation.from_euler("ZX", [-90, -150], degrees=True).as_matrix()
"""The body is x forward, y left and z up, and the camera looks forward and 60 degrees down."""
CAMERA_IN_BODY = np.array([0.12, 0.0, -0.05])
LEAST_SHOWN = 0.5
"""The detector misses an object that is more hidden than this."""
MOST_BOXES = 10_000_000
"""All of a flight's are held in memory."""


@dataclass(frozen=True, eq=False)
class Flight:
    """Times are seconds from the first frame. Rows are frame from 1, id, x, y, w, h, score, class, sorted by frame."""

    camera: Camera
    frame_rate: float
    times: np.ndarray
    """(frames,)."""
    truth: np.ndarray
    """(n, 8) rows of the objects whose centres are in view, hidden or not."""
    detections: np.ndarray
    """(m, 8) rows. Their ids are not sent."""
    attitude: Attitude
    """R_world_from_camera."""
    imu: Imu
    images: Callable[[], Iterator[np.ndarray]] | None
    """Makes the BGR frames afresh; None for a flight without any."""
    position: Callable[[np.ndarray], np.ndarray] | None = None
    """The camera's, in metres; None for a flight with no world, and so neither odometry nor gravity."""
    shown: np.ndarray | None = None
    """(n,) the share of each true box that nothing hides, in a rendered scene."""
    ground_points: np.ndarray | None = None
    """(n, 3) where each true object stands, in a rendered scene."""
    detector_delay: float = 0.0
    """Seconds from an image to its detections."""
    seed: int = 0

    def events(self, with_images: bool = True, with_imu: bool = True) -> Iterator[Event]:
        """In the order of arrival. The same flight always gives the same events, and draws each image when asked."""
        streams = [self._setup(), self._imu() if with_imu else (), self._odometry()]
        streams += [self._images() if with_images else (), self._detections()]
        return heapq.merge(*streams, key=lambda event: event.arrival)

    def _setup(self) -> Iterator[Event]:
        k = self.camera.matrix
        for second in np.arange(0, self.times[-1] + 1e-9):
            stamp, p = _stamp(second), np.column_stack([k, np.zeros(3)])
            yield CameraInfoEvent(stamp=stamp, arrival=stamp, frame_id=CAMERA, size=self.camera.size, k=k, p=p)
            if second == 0:
                R_body_from_imu = R_BODY_FROM_CAMERA @ self.imu.R_camera_from_imu
                yield _pose(StaticTransformEvent, 0, BODY, CAMERA, CAMERA_IN_BODY, R_BODY_FROM_CAMERA)
                yield _pose(StaticTransformEvent, 0, BODY, IMU, np.zeros(3), R_body_from_imu)

    def _imu(self) -> Iterator[Event]:
        times, rates = self.imu.measure(self.attitude, self.times[-1], np.random.default_rng([self.seed, 5]))
        forces = GRAVITY * self.attitude(times)[:, 2] @ self.imu.R_camera_from_imu if self.position else repeat(None)
        for time, rate, force in zip(times, rates, forces, strict=False):
            stamp, arrival = _stamp(time - self.imu.time_offset), _stamp(time)
            yield ImuEvent(stamp=stamp, arrival=arrival, frame_id=IMU, angular_velocity=rate, linear_acceleration=force)

    def _odometry(self) -> Iterator[Event]:
        if self.position is None:
            return
        times = np.arange(int(self.times[-1] * ODOMETRY_RATE) + 2) / ODOMETRY_RATE
        bodies = self.attitude(times) @ R_BODY_FROM_CAMERA.T
        for time, place, body in zip(times, self.position(times) - bodies @ CAMERA_IN_BODY, bodies, strict=True):
            yield _pose(OdometryEvent, time, WORLD, BODY, place, body)

    def _images(self) -> Iterator[Event]:
        for time, image in zip(self.times, self.images() if self.images else (), strict=False):
            yield ImageEvent.from_pixels(image, stamp=_stamp(time), arrival=_stamp(time), frame_id=CAMERA)

    def _detections(self) -> Iterator[Event]:
        for time, rows in zip(self.times, by_frame(self.detections, len(self.times)), strict=True):
            found = as_detections(rows)
            arrival = _stamp(time + self.detector_delay)
            yield DetectionsEvent(stamp=_stamp(time), arrival=arrival, frame_id=CAMERA, detections=found)


def generate(
    seed: int = 0,
    seconds: float = 10.0,
    image_size: tuple[int, int] = (960, 540),
    objects: int = 30,
    *,
    frame_rate: float = 30.0,
    vigour: float = 1.0,
    attitude_file: str | Path | None = None,
    exposure: float = 0.006,
    detector: Detector | None = None,
    detector_delay: float = 0.02,
    imu: Imu | None = None,
) -> Flight:
    """A drone that loiters over a rendered town, with about `objects` vehicles and people in view.

    The camera sways with `vigour` (see `generated_rotations`), or as the real flight in `attitude_file` did.
    The default IMU has the body's axes.
    """
    check_range("the seed", seed, 0, math.inf)
    check_range("seconds", seconds, 0.001, 3600)
    check_range("the frame rate", frame_rate, 0.1, 1000)
    check_range("the image's width", image_size[0], 32, 8192)
    check_range("the image's height", image_size[1], 32, 8192)
    check_range("objects", objects, 0, 5000)
    check_range("frames times objects", round(seconds * frame_rate * objects), 0, MOST_BOXES)
    check_range("the exposure", exposure, 0, 1)
    check_range("the detector's delay", detector_delay, 0, 60)
    sway: Attitude = partial(generated_rotations, seed=seed, vigour=vigour)
    if attitude_file is not None:
        sway = recorded_attitude(attitude_file, seconds)
    route = _Route(seed)
    scene = Scene(Camera.pinhole(image_size, 0.7 * image_size[0]), seed, objects)
    times = np.arange(math.ceil(seconds * frame_rate - 1e-9)) / frame_rate

    def attitude(when: np.ndarray) -> np.ndarray:
        return route.heading(when) @ R_BODY_FROM_CAMERA @ sway(when)

    def images() -> Iterator[np.ndarray]:
        for time, eye in zip(times, route.position(times), strict=True):
            yield expose(partial(scene.render, time, eye=eye), scene.camera, attitude, time, exposure)

    truth, shown, ground_points = scene.truth(times, attitude(times), route.position(times))
    rng = np.random.default_rng([seed, 6])
    return Flight(
        camera=scene.camera,
        frame_rate=frame_rate,
        times=times,
        truth=truth,
        detections=(detector or Detector()).detect(truth[shown >= LEAST_SHOWN], frame_rate, image_size, rng),
        attitude=attitude,
        imu=imu or Imu(R_camera_from_imu=R_BODY_FROM_CAMERA.T),
        images=images,
        position=route.position,
        shown=shown,
        ground_points=ground_points,
        detector_delay=detector_delay,
        seed=seed,
    )


class _Route:
    """The drone drifts, climbs and yaws slowly, and keeps the middle of the town in view."""

    def __init__(self, seed: int) -> None:
        self._phases = np.random.default_rng([seed, 7]).uniform(0, 2 * np.pi, 4)

    def heading(self, times: np.ndarray) -> np.ndarray:
        """R_world_from_body, before any sway."""
        return Rotation.from_rotvec(self._waves(times)[:, 3:] * (0, 0, 1)).as_matrix()

    def position(self, times: np.ndarray) -> np.ndarray:
        x, y, height, yaw = self._waves(times).T
        back = height * np.tan(np.radians(30))
        return np.column_stack([x - back * np.cos(yaw), y - back * np.sin(yaw), height])

    def _waves(self, times: np.ndarray) -> np.ndarray:
        """The x and y that it looks at, its height and its yaw."""
        swing = np.sin(times[:, None] * (0.33, 0.27, 0.3, 0.22) + self._phases)
        return swing * (9, 3, 5, 0.4) + (-3, 4, 48, np.pi / 2)


def _stamp(time: float) -> int:
    return START + nanoseconds(time)


def _pose(
    kind: type[PoseEvent], time: float, parent: str, child: str, place: np.ndarray, rotation: np.ndarray
) -> Event:
    stamp, turn = _stamp(time), Rotation.from_matrix(rotation).as_quat()
    return kind(stamp=stamp, arrival=stamp, frame_id=parent, child_frame_id=child, translation=place, rotation=turn)
