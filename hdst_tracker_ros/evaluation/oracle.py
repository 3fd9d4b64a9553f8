"""Detections made from the true boxes: as they are, or with the HDST-GNN paper's noise."""

from __future__ import annotations

import numpy as np

from hdst_tracker_ros.boxes import extent

MISSED, FALSE, JITTER = 0.15, 0.10, 0.10
"""The HDST-GNN paper's noise: two shares of the true boxes, and a share of a box's diagonal."""


def oracle(truth: np.ndarray) -> np.ndarray:
    """The true boxes as detections, in an order that gives no id away."""
    rows = truth[np.lexsort((np.random.default_rng(0).random(len(truth)), truth[:, 0]))]
    rows[:, 1], rows[:, 6] = -1, 1
    return rows


def noisy(truth: np.ndarray, image_size: tuple[int, int] | None) -> np.ndarray:
    """The paper states no scores, so true and false boxes both get 0.5 to 1. A false box is a true one put anywhere."""
    rng = np.random.default_rng(0)
    true, false = truth[rng.random(len(truth)) >= MISSED], truth[rng.random(len(truth)) < FALSE]
    true[:, 2:4] += rng.normal(size=(len(true), 2)) * JITTER * np.hypot(true[:, 4], true[:, 5])[:, None]
    size = image_size or extent(truth[:, 2:6])
    false[:, 2:4] = rng.random((len(false), 2)) * (size - false[:, 4:6])
    rows = oracle(np.concatenate([true, false]))
    rows[:, 6] = rng.uniform(0.5, 1, len(rows))
    return rows
