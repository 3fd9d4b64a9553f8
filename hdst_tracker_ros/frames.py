"""What both trackers ask of a frame that a caller passes in."""

from __future__ import annotations

import math

import numpy as np

from hdst_tracker_ros.errors import InputError


def size_of(image: np.ndarray) -> tuple[int, int]:
    """The width and height of an image that can be tracked in."""
    if image.dtype != np.uint8 or image.shape[2:] not in ((), (3,)) or image.ndim < 2 or not image.size:
        raise InputError(f"image must be BGR or grey uint8, not {image.dtype} of shape {image.shape}")
    return image.shape[1], image.shape[0]


def check_time(time: float, last: float | None) -> None:
    if not math.isfinite(time) or (last is not None and time <= last):
        raise InputError(f"time must be finite and rise, but {time} follows {last}; reset() to go back")
