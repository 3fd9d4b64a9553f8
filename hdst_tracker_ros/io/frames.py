"""Frames on disk: a folder of images, or a video."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.io.files import in_numeric_order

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
    if count != expected:  # The container's count is an estimate.
        count = sum(iter(video.grab, False))
    return count, rate


def frame_size(path: Path) -> tuple[int, int]:
    """The width and height of the first frame."""
    height, width = next(read_frames(path, 1)).shape[:2]
    return width, height


def _read_image(file: Path) -> np.ndarray:
    image = cv2.imread(str(file))
    if image is None:
        raise InputError(f"{file} is not an image that OpenCV can read")
    return image


def _decoded(path: Path) -> Iterator[np.ndarray]:
    video = _open_video(path)
    try:
        while (frame := video.read())[0]:
            yield frame[1]
    finally:
        video.release()


def _open_video(path: Path) -> cv2.VideoCapture:
    video = cv2.VideoCapture(str(path))
    if not video.isOpened():
        raise InputError(f"{path} is not a video that OpenCV can read")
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
