"""A recording in the style of the EuRoC MAV data set: a camera, its calibration and an IMU, without boxes."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import yaml
from scipy.spatial.transform import Rotation

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.events import CameraInfoEvent, Event, ImageEvent, ImuEvent, StaticTransformEvent
from hdst_tracker_ros.io.files import read_text
from hdst_tracker_ros.io.frames import read_frames

_NAMES = ("camera.yaml", "frame_stamps_ns.txt", "imu.csv", "video.mp4")
_MODELS = {"radial-tangential": "plumb_bob", "radtan": "plumb_bob", "equidistant": "equidistant"}
_CAMERA, _IMU = "camera_optical", "imu_link"


def is_euroc(path: Path) -> bool:
    return (path / "imu.csv").is_file()


def euroc_events(folder: Path) -> Iterator[Event]:
    """In the order of their stamps. The camera's published mounting, T_BS, becomes a static transform."""
    calibration, frame_stamps, samples, video = (folder / name for name in _NAMES)
    stamps = [stamp for stamp, _ in _read_stamped(frame_stamps, 0)]
    imu = [
        ImuEvent(stamp=stamp, arrival=stamp, frame_id=_IMU, angular_velocity=np.array(rate))
        for stamp, rate in _read_stamped(samples, 3)
    ]
    setup = _read_calibration(calibration, min(stamps[0], imu[0].stamp))
    return heapq.merge(setup, imu, _images(video, stamps), key=lambda event: event.arrival)


def _images(video: Path, stamps: list[int]) -> Iterator[Event]:
    frames = read_frames(video)
    for count, stamp in enumerate(stamps):
        if (frame := next(frames, None)) is None:
            raise InputError(f"{video} has {count} frames, but there are {len(stamps)} stamps")
        yield ImageEvent.from_pixels(frame, stamp=stamp, arrival=stamp, frame_id=_CAMERA)
    if next(frames, None) is not None:
        raise InputError(f"{video} has more frames than the {len(stamps)} stamps")


def _read_stamped(path: Path, count: int) -> list[tuple[int, list[float]]]:
    """Each line's nanoseconds, which a float would round, and its next `count` numbers."""
    rows: list[tuple[int, list[float]]] = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip() or line.startswith("#"):
            continue
        first, *rest = line.split(",")
        try:
            stamp, values = int(first), [float(text) for text in rest[:count]]
            good = len(values) == count and math.isfinite(sum(values)) and 0 <= stamp < 2**31 * 10**9
        except ValueError:
            good = False
        if not good:
            expected = "whole nanoseconds" + (", then rad/s about x, y and z" if count else "")
            raise InputError(f"{path} line {number}: expected {expected}, got {line[:60]!r}")
        if rows and stamp < rows[-1][0]:
            raise InputError(f"{path} line {number}: the stamps go backward")
        rows.append((stamp, values))
    if not rows:
        raise InputError(f"{path} is empty")
    return rows


def _read_calibration(path: Path, stamp: int) -> list[Event]:
    text = read_text(path)
    try:
        fields = yaml.safe_load(text.removeprefix("%YAML:1.0"))
        fx, fy, cx, cy = map(float, fields["intrinsics"])
        width, height = map(int, fields["resolution"])
        name, d = fields["distortion_model"], np.array(fields["distortion_coefficients"], dtype=float).ravel()
        if name not in _MODELS:
            raise ValueError(f"distortion_model '{name}' is not one of {', '.join(_MODELS)}")
        k = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
        info = CameraInfoEvent(
            stamp=stamp,
            arrival=stamp,
            frame_id=_CAMERA,
            size=(width, height),
            k=k,
            d=np.append(d, 0) if _MODELS[name] == "plumb_bob" and len(d) == 4 else d,
            distortion_model=_MODELS[name],
            p=np.column_stack([k, np.zeros(3)]),
        )
        if "T_BS" not in fields:
            return [info]
        imu_from_camera = np.array(fields["T_BS"]["data"], dtype=float).reshape(4, 4)
        if not (np.abs(imu_from_camera) < 1e3).all() or abs(np.linalg.det(imu_from_camera[:3, :3]) - 1) > 0.01:
            raise ValueError("T_BS is not a rotation and a translation")
        mounting = StaticTransformEvent(
            stamp=stamp,
            arrival=stamp,
            frame_id=_IMU,
            child_frame_id=_CAMERA,
            translation=imu_from_camera[:3, 3],
            rotation=Rotation.from_matrix(imu_from_camera[:3, :3]).as_quat(),
        )
        return [info, mounting]
    except KeyError as error:
        raise InputError(f"{path} has no {error}") from None
    except (yaml.YAMLError, TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{path} is not a EuRoC camera calibration: {error}") from None
