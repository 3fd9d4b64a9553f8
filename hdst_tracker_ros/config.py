"""Every parameter, declared once. ROS declarations, `--params`, the YAML and the reference page come from here."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any

from hdst_tracker_ros.errors import InputError

_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


@dataclass(frozen=True)
class Parameter:
    """A declaration. The default gives the type, and for a tuple the length; the range holds for each element."""

    default: Any
    description: str
    low: float | None = None
    high: float | None = None
    choices: tuple[str, ...] = ()

    @property
    def is_list(self) -> bool:
        return isinstance(self.default, tuple)

    @property
    def kind(self) -> type:
        return type(self.default[0] if self.is_list else self.default)

    @property
    def allowed(self) -> str:
        """What a value must be, in words."""
        if self.choices:
            return f"one of {', '.join(self.choices)}"
        words = _KINDS[self.kind]
        if self.is_list:
            words = f"a list of {len(self.default)} {words.removeprefix('a ')}s"
        return words if self.low is None else f"{words} from {self.low:g} to {self.high:g}"

    def checked(self, name: str, value: Any) -> Any:
        """The value in the declared type, or an InputError that names the parameter."""
        try:
            if not self.is_list:
                return self._element(value)
            if len(value) == len(self.default):
                return tuple(map(self._element, value))
        except (TypeError, ValueError):
            pass
        raise InputError(f"parameter {name} must be {self.allowed}, not {value!r}")

    def _element(self, value: Any) -> Any:
        accepted = {bool: bool, int: Integral, float: Real, str: (str, os.PathLike)}[self.kind]
        if not isinstance(value, accepted) or isinstance(value, bool) != (self.kind is bool):  # type: ignore[arg-type]
            raise TypeError
        value = self.kind(value)
        if (self.low is not None and not self.low <= value <= self.high) or (
            self.choices and value not in self.choices
        ):
            raise ValueError
        return value


def parameter(
    default: Any, description: str, low: float | None = None, high: float | None = None, choices: tuple[str, ...] = ()
) -> Any:
    return field(default=default, metadata={"parameter": Parameter(default, description, low, high, choices)})


@dataclass(frozen=True)
class Section:
    """A group of parameters that are checked on construction."""

    @classmethod
    def declared(cls) -> dict[str, Parameter]:
        return {one.name: one.metadata["parameter"] for one in fields(cls)}

    def __post_init__(self) -> None:
        for name, declaration in self.declared().items():
            object.__setattr__(self, name, declaration.checked(name, getattr(self, name)))


@dataclass(frozen=True)
class HdstConfig(Section):
    """The multi-object tracker's parameters."""

    model: str = parameter("", "A folder written by `hdst train`. Empty means the shipped weights.")
    min_score: float = parameter(
        0.1, "Ignore detections that score less. Lower crowds out good ones; higher loses hidden objects.", 0.0, 1.0
    )
    min_confidence: float = parameter(
        0.5, "Publish a track when it is at least this likely to be right. Higher hides more real objects.", 0.0, 1.0
    )
    min_new_confidence: float = parameter(
        0.8, "The same, for giving a track its id. Lower reports objects sooner, and more false ones.", 0.0, 1.0
    )
    min_new_score: float = parameter(
        0.25, "The mean score that a track needs for its id. Lower lets a lone, lasting false box through.", 0.0, 1.0
    )
    max_lost: float = parameter(
        5.0, "Seconds for which an unseen object may keep its id. Longer costs time and risks a wrong id.", 0.0, 60.0
    )
    max_predicted: float = parameter(
        1.0, "Seconds for which an unseen object's predicted box may be published. 0 publishes none.", 0.0, 60.0
    )
    max_objects: int = parameter(2000, "The most detections used in a frame; the best-scoring are kept.", 1, 20000)
    use_flow: bool = parameter(True, "Measure the camera's motion by optical flow when there are images.")
    use_appearance: bool = parameter(True, "Tell objects apart by their looks when there are images.")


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
        "Seconds without detections after which the tracks are declared stale. Keep it above their period.",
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


SECTIONS: dict[str, type[Section]] = {
    "hdst": HdstConfig,
    "input": InputConfig,
    "motion": MotionConfig,
    "node": NodeConfig,
}
PARAMETERS = {name: one for section in SECTIONS.values() for name, one in section.declared().items()}


def likely_meant(name: str) -> str | None:
    """The parameter of which this name looks like a misspelling."""
    return next(iter(get_close_matches(name, PARAMETERS, n=1, cutoff=0.8)), None)


@dataclass(frozen=True)
class Config:
    """All of the parameters. Outside Python their names are flat."""

    hdst: HdstConfig = field(default_factory=HdstConfig)
    input: InputConfig = field(default_factory=InputConfig)
    motion: MotionConfig = field(default_factory=MotionConfig)
    node: NodeConfig = field(default_factory=NodeConfig)

    @classmethod
    def from_values(cls, values: Mapping[str, Any]) -> Config:
        for name in values:
            if name not in PARAMETERS:
                hint = f"did you mean {meant}?" if (meant := likely_meant(name)) else "`hdst parameters` lists them"
                raise InputError(f"there is no parameter {name}; {hint}")
        sections: dict[str, Any] = {
            key: section(**{name: values[name] for name in section.declared() if name in values})
            for key, section in SECTIONS.items()
        }
        return cls(**sections)

    def values(self) -> dict[str, Any]:
        return {name: value for key in SECTIONS for name, value in vars(getattr(self, key)).items()}
