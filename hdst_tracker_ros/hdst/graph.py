"""Which nodes hear from which: the paper's five relations within its altitude-adaptive radius.

Nodes are in the order detections, tracklets, lost tracks. Each has two groups of K slots:

    node        first group                  second group
    detection   tracklets (match_rev)        detections (context)
    tracklet    detections (match)           tracklets (interact)
    lost        detections (reid)            none
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.hdst.architecture import Architecture

BASE_RADIUS, RADIUS_RANGE, REFERENCE_AREA, ALTITUDE_DECAY = 150.0, (30.0, 500.0), 400.0, 0.3
PAPER_FRAME_RATE = 30.0
FAINTNESS = 0.6
_FLAT = np.array([1, 1, 0], dtype=np.float32)
_EXACT_TREE, _EXACT_SEARCH = {"algorithm": 4, "leaf_max_size": 8}, {"checks": -1}
"""FLANN's single k-d tree, which is quicker than SciPy's, and from 30 nodes than measuring every pair."""


@dataclass(frozen=True)
class Topology:
    detections: int
    tracklets: int
    neighbours: np.ndarray
    """(2, K, n) node indices; 0 where there is no edge."""
    mask: np.ndarray
    """(2, K, n) which slots hold an edge."""
    reach: np.ndarray
    """(2, K, n) each edge's length over the radius."""


@dataclass(frozen=True)
class Graph:
    topology: Topology
    nodes: np.ndarray
    """(F, n)"""
    edges: np.ndarray
    """(E, 2, K, n)"""
    gate: np.ndarray
    """(n,) the occlusion confidence."""
    named: np.ndarray
    """(n,) which tracks have an id to lose. Only the affinities see it, so that publishing cannot feed on itself."""

    def inputs(self) -> dict[str, np.ndarray]:
        """The network's inputs by name."""
        first, tracklets = self.topology.detections, self.topology.tracklets
        return {
            "nodes": self.nodes,
            "sizes": np.array([first, tracklets, len(self.gate) - first - tracklets], dtype=np.int64),
            "edges": self.edges,
            "neighbours": self.topology.neighbours,
            "mask": self.topology.mask.astype(np.float32),
            "gate": self.gate,
            "named": self.named.astype(np.float32),
        }


def radius(mean_area: float) -> float:
    """Equations 2 and 3: small objects mean a high camera, and a short radius."""
    altitude = -math.log(mean_area / REFERENCE_AREA + 1e-6)
    return min(max(BASE_RADIUS * math.exp(-ALTITUDE_DECAY * altitude), RADIUS_RANGE[0]), RADIUS_RANGE[1])


def occlusion_confidence(scores: np.ndarray, unseen: np.ndarray, detections: int, tracklets: int) -> np.ndarray:
    """Equation 9, with seconds counted as frames at 30 Hz."""
    lost = detections + tracklets
    active = np.maximum(0.1, 1 - unseen[detections:lost] * (0.1 * PAPER_FRAME_RATE))
    faded = np.maximum(0.05, 0.5 * np.exp(unseen[lost:] * (-0.08 * PAPER_FRAME_RATE)))
    return np.concatenate([scores[:detections], active, faded])


def connect(
    boxes: np.ndarray, scores: np.ndarray, detections: int, tracklets: int, architecture: Architecture
) -> Topology:
    """`boxes` are the follower's four rows for every node."""
    count, slots, lost = boxes.shape[1], architecture.neighbours, detections + tracklets
    areas = np.exp(boxes[2] + boxes[3])
    sample = areas[:detections] if detections else areas
    base = radius(float(sample.sum()) / len(sample)) if architecture.adaptive_radius else BASE_RADIUS
    # With few slots, a cloud of faint boxes must not hide a firm one. So each node, as a neighbour, is raised above the
    # image by its faintness. And an object that fills the view moves further than the paper's longest radius.
    sides = np.sqrt(areas) * architecture.mended
    raised = np.array([boxes[0], boxes[1], sides * (1 - scores) * FAINTNESS]).T.copy()
    if not math.isfinite(raised.sum()):  # FLANN would answer with whatever was in memory.
        raise InputError("a track's place is not finite, as `turn` must not make it; reset() to go on")
    points, limit = raised * _FLAT, base + sides
    limit[lost:] *= 2

    shape = (2, slots + 1, count)
    neighbours, squares = np.zeros(shape, dtype=np.int64), np.empty(shape, dtype=np.float32)
    squares[1, :, lost:] = np.inf
    to_detections = _nearest(points, raised[:detections], slots + 1)
    to_tracklets = _nearest(points[:lost], raised[detections:lost], slots + 1)
    np.add(to_tracklets[1], detections, out=to_tracklets[1])
    tables: list[np.ndarray] = [squares, neighbours]
    for table, of_detections, of_tracklets in zip(tables, to_detections, to_tracklets, strict=True):
        table[0, :, :detections], table[1, :, :detections] = of_tracklets[:detections].T, of_detections[:detections].T
        table[0, :, detections:], table[1, :, detections:lost] = (
            of_detections[detections:].T,
            of_tracklets[detections:].T,
        )
    itself = neighbours[1, :slots] == np.arange(count)
    for table in tables:  # A node is among its own kind's nearest. The spare takes its slot.
        np.copyto(table[1, :slots], table[1, slots], where=itself)
    reach = np.minimum(np.sqrt(squares[:, :slots]) / limit, 1.0)
    mask = reach < 1
    return Topology(detections, tracklets, neighbours[:, :slots] * mask, mask, reach)


def _nearest(points: np.ndarray, others: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The squared distances to each point's nearest others, vast where there are too few, and their indices."""
    if not len(points):
        return np.empty((0, count)), np.empty((0, count), dtype=np.int64)
    if len(others) < count:
        others = np.concatenate([others, np.full((count, 3), 1e15, dtype=np.float32)])
    tree = cv2.flann_Index(others, _EXACT_TREE)  # type: ignore[attr-defined]
    indices, squares = tree.knnSearch(points, count, params=_EXACT_SEARCH)
    return squares, indices


def similarities(looks: np.ndarray | None, neighbours: np.ndarray) -> np.ndarray:
    """The cosine between each node's look and its neighbours'; 0 where either has none."""
    if looks is None:
        return np.zeros(neighbours.shape, dtype=np.float32)
    return np.einsum("gknd,nd->gkn", looks.take(neighbours, axis=0), looks)
