"""Where a search looks: at detections, where the target is expected, at its colours, and all around."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from hdst_tracker_ros.anchorformer.colours import places_with
from hdst_tracker_ros.anchorformer.ego import Carried
from hdst_tracker_ros.anchorformer.expectation import Expectation
from hdst_tracker_ros.anchorformer.identity import Identity
from hdst_tracker_ros.anchorformer.target import Sighting
from hdst_tracker_ros.anchorformer.window import Window
from hdst_tracker_ros.boxes import centres
from hdst_tracker_ros.frames import size_of
from hdst_tracker_ros.motion.field import as_complex

FIRST_REACH, WIDENING = 3.0, 4.0
"""The search's half side in units, and how many it gains in a second."""
REVISIT = 7
"""Frames before a detection or a spot of the right colours is looked at again."""
_ZOOMS = (1.25, 1.0, 1.5, 1.25, 0.75)
_STRIDES = (0.7548776662, 0.5698402910)
"""The R2 sequence, which covers any rectangle evenly whenever it stops."""


class Scouts:
    def __init__(self, identity: Identity) -> None:
        self._identity, self._frames, self._swept = identity, 0, 0
        self._visited: list[tuple[complex, int]] = []

    def next_frame(self, carried: Carried) -> None:
        self._frames += 1
        self._visited = [(carried(place), frame) for place, frame in self._visited if self._frames - frame < REVISIT]

    def windows(
        self,
        image: np.ndarray,
        expected: Sighting,
        expectation: Expectation,
        detections: np.ndarray,
        taken: list[complex],
    ) -> Iterator[Window]:
        """As many as are drawn, the most urgent first. `taken` are the centres of the frame's other windows."""
        home, size = expected.window, size_of(image)
        reach = (FIRST_REACH + WIDENING * expectation.target.unseen) * home.unit

        def is_new(place: complex) -> bool:
            return all(abs(place - other) > home.unit for other in taken + [place for place, _ in self._visited])

        def visit(window: Window) -> Window:
            self._visited.append((window.centre, self._frames))
            return window

        places, sides = as_complex(centres(detections)), detections[:, 2:]
        alike = np.flatnonzero(np.abs(np.log(sides / (expected.width, expected.height))).max(axis=1) < 0.8)
        for row in alike[np.argsort(np.abs(places[alike] - home.centre))][:REVISIT].tolist():
            if is_new(place := complex(places[row])):
                yield visit(Window.around(place, sides[row, 0], sides[row, 1], home.roll))
                break
        if self._frames % 3 == 1 and all(abs(home.centre - other) > home.unit for other in taken):
            taken = [*taken, home.centre]
            yield home
        if self._frames % 3 == 2 and is_new(expectation.was_at):
            yield visit(home._replace(centre=expectation.was_at))
        if self._frames % 3 == 0:
            yield self._sweep(home, reach, size)
        zoomed = home._replace(unit=home.unit * _ZOOMS[self._frames % len(_ZOOMS)])
        for place in filter(is_new, places_with(self._identity.colours, image, expected, reach)):
            yield visit(zoomed._replace(centre=place))
        while True:
            yield self._sweep(home, reach, size)

    def _sweep(self, home: Window, reach: float, size: tuple[int, int]) -> Window:
        self._swept += 1
        unit, place = home.unit * _ZOOMS[self._swept % len(_ZOOMS)], []
        for centre, side, stride in zip((home.centre.real, home.centre.imag), size, _STRIDES, strict=True):
            low, high = max(centre - reach, 0), min(centre + reach, side)
            place.append(low + (high - low) * (self._swept * stride % 1))
        return Window(complex(*place), unit, home.roll).in_view(size, margin=unit)
