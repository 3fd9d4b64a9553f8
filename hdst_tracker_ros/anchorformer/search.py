"""The recovery cycle: it weighs what its scouts see, and says when the target is found.

A frame costs the architecture's scouts, and the follower's window if that has given up, however wide the search is.
"""

from __future__ import annotations

from itertools import islice
from typing import NamedTuple

import numpy as np

from hdst_tracker_ros.anchorformer.colours import colours_of, likeness
from hdst_tracker_ros.anchorformer.ego import Carried
from hdst_tracker_ros.anchorformer.expectation import Expectation
from hdst_tracker_ros.anchorformer.identity import Identity
from hdst_tracker_ros.anchorformer.networks import Anchor, Anchors, Networks
from hdst_tracker_ros.anchorformer.scouts import Scouts
from hdst_tracker_ros.anchorformer.target import Sighting, Target
from hdst_tracker_ros.anchorformer.window import in_view
from hdst_tracker_ros.frames import size_of

CALM = 0.15
"""Seconds of doubt before any scout is sent."""
PLAUSIBLE = 0.3
"""The confidence from which the search stays centred on what is followed."""
BY_SCORE, BY_KINSHIP, BY_COLOURS, EVEN = 0.6, 6.3, 9.5, 14.4
"""A logistic regression of whether an anchor is the target, fitted over gaps of 1 to 4 s in training videos."""
ALIKE = 1.0
"""The log odds from which an anchor is a lookalike, if it is not the target."""
WORTH_A_LOOK, LONGEST_LOOK = -1.5, 7
"""The evidence at which a find is looked at again, and in how many frames at most."""
PERSISTENCE = 0.15
"""The evidence that each further frame as the best find is worth."""
VINDICATION, CLOSER_KIN, LOYALTY = 0.5, 0.07, 4.0
"""While something is followed in doubt: the further evidence that clears it, the kinship by which a rival must beat
it, and the further evidence that a rival needs for each unit of its confidence."""
SUSPECT, APPEAL, PERFECT = 1.6, 8.0, 4.3
"""After a find of which more than SUSPECT was asked, the search goes on for APPEAL seconds. Another find must then
have more evidence than the first would have had with PERFECT looks."""


class Find(NamedTuple):
    sighting: Sighting
    anchor: Anchor
    evidence: float
    """Log odds, beyond the `need` that is asked of it."""
    need: float
    frames: int = 1


class Search:
    """It starts where the target was last seen beyond doubt, and uses the Identity's templates."""

    def __init__(self, networks: Networks, identity: Identity, last: Sighting) -> None:
        self._networks, self._identity, self._scouts = networks, identity, Scouts(identity)
        self.expectation = Expectation(last._replace(velocity=identity.velocity), identity.speed)
        self.lead: Find | None = None
        """The best find of the last frame."""
        self._bar = self._until = 0.0
        self._rests = False

    @property
    def is_appealing(self) -> bool:
        return self.expectation.target.unseen < self._until

    def appeal(self, find: Find) -> None:
        """Go on for a while if the find lay where the target was not expected, since it may be a lookalike."""
        self.lead, self._bar = None, PERFECT - find.need
        self._until = (self.expectation.target.unseen + APPEAL) * (find.need > SUSPECT)

    def look(
        self, image: np.ndarray, carried: Carried, dt: float, followed: Target, seen: Anchors | None, boxes: np.ndarray
    ) -> Find | None:
        """Gives a find that two frames agree on. `seen` is the follower's window, and `boxes` a detector's."""
        last, lead = self.expectation.target, self.lead
        if not followed.unseen and followed.belief.confidence > PLAUSIBLE and not self.is_appealing:
            self.expectation.move_to(followed.belief)
        self._rests = not (self._networks.architecture.scouts or self._rests or lead or seen is None)
        if last.unseen <= CALM or self._rests:
            return None
        width, height = self._identity.size.tolist()
        expected = Sighting.at(in_view(last.belief.centre, size_of(image)), width, height, carried.roll)
        again = [lead.sighting.after(carried, dt).window] if lead else []
        taken = [one.centre for one in again] + ([seen.window.centre] if seen and followed.unseen else [])
        self._scouts.next_frame(carried)
        scouts = self._scouts.windows(image, expected, self.expectation, boxes, taken)
        count = max(self._networks.architecture.scouts + (seen is None), 1) - len(again)
        looked = [self._networks.look(image, one, self._identity.templates) for one in (*again, *islice(scouts, count))]

        finds = [
            self._best(image, one, expected.window.unit, followed, one is not seen) for one in (*looked, seen) if one
        ]
        self.lead = best = max(filter(None, finds), key=lambda find: find.evidence, default=None)
        if best and lead and abs(best.sighting.centre - again[0].centre) < again[0].unit:
            if min(best.evidence, (best.evidence + lead.evidence) / 2) + PERSISTENCE * (lead.frames - 1) > 0:
                return best
            self.lead = best._replace(frames=lead.frames + 1) if lead.frames < LONGEST_LOOK else None
        return None

    def _best(self, image: np.ndarray, anchors: Anchors, unit: float, followed: Target, by_scout: bool) -> Find | None:
        """Colours are taken to be perfect until one anchor is left, since they cost most."""
        identity, places, kinship = self._identity, anchors.places, self._identity.kinship(anchors)
        looks = BY_SCORE * np.minimum(anchors.cues[0, :, 0], 6) + BY_KINSHIP * kinship + BY_COLOURS - EVEN
        need = self.expectation.need(places, unit)
        if looks[likest := looks.argmax()] > ALIKE:
            self.expectation.meet(complex(places[likest]), float(need[likest]), unit)
        evidence = looks - need - self._bar
        if not followed.unseen:
            same = np.abs(places - followed.belief.centre) < 0.4 * followed.belief.window.unit
            if not self.is_appealing:
                evidence -= np.where(same, VINDICATION, LOYALTY * followed.belief.confidence)
                evidence[~same & (kinship < identity.familiarity + CLOSER_KIN)] = -np.inf
            if self.is_appealing or not by_scout:
                evidence[same] = -np.inf
        anchor = Anchor(anchors, int(evidence.argmax()))
        if not (total := float(evidence[anchor.row])) > WORTH_A_LOOK:
            return None
        total -= BY_COLOURS * (1 - likeness(identity.colours, colours_of(image, anchor.sighting)))
        return Find(anchor.sighting, anchor, total, float(need[anchor.row])) if total > WORTH_A_LOOK else None
