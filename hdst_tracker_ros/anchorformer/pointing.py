"""The box of the object under a point."""

from __future__ import annotations

import numpy as np

from hdst_tracker_ros.anchorformer.networks import Anchor, Networks
from hdst_tracker_ros.anchorformer.window import Window
from hdst_tracker_ros.boxes import iou

SIZES = (1 / 60, 1 / 36, 1 / 22, 1 / 13, 1 / 8, 1 / 5)
"""The guesses that it starts from, as shares of the image's longer side."""


def box_at(networks: Networks, image: np.ndarray, x: float, y: float) -> np.ndarray:
    """Each guess is refined once, and the confident answer that most others agree with wins."""
    found, scores = [], []
    for share in SIZES:
        width = height = share * max(image.shape[:2])
        for _ in range(2):
            best = Anchor.best_of(networks.outline(image, Window.around(complex(x, y), width, height)))
            width, height = best.sighting[1:3]
        found.append(best.sighting.box)
        scores.append(np.prod(1 / (1 + np.exp(-best.among.cues[0, best.row, :2]))))
    boxes = np.array(found)
    holds = ((boxes[:, :2] <= (x, y)) & (boxes[:, :2] + boxes[:, 2:] >= (x, y))).all(axis=1)
    weights = np.array(scores) * np.where(holds, 1, 0.01)
    return boxes[(weights * (iou(boxes[:, None], boxes) @ weights)).argmax()]
