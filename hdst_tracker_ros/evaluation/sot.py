"""One-pass scores of a single-object tracker, as the OTB and LaSOT benchmarks define them."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from hdst_tracker_ros.boxes import centres, iou
from hdst_tracker_ros.errors import InputError

OVERLAPS = np.linspace(0, 1, 21)
NEAR_PIXELS = 20
NEAR_SIZES = 0.2


def score_target(pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> dict[str, float]:
    """Percentages over (truth, boxes) pairs, each (n, 4). Every sequence weighs the same; absent frames are skipped.

    `AUC` is the area under the success curve, `P20` the share of centres within 20 pixels of the truth's, `NormP`
    the share within a fifth of the true box's size, and `mIoU` the mean overlap.
    """
    means = np.mean([_shares(truth, boxes) for truth, boxes in pairs], axis=0)
    return {
        name: round(100 * float(mean), 2) for name, mean in zip(("AUC", "P20", "NormP", "mIoU"), means, strict=True)
    }


def _shares(truth: np.ndarray, boxes: np.ndarray) -> list[float]:
    if len(boxes) != len(truth):
        raise InputError(f"{len(boxes)} boxes for {len(truth)} frames")
    present = np.nan_to_num(truth[:, 2:]).min(1) > 0
    if not present.any():
        raise InputError("the target is absent from every frame, so there is nothing to score")
    truth, boxes = truth[present], boxes[present]
    overlap, offset = iou(truth, np.nan_to_num(boxes)), centres(truth) - centres(boxes)
    return [
        (overlap[:, None] > OVERLAPS).mean(),
        (np.hypot(*offset.T) <= NEAR_PIXELS).mean(),
        (np.hypot(*(offset / truth[:, 2:]).T) <= NEAR_SIZES).mean(),
        overlap.mean(),
    ]
