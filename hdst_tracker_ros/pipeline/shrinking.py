"""Images in less memory. Each still decodes to its own size, with less detail."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import cv2
import numpy as np

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.events import ImageEvent

SMALL = 300_000
"""Bytes of an image that is not worth shrinking."""
LONGEST_SIDE = 960
"""Of a JPEG."""

Code = Callable[[np.ndarray], Any]


def halved(image: ImageEvent) -> ImageEvent:
    """At half its width and height, which is quick both ways. One of a byte a pixel or less is left as it is."""
    if image.size is None or image.nbytes <= image.size[0] * image.size[1]:
        return image
    return _shrunk(image, 0.5, np.asarray, np.asarray)


def as_jpeg(image: ImageEvent) -> ImageEvent:
    """Scaled down if it is large. One that came compressed is not worth decoding."""
    if image.size is None or image.nbytes <= image.size[0] * image.size[1] / 2:
        return image
    return _shrunk(
        image,
        LONGEST_SIDE / max(*image.size, LONGEST_SIDE),
        lambda pixels: cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 92])[1],
        lambda jpeg: cv2.imdecode(jpeg, cv2.IMREAD_COLOR),
    )


def _shrunk(image: ImageEvent, scale: float, pack: Code, unpack: Code) -> ImageEvent:
    if image.nbytes <= SMALL:
        return image
    try:
        pixels = image.decode()
    except InputError as error:
        return replace(image, decode=partial(_refuse, str(error)), nbytes=0)
    size = pixels.shape[1], pixels.shape[0]
    kept = pack(_resized(pixels, (max(round(scale * size[0]), 1), max(round(scale * size[1]), 1))))
    return replace(image, decode=lambda: _resized(unpack(kept), size), nbytes=kept.nbytes)


def _refuse(reason: str) -> np.ndarray:
    raise InputError(reason)


def _resized(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return pixels if pixels.shape[1::-1] == size else cv2.resize(pixels, size)
