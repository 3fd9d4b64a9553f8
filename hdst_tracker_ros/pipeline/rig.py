"""The sensors around the image: its calibration, the gyro and odometry, and how they are mounted."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Protocol

import numpy as np

from hdst_tracker_ros.config import MotionConfig
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.events import SECOND, CameraInfoEvent, Event, ImuEvent, OdometryEvent, StaticTransformEvent
from hdst_tracker_ros.motion import geometry
from hdst_tracker_ros.motion.camera import Camera
from hdst_tracker_ros.motion.gyro import Gyro, Turn
from hdst_tracker_ros.motion.horizon import Horizon
from hdst_tracker_ros.motion.poses import Pose, PoseBuffer
from hdst_tracker_ros.pipeline.health import Health
from hdst_tracker_ros.pipeline.result import Witness
from hdst_tracker_ros.pipeline.timeline import Moment
from hdst_tracker_ros.pipeline.transforms import StaticTransforms
from hdst_tracker_ros.tracks import Tracks

LONGEST_LEAD = 1.0
"""Seconds. No box is worth predicting further, and a longer delay usually means that the clocks differ."""


class Motion(Protocol):
    """What a tracker saw of the camera's motion in its last frame."""

    @property
    def measured(self) -> tuple[np.ndarray, np.ndarray] | None: ...

    @property
    def gyro_problem(self) -> str | None: ...


class Rig:
    """Every part is optional. One that has sent nothing is not missed; one that cannot be used is reported."""

    def __init__(self, config: MotionConfig, health: Health) -> None:
        self.info: CameraInfoEvent | None = None
        self.gyro = Gyro(time_offset=config.imu_time_offset, bias=config.imu_bias)
        self.horizon = Horizon()
        self.ground_frame = ""
        self._config, self._health = config, health
        self._camera_from_imu = Pose.from_quaternion(config.imu_rotation) if any(config.imu_rotation) else None
        self._transforms, self._poses = StaticTransforms(), PoseBuffer()
        self._camera: Camera | None = None
        self._camera_source: tuple[object, ...] = ()
        self._camera_frame = ""
        self._imu_frame: str | None = None
        self._body_frame: str | None = None

    def add(self, event: Event) -> None:
        if isinstance(event, ImuEvent) and self._config.use_imu:
            self._imu_frame, rates = event.frame_id, event.angular_velocity.tolist()
            if math.isnan(sum(rates)):
                self._health.warn("The IMU's angular velocity is NaN or marked as absent.", "dropped IMU samples")
            self.gyro.add(event.stamp / SECOND, rates)
            if event.linear_acceleration is not None:
                self.horizon.add(event.linear_acceleration)
        elif isinstance(event, OdometryEvent):
            self.ground_frame, self._body_frame = event.frame_id, event.child_frame_id
            self._poses.add(event.stamp / SECOND, event.translation, event.rotation)
        elif isinstance(event, CameraInfoEvent):
            self.info = event
        elif isinstance(event, StaticTransformEvent):
            try:
                self._transforms.add(event)
            except InputError as error:
                self._health.warn(f"The static transform to '{event.child_frame_id}' is ignored: {error}.")

    def aim(self, frame_id: str, image_size: tuple[int, int] | None) -> None:
        """Prepare for a frame. The camera is built again only when its calibration or the image's size has changed."""
        if (info := self.info) is None:
            return
        self._camera_frame = info.frame_id or frame_id
        arrays = np.concatenate([np.ravel(array) for array in (info.k, info.d, info.r, info.p)])
        source = (info.size, info.distortion_model, info.binning, info.roi, arrays.tobytes(), image_size)
        if source == self._camera_source:
            return
        try:
            self._camera = _plausible(Camera.from_event(info, self._config.image_rectified, image_size))
            self._camera_source = source
        except InputError as error:
            self._camera, self._camera_source = None, ()
            self._health.warn(f"The calibration is not used: {error}.")

    def turn(self, start: float, end: float) -> Turn | None:
        """The gyro's account of the image's motion between two times on the camera's clock."""
        if self._imu_frame is None:
            return None
        if self._camera is None:
            problem = "No camera_info with a calibration has come."
        elif (mounting := self._camera_from_imu or self._transforms.find(self._camera_frame, self._imu_frame)) is None:
            problem = (
                f"/tf_static does not join '{self._imu_frame}' to '{self._camera_frame}', and imu_rotation is not set; "
                "`hdst calibrate` finds it."
            )
        else:
            self.gyro.R_camera_from_imu = mounting.rotation
            if turn := self.gyro.turn(self._camera, start, end):
                return turn
            problem = self.gyro.problem
        self._health.warn(f"Going on without the gyro. {problem}")
        return None

    def turn_between(self, earlier: Moment | None, later: Moment) -> Turn | None:
        """The same between two frames, if both have stamps."""
        if earlier is None or not (earlier.stamped and later.stamped):
            return None
        return self.turn(earlier.time / SECOND, later.time / SECOND)

    def judge(self, turn: Turn | None, motion: Motion, learn: bool = True) -> tuple[Turn | None, Witness | None]:
        """Learn the bias from what the image did. Gives the turn back unless the image contradicts the gyro."""
        if turn is None:
            return None, None
        measured = motion.measured
        witness = Witness(turn, *measured) if measured is not None and len(measured[0]) else None
        if learn and measured is not None:  # Even when distrusted: a large bias may be the reason.
            self.gyro.learn(turn, *measured)
        if motion.gyro_problem:
            self._health.warn(f"The gyro is distrusted: {motion.gyro_problem}.")
            return None, witness
        self._health.counts["frames with the gyro"] += learn
        return turn, witness

    def predict(self, tracks: Tracks, now: float, last_turn: Turn | None) -> Tracks:
        """The tracks at a later time, by the gyro if it gave the `last_turn`."""
        if abs(now - tracks.time) > LONGEST_LEAD:
            delay = now - tracks.time
            self._health.warn(
                f"Tracks are not predicted to now, {delay:.1f} s after their stamp. Do the clocks differ?"
            )
            return tracks
        turn = self.turn(tracks.time, now) if last_turn and now > tracks.time else None
        return geometry.predict(tracks, now, turn, last_turn)

    def locate(self, tracks: Tracks, stamped: bool) -> Tracks:
        """Add bearings, and ground points if the tracks' time is on the odometry's clock."""
        if self._camera is not None:
            tracks = geometry.with_bearings(tracks, self._camera)
        if self._body_frame is None or not stamped:
            return tracks
        if self._camera is None:
            problem = "No camera_info with a calibration has come."
        elif isinstance(pose := self._world_from_camera(self._body_frame, tracks.time), str):
            problem = pose
        else:
            return geometry.with_ground_points(tracks, self._camera, pose, self._config.ground_height)
        self._health.warn(f"There are no ground points. {problem}")
        return tracks

    def project(self, place: np.ndarray, frame_id: str, time: float) -> tuple[float, float]:
        """The pixel of a point in the odometry's frame, or in one that /tf_static joins to the camera's."""
        if self._camera is None:
            raise InputError("no camera_info with a calibration has come")
        pose: Pose | str | None = self._transforms.find(frame_id, self._camera_frame)
        if self._body_frame is not None and frame_id == self.ground_frame.lstrip("/"):
            pose = self._world_from_camera(self._body_frame, time)
        if not isinstance(pose, Pose):
            raise InputError(f"the camera's pose in '{frame_id}' is not known")
        ray = (place - pose.translation) @ pose.rotation
        if not (np.isfinite(ray).all() and ray[2] > 0):
            raise InputError("the point is not in front of the camera")
        x, y = self._camera.pixels(ray[None])[0] + 0.5
        return x, y

    def _world_from_camera(self, body: str, time: float) -> Pose | str:
        """Or why it is not known."""
        if (body_from_camera := self._body_from_camera(body)) is None:
            return f"/tf_static does not join the odometry's '{body}' to '{self._camera_frame}'."
        world_from_body = self._poses.at(time)
        return self._poses.problem if world_from_body is None else world_from_body @ body_from_camera

    def _body_from_camera(self, body: str) -> Pose | None:
        """imu_rotation outranks /tf_static here too, where the IMU's place on the body is known."""
        published = self._transforms.find(body, self._camera_frame)
        if (
            self._camera_from_imu is None
            or (body_from_imu := self._transforms.find(body, self._imu_frame or "")) is None
        ):
            return published
        calibrated = body_from_imu @ self._camera_from_imu.inverse()
        return calibrated if published is None else replace(calibrated, translation=published.translation)


def _plausible(camera: Camera | None) -> Camera | None:
    """Finite numbers can still overflow in a lens's polynomial."""
    if camera is None:
        return None
    if max(np.abs(camera.matrix).max(), np.abs(camera.distortion).max(initial=0)) > 1e7:
        raise InputError("camera_info has coefficients over 1e7")
    if camera.matrix.diagonal()[:2].min() < 2:
        raise InputError("camera_info's focal lengths are not in pixels")
    return camera
