"""What the camera's motion does to the one place that matters. Points are complex pixels, x + iy."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from hdst_tracker_ros.motion.field import as_complex, as_pixels
from hdst_tracker_ros.motion.flow import Warp
from hdst_tracker_ros.motion.hasty_flow import HastyFlow
from hdst_tracker_ros.motion.trust import Trust

FLOW_AREA, FLOW_POINTS = 176 * 99, 45
NEIGHBOURHOOD = 0.12
"""Flow points count most within this share of the image's longer side from the target."""
DRIFT_MEMORY = 1.0
"""Seconds for which the motion that the gyro does not explain is taken to go on, once flow fails."""
UNMEASURED, BY_GYRO_ALONE = 0.08, 0.02
"""How fast a place grows uncertain without flow, in image widths a second."""


class Carried(NamedTuple):
    before: complex
    place: complex
    """A point of the scene in the last image and in this one."""
    turn: complex
    """What becomes of a step of one pixel in x: the roll and the zoom."""
    spread: float
    """The standard deviation of the place, in pixels."""
    by_gyro: bool
    roll: complex = 1
    """The direction of the scene's horizontal in this image."""

    @property
    def shift(self) -> complex:
        return self.place - self.before

    def __call__(self, point: complex) -> complex:
        """Where a point near it has gone."""
        return self.place + self.turn * (point - self.before)


class Ego:
    """The gyro's turn while the image bears it out, and then what flow finds left over near the target."""

    def __init__(self, use_flow: bool = True) -> None:
        self.measured: tuple[np.ndarray, np.ndarray] | None = None
        """(n, 2) pixels of the background before and after the last frame's motion."""
        self._flow = HastyFlow(FLOW_AREA, FLOW_POINTS) if use_flow else None
        self._trust, self._drift = Trust(), 0j
        self._said: complex | None = None
        self._last, self._half = (0j, 0j), 1.0

    @property
    def gyro_problem(self) -> str | None:
        return self._trust.problem

    def start(self, image: np.ndarray, box: np.ndarray) -> None:
        self.measured, self._drift = None, 0j
        if self._flow is not None:
            self._flow.reset()
            self._flow.update(image, box[None])

    def carry(self, image: np.ndarray, box: np.ndarray, dt: float, turn: Warp | None) -> Carried:
        """Where the scene at the centre of the last image's `box` is in this one."""
        x, y, w, h = box.tolist()
        centre, width = complex(x + w / 2, y + h / 2), max(image.shape[:2])
        by_gyro, self._half, self._said = turn is not None and self._trust.holds, width / 2, None
        self.measured = self._flow.update(image, box[None], turn if by_gyro else None) if self._flow else None
        before, after = map(as_complex, self.measured) if self.measured else (np.empty(0, complex),) * 2
        place, step, expected = centre, 1 + 0j, before
        if turn is not None:
            turned = as_complex(turn(as_pixels(np.append(centre + np.array([0, 1, 1j]), before))))
            there, along, across = turned[:3].tolist()
            if self.measured:
                self._weigh(complex((turned[3:] - before).mean()), complex((after - before).mean()))
            else:
                self._said = there - centre
            if by_gyro := by_gyro and math.isfinite(abs(there + along + across)):
                place, step, expected = there, (along - there - 1j * (across - there)) / 2, turned[3:]
        if not self.measured:
            self._drift *= math.exp(-dt / DRIFT_MEMORY)
            spread = width * dt * (BY_GYRO_ALONE if by_gyro else UNMEASURED)
            return Carried(centre, place + self._drift * dt, step, spread, by_gyro)
        shift, twist, spread = _similarity(expected - place, after - expected, NEIGHBOURHOOD * width)
        self._drift = shift / dt
        return Carried(centre, place + shift, step * (1 + twist), spread, by_gyro)

    def confirm(self, shift: complex) -> None:
        """Where there was no flow, let the target's own shift in the image judge the gyro."""
        if self._said is not None:
            self._weigh(self._said, shift)

    def _weigh(self, said: complex, seen: complex) -> None:
        """The gyro gains trust by making the image's motion steadier."""
        said, seen = said / self._half, seen / self._half
        if math.isfinite(abs(said)):
            jerk = seen - self._last[1]
            left = jerk - (said - self._last[0])
            self._trust.weigh(math.log((abs(jerk) ** 2 + 1e-5) / (abs(left) ** 2 + 1e-5)), (said, seen))
            self._last = said, seen


def _similarity(offsets: np.ndarray, shifts: np.ndarray, radius: float) -> tuple[complex, complex, float]:
    """Fit shift + twist * offset, favouring near points. Also gives the uncertainty of the shift."""
    weights = 1 / (np.abs(offsets) ** 2 + radius**2)
    weights /= weights.sum()
    middle, shift = weights @ offsets, weights @ shifts
    offsets, shifts = offsets - middle, shifts - shift
    twist = (weights * offsets.conj()) @ shifts / (weights @ np.abs(offsets) ** 2 + 1)
    spread = math.sqrt(weights @ np.abs(shifts - twist * offsets) ** 2)
    return complex(shift - twist * middle), complex(twist), 0.3 + 0.4 * spread
