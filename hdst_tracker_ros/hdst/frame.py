"""What goes into one step of the tracker, and what the network says about it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hdst_tracker_ros.detections import Detections
from hdst_tracker_ros.hdst.graph import Graph
from hdst_tracker_ros.motion.ego import FlowPoints
from hdst_tracker_ros.motion.flow import Warp

REAL, NEW, PRESENT = range(3)
"""The rows of `Verdict.opinions`: a detection is of a real object; of one with no track; a track is still there."""


@dataclass(frozen=True)
class Frame:
    time: float
    detections: Detections
    image_size: tuple[int, int] | None = None
    looks: np.ndarray | None = None
    turn: Warp | None = None
    flow: FlowPoints | None = None


@dataclass(frozen=True)
class Verdict:
    graph: Graph
    affinities: np.ndarray
    """(K, tracks) logits of each track's candidates, over the dustbin's."""
    opinions: np.ndarray
    """(3, nodes) logits."""


@dataclass(frozen=True)
class Pairing:
    """The tracks of the next frame: the old ones in order, then the newborn."""

    nodes: np.ndarray
    """The node that each one is."""
    partners: np.ndarray
    """The node of its detection, or its own where it has none."""
    slots: np.ndarray
    """For the old ones, the slot of that detection, or -1."""
