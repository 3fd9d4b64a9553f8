"""What the target has looked like over the last seconds.

The networks' template follows a change within a few frames, and so follows an occluder too. This memory is too slow
for that, and tells when it has happened.
"""

from __future__ import annotations

import math

import numpy as np

from hdst_tracker_ros.anchorformer.colours import colours_of, likeness
from hdst_tracker_ros.anchorformer.networks import Anchor, Anchors
from hdst_tracker_ros.anchorformer.target import SURE, Sighting

MEMORY, DOUBTING_MEMORY, PERIOD = 3.0, 15.0, 0.19
"""Seconds over which looks are averaged, the same for looks that are in doubt, and between two samples."""
FAMILIAR, STEEPNESS, SMOOTHING = 0.78, 30.0, 0.1
"""The kinship at which what is followed is the target at even odds, their slope, and the seconds of its average."""
KNOWN, VOUCHING = 0.8, 12.0
"""The kinship above which looks are beyond doubt, and what each unit more or less does to an anchor's log odds."""
STRANGER = 0.7
"""The kinship under which nothing is learned, so that a covered lens never becomes the target."""
SAME_COLOURS = 0.92
"""The likeness of colours at which strange looks are learned at the usual pace all the same."""
WELCOME = 0.3
"""The weight of the looks with which a lost target is found."""
VELOCITY_MEMORY, FIRST_SPEED = 0.3, 2.0
"""Seconds, and units a second."""


class Identity:
    def __init__(self, image: np.ndarray, target: Sighting, first: Anchor) -> None:
        self.first, self._look, self.colours = first, first.look.copy(), colours_of(image, target)
        self.templates = np.stack([first.patch] * 2)[None]
        """The first patch, and the average."""
        self.size = np.array([target.width, target.height])
        self.velocity, self.speed = 0j, FIRST_SPEED * target.window.unit
        """Its last velocity and its usual speed, in pixels a second."""
        self.familiarity = 1.0
        """The recent kinship of what is followed."""
        self._age, self._waited = 0.5, 0.0

    @property
    def chance(self) -> float:
        """That what is followed is the target."""
        return 1 / (1 + math.exp(STEEPNESS * (FAMILIAR - self.familiarity)))

    def kinship(self, anchors: Anchors) -> np.ndarray:
        """The cosine of each anchor's embedding with the target's."""
        return anchors.looks[0] @ self._look

    def vouch(self, anchor: Anchor, confidence: float) -> float:
        """The confidence, raised or lowered by the anchor's kinship."""
        odds = confidence * math.exp(VOUCHING * (self._kinship_of(anchor) - KNOWN))
        return odds / (odds + 1 - confidence + 1e-9)

    def follow(self, image: np.ndarray, sighting: Sighting, anchor: Anchor, dt: float) -> None:
        """Take a sighting that goes on from the last. One that is weak or cut by the image's edge teaches nothing."""
        kinship = self._kinship_of(anchor)
        self.familiarity += (kinship - self.familiarity) * dt / (dt + SMOOTHING)
        self._waited += dt
        if sighting.confidence < SURE or not _is_whole(sighting, image):
            return
        if known := min(kinship, self.familiarity) > KNOWN:
            self.velocity += (sighting.velocity - self.velocity) * dt / (dt + VELOCITY_MEMORY)
            self.speed += (abs(self.velocity) - self.speed) * dt / (dt + MEMORY)
        if self._waited >= PERIOD:
            waited, self._waited = min(self._waited, 0.5), 0.0
            self._age = min(self._age + waited, MEMORY)
            colours = colours_of(image, sighting)
            known = known or likeness(self.colours, colours) > SAME_COLOURS
            if known or min(kinship, self.familiarity) > STRANGER:
                memory = self._age if known or self._age < MEMORY else DOUBTING_MEMORY
                self._learn(colours, sighting, anchor, waited / (waited + memory))

    def welcome(self, image: np.ndarray, sighting: Sighting, anchor: Anchor) -> None:
        """Take the sighting with which a search has ended."""
        self._learn(colours_of(image, sighting), sighting, anchor, WELCOME * _is_whole(sighting, image))
        self.familiarity = max(self._kinship_of(anchor), KNOWN)

    def _kinship_of(self, anchor: Anchor) -> float:
        return float(anchor.look @ self._look)

    def _learn(self, colours: np.ndarray, sighting: Sighting, anchor: Anchor, rate: float) -> None:
        self._look += rate * (anchor.look - self._look)
        self._look /= math.sqrt(self._look @ self._look) + 1e-6
        self.colours += rate * (colours - self.colours)
        self.templates[0, 1] += rate * (anchor.patch - self.templates[0, 1])
        self.size += min(3 * rate, 1) * ((sighting.width, sighting.height) - self.size)


def _is_whole(sighting: Sighting, image: np.ndarray) -> bool:
    """A target that fills much of the image may touch its edge for good."""
    (x, y, w, h), (height, width) = sighting.box.tolist(), image.shape[:2]
    return min(x / w, y / h, (width - x) / w - 1, (height - y) / h - 1) > 0.03 or max(w / width, h / height) > 0.4
