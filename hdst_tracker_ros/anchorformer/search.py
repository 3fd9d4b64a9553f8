"""The recovery cycle: where else to look for the target, and when to believe that it is there.

A frame costs the architecture's scouts, and the follower's window if that has given up, however wide the search is.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from hdst_tracker_ros.anchorformer.colours import colours_of, likeness, places_with
from hdst_tracker_ros.anchorformer.ego import Carried
from hdst_tracker_ros.anchorformer.identity import Identity
from hdst_tracker_ros.anchorformer.networks import Anchor, Anchors, Networks
from hdst_tracker_ros.anchorformer.target import Sighting, Target
from hdst_tracker_ros.anchorformer.window import Window
from hdst_tracker_ros.boxes import centres
from hdst_tracker_ros.frames import size_of
from hdst_tracker_ros.motion.field import as_complex

PLAUSIBLE = 0.3
"""The confidence from which the search stays centred on what is followed."""
CALM = 0.15
"""Seconds of doubt before any scout is sent."""
FIRST_REACH, WIDENING = 3.0, 4.0
"""The search's half side in units, and how many it gains in a second."""
BY_SCORE, BY_KINSHIP, BY_COLOURS, EVEN = 0.6, 6.3, 9.5, 14.4
"""A logistic regression of whether an anchor is the target, fitted over gaps of 1 to 4 s in training videos."""
FIRST_SPREAD, CREEP, DASH = 0.8, 0.3, 0.6
"""The standard deviation of the target's place: units, units a second, and a share of its usual speed."""
NEAR_NEED, FAR_NEED = 0.3, 1.7
"""The log odds that are asked of an anchor where the target is expected, and the most that distance adds to them."""
AWAY_NEED, AWAY_MEMORY = 4.0, 12.0
"""How much more it may add while the target is expected outside the image, and the seconds in which that fades."""
WORTH_A_LOOK, LONGEST_LOOK = -1.5, 7
"""The evidence at which a find is looked at again, and in how many frames at most."""
SUSPECT, APPEAL, PERFECT = 1.6, 8.0, 4.3
"""After a find of which more than SUSPECT was asked, the search goes on for APPEAL seconds. Another find must then
have more evidence than the first would have had with PERFECT looks."""
ALIKE, SAME, MOST_MET = 1.0, 0.7, 8
"""The log odds from which a refused anchor is remembered, the units within which it is met again, and how many are."""
CLOSER_KIN = 0.07
"""The kinship by which a find must beat what is followed."""
REVISIT = 7
"""Frames before a spot of the right colours is looked at again."""
_ZOOMS = (1.25, 1.0, 1.5, 1.25, 0.75)
_STRIDES = (0.7548776662, 0.5698402910)
"""The R2 sequence, which covers any rectangle evenly whenever it stops."""


class Find(NamedTuple):
    sighting: Sighting
    anchor: Anchor
    evidence: float
    """Log odds, beyond those that are asked of it."""
    need: float
    frames: int = 1


class Search:
    """It starts where the target was last seen beyond doubt, and uses the Identity's templates."""

    def __init__(self, networks: Networks, identity: Identity, last: Sighting) -> None:
        self._networks, self._identity = networks, identity
        self.last = Target(last._replace(velocity=identity.velocity))
        """That sighting, as it is carried on."""
        self.lead: Find | None = None
        """The best find of the last frame."""
        self._frames = self._swept = 0
        self._bar = self._until = 0.0
        self._met: deque[tuple[complex, float]] = deque(maxlen=MOST_MET)
        self._visited: list[tuple[complex, int]] = []

    @property
    def is_appealing(self) -> bool:
        return self.last.unseen < self._until

    def appeal(self, find: Find) -> None:
        """Go on for a while if the find lay where the target was not expected, since it may be a lookalike."""
        self.lead, self._bar = None, PERFECT - find.need
        self._until = (self.last.unseen + APPEAL) * (find.need > SUSPECT)

    def advance(self, carried: Carried, dt: float, size: tuple[int, int]) -> None:
        self.last.advance(carried, dt, size)
        self.last.coast(dt, carried.spread)
        fade = math.exp(-dt / AWAY_MEMORY)
        self._met = deque(((carried(place), need * fade) for place, need in self._met), MOST_MET)

    def step(
        self, image: np.ndarray, carried: Carried, dt: float, followed: Target, seen: Anchors | None, boxes: np.ndarray
    ) -> Find | None:
        """Gives a find that two frames agree on. `seen` is the follower's window, and `boxes` a detector's."""
        size, last, lead = size_of(image), self.last, self.lead
        self.advance(carried, dt, size)
        if not followed.unseen and followed.belief.confidence > PLAUSIBLE and not self._until:
            last.belief = followed.belief._replace(velocity=last.belief.velocity)
        if last.unseen <= CALM:
            return None
        self._frames += 1
        self._visited = [(carried(place), frame) for place, frame in self._visited if self._frames - frame < REVISIT]
        width, height = self._identity.size.tolist()
        expected = Sighting.at(last.belief.window.in_view(size).centre, width, height, carried.roll)
        reach = (FIRST_REACH + WIDENING * last.unseen) * expected.window.unit

        again = [lead.sighting.after(carried, dt).window] if lead else []
        taken = [one.centre for one in again] + ([seen.window.centre] if seen else [])
        count = max(self._networks.architecture.scouts, 1) + (seen is None) - len(again)
        windows = [*again, *islice(self._scouts(image, expected, reach, boxes, taken), count)]
        looked = [self._networks.look(image, window, self._identity.templates) for window in windows]
        finds = [self._best(image, anchors, expected, followed) for anchors in (*looked, seen) if anchors]
        self.lead = best = max(filter(None, finds), key=lambda find: find.evidence, default=None)
        if best and lead and abs(best.sighting.centre - again[0].centre) < again[0].unit:
            if best.evidence > 0 and (best.evidence + lead.evidence > 0 or lead.frames > 2):
                return best
            self.lead = best._replace(frames=lead.frames + 1) if lead.frames < LONGEST_LOOK else None
        return None

    def _scouts(
        self, image: np.ndarray, expected: Sighting, reach: float, boxes: np.ndarray, taken: list[complex]
    ) -> Iterator[Window]:
        """On detections, where the target is expected, on its colours, and all around, each in their turn."""
        home, size = expected.window, size_of(image)

        def is_new(place: complex) -> bool:
            return all(abs(place - other) > home.unit for other in taken + [place for place, _ in self._visited])

        def visit(window: Window) -> Window:
            self._visited.append((window.centre, self._frames))
            return window

        places = as_complex(centres(boxes))
        alike = np.flatnonzero(np.abs(np.log(boxes[:, 2:] / (expected.width, expected.height))).max(axis=1) < 0.8)
        for index in alike[np.argsort(np.abs(places[alike] - home.centre))][:REVISIT].tolist():
            if is_new(place := complex(places[index])):
                yield visit(Window.around(place, boxes[index, 2], boxes[index, 3], home.roll))
                break
        if self._frames % 3 == 1 and all(abs(home.centre - other) > home.unit for other in taken):
            taken.append(home.centre)
            yield home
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

    def _best(self, image: np.ndarray, anchors: Anchors, expected: Sighting, followed: Target) -> Find | None:
        identity, window, kinship = self._identity, anchors.window, self._identity.kinship(anchors)
        places = window.centre + window.axis * as_complex(anchors.boxes[0, :, :2].astype(float))
        need = self._need(places, expected, size_of(image))
        looks = BY_SCORE * np.minimum(anchors.cues[0, :, 0], 6) + BY_KINSHIP * kinship - EVEN
        if looks.max() + BY_COLOURS > ALIKE:
            self._meet(complex(places[looks.argmax()]), float(need[looks.argmax()]), expected.window.unit)
        for place, least in self._met:
            need = np.maximum(need, least * (np.abs(places - place) < SAME * expected.window.unit))
        evidence = looks - need - self._bar
        if not followed.unseen:
            same = np.abs(places - followed.belief.centre) < 0.4 * followed.belief.window.unit
            evidence[same | (kinship < identity.familiarity + CLOSER_KIN) & (not self._until)] = -np.inf
        anchor = Anchor(anchors, int(evidence.argmax()))
        total = float(evidence[anchor.row])
        if not total + BY_COLOURS > WORTH_A_LOOK:
            return None
        sighting = anchor.sighting
        total += BY_COLOURS * likeness(identity.colours, colours_of(image, sighting))
        return Find(sighting, anchor, total, float(need[anchor.row])) if total > WORTH_A_LOOK else None

    def _meet(self, place: complex, need: float, unit: float) -> None:
        """A lookalike does not become the target by waiting where it is until the search has widened to it."""
        known = [one for one in self._met if abs(one[0] - place) < SAME * unit]
        for one in known:
            self._met.remove(one)
        if (need := max([need, *(least for _, least in known)])) > FAR_NEED + NEAR_NEED + 0.1:
            self._met.append((place, need))

    def _need(self, places: np.ndarray, expected: Sighting, size: tuple[int, int]) -> np.ndarray:
        """The log odds that are asked of an anchor at each place."""
        last, unit = self.last, expected.window.unit
        spread = (FIRST_SPREAD + CREEP * last.unseen) * unit + DASH * self._identity.speed * last.unseen
        most = FAR_NEED + AWAY_NEED * math.exp(-last.unseen / AWAY_MEMORY) * (not last.is_within(size))
        return NEAR_NEED + np.minimum(0.5 * (np.abs(places - last.belief.centre) / spread) ** 2, most)
