"""Which nodes hear from which: the paper's five relations within its altitude-adaptive radius.

Nodes are in the order detections, tracklets, lost tracks. Each has two groups of K slots:

    node        first group                  second group
    detection   tracklets (match_rev)        detections (context)
    tracklet    detections (match)           tracklets (interact)
    lost        detections (reid)            none
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from hdst_tracker_ros.hdst.architecture import Architecture

BASE_RADIUS, RADIUS_RANGE, REFERENCE_AREA, ALTITUDE_DECAY = 150.0, (30.0, 500.0), 400.0, 0.3
PAPER_FRAME_RATE = 30.0


@dataclass(frozen=True)
class Topology:
    detections: int
    tracklets: int
    neighbours: np.ndarray
    """(n, 2, K) node indices, nearest first."""
    mask: np.ndarray
    """(n, 2, K) which slots hold an edge."""
    reach: np.ndarray
    """(n, 2, K) each edge's length over the radius."""


@dataclass(frozen=True)
class Graph:
    topology: Topology
    nodes: np.ndarray
    """(n, F)"""
    edges: np.ndarray
    """(n, 2, K, E)"""
    gate: np.ndarray
    """(n,) the occlusion confidence."""

    def inputs(self) -> dict[str, np.ndarray]:
        """The network's inputs by name."""
        first, lost = self.topology.detections, self.topology.detections + self.topology.tracklets
        return {
            "detections": self.nodes[:first],
            "tracklets": self.nodes[first:lost],
            "lost": self.nodes[lost:],
            "edges": self.edges,
            "neighbours": self.topology.neighbours,
            "mask": self.topology.mask.astype(np.float32),
            "gate": self.gate,
        }


def radius(mean_area: float) -> float:
    """Equations 2 and 3: small objects mean a high camera, and a short radius."""
    altitude = -np.log(mean_area / REFERENCE_AREA + 1e-6)
    return min(max(BASE_RADIUS * float(np.exp(-ALTITUDE_DECAY * altitude)), RADIUS_RANGE[0]), RADIUS_RANGE[1])


def occlusion_confidence(scores: np.ndarray, unseen: np.ndarray, detections: int, tracklets: int) -> np.ndarray:
    """Equation 9, with seconds counted as frames at 30 Hz."""
    frames, lost = unseen * PAPER_FRAME_RATE, detections + tracklets
    return np.concatenate(
        [
            scores[:detections],
            np.maximum(0.1, 1 - 0.1 * frames[detections:lost]),
            np.maximum(0.05, 0.5 * np.exp(-0.08 * frames[lost:])),
        ]
    )


def connect(boxes: np.ndarray, detections: int, tracklets: int, architecture: Architecture) -> Topology:
    """`boxes` are the follower's four rows for every node."""
    count, slots, lost = boxes.shape[1], architecture.neighbours, detections + tracklets
    points = np.ascontiguousarray(boxes[:2].T, dtype=np.float64)
    areas = np.exp(boxes[2] + boxes[3])
    sample = areas[:detections] if detections else areas
    limit = np.full(count, radius(float(sample.sum()) / len(sample)) if architecture.adaptive_radius else BASE_RADIUS)
    if architecture.mended:  # An object that fills the view moves further than the paper's longest radius.
        limit += np.sqrt(areas)
    limit[lost:] *= 2

    far_d, near_d = cKDTree(points[:detections], balanced_tree=False).query(points, slots + 1)
    far_t, near_t = cKDTree(points[detections:lost], balanced_tree=False).query(points[:lost], slots + 1)
    near_t += detections
    neighbours, lengths = np.zeros((count, 2, slots), dtype=np.int64), np.full((count, 2, slots), np.inf)
    for table, to_detections, to_tracklets in ((neighbours, near_d, near_t), (lengths, far_d, far_t)):
        table[:detections, 0] = to_tracklets[:detections, :-1]
        table[:detections, 1] = to_detections[:detections, 1:]  # The nearest of its own kind is the node itself.
        table[detections:, 0] = to_detections[detections:, :-1]
        table[detections:lost, 1] = to_tracklets[detections:, 1:]
    reach = np.minimum(lengths / limit[:, None, None], 1.0)
    mask = reach < 1
    return Topology(detections, tracklets, np.where(mask, neighbours, np.arange(count)[:, None, None]), mask, reach)


def similarities(looks: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """The cosine between each node's look and its neighbours', flat; 0 where either has none."""
    if not looks.any():
        return np.zeros(neighbours.size, dtype=np.float32)
    return (looks.take(neighbours.reshape(len(looks), -1), axis=0) @ looks[:, :, None]).ravel()


def overlaps(offset: np.ndarray, sides: np.ndarray, other_sides: np.ndarray) -> np.ndarray:
    """Three rows from (2, n) arrays: IoU, and the shares of the box and of the other that they have in common."""
    shared = np.minimum(np.minimum(sides, other_sides), np.maximum((sides + other_sides) * 0.5 - np.abs(offset), 0))
    common, own, other = shared[0] * shared[1], sides[0] * sides[1], other_sides[0] * other_sides[1]
    return common / np.array([own + other - common, own, other])
