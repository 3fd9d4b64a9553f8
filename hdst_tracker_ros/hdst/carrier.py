"""Carries the tracks along with the camera's motion, and lets them help to measure it."""

from __future__ import annotations

import numpy as np

from hdst_tracker_ros.boxes import extent
from hdst_tracker_ros.hdst.follower import BOX_VARIANCE, NOISE, VELOCITY
from hdst_tracker_ros.hdst.frame import Frame
from hdst_tracker_ros.hdst.table import ALIVE, CONFIDENCE, HITS, UNSEEN, Table, places
from hdst_tracker_ros.motion.ego import ENOUGH_SUPPORT, EgoMotion, Moved
from hdst_tracker_ros.motion.field import as_pixels

VOTERS, WITNESSES = 32, 24
EDGE, FARTHEST = 0.95, 4.0
"""In half-images from the centre: where a track begins to leave the view, and where it is given up."""
LARGEST_LOG_AREA = 28.0
FINEST = 1e-4
"""No place is known to less than this share of the view. A stray, far box would otherwise make the fit singular."""


class Carrier:
    added: np.ndarray
    """What the camera's motion added to each track's box and velocity in this frame."""
    variances: np.ndarray
    """How unsure that is, in square pixels."""
    surprises: np.ndarray
    """The part of it that was measured and not foreseen, as complex pixels."""

    def __init__(self, motion: EgoMotion) -> None:
        self._motion = motion
        self._extent = (1.0, 1.0)

    def carry(self, tracks: Table, found: Table, frame: Frame, dt: float) -> None:
        state = tracks.state
        if frame.image_size is None and len(found):
            self._extent = tuple(np.maximum(self._extent, extent(frame.detections.boxes)))
        before, own = places(state), state[BOX_VARIANCE] + state[NOISE] + 4e-4
        areas = np.exp(state[2] + state[3])
        size = frame.image_size or self._extent
        self._own_variances = (own[0] + own[1]) * (0.5 * areas) + max(0.5, FINEST * max(size)) ** 2
        self._half = np.array(size, dtype=np.float32)[:, None] / 2
        self._sensed = frame.flow is not None or (frame.turn is not None and self._motion.trusts_gyro)
        moved = self._motion.begin(before, dt, size, frame.turn, frame.flow)
        if len(tracks) and len(found) and not self._lands(moved, tracks, places(found.state), areas):
            moved = self._vote(tracks, found, own[2] + own[3])

        self.variances, self.surprises = moved.variances, moved.surprises
        self.added = added = np.zeros((VELOCITY.stop, len(tracks)), dtype=np.float32)
        shift, velocity = moved.places - before, moved.steps[0] * state[4] + moved.steps[1] * state[5]
        added[0], added[1], added[4], added[5] = shift.real, shift.imag, velocity.real, velocity.imag
        added[2:4] = np.log(np.minimum(np.maximum(np.abs(moved.steps), 0.5), 2))
        added[4:6] -= state[4:6]
        state[: VELOCITY.stop] += added

    def settle(self, nodes: Table, first: int, partners: np.ndarray) -> None:
        """Refit the camera's motion to the matches, and move the tracks, from node `first` on, by the difference."""
        hit, where = (partners < first).nonzero()[0], places(nodes.state)
        after = where[partners[hit]]
        miss = np.abs(after - where[first:][hit])
        variances = (self._own_variances[hit] + miss * miss * 0.25) / (nodes.life[ALIVE, first:][hit] + 0.01)
        shift, variances = self._motion.settle(hit, after, variances)
        self.surprises, self.variances = self.surprises + shift, np.abs(variances)  # Rounding can take one below zero.
        rows = as_pixels(shift).T.astype(np.float32)
        nodes.state[:2, first:] += rows
        self.added[:2] += rows

    def keeps(self, tracks: Table, likely: np.ndarray) -> np.ndarray:
        """Which unmatched tracks to go on carrying: the `likely` ones, and those that the camera has turned away from.

        Boxes alone say too little of the motion outside the view, so the second kind needs a gyro or optical flow.
        """
        away = np.abs(tracks.state[:2] / self._half - 1)
        away = np.maximum(away[0], away[1])
        if self._sensed:
            likely = likely | ((away > EDGE) & (tracks.ids > 0))
        return likely & (away < FARTHEST) & (np.abs(tracks.state[2] + tracks.state[3]) < LARGEST_LOG_AREA)

    def _lands(self, moved: Moved, tracks: Table, detections: np.ndarray, areas: np.ndarray) -> bool:
        """Whether the motion is known well, and brings most steady tracks onto a detection. Then no vote is needed."""
        steady = ((tracks.life[HITS] > 0) & (tracks.life[CONFIDENCE] > 0.5)).nonzero()[0]
        steady = steady[:: len(steady) // WITNESSES + 1]
        slack = self._own_variances[steady] + 0.003 * areas[steady]
        gaps = np.abs(moved.places[steady, None] - detections).min(axis=1)
        landed = (gaps * gaps < 7 * slack) & (moved.variances[steady] < slack)
        return int(np.count_nonzero(landed)) > ENOUGH_SUPPORT * len(steady)

    def _vote(self, tracks: Table, found: Table, size_variances: np.ndarray) -> Moved:
        life = tracks.life
        chance = np.maximum(life[CONFIDENCE], 0.5 * life[ALIVE]) * np.where(life[HITS] > 0, 0.9, 0.3)
        # Ties go by a scramble of the order, which tends to follow position, so that the voters cover the image.
        rank = chance.round(1) / (1 + life[UNSEEN]) + (np.arange(len(tracks)) * 0.618 % 1) * 0.01
        voters = np.argsort(-rank)[:VOTERS]
        spread = size_variances[voters, None]
        gap = tracks.state[2:4, voters, None] - found.state[2:4, None]
        softness = spread / (spread + (gap[0] * gap[0] + gap[1] * gap[1]) * 0.5)
        odds = softness * softness * (0.15 / (spread + 0.005)) + 0.02
        odds *= np.where(tracks.classes[voters, None] == found.classes, 1.0, 0.3)
        odds *= (chance / (1 - chance))[voters, None]
        return self._motion.vote(voters, self._own_variances[voters], places(found.state), odds)
