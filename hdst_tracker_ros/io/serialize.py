"""Events and results as the bytes of ROS messages, to write in a bag or to publish. It needs no ROS."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from hdst_tracker_ros import events
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.io import messages
from hdst_tracker_ros.io.detection_cdr import pack_detections
from hdst_tracker_ros.io.images import image_fields
from hdst_tracker_ros.io.outputs import OUTPUTS, Outputs, Pictures
from hdst_tracker_ros.pipeline import Result

INTERFACES = Path(__file__).parent / "interfaces"
"""PACKAGE/NAME.msg for the messages that rosbags, or a ROS made from wheels, does not have. `own` links to msg/."""


class Serialized(NamedTuple):
    topic: str
    """Relative to the drone's namespace."""
    type: str
    data: bytes
    arrival: int


@cache
def typestore() -> Typestore:
    """Every message that we read or write. Humble and Jazzy agree on all of them."""
    store = get_typestore(Stores.ROS2_JAZZY)
    types = {}
    for file in INTERFACES.glob("*/*.msg"):
        package = "hdst_tracker_ros" if file.parent.name == "own" else file.parent.name
        types.update(get_types_from_msg(file.read_text(), f"{package}/msg/{file.stem}"))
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
            topic, message = "tf_static", new_message(messages.TRANSFORMS, transforms=transforms)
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
        yield Serialized(topic, message.__msgtype__, _bytes(message), event.arrival)


class ResultWriter:
    """What the node would publish for each result, on `topics` or on all of its topics."""

    def __init__(self, topics: Container[str] | None = None) -> None:
        self._topics, self._outputs = OUTPUTS if topics is None else topics, Outputs(new_message)
        self._pictures = Pictures(new_message)

    def __call__(self, result: Result, arrival: int) -> list[Serialized]:
        """`arrival` is when it is published. An image that cannot be decoded is left out."""
        built = list(self._outputs.data(result, result.latency(arrival), self._topics))
        if self._outputs.is_pictured(result):
            with suppress(InputError):
                built.extend(self._pictures(result, self._outputs.target, self._topics))
        return [Serialized(topic, OUTPUTS[topic], _bytes(message), arrival) for topic, message in built]


def new_message(message_type: str, /, **fields: Any) -> Any:
    """A rosbags message, with zeros in the fields that are not given."""
    store = typestore()
    absent = {name: _zero(kind) for name, kind in store.fielddefs[message_type][1] if name not in fields}
    return store.types[message_type](**fields, **absent)


def _zero(field: Any) -> Any:
    form, kind = field
    if form == Nodetype.BASE:
        return "" if kind[0] == "string" else 0
    if form == Nodetype.NAME:
        return new_message(kind)
    (inner_form, inner), length = kind
    if inner_form == Nodetype.NAME or inner[0] == "string":
        return []
    return np.zeros(length if form == Nodetype.ARRAY else 0, inner[0])


def _bytes(message: Any) -> bytes:
    return message if isinstance(message, bytes) else bytes(typestore().serialize_cdr(message, message.__msgtype__))


def _header(event: events.Event) -> Any:
    return messages.header(new_message, event.stamp, event.frame_id)


def _vector(kind: str, values: Any) -> Any:
    return messages.vector(new_message, kind, values)


def _image(event: events.ImageEvent, image_format: str) -> Any:
    pixels = event.decode()
    if image_format == "raw":
        return new_message(messages.IMAGE, header=_header(event), **image_fields(pixels), data=pixels.ravel())
    data, described = cv2.imencode(f".{image_format}", pixels)[1].ravel(), f"bgr8; {image_format} compressed bgr8"
    return new_message(messages.COMPRESSED_IMAGE, header=_header(event), format=described, data=data)


def _camera_info(event: events.CameraInfoEvent) -> Any:
    x, y, width, height = event.roi
    return new_message(
        messages.CAMERA_INFO,
        header=_header(event),
        width=event.size[0],
        height=event.size[1],
        distortion_model=event.distortion_model,
        **{name: np.asarray(getattr(event, name), float).ravel() for name in "dkrp"},
        binning_x=event.binning[0],
        binning_y=event.binning[1],
        roi=new_message("sensor_msgs/msg/RegionOfInterest", x_offset=x, y_offset=y, height=height, width=width),
    )


def _imu(event: events.ImuEvent) -> Any:
    absent, force = np.array([messages.ABSENT] + [0.0] * 8), event.linear_acceleration
    return new_message(
        messages.IMU,
        header=_header(event),
        orientation=_vector("Quaternion", (0, 0, 0, 1)),
        orientation_covariance=absent,
        angular_velocity=_vector("Vector3", event.angular_velocity),
        linear_acceleration=_vector("Vector3", (0, 0, 0) if force is None else force),
        linear_acceleration_covariance=absent if force is None else np.zeros(9),
    )


def _odometry(event: events.OdometryEvent) -> Any:
    position, orientation = _vector("Point", event.translation), _vector("Quaternion", event.rotation)
    pose = new_message("geometry_msgs/msg/Pose", position=position, orientation=orientation)
    pose = new_message("geometry_msgs/msg/PoseWithCovariance", pose=pose)
    return new_message(messages.ODOMETRY, header=_header(event), child_frame_id=event.child_frame_id, pose=pose)


def _transform(event: events.StaticTransformEvent) -> Any:
    translation, rotation = _vector("Vector3", event.translation), _vector("Quaternion", event.rotation)
    pose = new_message("geometry_msgs/msg/Transform", translation=translation, rotation=rotation)
    return new_message(
        "geometry_msgs/msg/TransformStamped", header=_header(event), child_frame_id=event.child_frame_id, transform=pose
    )
