"""A recorded sequence, seen again by a camera that turns."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

import cv2
import numpy as np

from hdst_tracker_ros.boxes import centres, extent
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.io.rows import usable_rows
from hdst_tracker_ros.io.sequence import Sequence
from hdst_tracker_ros.io.target_sequence import TargetSequence
from hdst_tracker_ros.motion.camera import Camera
from hdst_tracker_ros.simulation.attitude import Attitude, generated_rotations
from hdst_tracker_ros.simulation.detector import Detector
from hdst_tracker_ros.simulation.exposure import expose, homography
from hdst_tracker_ros.simulation.flight import Flight
from hdst_tracker_ros.simulation.imu import Imu
from hdst_tracker_ros.simulation.limits import check_range

GREY = (128, 128, 128)
_CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])


def shake(
    sequence: Sequence,
    attitude: Attitude,
    frame_rate: float | None = None,
    *,
    seed: int = 0,
    exposure: float = 0.0,
    detector: Detector | None = None,
    imu: Imu | None = None,
) -> Flight:
    """Turn a sequence's frames and boxes by `attitude`, such as `recorded_attitude(path, seconds)`.

    The focal length is half the frame's width. Every nth frame is kept, for the n that comes nearest to
    `frame_rate`. The detections are the sequence's own, unless it has none or a `detector` is given.
    """
    if sequence.image_size is None:
        raise InputError(f"{sequence.name} cannot be shaken without its frame size; give imWidth and imHeight")
    check_range("the exposure", exposure, 0, 1)
    camera = Camera.pinhole(sequence.image_size, sequence.image_size[0] / 2)
    step = _step(sequence, frame_rate)
    times = np.arange(0, sequence.length, step) / sequence.frame_rate
    rotations, rate = attitude(times), sequence.frame_rate / step

    def turned(rows: np.ndarray | None) -> np.ndarray:
        rows = np.empty((0, 8)) if rows is None else rows[(rows[:, 0] - 1) % step == 0]
        return turn_rows(np.column_stack([(rows[:, 0] - 1) // step + 1, rows[:, 1:]]), camera, rotations)

    def images() -> Iterator[np.ndarray]:
        for time, image in zip(times, islice(sequence.images() or (), 0, None, step), strict=False):
            if image.shape[1::-1] != camera.size:
                image = cv2.resize(image, camera.size, interpolation=cv2.INTER_AREA)
            yield expose(partial(turn_image, image, camera), camera, attitude, time, exposure)

    truth = turned(sequence.truth)
    if detector is None and sequence.detections is not None:
        detections = turned(sequence.detections)
    else:
        detections = (detector or Detector()).detect(truth, rate, camera.size, np.random.default_rng([seed, 6]))
    frames = None if sequence.frames is None else images
    return Flight(camera, rate, times, truth, detections, attitude, imu or Imu(), frames, seed=seed)


def shake_target(sequence: TargetSequence, attitude: Attitude | None, seed: int = 0) -> Flight:
    """The same for one target, with no detections. Without an attitude the frames are left as they are."""
    if sequence.truth is None or np.isnan(sequence.truth[0]).any():
        raise InputError(f"{sequence.name} needs true boxes, from its first frame on")
    height, width = next(sequence.images()).shape[:2]
    camera, times = Camera.pinhole((width, height), width / 2), np.arange(sequence.length) / sequence.frame_rate
    turning, ones = attitude or partial(generated_rotations, vigour=0), np.ones(sequence.length)
    rotations, rows = turning(times), usable_rows(np.column_stack([ones.cumsum(), ones, sequence.truth, ones, ones]))

    def images() -> Iterator[np.ndarray]:
        return (turn_image(image, camera, turn) for image, turn in zip(sequence.images(), rotations, strict=True))

    truth, frames = (turn_rows(rows, camera, rotations), images) if attitude else (rows, sequence.images)
    return Flight(camera, sequence.frame_rate, times, truth, rows[:0], turning, Imu(), frames, seed=seed)


def with_detections(sequence: Sequence, seed: int = 0) -> Sequence:
    """The sequence, with a simulated detector's boxes if it has none of its own. Without truth, each frame is empty."""
    if sequence.detections is not None:
        return sequence
    if sequence.truth is None or not len(sequence.truth):
        return replace(sequence, detections=np.empty((0, 8)))
    truth, rng = usable_rows(sequence.truth), np.random.default_rng([seed, 6])
    size = sequence.image_size or tuple(extent(truth[:, 2:6]))
    return replace(sequence, detections=Detector().detect(truth, sequence.frame_rate, size, rng))


def turn_rows(rows: np.ndarray, camera: Camera, R_rest_from_camera: np.ndarray) -> np.ndarray:
    """(n, 8) rows as the turned camera sees them, given one rotation a frame.

    A box becomes the upright box around its four corners. Rows whose centres leave the view are dropped.
    """
    rows = usable_rows(rows)
    boxes = rows[:, None, 2:6]
    points = np.concatenate([centres(boxes), boxes[..., :2] + boxes[..., 2:] * _CORNERS], axis=1)
    rays = camera.rays(points - 0.5).reshape(-1, 5, 3) @ R_rest_from_camera[rows[:, 0].astype(int) - 1]
    points = camera.pixels(rays).reshape(-1, 5, 2) + 0.5
    low, high = points.min(axis=1), points.max(axis=1)
    in_view = ((points[:, 0] >= 0) & (points[:, 0] < camera.size)).all(axis=1)
    return np.column_stack([rows[:, :2], low, high - low, rows[:, 6:]])[in_view]


def turn_image(image: np.ndarray, camera: Camera, R_rest_from_camera: np.ndarray) -> np.ndarray:
    """The image as the turned pinhole camera sees it, with grey outside the source."""
    source = homography(camera, R_rest_from_camera)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    turned = cv2.warpPerspective(image, source, camera.size, flags=flags, borderValue=GREY)
    # A homography also shows the source, mirrored, to the pixels that look away from it.
    across, down = source[2, 0] * np.arange(camera.size[0]), source[2, 1] * np.arange(camera.size[1]) + source[2, 2]
    if across.min() + down.min() <= 0:
        turned[down[:, None] + across <= 0] = GREY[0]
    return turned


def _step(sequence: Sequence, frame_rate: float | None) -> int:
    if frame_rate is None:
        return 1
    check_range(f"the frame rate for {sequence.name}", frame_rate, 0.01, math.ceil(sequence.frame_rate))
    return max(round(sequence.frame_rate / frame_rate), 1)
