"""One step of HDST-GNN: predict, build the graph, run the network, match, follow, report."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from hdst_tracker_ros.config import HdstConfig
from hdst_tracker_ros.detections import Detections
from hdst_tracker_ros.hdst import follower
from hdst_tracker_ros.hdst.architecture import Architecture
from hdst_tracker_ros.hdst.frame import Frame, Pairing, Verdict
from hdst_tracker_ros.hdst.graph import Graph, connect, occlusion_confidence
from hdst_tracker_ros.hdst.matching import match
from hdst_tracker_ros.hdst.mended import MendedRules
from hdst_tracker_ros.hdst.published import PublishedRules
from hdst_tracker_ros.hdst.table import AGE, CONFIDENCE, LOST_AFTER, SCORE, UNSEEN, Table, decode, places
from hdst_tracker_ros.inference.network import Network
from hdst_tracker_ros.tracks import Tracks

FIRST_STEP, SHORTEST_STEP, LONGEST_STEP = 1 / 30, 1e-3, 2.0
LEAST_AFFINITY = 0.0
TRACKS_FOR_EACH_OBJECT = 3


class Core:
    def __init__(self, folder: Path, config: HdstConfig) -> None:
        self.config, self.architecture = config, Architecture.load(folder)
        self.rules = MendedRules(folder) if self.architecture.mended else PublishedRules()
        self._network = Network(folder / "graph.onnx")
        self._next_id = 1
        self.reset()

    def reset(self) -> None:
        self.time: float | None = None
        self.tracks = self._as_table(Frame(0.0, Detections.from_arrays([])))
        self.rules.reset()

    def step(self, frame: Frame) -> Tracks:
        dt = FIRST_STEP if self.time is None else max(float(frame.time - self.time), SHORTEST_STEP)
        self.time, ended = frame.time, self.tracks.ids[:0]
        if dt > max(self.config.max_lost, LONGEST_STEP):
            ended, dt = self.retain(np.arange(0)), FIRST_STEP
            self.rules.reset()
        tracklets = int((self.tracks.life[UNSEEN] <= LOST_AFTER).sum())
        self.tracks.life[AGE : UNSEEN + 1] += dt
        found = self._as_table(frame)
        self.rules.predict(self.tracks, found, frame, dt)
        nodes = found + self.tracks
        if not len(nodes):
            return self._report(np.empty((follower.SPREAD.stop, 0)), np.arange(0), ended, dt)

        verdict = self.judge(nodes, self._graph(nodes, len(found), tracklets, frame))
        self.tracks, estimate, keep = self.rules.follow(nodes, verdict, self.pair(nodes, verdict))
        life = self.tracks.life
        kept = np.flatnonzero(keep & (life[UNSEEN] <= self.config.max_lost))
        if len(kept) > (limit := TRACKS_FOR_EACH_OBJECT * self.config.max_objects):
            kept = kept[np.argsort(life[UNSEEN, kept], kind="stable")[:limit]]
        kept = kept[np.argsort(life[UNSEEN, kept] > LOST_AFTER, kind="stable")]
        ended = np.concatenate([ended, self.retain(kept)])
        life = self.tracks.life
        shown = np.flatnonzero(
            (life[CONFIDENCE] >= self.config.min_confidence) & (life[UNSEEN] <= self.config.max_predicted)
        )
        return self._report(estimate.take(kept[shown], axis=1), shown, ended, dt)

    def judge(self, nodes: Table, graph: Graph) -> Verdict:
        affinities, opinions = self._network(**graph.inputs())
        return Verdict(graph, affinities, opinions)

    def gains(self, verdict: Verdict) -> np.ndarray:
        """What each candidate pair is worth over leaving both unmatched."""
        return verdict.affinities - LEAST_AFFINITY

    def pair(self, nodes: Table, verdict: Verdict) -> Pairing:
        topology = verdict.graph.topology
        first = topology.detections
        candidates, own = topology.neighbours[first:, 0], np.arange(first, len(nodes))
        confident, may_start = self.rules.sort(nodes, verdict)
        slots = match(self.gains(verdict) * topology.mask[first:, 0], candidates, confident)
        partners = np.where(slots >= 0, candidates[own - first, slots], own)
        taken = np.zeros(len(nodes), dtype=bool)
        taken[partners] = True
        born = np.flatnonzero(may_start & ~taken[:first])
        return Pairing(np.concatenate([own, born]), np.concatenate([partners, born]), slots)

    def retain(self, index: np.ndarray) -> np.ndarray:
        """Keep these tracks, in this order. Gives the ids that end."""
        ids = self.tracks.ids.copy()
        self.tracks = self.tracks.take(index)
        ids[index] = 0
        return ids[ids > 0]

    def _as_table(self, frame: Frame) -> Table:
        looks = frame.looks
        if looks is None:
            looks = np.zeros((len(frame.detections), self.architecture.look_size), dtype=np.float32)
        return Table.of(frame.detections, looks)

    def _graph(self, nodes: Table, detections: int, tracklets: int, frame: Frame) -> Graph:
        topology = connect(nodes.state[follower.BOX], detections, tracklets, self.architecture)
        gate = occlusion_confidence(nodes.life[SCORE], nodes.life[UNSEEN], detections, tracklets)
        return Graph(topology, *self.rules.describe(nodes, topology, frame), gate)

    def _report(self, estimate: np.ndarray, shown: np.ndarray, ended: np.ndarray, dt: float) -> Tracks:
        tracks = self.tracks
        unnamed = shown[tracks.ids[shown] == 0]
        tracks.ids[unnamed] = self._next_id + np.arange(len(unnamed))
        self._next_id += len(unnamed)
        boxes, life = decode(estimate), tracks.life.take(shown, axis=1).astype(np.float64)
        spread = estimate[follower.SPREAD].T * follower.units(np, estimate).T.astype(np.float64)
        spread[:, 2:] *= boxes[:, 2:]
        velocities = tracks.state[follower.VELOCITY][:2].T[shown].astype(np.float64)
        assert self.time is not None
        return Tracks(
            time=self.time,
            ids=tracks.ids[shown],
            classes=tracks.classes[shown],
            confidences=life[CONFIDENCE],
            boxes=boxes,
            velocities=velocities,
            image_velocities=velocities + self.rules.motion.drift(places(estimate)) / dt,
            uncertainties=spread,
            ages=life[AGE],
            seen=life[UNSEEN] == 0,
            ended=ended,
        )
