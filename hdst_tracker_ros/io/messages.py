"""ROS messages as events. rclpy's and rosbags' messages have the same fields, so one reader serves both."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from hdst_tracker_ros.events import (
    SECOND,
    CameraInfoEvent,
    Event,
    ImageEvent,
    ImuEvent,
    OdometryEvent,
    StaticTransformEvent,
    split_stamp,
)
from hdst_tracker_ros.io.detection_cdr import unpack_detections
from hdst_tracker_ros.io.images import compressed_size, decode_compressed, decode_raw
from hdst_tracker_ros.io.sensor_cdr import BODIES, unpack_sensor
from hdst_tracker_ros.limits import LONGEST_NAME, check_image_size

DETECTIONS = "vision_msgs/msg/Detection2DArray"
IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
IMU = "sensor_msgs/msg/Imu"
ODOMETRY = "nav_msgs/msg/Odometry"
TRANSFORMS = "tf2_msgs/msg/TFMessage"

INPUTS = {
    "detections": (DETECTIONS,),
    "image": (IMAGE, COMPRESSED_IMAGE),
    "camera_info": (CAMERA_INFO,),
    "imu": (IMU,),
    "odometry": (ODOMETRY,),
    "tf_static": (TRANSFORMS,),
}
"""Each input's name, and the message types that it may have."""
RAW = (DETECTIONS, *BODIES)
ABSENT = -1.0
"""The first element of the covariance of what an IMU does not measure."""

New = Callable[..., Any]
"""Makes a message from its type's name and some of its fields. Arrays of numbers are flat, and of the field's type."""


def to_events(message_type: str, message: Any, arrival: int) -> list[Event]:
    """The events in one message. The types in RAW may come as their bytes, and detections must."""
    if isinstance(message, bytes) and message_type in BODIES:
        message = unpack_sensor(message_type, message)
    return _READERS[message_type](message, arrival)


def stamp_of(time: Any) -> int:
    return time.sec * SECOND + time.nanosec


def header(new: New, stamp: int, frame_id: str) -> Any:
    seconds, fraction = split_stamp(stamp)
    time = new("builtin_interfaces/msg/Time", sec=seconds, nanosec=fraction)
    return new("std_msgs/msg/Header", stamp=time, frame_id=frame_id)


def vector(new: New, kind: str, values: Any) -> Any:
    """A Point, Vector3 or Quaternion of geometry_msgs."""
    return new(f"geometry_msgs/msg/{kind}", **dict(zip("xyzw", map(float, values), strict=False)))


def _when(message: Any, arrival: int) -> dict[str, Any]:
    stamp, frame_id = stamp_of(message.header.stamp), message.header.frame_id[:LONGEST_NAME]
    return {"stamp": stamp, "arrival": arrival, "frame_id": frame_id}


def _image(message: Any, arrival: int) -> list[Event]:
    return [_checked_image(message, arrival, (message.width, message.height), partial(decode_raw, message))]


def _compressed_image(message: Any, arrival: int) -> list[Event]:
    size, decode = compressed_size(message), partial(decode_compressed, message)
    return [_checked_image(message, arrival, size, decode)]


def _checked_image(message: Any, arrival: int, size: tuple[int, int] | None, decode: Callable[[], np.ndarray]) -> Event:
    check_image_size(*size or (0, 0))
    return ImageEvent(**_when(message, arrival), decode=decode, size=size, nbytes=len(message.data))


def _camera_info(message: Any, arrival: int) -> list[Event]:
    roi = message.roi
    event = CameraInfoEvent(
        **_when(message, arrival),
        size=(message.width, message.height),
        k=np.array(message.k, float).reshape(3, 3),
        d=np.array(message.d, float),
        distortion_model=message.distortion_model,
        r=np.array(message.r, float).reshape(3, 3),
        p=np.array(message.p, float).reshape(3, 4),
        binning=(message.binning_x, message.binning_y),
        roi=(roi.x_offset, roi.y_offset, roi.width, roi.height),
    )
    return [event]


def _imu(message: Any, arrival: int) -> list[Event]:
    rates = np.full(3, np.nan) if message.angular_velocity_covariance[0] == ABSENT else _xyz(message.angular_velocity)
    force = None if message.linear_acceleration_covariance[0] == ABSENT else _xyz(message.linear_acceleration)
    return [ImuEvent(**_when(message, arrival), angular_velocity=rates, linear_acceleration=force)]


def _xyz(vector: Any) -> np.ndarray:
    return np.array([vector.x, vector.y, vector.z])


def _pose(message: Any, point: Any, turn: Any) -> dict[str, Any]:
    return {
        "child_frame_id": message.child_frame_id,
        "translation": _xyz(point),
        "rotation": np.array([turn.x, turn.y, turn.z, turn.w]),
    }


def _odometry(message: Any, arrival: int) -> list[Event]:
    pose = message.pose.pose
    return [OdometryEvent(**_when(message, arrival), **_pose(message, pose.position, pose.orientation))]


def _transforms(message: Any, arrival: int) -> list[Event]:
    return [
        StaticTransformEvent(**_when(one, arrival), **_pose(one, one.transform.translation, one.transform.rotation))
        for one in message.transforms
    ]


_READERS: dict[str, Callable[[Any, int], list[Event]]] = {
    DETECTIONS: lambda data, arrival: [unpack_detections(data, arrival)],
    IMAGE: _image,
    COMPRESSED_IMAGE: _compressed_image,
    CAMERA_INFO: _camera_info,
    IMU: _imu,
    ODOMETRY: _odometry,
    TRANSFORMS: _transforms,
}
