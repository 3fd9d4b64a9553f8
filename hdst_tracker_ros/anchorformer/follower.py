"""Goes from frame to frame with whatever continues the last box best. It is bold, since a Search can overrule it."""

from __future__ import annotations

import numpy as np

from hdst_tracker_ros.anchorformer.ego import Carried
from hdst_tracker_ros.anchorformer.identity import Identity
from hdst_tracker_ros.anchorformer.networks import Anchor, Anchors, Networks
from hdst_tracker_ros.anchorformer.target import Sighting, Target
from hdst_tracker_ros.frames import size_of

FOLLOW, LEAP, NEARBY = 0.3, 0.8, 1.5
"""The confidence at which the box goes with the consensus, and the same if that is over NEARBY units from the prior."""
STRAY, PLAINLY, STRAY_ODDS = 1.2, 0.88, 6.0
"""An anchor over STRAY units from where it looks, with a kinship under PLAINLY, loses STRAY_ODDS of its score."""
PROMISING = 0.1
"""The confidence at which a consensus that is not followed is looked at again."""
PATIENCE = 0.6
"""Seconds unseen, after which only a lead is pursued."""


class Follower:
    def __init__(self, networks: Networks, identity: Identity, sighting: Sighting, anchor: Anchor) -> None:
        self._networks, self._identity, self.target = networks, identity, Target(sighting)
        self.lead: Sighting | None = None
        """A consensus that was too weak to follow."""
        networks.remember(identity.first, anchor)

    def step(self, image: np.ndarray, carried: Carried, dt: float) -> Anchors | None:
        """Gives the anchors of its window, or none once it has given up."""
        target, networks, size = self.target, self._networks, size_of(image)
        target.advance(carried, dt, size)
        lead, self.lead = self.lead, None
        if lead is None and target.unseen > PATIENCE:
            target.coast(dt, carried.spread)
            return None
        aim = target.belief if lead is None else lead.after(carried, dt)
        if "ego_in_window" in networks.architecture.without:
            aim = aim._replace(centre=aim.centre - carried.shift, roll=1)
        anchors = networks.look(image, aim.window.in_view(size))
        sighting, anchor = networks.judge(self._without_strays(anchors, aim), target, carried, dt)
        vouched = self._identity.vouch(anchor, sighting.confidence)
        far = abs(sighting.centre - target.belief.centre) > NEARBY * target.belief.window.unit
        bold = max(sighting.confidence, vouched)
        if far or target.unseen > PATIENCE:
            follows = vouched > LEAP and not (far and target.unseen)
        else:
            follows = bold > FOLLOW
        if follows:
            self._identity.follow(image, sighting._replace(confidence=bold), anchor, dt)
            target.follow(sighting._replace(confidence=bold * self._identity.chance))
        else:
            target.coast(dt, carried.spread)
            self.lead = sighting._replace(confidence=vouched) if vouched > PROMISING else None
        return anchors

    def _without_strays(self, anchors: Anchors, aim: Sighting) -> Anchors:
        """What is far off and not plainly the target is for a Search to weigh, and must not draw the consensus away."""
        strays = np.abs(anchors.places - aim.centre) > STRAY * anchors.window.unit
        if not strays.any():
            return anchors
        cues = anchors.cues.copy()
        cues[0, strays & (self._identity.kinship(anchors) < PLAINLY), 0] -= STRAY_ODDS
        return anchors._replace(cues=cues)
