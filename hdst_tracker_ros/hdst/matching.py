"""Two-stage Hungarian matching on the graph's candidate edges."""

from __future__ import annotations

import numpy as np
from scipy.optimize import linear_sum_assignment


def match(gains: np.ndarray, candidates: np.ndarray, confident: np.ndarray) -> np.ndarray:
    """The slot of each track's detection, or -1. Confident detections choose first.

    `gains` (n, K) are what each pair is worth over leaving both unmatched, `candidates` (n, K) are the detections in
    those slots, and `confident` has a flag for each detection.
    """
    slots = np.full(len(gains), -1)
    track, slot = np.nonzero(gains > 0)
    detection = candidates[track, slot]
    alone = (np.bincount(track)[track] == 1) & (np.bincount(detection)[detection] == 1)
    slots[track[alone]] = slot[alone]
    if alone.all():
        return slots
    for stage in (confident[detection], ~confident[detection]):
        open_pairs = np.flatnonzero(stage & (slots[track] < 0))
        if len(open_pairs):
            rows, columns = track[open_pairs], detection[open_pairs]
            won = open_pairs[_assign(rows, columns, gains[rows, slot[open_pairs]])]
            slots[track[won]] = slot[won]
    return slots


def _assign(rows: np.ndarray, columns: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Which of these pairs make the matching with the most gain."""
    rows, columns = _ranks(rows), _ranks(columns)
    matrix = np.zeros((rows.max() + 1, columns.max() + 1))
    matrix[rows, columns] = gains
    best_rows, best_columns = linear_sum_assignment(matrix, maximize=True)
    partner = np.full(len(matrix), -1)
    partner[best_rows] = best_columns
    return partner[rows] == columns


def _ranks(values: np.ndarray) -> np.ndarray:
    return (np.bincount(values) > 0).cumsum()[values] - 1
