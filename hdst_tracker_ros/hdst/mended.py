"""The default preset: tracks move with their filter and the camera, and networks decide what is real."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from scipy.special import expit

from hdst_tracker_ros.hdst import features, follower, habits
from hdst_tracker_ros.hdst.follower import BOX, BOX_VARIANCE, NOISE, VELOCITY
from hdst_tracker_ros.hdst.frame import NEW, PRESENT, REAL, Frame, Pairing, Verdict
from hdst_tracker_ros.hdst.graph import Topology
from hdst_tracker_ros.hdst.table import ALIVE, CONFIDENCE, HITS, UNSEEN, Table, places
from hdst_tracker_ros.inference.network import Network
from hdst_tracker_ros.motion.ego import EgoMotion

CUE_SIZE = features.PLAIN_NODE_SIZE + habits.SIZE + 16
VOTERS = 32
LEAST_NEW = -4.0
"""A detection whose logit of being a new object is below this starts no track."""
LEAST_ALIVE = 0.02
CONFIDENT = -1.0
"""A detection whose logit of being real is above this is matched in the first stage."""


class MendedRules:
    def __init__(self, folder: Path) -> None:
        self._network = Network(folder / "follower.onnx")
        self.reset()

    def reset(self) -> None:
        self.motion = EgoMotion()
        self._habits = habits.Habits()
        self._extent = np.ones(2)

    def predict(self, tracks: Table, found: Table, frame: Frame, dt: float) -> None:
        """Move the tracks to where they should be in this frame."""
        self._dt = dt
        state = tracks.state = follower.advance(np, tracks.state, dt)
        if frame.image_size is None and len(found):
            self._extent = np.maximum(
                self._extent, (frame.detections.boxes[:, :2] + frame.detections.boxes[:, 2:]).max(0)
            )
        self.motion.begin(dt, frame.image_size or (self._extent[0], self._extent[1]), frame.turn, frame.flow)
        self._before = places(state)
        own = state[BOX_VARIANCE] + state[NOISE] + 4e-4
        self._own_variance = (own[0] + own[1]) * 0.5 * np.exp(state[2] + state[3]) + 0.25
        if len(tracks) and len(found):
            self._vote(tracks, found, own[2] + own[3])
        after, x_step, y_step, self._camera_variance, self._surprise = self.motion.move(self._before)
        velocity = state[VELOCITY][0] * x_step + state[VELOCITY][1] * y_step
        self._unmoved = state[: VELOCITY.stop].copy()
        state[0], state[1], state[VELOCITY][0], state[VELOCITY][1] = (
            after.real,
            after.imag,
            velocity.real,
            velocity.imag,
        )
        state[2:4] += np.log(np.abs([x_step, y_step]).clip(0.5, 2))

    def describe(self, nodes: Table, topology: Topology, frame: Frame) -> tuple[np.ndarray, np.ndarray]:
        self._side = side = np.exp((nodes.state[2] + nodes.state[3]) * 0.5)
        variance = features.variances(nodes, topology.detections, self._camera_variance, side)
        context = self._habits.features(self._dt, topology.detections, frame.looks is not None)
        return (
            features.node_features(
                nodes, variance, side, self._surprise, frame.image_size, self._habits.score, context
            ),
            features.edge_features(nodes, variance, side, topology, self._habits.likeness),
        )

    def sort(self, nodes: Table, verdict: Verdict) -> tuple[np.ndarray, np.ndarray]:
        """Which detections are matched first, and which may start a track."""
        opinions = verdict.opinions[: verdict.graph.topology.detections]
        return opinions[:, REAL] > CONFIDENT, np.maximum(opinions[:, NEW], opinions[:, REAL] - 2) > LEAST_NEW

    def follow(self, nodes: Table, verdict: Verdict, pairing: Pairing) -> tuple[Table, np.ndarray, np.ndarray]:
        """The next frame's tracks, their estimates, and which of them to keep."""
        first, old = verdict.graph.topology.detections, len(pairing.slots)
        matched = pairing.partners < first
        camera_variance = self._settle(nodes, first, pairing.partners[:old])
        edge = verdict.graph.edges[pairing.nodes[:old], 0, pairing.slots].T * matched[:old]
        self._habits.learn(nodes, first, pairing.partners[:old], edge[features.LIKENESS])

        seen = np.zeros((follower.CUES.start + CUE_SIZE, len(matched)), dtype=np.float32)
        seen[follower.DETECTION] = nodes.state[BOX].take(pairing.partners, axis=1)
        seen[follower.MATCHED] = matched
        seen[follower.SURPRISE, :old] = self._surprise.real, self._surprise.imag
        seen[follower.CAMERA_VARIANCE, :old] = camera_variance
        crowd, crowd_cues = self._crowd(nodes, verdict, pairing)
        seen[follower.CROWD_INNOVATION.start : follower.CROWD_VELOCITY.stop] = crowd
        self._fill_cues(seen[follower.CUES], verdict, pairing, edge, crowd_cues)

        tracks = nodes.take(pairing.nodes)
        self.carried = tracks.state[: VELOCITY.stop, :old] - self._unmoved
        """What the camera's motion added to each old track's box and velocity."""
        self.seen = seen
        tracks.state, estimate = follower.correct(np, self._recur, tracks.state, seen)
        tracks.absorb(nodes, pairing.partners, matched)
        tracks.life[CONFIDENCE : ALIVE + 1] = expit(estimate[follower.CONFIDENCE :])
        return tracks, estimate, (tracks.life[ALIVE] > LEAST_ALIVE) | matched

    def _recur(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        output, memory = self._network(inputs=inputs)
        return output, memory

    def _vote(self, tracks: Table, found: Table, size_variance: np.ndarray) -> None:
        chance = np.maximum(tracks.life[CONFIDENCE], 0.5 * tracks.life[ALIVE]) * np.where(
            tracks.life[HITS] > 0, 0.9, 0.3
        )
        # Ties go by a scramble of the order, which tends to follow position, so that the voters cover the image.
        rank = chance.round(1) / (1 + tracks.life[UNSEEN]) + (np.arange(len(tracks)) * 0.618 % 1) * 0.01
        voters = np.argsort(-rank)[:VOTERS]
        spread = size_variance[voters, None]
        gap = tracks.state[2:4, voters, None] - found.state[2:4, None]
        softness = spread / (spread + (gap[0] * gap[0] + gap[1] * gap[1]) * 0.5)
        odds = softness * softness * (0.15 / (spread + 0.005)) + 0.02
        odds *= np.where(tracks.classes[voters, None] == found.classes, 1.0, 0.3)
        odds *= (chance / (1 - chance))[voters, None]
        self.motion.vote(self._before[voters], self._own_variance[voters], places(found.state), odds)

    def _settle(self, nodes: Table, first: int, partners: np.ndarray) -> np.ndarray:
        """Refit the camera's motion to the matches, and move the tracks by the difference."""
        hit = np.flatnonzero(partners < first)
        where = places(nodes.state)
        after = where[partners[hit]]
        miss = np.abs(after - where[first + hit]) ** 2
        variance = (self._own_variance[hit] + miss / 4) / (nodes.life[ALIVE, first + hit] + 0.01)
        shift, camera_variance = self.motion.settle(self._before[hit], after, variance)
        nodes.state[0, first:] += shift.real
        nodes.state[1, first:] += shift.imag
        self._surprise += shift
        return camera_variance

    def _crowd(self, nodes: Table, verdict: Verdict, pairing: Pairing) -> tuple[np.ndarray, np.ndarray]:
        """The mean innovation and velocity of the tracklets near each track, which share its parallax and its lane."""
        topology, state = verdict.graph.topology, nodes.state
        first, old = topology.detections, len(pairing.slots)
        group = (pairing.nodes >= first).astype(np.int64)
        near, edges = topology.neighbours[pairing.nodes, group], verdict.graph.edges[pairing.nodes, group]
        confidence = nodes.life[CONFIDENCE, near] * topology.mask[pairing.nodes, group]
        motion = np.zeros((len(nodes), 5), dtype=np.float32)
        motion[first:, :2] = (state[:2].take(pairing.partners[:old], axis=1) - state[:2, first:]).T
        motion[first:, 2:4] = state[VELOCITY][:2, first:].T
        motion[first:, 4] = pairing.slots >= 0
        weights = confidence * motion[near, 4] / (1 + (edges[:, :, :4] ** 2) @ np.array([0.1, 0.1, 1, 1], np.float32))
        sums = (weights[:, None] @ motion.take(near, axis=0))[:, 0].T
        return sums[:4] / (sums[4] + 0.1), np.array([sums[4], (edges[:, :, features.IOU + 1] * confidence).max(axis=1)])

    @staticmethod
    def _fill_cues(cues: np.ndarray, verdict: Verdict, pairing: Pairing, edge: np.ndarray, crowd: np.ndarray) -> None:
        old, plain = len(pairing.slots), features.PLAIN_NODE_SIZE
        own, partner = verdict.graph.nodes.T.take(pairing.nodes, 1), verdict.graph.nodes.T.take(pairing.partners, 1)
        matched = pairing.partners < verdict.graph.topology.detections
        cues[:8], cues[8 : plain + 1] = partner[:8], own[8 : plain + 1]
        cues[13:15] = crowd
        cues[15:17] = verdict.opinions[pairing.partners, REAL : NEW + 1].T * (matched * 0.25)
        cues[17, :old] = verdict.opinions[pairing.nodes[:old], PRESENT] * 0.25
        affinities = verdict.affinities.clip(-8, 16) * 0.2
        chosen = np.arange(affinities.shape[1]) == pairing.slots[:, None]
        cues[18, :old] = (affinities * chosen).sum(axis=1)
        cues[19, :old] = np.where(chosen, -2, affinities).max(axis=1)
        cues[20:23, :old] = edge[features.SAME_CLASS : features.RELATIVE_LIKENESS + 1]
        cues[23, :old] = edge[18] * 4
        cues[24], cues[25, old:] = matched, 1
        cues[26:28] = own[6:8]
        cues[28:] = own[-habits.SIZE :]
