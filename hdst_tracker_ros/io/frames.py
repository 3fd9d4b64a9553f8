"""Frames on disk: a folder of images, or a video."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.io.files import in_numeric_order
from hdst_tracker_ros.io.images import compressed_size
from hdst_tracker_ros.limits import check_image_size

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"}
VIDEO_SUFFIXES = {".mp4", ".avi", ".mov", ".mkv", ".webm", ".m4v", ".mpg", ".mpeg", ".ts"}
USUAL_FRAME_RATE = 30.0


def image_files(folder: Path) -> list[Path]:
    files = [p for p in folder.iterdir() if p.suffix.lower() in IMAGE_SUFFIXES and not p.name.startswith(".")]
    return in_numeric_order(files)


def is_video(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() in VIDEO_SUFFIXES


def is_image_folder(path: Path) -> bool:
    return path.is_dir() and bool(image_files(path))


def first_with_frames(*paths: Path) -> Path | None:
    return next((path for path in paths if path.is_file() or is_image_folder(path)), None)


def read_frames(path: Path, length: int | None = None, skipped: int = 0) -> Iterator[np.ndarray]:
    """BGR frames, one at a time: all of them, or exactly `length` after the `skipped` ones."""
    frames = map(_read_image, image_files(path)[skipped:]) if path.is_dir() else islice(_decoded(path), skipped, None)
    count = 0
    for frame in islice(frames, length):
        count += 1
        yield frame
    if length is not None and count < length:
        raise InputError(f"{path} ends after {count} frames, but the sequence has {length}")


def count_and_rate(path: Path, expected: int | None = None) -> tuple[int, float | None]:
    """How many frames there are, and for a video how many a second."""
    if path.is_dir():
        return len(image_files(path)), None
    video = _open_video(path)
    count, rate = int(video.get(cv2.CAP_PROP_FRAME_COUNT)), video.get(cv2.CAP_PROP_FPS) or None
    if count != expected and not (expected is None and _ends_at(video, count)):  # The container's count is an estimate.
        count = sum(iter(_open_video(path).grab, False))
    return count, rate


def frame_size(path: Path) -> tuple[int, int]:
    """The width and height of the first frame."""
    height, width = next(read_frames(path, 1)).shape[:2]
    return width, height


def _read_image(file: Path) -> np.ndarray:
    data = np.fromfile(file, np.uint8)
    _check_size(file, compressed_size(SimpleNamespace(data=data.data)) or (0, 0))
    image = cv2.imdecode(data, cv2.IMREAD_COLOR) if len(data) else None
    if image is None:
        raise InputError(f"{file} is not an image that OpenCV can read")
    _check_size(file, image.shape[1::-1])
    return image


def _check_size(path: Path, size: Sequence[float]) -> None:
    try:
        check_image_size(*map(int, size))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _ends_at(video: cv2.VideoCapture, count: int) -> bool:
    return count > 0 and video.set(cv2.CAP_PROP_POS_FRAMES, count - 1) and video.grab() and not video.grab()


def _decoded(path: Path) -> Iterator[np.ndarray]:
    video = _open_video(path)
    try:
        while (frame := video.read())[0]:
            yield frame[1]
    finally:
        video.release()


def _open_video(path: Path) -> cv2.VideoCapture:
    video = cv2.VideoCapture(str(path.absolute()))  # FFmpeg takes "10:30.mp4" for a URL.
    if not video.isOpened():
        raise InputError(f"{path} is not a video that OpenCV can read")
    _check_size(path, (video.get(cv2.CAP_PROP_FRAME_WIDTH), video.get(cv2.CAP_PROP_FRAME_HEIGHT)))
    return video


class VideoWriter:
    """An MPEG-4 video of BGR frames, all brought to the size of the first."""

    def __init__(self, path: Path, frame_rate: float) -> None:
        self._path, self._frame_rate = path, frame_rate
        self._video: cv2.VideoWriter | None = None

    def write(self, frame: np.ndarray) -> None:
        if self._video is None:
            self._size = width, height = frame.shape[1], frame.shape[0]
            self._video = cv2.VideoWriter(
                str(self._path), cv2.VideoWriter.fourcc(*"mp4v"), self._frame_rate, self._size
            )
            if not self._video.isOpened():
                raise InputError(f"OpenCV cannot write a {width}x{height} video to {self._path}")
        self._video.write(cv2.resize(frame, self._size))

    def close(self) -> None:
        if self._video is not None:
            self._video.release()


def write_video(path: Path, frames: Iterable[np.ndarray], frame_rate: float) -> None:
    with closing(VideoWriter(path, frame_rate)) as video:
        for frame in frames:
            video.write(frame)
