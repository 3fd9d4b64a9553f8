"""What the follower is told about each track after matching."""

from __future__ import annotations

import numpy as np

from hdst_tracker_ros.hdst import features, follower, habits
from hdst_tracker_ros.hdst.carrier import Carrier
from hdst_tracker_ros.hdst.frame import NEW, PRESENT, REAL, Pairing, Verdict
from hdst_tracker_ros.hdst.table import STRENGTH, Table
from hdst_tracker_ros.motion.field import as_pixels

CUE_SIZE = 30 + habits.SIZE
_REMOTENESS = np.array([0.1, 0.1, 1, 1], dtype=np.float32)
"""How much each of an edge's offsets, of place and of size, counts against two tracks' moving alike."""


def matched_edges(verdict: Verdict, pairing: Pairing) -> np.ndarray:
    """The features of each old track's edge to its detection; zeros where it has none."""
    edges, slots = verdict.graph.edges, pairing.slots
    flat = edges.reshape(len(edges), -1).take(slots * edges.shape[-1] + pairing.nodes[: len(slots)], axis=1)
    return flat * (slots >= 0)


def observe(nodes: Table, verdict: Verdict, pairing: Pairing, edges: np.ndarray, carrier: Carrier) -> np.ndarray:
    old, graph = len(pairing.slots), verdict.graph
    first = graph.topology.detections
    matched = pairing.partners < first
    seen = np.zeros((follower.CUES.start + CUE_SIZE, len(matched)), dtype=np.float32)
    seen[follower.DETECTION] = nodes.state[follower.BOX].take(pairing.partners, axis=1)
    seen[follower.MATCHED] = matched
    seen[follower.SURPRISE, :old] = as_pixels(carrier.surprises).T
    seen[follower.CAMERA_VARIANCE, :old] = carrier.variances
    crowd = _crowd(nodes, verdict, pairing).take(pairing.nodes, axis=1)
    seen[follower.CROWD_INNOVATION.start : follower.CROWD_VELOCITY.stop] = crowd[:4]

    cues, own = seen[follower.CUES], graph.nodes.take(pairing.nodes, axis=1)
    cues[: features.OF_DETECTION] = graph.nodes[: features.OF_DETECTION].take(pairing.partners, axis=1)
    cues[features.OF_DETECTION : 17] = own[features.SCORES : features.OF_HISTORY]
    cues[17:19] = crowd[4:]
    cues[19:21] = verdict.opinions[REAL : NEW + 1].take(pairing.partners, axis=1) * matched * 0.25
    cues[21, :old] = verdict.opinions[PRESENT, first:] * 0.25
    affinities = np.where(graph.topology.mask[0, :, first:], np.maximum(verdict.affinities, -8), -8) * 0.2
    chosen = np.arange(len(affinities))[:, None] == pairing.slots
    cues[22, :old] = (affinities * chosen).sum(axis=0)
    cues[23, :old] = np.where(chosen, -2, affinities).max(axis=0)
    cues[24:28, :old] = edges[features.SAME_CLASS : features.SCORE_GAP + 1]
    cues[28], cues[29, old:] = matched, 1
    cues[30:] = own[-habits.SIZE :]
    return seen


def _crowd(nodes: Table, verdict: Verdict, pairing: Pairing) -> np.ndarray:
    """For each node, of the tracklets near it, which share its parallax and its lane: their mean innovation and
    velocity, their weight, and how much of it they cover."""
    topology, state, edges = verdict.graph.topology, nodes.state, verdict.graph.edges[: features.COVERED + 1]
    first = topology.detections
    near, mask, edges = (
        np.concatenate([table[..., 0, :, :first], table[..., 1, :, first:]], axis=-1)
        for table in (topology.neighbours, topology.mask, edges)
    )
    motion = np.zeros((6, len(nodes)), dtype=np.float32)
    motion[:2, first:] = state[:2].take(pairing.partners[: len(pairing.slots)], axis=1) - state[:2, first:]
    motion[2:4], motion[4, first:], motion[5] = state[follower.VELOCITY][:2], pairing.slots >= 0, nodes.life[STRENGTH]
    motion = motion.take(near, axis=1)
    strength = np.sqrt(motion[5]) * mask
    remoteness = _REMOTENESS.dot(np.square(edges[:4]).reshape(4, -1)).reshape(near.shape)
    crowd = (motion * (strength * motion[4] / (1 + remoteness))).sum(axis=1)
    crowd[:4] /= crowd[4] + 0.1
    crowd[5] = (edges[features.COVERED] * strength).max(axis=0)
    return crowd
