"""The hold on one target: a follower, and the searches that may overrule it."""

from __future__ import annotations

import numpy as np

from hdst_tracker_ros.anchorformer.ego import Carried
from hdst_tracker_ros.anchorformer.follower import Follower
from hdst_tracker_ros.anchorformer.identity import Identity
from hdst_tracker_ros.anchorformer.networks import Anchor, Networks
from hdst_tracker_ros.anchorformer.search import Search
from hdst_tracker_ros.anchorformer.target import SURE, Sighting, Target
from hdst_tracker_ros.frames import size_of

LIKELY_LEAD, LIKELY_FIND = 0.2, -1.0
"""The confidence and the evidence from which a candidate is a better guess than the prior."""


class Lock:
    def __init__(self, networks: Networks, image: np.ndarray, sighting: Sighting) -> None:
        self._networks, self._identity = networks, Identity(image, sighting, networks.describe(image, sighting))
        self._appeal: Search | None = None
        """An earlier search, which goes on because its find may have been a lookalike."""
        self._take(sighting, self._identity.first)

    @property
    def followed(self) -> Target:
        return self._follower.target

    @property
    def expected(self) -> Target:
        """The last sighting that was not in much doubt, carried on to now."""
        return self._search.expectation.target

    @property
    def guess(self) -> Sighting:
        lead, find = self._follower.lead, self._search.lead
        if find and self.followed.unseen and find.evidence > LIKELY_FIND:
            return find.sighting
        return lead if lead and lead.confidence > LIKELY_LEAD else self.followed.belief

    def step(self, image: np.ndarray, carried: Carried, dt: float, detections: np.ndarray) -> bool:
        """Gives whether the follower went surely from the last frame's sighting to this one's."""
        was_seen, anchors = not self.followed.unseen, self._follower.step(image, carried, dt)
        sure = not self.followed.unseen and self.followed.belief.confidence > SURE
        if sure:
            self._search = Search(self._networks, self._identity, self.followed.belief)
        else:
            self._search.expectation.advance(carried, dt, size_of(image))
        if self._appeal:
            self._appeal.expectation.advance(carried, dt, size_of(image))
            self._appeal = self._appeal if self._appeal.is_appealing else None

        search = self._appeal if sure else self._search
        if search and (find := search.look(image, carried, dt, self.followed, anchors, detections)):
            self._identity.welcome(image, find.sighting, find.anchor)
            self._take(find.sighting._replace(confidence=self._identity.chance), find.anchor)
            if self._appeal in (None, search):
                self._appeal = search
                search.appeal(find)
            return False
        return sure and was_seen

    def _take(self, sighting: Sighting, anchor: Anchor) -> None:
        self._follower = Follower(self._networks, self._identity, sighting, anchor)
        self._search = Search(self._networks, self._identity, sighting)
