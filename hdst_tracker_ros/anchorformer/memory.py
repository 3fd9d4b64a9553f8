"""The temporal network's state at the moment that a target is chosen."""

from __future__ import annotations

import numpy as np

from hdst_tracker_ros.anchorformer.architecture import Architecture

SHARE = 7
"""The column of `last` that holds each anchor's share in the consensus."""
USUAL_AT_FIRST = (0.9, 0.8, 0.85, 0.85, 4.5)


def first_state(
    architecture: Architecture, boxes: np.ndarray, looks: np.ndarray, patches: np.ndarray
) -> dict[str, np.ndarray]:
    """For a batch of targets, from each one's box in its window, and its first and latest embedding and patch."""
    state = {name: np.zeros((len(boxes), *shape), np.float32) for name, shape in architecture.state_shapes.items()}
    state["last"][:, 0] = np.hstack([boxes, np.ones((len(boxes), 1)) * (0, 0, 1, 1), looks[:, 1]])
    state["kept_patches"][:, :2] = patches.reshape(len(boxes), 2, -1)
    state["kept_looks"][:, :2, :-1], state["kept_looks"][:, :2, -1] = looks, 1
    state["usual"][:] = USUAL_AT_FIRST
    return state
