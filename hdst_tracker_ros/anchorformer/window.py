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
    centre: complex
    unit: float
    """In the image's pixels. Points are complex, x + iy."""
    roll: complex = 1
    """The direction of its x axis."""

    @classmethod
    def around(cls, centre: complex, w: float, h: float, roll: complex = 1) -> Window:
        """For a target with this centre and size."""
        return cls(centre, max(math.sqrt(w * h), max(w, h) / LONGEST_SIDE, SMALLEST_UNIT), roll)

    @property
    def axis(self) -> complex:
        """A step of one unit along its x axis, in the image."""
        return self.unit * self.roll

    def inside(self, centre: complex, w: float, h: float) -> tuple[float, float, float, float]:
        """A centre and size in pixels, as the networks' centre and log size."""
        place = (centre - self.centre) / self.axis
        return place.real, place.imag, math.log(w / self.unit), math.log(h / self.unit)

    def outside(self, x: float, y: float, w: float, h: float) -> tuple[complex, float, float]:
        return self.centre + complex(x, y) * self.axis, math.exp(w) * self.unit, math.exp(h) * self.unit

    def in_view(self, size: tuple[int, int], margin: float = 0.0) -> Window:
        return Window(in_view(self.centre, size, margin), self.unit, self.roll)

    def cut(self, image: np.ndarray, pixels: int, span: float) -> np.ndarray:
        """(pixels, pixels, 3) BGR, grey outside the image. A large window gets four samples for each pixel."""
        fine = 2 * pixels if self.unit * span > 2.2 * pixels else pixels
        window = sample(image, self.centre, self.axis * span, 1j * self.axis * span, fine)
        if fine > pixels:
            window = cv2.resize(window, (pixels, pixels), interpolation=cv2.INTER_AREA)
        return window if window.ndim == 3 else cv2.cvtColor(window, cv2.COLOR_GRAY2BGR)


def in_view(point: complex, size: tuple[int, int], margin: float = 0.0) -> complex:
    """The nearest point that is `margin` pixels inside the image."""
    across, down = min(margin, size[0] / 2), min(margin, size[1] / 2)
    return complex(min(max(point.real, across), size[0] - across), min(max(point.imag, down), size[1] - down))


def sample(
    image: np.ndarray, centre: complex, across: complex, down: complex, points: int, border: int = cv2.BORDER_CONSTANT
) -> np.ndarray:
    """A square picture of the parallelogram with this centre and these sides."""
    across, down = across / points, down / points
    start = centre + (across + down) * (1 - points) / 2 - (0.5 + 0.5j)
    source = np.array([[across.real, down.real, start.real], [across.imag, down.imag, start.imag]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, source, (points, points), flags=flags, borderMode=border, borderValue=GREY)
