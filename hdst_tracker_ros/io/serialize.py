"""Events as the bytes of ROS messages, to write in a bag or to publish. It needs no ROS."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from hdst_tracker_ros import events
from hdst_tracker_ros.io import messages
from hdst_tracker_ros.io.detection_cdr import pack_detections
from hdst_tracker_ros.io.images import image_fields

INTERFACES = Path(__file__).parent / "interfaces"
"""PACKAGE/NAME.msg for the messages that rosbags, or a ROS made from wheels, does not have."""


class Serialized(NamedTuple):
    topic: str
    """Relative to the drone's namespace."""
    type: str
    data: bytes
    arrival: int


@cache
def typestore() -> Typestore:
    """Every message that we read. Humble and Jazzy agree on all of them."""
    store = get_typestore(Stores.ROS2_JAZZY)
    types = {}
    for file in INTERFACES.glob("*/*.msg"):
        types.update(get_types_from_msg(file.read_text(), f"{file.parent.name}/msg/{file.stem}"))
    store.register(types)
    return store


def serialize(stream: Iterable[events.Event], image_format: str = "raw") -> Iterator[Serialized]:
    """One message for each event. `image_format` is raw, jpeg or png."""
    transforms = []
    for event in stream:
        if isinstance(event, events.DetectionsEvent):
            data = pack_detections(event.stamp, event.frame_id, event.detections)
            yield Serialized("detections", messages.DETECTIONS, data, event.arrival)
            continue
        if isinstance(event, events.StaticTransformEvent):
            transforms.append(_transform(event))  # The topic keeps only its last message, so each repeats the others.
            topic, message = "tf_static", _new(messages.TRANSFORMS, transforms=transforms)
        elif isinstance(event, events.ImageEvent):
            topic, message = "image" if image_format == "raw" else "image/compressed", _image(event, image_format)
        elif isinstance(event, events.CameraInfoEvent):
            topic, message = "camera_info", _camera_info(event)
        elif isinstance(event, events.ImuEvent):
            topic, message = "imu", _imu(event)
        elif isinstance(event, events.OdometryEvent):
            topic, message = "odometry", _odometry(event)
        else:
            raise TypeError(f"no message carries a {type(event).__name__}")
        name = message.__msgtype__
        yield Serialized(topic, name, bytes(typestore().serialize_cdr(message, name)), event.arrival)


def _new(name: str, *values: Any, **fields: Any) -> Any:
    return typestore().types[name](*values, **fields)


def _geometry(name: str, *values: Any) -> Any:
    return _new(f"geometry_msgs/msg/{name}", *values)


def _header(event: events.Event) -> Any:
    stamp = _new("builtin_interfaces/msg/Time", *divmod(event.stamp, events.SECOND))
    return _new("std_msgs/msg/Header", stamp, event.frame_id)


def _image(event: events.ImageEvent, image_format: str) -> Any:
    pixels = event.decode()
    if image_format == "raw":
        return _new(messages.IMAGE, _header(event), **image_fields(pixels), data=pixels.ravel())
    data = cv2.imencode(f".{image_format}", pixels)[1].ravel()
    return _new(messages.COMPRESSED_IMAGE, _header(event), f"bgr8; {image_format} compressed bgr8", data)


def _camera_info(event: events.CameraInfoEvent) -> Any:
    x, y, width, height = event.roi
    return _new(
        messages.CAMERA_INFO,
        header=_header(event),
        width=event.size[0],
        height=event.size[1],
        distortion_model=event.distortion_model,
        **{name: np.asarray(getattr(event, name), float).ravel() for name in "dkrp"},
        binning_x=event.binning[0],
        binning_y=event.binning[1],
        roi=_new("sensor_msgs/msg/RegionOfInterest", x, y, height, width, False),
    )


def _imu(event: events.ImuEvent) -> Any:
    absent = np.array([-1.0] + [0.0] * 8)
    return _new(
        messages.IMU,
        header=_header(event),
        orientation=_geometry("Quaternion", 0, 0, 0, 1),
        orientation_covariance=absent,
        angular_velocity=_geometry("Vector3", *event.angular_velocity),
        angular_velocity_covariance=np.zeros(9),
        linear_acceleration=_geometry("Vector3", 0, 0, 0),
        linear_acceleration_covariance=absent,
    )


def _odometry(event: events.OdometryEvent) -> Any:
    pose = _geometry("Pose", _geometry("Point", *event.translation), _geometry("Quaternion", *event.rotation))
    still = _geometry("Twist", *[_geometry("Vector3", 0, 0, 0)] * 2)
    return _new(
        messages.ODOMETRY,
        header=_header(event),
        child_frame_id=event.child_frame_id,
        pose=_geometry("PoseWithCovariance", pose, np.zeros(36)),
        twist=_geometry("TwistWithCovariance", still, np.zeros(36)),
    )


def _transform(event: events.StaticTransformEvent) -> Any:
    pose = _geometry("Transform", _geometry("Vector3", *event.translation), _geometry("Quaternion", *event.rotation))
    return _geometry("TransformStamped", _header(event), event.child_frame_id, pose)
