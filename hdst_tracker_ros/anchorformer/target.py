"""What is believed about the target between frames, in the image's pixels. Points are complex, x + iy."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hdst_tracker_ros.anchorformer.architecture import COASTING
from hdst_tracker_ros.anchorformer.ego import Carried
from hdst_tracker_ros.anchorformer.window import Window, in_view

SMALLEST_SIDE = 2.0
SURE = 0.6
"""The confidence from which a sighting is remembered, and ends a search."""
SWERVE = 1.0
"""Sizes a second by which an unseen target's place grows uncertain."""


class Sighting(NamedTuple):
    centre: complex
    width: float
    height: float
    velocity: complex
    sigmas: tuple[float, ...]
    confidence: float
    roll: complex = 1
    """The direction that the width is measured in."""

    @classmethod
    def at(cls, centre: complex, width: float, height: float, roll: complex = 1) -> Sighting:
        """Of a target that stands still."""
        return cls(centre, width, height, 0j, (0.05 * width, 0.05 * height) * 2, 1.0, roll)

    @classmethod
    def of(cls, box: np.ndarray) -> Sighting:
        x, y, w, h = box.tolist()
        return cls.at(complex(x + w / 2, y + h / 2), w, h)

    @property
    def box(self) -> np.ndarray:
        """The upright x, y, w, h around it."""
        cos, sin = abs(self.roll.real), abs(self.roll.imag)
        w, h = self.width * cos + self.height * sin, self.width * sin + self.height * cos
        return np.array([self.centre.real - w / 2, self.centre.imag - h / 2, w, h])

    @property
    def window(self) -> Window:
        return Window.around(self.centre, self.width, self.height, self.roll)

    def after(self, carried: Carried, dt: float) -> Sighting:
        """In the next image: with the camera's motion, and on at a constant velocity."""
        velocity = self.velocity * carried.turn
        centre = carried(self.centre) + velocity * min(dt, COASTING)
        return Sighting(centre, self.width, self.height, velocity, self.sigmas, self.confidence, carried.roll)


@dataclass
class Target:
    belief: Sighting
    unseen: float = 0.0
    """Seconds since the box last went with an anchor."""

    def is_within(self, size: tuple[int, int]) -> bool:
        return 0 <= self.belief.centre.real < size[0] and 0 <= self.belief.centre.imag < size[1]

    def advance(self, carried: Carried, dt: float, size: tuple[int, int]) -> None:
        """Become the prior."""
        belief, reach = self.belief.after(carried, dt), 2.0 * max(size)
        zoom = min(max(abs(carried.turn), 0.7), 1.4) if carried.by_gyro else 1.0
        width, height = (min(max(side * zoom, SMALLEST_SIDE), reach) for side in belief[1:3])
        self.belief = Sighting(in_view(belief.centre, size, -reach), width, height, *belief[3:])

    def follow(self, sighting: Sighting) -> None:
        self.belief, self.unseen = sighting, 0.0

    def coast(self, dt: float, spread: float) -> None:
        belief, fade = self.belief, math.exp(-dt / COASTING)
        growth = SWERVE * dt * math.sqrt(belief.width * belief.height)
        x, y, w, h = belief.sigmas
        sigmas = math.hypot(x + growth, spread), math.hypot(y + growth, spread), w + 0.1 * growth, h + 0.1 * growth
        confidence = min(belief.confidence, 0.5) * fade
        self.belief = belief._replace(velocity=belief.velocity * fade, sigmas=sigmas, confidence=confidence)
        self.unseen += dt
