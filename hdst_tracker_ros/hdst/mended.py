"""The default preset: tracks move with their filter and the camera, and networks decide what is real."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from hdst_tracker_ros.config import InferenceConfig
from hdst_tracker_ros.hdst import features, follower
from hdst_tracker_ros.hdst.carrier import Carrier
from hdst_tracker_ros.hdst.frame import NEW, REAL, Frame, Pairing, Verdict
from hdst_tracker_ros.hdst.graph import Topology
from hdst_tracker_ros.hdst.habits import Habits
from hdst_tracker_ros.hdst.observation import matched_edges, observe
from hdst_tracker_ros.hdst.table import ALIVE, CONFIDENCE, Table
from hdst_tracker_ros.inference.network import Network
from hdst_tracker_ros.motion.ego import EgoMotion

LEAST_NEW = -3.0
"""A detection whose logit of being a new object is below this starts no track."""
LEAST_ALIVE = 0.05
CONFIDENT = -1.0
"""A detection whose logit of being real is above this is matched in the first stage."""


class MendedRules:
    def __init__(self, folder: Path, inference: InferenceConfig | None) -> None:
        self._network = Network(folder / "follower.onnx", inference)
        self.reset()

    def reset(self) -> None:
        self.motion = EgoMotion()
        self.carrier = Carrier(self.motion)
        self.habits = Habits()

    def predict(self, tracks: Table, found: Table, frame: Frame, dt: float) -> None:
        """Move the tracks to where they should be in this frame."""
        self._dt = dt
        tracks.state = follower.advance(np, tracks.state, dt)
        self.carrier.carry(tracks, found, frame, dt)

    def describe(self, nodes: Table, topology: Topology, frame: Frame) -> tuple[np.ndarray, np.ndarray]:
        side = self._side = np.exp((nodes.state[2] + nodes.state[3]) * 0.5)
        habits, carrier = self.habits, self.carrier
        variance = features.variances(nodes, topology.detections, carrier.variances, side)
        context = habits.features(self._dt, topology.detections, frame.looks is not None)
        return (
            features.node_features(nodes, variance, side, carrier.surprises, frame.image_size, habits.score, context),
            features.edge_features(nodes, variance, side, topology, habits.likeness),
        )

    def sort(self, nodes: Table, verdict: Verdict) -> tuple[np.ndarray, np.ndarray]:
        """Which detections are matched first, and which may start a track."""
        opinions = verdict.opinions[:, : verdict.graph.topology.detections]
        return opinions[REAL] > CONFIDENT, np.maximum(opinions[NEW], opinions[REAL] - 2) > LEAST_NEW

    def follow(self, nodes: Table, verdict: Verdict, pairing: Pairing) -> tuple[Table, np.ndarray, np.ndarray]:
        """The next frame's tracks, their estimates, and which of them to keep."""
        first = verdict.graph.topology.detections
        matched, partners = pairing.partners < first, pairing.partners[: len(pairing.slots)]
        self.carrier.settle(nodes, first, partners)
        edges = matched_edges(verdict, pairing)
        self.habits.learn(nodes, self._side, first, partners, edges[features.LIKENESS])
        self.seen = observe(nodes, verdict, pairing, edges, self.carrier)

        tracks = nodes.take(pairing.nodes)
        tracks.state, estimate = follower.correct(np, self._recur, tracks.state, self.seen)
        tracks.absorb(nodes, pairing.partners, matched, self._dt)
        odds_against = np.exp(-estimate[follower.CONFIDENCE :], dtype=np.float64).astype(np.float32)
        tracks.life[CONFIDENCE : ALIVE + 1] = 1 / (1 + odds_against)
        return tracks, estimate, matched | self.carrier.keeps(tracks, tracks.life[ALIVE] > LEAST_ALIVE)

    def _recur(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        output, memory = self._network(inputs=inputs)
        return output, memory
