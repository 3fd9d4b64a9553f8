"""The square of the image that the backbone sees, and its coordinates."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

GREY = (128, 128, 128)
SMALLEST_UNIT = 14.0
"""Pixels. A window around a smaller target would be lost to an ordinary jerk of the camera."""
LONGEST_SIDE = 2.6
"""Units. A thin target must still fit in its window."""


class Window(NamedTuple):
    x: float
    y: float
    unit: float
    """The centre, and the length of one unit, in the image's pixels."""

    @classmethod
    def around(cls, x: float, y: float, w: float, h: float) -> Window:
        """For a target with this centre and size."""
        return cls(x, y, max(math.sqrt(w * h), max(w, h) / LONGEST_SIDE, SMALLEST_UNIT))

    def inside(self, x: float, y: float, w: float, h: float) -> tuple[float, float, float, float]:
        """A centre and size in pixels, as the networks' centre and log size."""
        return (x - self.x) / self.unit, (y - self.y) / self.unit, math.log(w / self.unit), math.log(h / self.unit)

    def outside(self, x: float, y: float, w: float, h: float) -> tuple[float, float, float, float]:
        return self.x + x * self.unit, self.y + y * self.unit, math.exp(w) * self.unit, math.exp(h) * self.unit

    def cut(self, image: np.ndarray, pixels: int, span: float) -> np.ndarray:
        """(pixels, pixels, 3) BGR, grey outside the image. A large window gets four samples for each pixel."""
        fine = 2 * pixels if self.unit * span > 2.2 * pixels else pixels
        step = self.unit * span / fine
        start = step * (1 - fine) / 2 - 0.5
        source = np.array([[step, 0, self.x + start], [0, step, self.y + start]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        window = cv2.warpAffine(image, source, (fine, fine), flags=flags, borderValue=GREY)
        if fine > pixels:
            window = cv2.resize(window, (pixels, pixels), interpolation=cv2.INTER_AREA)
        return window if window.ndim == 3 else cv2.cvtColor(window, cv2.COLOR_GRAY2BGR)
