"""The most that an input may be. The node drops what is past them and says so, and the command line refuses it."""

from __future__ import annotations

from hdst_tracker_ros.errors import InputError

MOST_DETECTIONS = 50_000
"""In one frame. Of fewer, the best-scoring `max_objects` are tracked."""
MOST_PIXELS = 50_000_000
SLOWEST_FRAME_RATE, FASTEST_FRAME_RATE = 0.001, 1000.0
LONGEST_NAME = 256
"""Bytes of a class id or a frame id. The rest is cut off."""


def check_image_size(width: int, height: int) -> None:
    if width * height > MOST_PIXELS or max(width, height) > 32_000:
        raise InputError(
            f"a {width}x{height} image is past the limit of {MOST_PIXELS // 10**6} megapixels and 32000 a side"
        )


def check_detection_count(count: int) -> None:
    if count > MOST_DETECTIONS:
        raise InputError(f"{count} detections in one frame are past the limit of {MOST_DETECTIONS}")


def check_frame_rate(rate: float) -> None:
    if not SLOWEST_FRAME_RATE <= rate <= FASTEST_FRAME_RATE:
        raise InputError(
            f"a frame rate of {rate:g} is past the limits of {SLOWEST_FRAME_RATE:g} to {FASTEST_FRAME_RATE:g}"
        )
