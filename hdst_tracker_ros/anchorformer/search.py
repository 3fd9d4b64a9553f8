"""The recovery cycle: where to look for the target, and when to believe a sighting.

A frame costs one window, and the architecture's scouts while the target is unseen, however wide the search has grown.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from hdst_tracker_ros.anchorformer.architecture import Architecture
from hdst_tracker_ros.anchorformer.ego import Carried
from hdst_tracker_ros.anchorformer.target import Sighting, Target
from hdst_tracker_ros.anchorformer.window import Window
from hdst_tracker_ros.boxes import centres
from hdst_tracker_ros.motion.field import as_complex

FOLLOW = 0.46
"""The confidence at which the box goes with an anchor. Below it the prior goes on, and the anchor is only a lead."""
PROMISING, LIKELY = 0.1, 0.2
"""The confidences at which a lead is looked at again, and at which it is a better guess than the prior."""
PATIENCE = 0.6
"""Seconds for which an unseen target is expected where it was predicted."""
LONGEST_UNSEEN = 2.0
"""Seconds. The network is told of no longer absence, since it was trained on none."""
REACQUIRE, CONFIRMATIONS, NEARBY = 0.7, 2, 1.5
"""A sighting more than NEARBY units from a long-unseen target needs this confidence in this many frames running."""
SAME_COLOURS, FADING, LEAST_COLOURS = 0.8, 0.01, 0.65
"""The likeness of colours needed after an absence or a leap. It falls each second, as the light may change."""
CALM = 0.15
"""Seconds unseen before any scout is sent."""
SCOUT_HANDICAP = 1.0
"""The log odds by which a scout's best anchor must beat that of the expected window."""
FIRST_REACH, WIDENING = 3.0, 4.0
"""The search's half side in units, and how many it gains in a second."""
_ZOOMS = (1.25, 1.0, 1.5, 1.25, 0.75)
_STRIDES = (0.7548776662, 0.5698402910)
"""The R2 sequence, which covers any rectangle evenly whenever it stops."""


class Search:
    def __init__(self, architecture: Architecture) -> None:
        self._scouts, self._blind = architecture.scouts, "ego_in_window" in architecture.without
        self._rested = False
        self._lead: Sighting | None = None
        self._streak = self._scouted = self._asked = 0

    @property
    def likely(self) -> Sighting | None:
        """A lead that has not been accepted, but is the best guess."""
        return self._lead if self._lead is not None and self._lead.confidence > LIKELY else None

    def windows(
        self, target: Target, carried: Carried, dt: float, size: tuple[int, int], detections: np.ndarray
    ) -> list[Window]:
        """The expected window, and then the scouts'."""
        prior = target.belief._replace(centre=target.belief.centre - self._blind * carried.shift)
        expected = predicted = _in_view(prior.window, size)
        if (lead := self._lead) is not None:
            lead = lead._replace(centre=carried(lead.centre + lead.velocity * dt), roll=prior.roll)
            expected = _in_view(lead.window, size)
        if target.unseen <= CALM:
            return [expected]
        self._rested = not self._rested
        reach = (FIRST_REACH + WIDENING * target.unseen) * predicted.unit
        scouts = self._at_detections(target.belief, predicted, reach, detections)
        if abs(expected.centre - predicted.centre) > predicted.unit and self._rested:
            scouts.insert(0, predicted)
        if not self._scouts and (self._rested or self.likely):
            return [expected]
        scouts += [self._scout(predicted, reach, size) for _ in range(max(self._scouts, 1) - len(scouts))]
        return [expected, *scouts[: self._scouts]] if self._scouts else scouts[:1]

    def accepts(self, sighting: Sighting, target: Target, colours: Callable[[], float]) -> bool:
        """`colours` gives their likeness to the target's, and is asked only when the sighting is in doubt."""
        far = abs(sighting.centre - target.belief.centre) > NEARBY * target.belief.window.unit
        promising = sighting.confidence > PROMISING
        if promising and (far or target.unseen > PATIENCE):
            promising = colours() > max(SAME_COLOURS - FADING * target.unseen, LEAST_COLOURS)
        if target.unseen > (0 if far else PATIENCE):
            self._streak = self._streak + 1 if promising and sighting.confidence > REACQUIRE else 0
            accepted = self._streak >= (CONFIRMATIONS if far else 1)
        else:
            accepted = promising and sighting.confidence > FOLLOW
        self._lead = sighting if promising and not accepted else None
        self._streak *= not accepted
        return accepted

    def _at_detections(self, belief: Sighting, expected: Window, reach: float, boxes: np.ndarray) -> list[Window]:
        """One window, on each in turn of the nearest detections of about the target's size."""
        if not len(boxes):
            return []
        places, sides = as_complex(centres(boxes)), boxes[:, 2:]
        distances = np.abs(places - expected.centre)
        unlike = np.abs(np.log(sides / (belief.width, belief.height))).max(axis=1)
        fitting = np.flatnonzero((unlike < 0.8) & (distances > expected.unit))
        if not len(fitting):
            return []
        ranked = fitting[np.argsort(distances[fitting])][: max(np.count_nonzero(distances[fitting] < reach), 4)]
        self._asked += 1
        chosen = ranked[self._asked % len(ranked)]
        return [Window.around(complex(places[chosen]), sides[chosen, 0], sides[chosen, 1], expected.roll)]

    def _scout(self, expected: Window, reach: float, size: tuple[int, int]) -> Window:
        self._scouted += 1
        unit, place = expected.unit * _ZOOMS[self._scouted % len(_ZOOMS)], []
        for centre, side, stride in zip((expected.centre.real, expected.centre.imag), size, _STRIDES, strict=True):
            low, high = max(centre - reach, 0), min(centre + reach, side)
            place.append(low + (high - low) * (self._scouted * stride % 1))
        return _in_view(Window(complex(*place), unit, expected.roll), size, margin=unit)


def _in_view(window: Window, size: tuple[int, int], margin: float = 0.0) -> Window:
    x, y = (
        min(max(centre, min(margin, side / 2)), max(side - margin, side / 2))
        for centre, side in zip((window.centre.real, window.centre.imag), size, strict=True)
    )
    return window._replace(centre=complex(x, y))
