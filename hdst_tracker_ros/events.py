"""The stamped events that the pipeline takes, whether they come from the node, a bag, a sequence or the simulator."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from hdst_tracker_ros.detections import Detections

SECOND = 1_000_000_000
"""In nanoseconds, the unit of every stamp and arrival time."""


def nanoseconds(seconds: float) -> int:
    return round(float(seconds) * SECOND)


def split_stamp(stamp: int) -> tuple[int, int]:
    """As a ROS Time's seconds and nanoseconds. One whose own nanoseconds passed a second may not fit otherwise."""
    seconds = min(stamp // SECOND, 2**31 - 1)
    return seconds, min(stamp - seconds * SECOND, 2**32 - 1)


@dataclass(frozen=True, kw_only=True, eq=False)
class Event:
    stamp: int
    """When it was measured, on the sensor's clock. 0 means that the sender did not say."""
    arrival: int
    """When it reached us, on the node's or the recorder's clock."""
    frame_id: str = ""


@dataclass(frozen=True, kw_only=True, eq=False)
class DetectionsEvent(Event):
    """What the detector found in the image with the same stamp."""

    detections: Detections


@dataclass(frozen=True, kw_only=True, eq=False)
class ImageEvent(Event):
    decode: Callable[[], np.ndarray]
    """Gives (h, w, 3) BGR uint8, which may be read-only. Each call does the work again, and may raise InputError."""
    size: tuple[int, int] | None = None
    """Width and height, where they are known without decoding."""
    nbytes: int = 0
    """The memory that the event holds on to."""

    @classmethod
    def from_pixels(cls, pixels: np.ndarray, *, stamp: int, arrival: int, frame_id: str = "") -> ImageEvent:
        size = (pixels.shape[1], pixels.shape[0])
        return cls(
            stamp=stamp, arrival=arrival, frame_id=frame_id, decode=lambda: pixels, size=size, nbytes=pixels.nbytes
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class CameraInfoEvent(Event):
    """A calibration, with the meanings that sensor_msgs/CameraInfo gives its fields."""

    size: tuple[int, int]
    """Width and height at calibration, before binning and cropping."""
    k: np.ndarray
    """(3, 3) intrinsics of the raw image; zeros when the camera is not calibrated."""
    d: np.ndarray = field(default_factory=lambda: np.zeros(5))
    distortion_model: str = "plumb_bob"
    r: np.ndarray = field(default_factory=lambda: np.eye(3))
    """(3, 3) rotation from the raw camera to the rectified one."""
    p: np.ndarray = field(default_factory=lambda: np.zeros((3, 4)))
    """(3, 4) projection of the rectified image."""
    binning: tuple[int, int] = (0, 0)
    """In x and y; 0 means 1."""
    roi: tuple[int, int, int, int] = (0, 0, 0, 0)
    """x, y, w, h in unbinned pixels; zeros mean the whole image."""

    @property
    def image_size(self) -> tuple[int, int]:
        """Width and height of the images that are sent, after cropping and binning."""
        width, height = self.roi[2:] if all(self.roi[2:]) else self.size
        return width // max(self.binning[0], 1), height // max(self.binning[1], 1)


@dataclass(frozen=True, kw_only=True, eq=False)
class ImuEvent(Event):
    angular_velocity: np.ndarray
    """(3,) rad/s about the axes of `frame_id`; NaN from a sensor that has no gyro."""
    linear_acceleration: np.ndarray | None = None
    """(3,) m/s^2 along the same axes, gravity included; None from a sensor that has no accelerometer."""


@dataclass(frozen=True, kw_only=True, eq=False)
class PoseEvent(Event):
    """Where `child_frame_id` is in `frame_id`: it maps the child's coordinates to the parent's."""

    child_frame_id: str
    translation: np.ndarray
    """(3,) metres."""
    rotation: np.ndarray
    """(4,) quaternion as x, y, z, w."""


class OdometryEvent(PoseEvent):
    """The drone's body in a frame that is fixed to the world, with z up."""


class StaticTransformEvent(PoseEvent):
    """One transform of /tf_static."""


@dataclass(frozen=True, kw_only=True, eq=False)
class SelectionEvent(Event):
    """A target, chosen by one of three means. `stamp` is that of the image it was chosen on; 0 is the newest."""

    box: Sequence[float] | None = None
    """x, y, w, h in pixels."""
    point: Sequence[float] | None = None
    """x, y in pixels."""
    track_id: int | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Tick(Event):
    """Time has passed and nothing came. Only `arrival` has a meaning."""

    stamp: int = 0
