"""Frames on disk: a folder of images, or a video."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np

from hdst_tracker_ros.errors import InputError

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp"}


def image_files(folder: Path) -> list[Path]:
    """In the order of the numbers in their names, so that 2 comes before 10."""
    files = [p for p in folder.iterdir() if p.suffix.lower() in IMAGE_SUFFIXES and not p.name.startswith(".")]
    return sorted(files, key=lambda p: ([int(number) for number in re.findall(r"\d+", p.stem)], p.name))


def read_frames(path: Path) -> Iterator[np.ndarray]:
    """BGR frames, one at a time."""
    if path.is_dir():
        for file in image_files(path):
            image = cv2.imread(str(file))
            if image is None:
                raise InputError(f"{file} is not an image that OpenCV can read")
            yield image
        return
    video = _open_video(path)
    try:
        while (frame := video.read())[0]:
            yield frame[1]
    finally:
        video.release()


def count_and_rate(path: Path) -> tuple[int, float | None]:
    """How many frames there are, and for a video how many a second."""
    if path.is_dir():
        return len(image_files(path)), None
    video = _open_video(path)
    return int(video.get(cv2.CAP_PROP_FRAME_COUNT)), video.get(cv2.CAP_PROP_FPS) or None


def _open_video(path: Path) -> cv2.VideoCapture:
    video = cv2.VideoCapture(str(path))
    if not video.isOpened():
        raise InputError(f"{path} is not a video that OpenCV can read")
    return video


def write_video(path: Path, frames: Iterable[np.ndarray], frame_rate: float) -> None:
    """An MPEG-4 video of BGR frames, all brought to the size of the first."""
    video = None
    try:
        for frame in frames:
            if video is None:
                size = frame.shape[1], frame.shape[0]
                video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), frame_rate, size)
                if not video.isOpened():
                    raise InputError(f"OpenCV cannot write a {size[0]}x{size[1]} video to {path}")
            video.write(cv2.resize(frame, size))
    finally:
        if video is not None:
            video.release()
