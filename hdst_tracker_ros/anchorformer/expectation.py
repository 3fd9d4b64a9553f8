"""Where a missing target can have gone, as the log odds that are asked of a candidate at each place."""

from __future__ import annotations

import math

import numpy as np

from hdst_tracker_ros.anchorformer.ego import Carried
from hdst_tracker_ros.anchorformer.target import Sighting, Target
from hdst_tracker_ros.anchorformer.window import in_view

FIRST_SPREAD, CREEP, DASH = 0.8, 0.3, 0.6
"""The standard deviation of its place: units, units a second, and a share of its usual speed."""
NEAR_NEED, FAR_NEED = 0.3, 1.7
"""What is asked where it is expected, and the most that distance adds to that."""
AWAY_NEED, AWAY_MEMORY = 4.0, 12.0
"""How much more distance may add while it is expected outside the image, and the seconds in which that fades."""
INLAND, KEPT_NEED = 1.5, 0.7
"""A target that was lost more than INLAND units from the image's edge may have kept its place in the image, as when
the camera follows it. That place needs KEPT_NEED more than the expected one."""
SAME, MOST_MET = 0.7, 8
"""The units within which a lookalike is met again, and how many are remembered."""


class Expectation:
    def __init__(self, last: Sighting, speed: float) -> None:
        self.target, self._speed, self._inland, self._away = Target(last), speed, True, False
        self.was_at = last.centre
        """Its last place in the image."""
        self._met: list[tuple[complex, float]] = []

    def move_to(self, sighting: Sighting) -> None:
        self.target.belief, self.was_at = sighting._replace(velocity=self.target.belief.velocity), sighting.centre

    def advance(self, carried: Carried, dt: float, size: tuple[int, int]) -> None:
        self.target.advance(carried, dt, size)
        self.target.coast(dt, carried.spread)
        margin = INLAND * self.target.belief.window.unit
        self._inland = self.was_at == in_view(self.was_at, size, margin)
        self._away = not self.target.is_within(size) and not self._inland
        self._met = [(carried(place), need * math.exp(-dt / AWAY_MEMORY)) for place, need in self._met]

    def need(self, places: np.ndarray, unit: float) -> np.ndarray:
        unseen, distances = self.target.unseen, np.abs(places - self.target.belief.centre)
        spread = (FIRST_SPREAD + CREEP * unseen) * unit + DASH * self._speed * unseen
        most = FAR_NEED + AWAY_NEED * math.exp(-unseen / AWAY_MEMORY) * self._away
        need = NEAR_NEED + np.minimum(0.5 * (distances / spread) ** 2, most)
        if self._inland:
            strays = np.abs(places - self.was_at) / ((FIRST_SPREAD + unseen) * unit)
            need = np.minimum(need, NEAR_NEED + KEPT_NEED + 0.5 * strays**2)
        for place, least in self._met:
            need = np.maximum(need, least * (np.abs(places - place) < SAME * unit))
        return need

    def meet(self, place: complex, need: float, unit: float) -> None:
        """A lookalike in view while the target is away does not become the target by waiting there."""
        if need > NEAR_NEED + FAR_NEED + 0.1:
            others = [one for one in self._met if abs(one[0] - place) >= SAME * unit]
            self._met = [*others, (place, need)][-MOST_MET:]
