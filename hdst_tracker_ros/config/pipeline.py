"""The parameters of the pipeline and the node around the trackers."""

from __future__ import annotations

import math
from dataclasses import dataclass

from hdst_tracker_ros.config.declaration import Section, parameter
from hdst_tracker_ros.errors import InputError


@dataclass(frozen=True)
class PipelineConfig(Section):
    """Which tracker runs, and how its target is chosen."""

    tracker: str = parameter(
        "hdst",
        "hdst follows all that is detected, anchorformer one chosen target, and both does the two together.",
        choices=("hdst", "anchorformer", "both"),
    )
    max_selection_delay: float = parameter(
        2.5, "Seconds for which a target can still be chosen on an image. Longer costs memory; 0 saves time.", 0.0, 10.0
    )


@dataclass(frozen=True)
class InputConfig(Section):
    """How detections are paired with images and placed in them."""

    max_detector_delay: float = parameter(
        0.6, "Seconds for which an image is kept for its detections. Longer costs memory.", 0.0, 10.0
    )
    max_image_wait: float = parameter(
        0.1,
        "Seconds for which detections wait for an image that is slower than they are. Longer adds latency.",
        0.0,
        10.0,
    )
    detector_timeout: float = parameter(
        0.4,
        "Seconds without detections, or for the target without images, until tracks are stale. Keep it above a period.",
        0.01,
        60.0,
    )
    detector_size: tuple[int, int] = parameter(
        (0, 0), "The network's width and height, if boxes come in its pixels. Zeros mean the image's pixels.", 0, 16384
    )
    detector_fit: str = parameter(
        "letterbox",
        "How the image was fitted into detector_size: padded on both sides, padded right and below, or stretched.",
        choices=("letterbox", "corner", "stretch"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(self.detector_size) and not all(self.detector_size):
            raise InputError(f"parameter detector_size needs both a width and a height, not {list(self.detector_size)}")


@dataclass(frozen=True)
class MotionConfig(Section):
    """The camera's calibration, the IMU and the ground."""

    image_rectified: bool = parameter(
        False, "The images are rectified, so camera_info's P describes them, not K and D."
    )
    use_imu: bool = parameter(True, "Predict the image's motion from the gyro when there is one.")
    imu_rotation: tuple[float, float, float, float] = parameter(
        (0.0, 0.0, 0.0, 0.0),
        "The quaternion x, y, z, w that takes IMU vectors to the camera's optical frame. Zeros mean ask /tf_static.",
        -1.0,
        1.0,
    )
    imu_time_offset: float = parameter(0.0, "Seconds added to IMU stamps to reach the camera's clock.", -1e10, 1e10)
    imu_bias: tuple[float, float, float] = parameter(
        (0.0, 0.0, 0.0),
        "The gyro's bias at the start, in rad/s about the IMU's axes. It is refined in flight.",
        -1.0,
        1.0,
    )
    ground_height: float = parameter(0.0, "The flat ground's z in the odometry's frame, in metres.", -1e4, 1e4)
    predict_to_now: bool = parameter(
        False, "Move tracks from the image's time to the detections' arrival, to hide the delay. Boxes get less exact."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        length = math.hypot(*self.imu_rotation)
        if length and abs(length - 1) > 0.02:
            raise InputError(
                f"parameter imu_rotation must be a unit quaternion or zeros, but its length is {length:.3g}"
            )


@dataclass(frozen=True)
class NodeConfig(Section):
    """The live node's parameters. Replay ignores them."""

    autostart: bool = parameter(True, "Configure and activate at start. Turn it off under a lifecycle manager.")
    max_backlog: int = parameter(
        10, "Frames that may queue under overload before the oldest are dropped. More adds latency.", 1, 100
    )
    max_backlog_time: float = parameter(
        0.04, "Seconds of work on older frames that the newest may wait for. 0 tracks only the newest.", 0.0, 60.0
    )
