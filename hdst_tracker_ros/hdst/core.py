"""One step of HDST-GNN: predict, build the graph, run the network, match, follow, report."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from hdst_tracker_ros.config import HdstConfig, InferenceConfig
from hdst_tracker_ros.detections import Detections
from hdst_tracker_ros.hdst import follower
from hdst_tracker_ros.hdst.architecture import Architecture
from hdst_tracker_ros.hdst.frame import Frame, Pairing, Verdict
from hdst_tracker_ros.hdst.graph import Graph, connect, occlusion_confidence
from hdst_tracker_ros.hdst.matching import match
from hdst_tracker_ros.hdst.mended import MendedRules
from hdst_tracker_ros.hdst.padding import GRAPH_LENGTHS, run_padded
from hdst_tracker_ros.hdst.published import PublishedRules
from hdst_tracker_ros.hdst.table import (
    AGE,
    CONFIDENCE,
    LOST_AFTER,
    PRESENCE,
    SCORE,
    STRENGTH,
    UNSEEN,
    Table,
    decode,
    places,
)
from hdst_tracker_ros.inference.network import Network
from hdst_tracker_ros.tracks import Tracks

FIRST_STEP, SHORTEST_STEP, LONGEST_STEP = 1 / 30, 1e-3, 2.0
TRACKS_FOR_EACH_OBJECT = 3
_SPREAD_UNITS = np.array([[0.5, 0.5], [0.5, 0.5], [1, 0], [0, 1]])
"""From the logarithms of the sides: the mean side for the centre, and each side for itself."""


class Core:
    def __init__(self, folder: Path, config: HdstConfig, inference: InferenceConfig | None = None) -> None:
        self.config, self.architecture = config, Architecture.load(folder)
        mended, look_size = self.architecture.mended, self.architecture.look_size
        self.rules = MendedRules(folder, inference) if mended else PublishedRules(look_size)
        self._network = Network(folder / "graph.onnx", inference, GRAPH_LENGTHS)
        self._next_id = 1
        self.reset()

    def reset(self) -> None:
        self.time: float | None = None
        self.tracks = Table.of(Detections.from_arrays([]), None)
        self.rules.reset()

    def step(self, frame: Frame) -> Tracks:
        dt = FIRST_STEP if self.time is None else max(float(frame.time - self.time), SHORTEST_STEP)
        self.time, ended = frame.time, self.tracks.ids[:0]
        if dt > max(self.config.max_lost, LONGEST_STEP):
            ended, dt = self.retain(np.arange(0)), FIRST_STEP
            self.rules.reset()
        tracklets = int(np.count_nonzero(self.tracks.life[UNSEEN] <= LOST_AFTER))
        self.tracks.life[AGE : UNSEEN + 1] += dt
        found = Table.of(frame.detections, frame.looks)
        self.rules.predict(self.tracks, found, frame, dt)
        nodes = found + self.tracks
        if not len(nodes):
            return self._report(np.empty((follower.SPREAD.stop, 0)), np.arange(0), ended, dt)

        verdict = self.judge(nodes, self._graph(nodes, len(found), tracklets, frame))
        self.tracks, estimate, keep = self.rules.follow(nodes, verdict, self.pair(nodes, verdict))
        unseen, config = self.tracks.life[UNSEEN], self.config
        # In the order of how long each has been unseen, which puts tracklets before lost tracks.
        order = unseen.argsort(kind="stable")
        kept = order[(keep & (unseen <= config.max_lost))[order]][: TRACKS_FOR_EACH_OBJECT * config.max_objects]
        believed = self._believed()
        ended, shown = np.concatenate([ended, self.retain(kept)]), believed[kept].nonzero()[0]
        return self._report(estimate.take(kept[shown], 1), shown, ended, dt)

    def judge(self, nodes: Table, graph: Graph) -> Verdict:
        network, inputs = self._network, graph.inputs()
        affinities, opinions = network(**inputs) if network.is_plain else run_padded(network, inputs)
        return Verdict(graph, affinities, opinions)

    def gains(self, nodes: Table, verdict: Verdict) -> np.ndarray:
        """What each candidate pair is worth over leaving both unmatched."""
        return verdict.affinities

    def pair(self, nodes: Table, verdict: Verdict) -> Pairing:
        topology = verdict.graph.topology
        first = topology.detections
        candidates, own = topology.neighbours[0, :, first:], np.arange(first, len(nodes))
        confident, may_start = self.rules.sort(nodes, verdict)
        track, slot = match(self.gains(nodes, verdict) * topology.mask[0, :, first:], candidates, confident)
        partners, slots, taken = own.copy(), own * 0 - 1, candidates[slot, track]
        partners[track], slots[track], may_start[taken] = taken, slot, False
        born = may_start.nonzero()[0]
        return Pairing(np.concatenate([own, born]), np.concatenate([partners, born]), slots)

    def retain(self, index: np.ndarray) -> np.ndarray:
        """Keep these tracks, in this order. Gives the ids that end."""
        ids = self.tracks.ids.copy()
        self.tracks = self.tracks.take(index)
        ids[index] = 0
        return ids[ids > 0]

    def _believed(self) -> np.ndarray:
        """The networks judge a score against the detector's usual one, which in an empty scene is a false box's."""
        life, config = self.tracks.life, self.config
        proven = (life[CONFIDENCE] >= config.min_new_confidence) & (
            life[STRENGTH] >= config.min_new_score * life[PRESENCE]
        )
        likely = (life[CONFIDENCE] >= config.min_confidence) & (life[UNSEEN] <= config.max_predicted)
        return likely & (proven | (self.tracks.ids > 0))

    def _graph(self, nodes: Table, detections: int, tracklets: int, frame: Frame) -> Graph:
        topology = connect(nodes.state[follower.BOX], nodes.life[SCORE], detections, tracklets, self.architecture)
        gate = occlusion_confidence(nodes.life[SCORE], nodes.life[UNSEEN], detections, tracklets)
        return Graph(topology, *self.rules.describe(nodes, topology, frame), gate, nodes.ids > 0)

    def _report(self, estimate: np.ndarray, shown: np.ndarray, ended: np.ndarray, dt: float) -> Tracks:
        tracks, ids = self.tracks, self.tracks.ids[shown]
        if not ids.all():
            unnamed = shown[ids == 0]
            tracks.ids[unnamed] = self._next_id + np.arange(len(unnamed))
            self._next_id, ids = self._next_id + len(unnamed), tracks.ids[shown]
        estimate, life = estimate.astype(np.float64), tracks.life.take(shown, 1).astype(np.float64)
        spread = estimate[follower.SPREAD] * np.exp(_SPREAD_UNITS.dot(estimate[2:4]))
        velocities = tracks.state[follower.VELOCITY][:2].take(shown, 1).T.astype(np.float64)
        assert self.time is not None
        return Tracks(
            time=self.time,
            ids=ids,
            classes=tracks.classes[shown],
            confidences=life[CONFIDENCE],
            boxes=decode(estimate),
            velocities=velocities,
            image_velocities=velocities + self.rules.motion.drift(places(estimate)) / dt,
            uncertainties=spread.T,
            ages=life[AGE],
            seen=life[UNSEEN] == 0,
            ended=ended,
        )
