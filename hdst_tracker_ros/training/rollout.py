"""Runs the real tracker through an episode, and notes what it saw and what it should have said."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from hdst_tracker_ros.boxes import iou
from hdst_tracker_ros.config import HdstConfig
from hdst_tracker_ros.hdst import habits
from hdst_tracker_ros.hdst.core import Core
from hdst_tracker_ros.hdst.frame import NEW, PRESENT, REAL, Pairing, Verdict
from hdst_tracker_ros.hdst.graph import Graph
from hdst_tracker_ros.hdst.habits import Habits
from hdst_tracker_ros.hdst.mended import MendedRules
from hdst_tracker_ros.hdst.table import AGE, HITS, Table, decode, encode
from hdst_tracker_ros.training.episodes import Episode

UNKNOWN = -1
STRAYS_TO_SWITCH = 4
"""A published track that takes another object's detection this many times in a row has become that object's."""


@dataclass(frozen=True)
class GraphLesson:
    graph: Graph
    matches: np.ndarray
    """(K, nodes): 1 where a track's candidate is its own, 0 where not, else UNKNOWN."""
    opinions: np.ndarray
    """(3, nodes) likewise."""
    stakes: np.ndarray
    """What a wrong match costs: a published track of a real object loses an identity, and any other little."""


@dataclass
class Lessons:
    graphs: list[GraphLesson] = field(default_factory=list)
    steps: list[np.ndarray] = field(default_factory=list)
    """For the follower, a column for each track in each frame. The rows are below."""


SERIAL, BORN, DT, CARRIED, TRUE_BOX, OWNS, ALIVE, SEEN = 0, 1, 2, slice(3, 11), slice(11, 15), 15, 16, slice(17, None)


class _BlurredHabits(Habits):
    """Exact statistics would tell the few real clips apart, and the networks would learn each one's labels."""

    def __init__(self, rng: np.random.Generator) -> None:
        super().__init__()
        self._error = rng.normal(0, 0.12, habits.SIZE)

    def features(self, dt: float, detections: int, has_looks: bool) -> np.ndarray:
        return super().features(dt, detections, has_looks) + self._error


class Rollout(Core):
    """Each track follows one identity. Of an identity's tracks, one owns it: the one that should be published."""

    def __init__(self, folder: Path, taught: bool) -> None:
        """While `taught`, the labels match in the network's place, which has learnt nothing yet."""
        self._taught, self._serials = taught, 0
        self.lessons = Lessons()
        self._old: int | None = None
        super().__init__(folder, HdstConfig())

    def fly(self, episode: Episode, rng: np.random.Generator) -> None:
        self.reset()
        if isinstance(self.rules, MendedRules):
            self.rules.habits = _BlurredHabits(rng)
        self._notes = np.zeros((4, 0), dtype=np.int64)
        """For each track: its serial number, its identity, how often in a row it strayed, and whether it owns."""
        objects = episode.truth.shape[1]
        truth = np.full((len(episode.frames), episode.identities, 4), np.nan)
        truth[:, :objects] = episode.truth
        to_come = np.logical_or.accumulate(~np.isnan(truth[::-1, :, 0]))[::-1]
        for index, frame in enumerate(episode.frames):
            self._labels, self._truth, self._to_come = episode.labels[index], truth[index], to_come[index]
            self._dt = frame.time - episode.frames[index - 1].time if index else 0.0
            self._objects = objects
            self.step(frame)

    def judge(self, nodes: Table, graph: Graph) -> Verdict:
        first, (_, identity, _, owns) = graph.topology.detections, self._notes
        candidates, mask = graph.topology.neighbours[0, :, first:], graph.topology.mask[0, :, first:]
        same = mask & (np.concatenate([self._labels, identity])[candidates] == identity)
        self._right = right = same & (owns > 0)
        claimed = np.zeros(len(nodes), dtype=bool)
        claimed[candidates[right]] = True
        # Where the owner is out of reach, the identity's first other track takes the detection.
        slot, track = np.nonzero(same & ~claimed[candidates])
        if len(track):
            chosen = np.unique(candidates[slot, track], return_index=True)[1]
            right[slot[chosen], track[chosen]] = True
            claimed[candidates[right]] = True
        # Whether a stray or false track takes a spare detection nearby is of no consequence.
        real = (owns > 0) & (identity < self._objects)
        self._boxes = boxes = decode(nodes.state)
        idle = ~real & ~right.any(axis=0) & ~claimed[candidates] & (iou(boxes[candidates], boxes[first:]) > 0.3)
        matches = np.full((len(candidates), len(nodes)), UNKNOWN, dtype=np.int8)
        matches[:, first:] = np.where(mask & ~idle, right, UNKNOWN)

        opinions = np.full((3, len(nodes)), UNKNOWN, dtype=np.int8)
        opinions[REAL, :first] = self._labels < self._objects
        opinions[NEW, :first] = (self._labels < self._objects) & ~claimed[:first]
        opinions[PRESENT, first:] = real & ~np.isnan(self._truth[identity, 0])
        if first and len(identity):
            stakes = np.full(len(nodes), 0.25, dtype=np.float32)
            stakes[first:][real | (nodes.ids[first:] > 0)] = 1
            self.lessons.graphs.append(GraphLesson(graph, matches, opinions, stakes))
        if self._taught:
            return Verdict(graph, np.where(right, 4.0, -4.0), np.where(opinions > 0, 2.0, -2.0))
        return super().judge(nodes, graph)

    def pair(self, nodes: Table, verdict: Verdict) -> Pairing:
        pairing = super().pair(nodes, verdict)
        first, old = verdict.graph.topology.detections, len(pairing.slots)
        born = len(pairing.nodes) - old
        newborn = np.zeros((4, born), dtype=np.int64)
        newborn[0], newborn[1] = self._serials + np.arange(born), self._labels[pairing.partners[old:]]
        self._serials += born
        self._notes = notes = np.concatenate([self._notes, newborn], axis=1)
        _, identity, strays, owns = notes

        matched, named = pairing.partners < first, nodes.ids[pairing.nodes] > 0
        taken = np.concatenate([self._labels, identity[:old]])[pairing.partners]
        on_own = iou(self._boxes[pairing.partners], self._truth[identity]) > 0.4
        strayed = (taken != identity) & ~(on_own & (taken >= self._objects))
        strays[:] = np.where(matched, (strays + 1) * strayed, strays)
        settled = named & (owns > 0) & (identity < self._objects)
        switches = strayed & (~settled | (strays >= STRAYS_TO_SWITCH) | (strays * self._dt > 0.3) & (strays > 1))
        identity[switches], strays[switches], owns[switches] = taken[switches], 0, 0

        # A track takes an identity from its owner if the owner could not have matched, or has kept failing to.
        could_match = np.concatenate([self._right.any(axis=0), np.zeros(born, dtype=bool)])
        holds = matched & ~strayed | switches
        life = nodes.life[:, pairing.nodes]
        proven = holds & ((life[HITS] >= 2) | (life[AGE] > 0.15) & (life[HITS] >= 1))
        rank = np.where(owns > 0, np.select([holds, could_match & named], [5, 3], 1), np.where(proven, 4, 2 * holds))
        order = np.lexsort((-rank, identity))
        owns[:] = 0
        owns[order[np.unique(identity[order], return_index=True)[1]]] = 1
        self._old = old
        return pairing

    def retain(self, index: np.ndarray) -> np.ndarray:
        if isinstance(self.rules, MendedRules) and self._old is not None:
            serial, identity, _, owns = self._notes
            steps = np.zeros((SEEN.start + len(self.rules.seen), len(serial)), dtype=np.float32)
            steps[SERIAL], steps[BORN, self._old :], steps[DT] = serial, 1, self._dt
            steps[CARRIED, : self._old], steps[SEEN] = self.rules.carrier.added, self.rules.seen
            steps[TRUE_BOX], steps[OWNS] = encode(self._truth[identity]), owns
            steps[ALIVE] = owns * self._to_come[identity]
            self.lessons.steps.append(steps)
        self._old, self._notes = None, self._notes[:, index]
        return super().retain(index)
