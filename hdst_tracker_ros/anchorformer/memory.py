"""The temporal network's state at the moment that a target is chosen."""

from __future__ import annotations

import numpy as np

from hdst_tracker_ros.anchorformer.architecture import Architecture

HIGHEST_LEVEL = 5.5
"""The log odds above which one score is as good as another."""
USUAL_AT_FIRST = (0.9, 0.8, 0.85, 0.85, HIGHEST_LEVEL - 1)


def first_state(
    architecture: Architecture, boxes: np.ndarray, looks: np.ndarray, patches: np.ndarray
) -> dict[str, np.ndarray]:
    """For a batch of targets, from each one's box in its window, its embedding and its patch."""
    state = {name: np.zeros((len(boxes), *shape), np.float32) for name, shape in architecture.state_shapes.items()}
    ones = np.ones((len(boxes), 1))
    state["last"][:, 0] = np.hstack([boxes, ones * (0, 0, 1, 1), looks])
    state["kept_patches"][:, :2] = patches.reshape(len(boxes), 1, -1)
    state["kept_looks"][:, :2] = np.hstack([looks, ones])[:, None]
    state["usual"][:] = USUAL_AT_FIRST
    return state
