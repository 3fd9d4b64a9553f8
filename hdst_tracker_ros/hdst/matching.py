"""Two-stage Hungarian matching on the graph's candidate edges."""

from __future__ import annotations

import numpy as np
from scipy.optimize import linear_sum_assignment


def match(gains: np.ndarray, candidates: np.ndarray, confident: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matched tracks, and the slot of each one's detection. Confident detections choose first.

    `gains` (K, n) are what each pair is worth over leaving both unmatched, `candidates` (K, n) are the detections in
    those slots, and `confident` has a flag for each detection.
    """
    possible = gains > 0
    (slot, track), detection = possible.nonzero(), candidates[possible]
    won = np.bincount(track)[track] + np.bincount(detection)[detection] == 2
    contested = (~won).nonzero()[0]
    if len(contested):
        first = confident[detection[contested]]
        worth, free = gains[possible], np.ones(gains.shape[1], dtype=bool)
        for pairs in (contested[first], contested[~first]):
            if len(pairs := pairs[free[track[pairs]]]):
                pairs = pairs[_assign(track[pairs], detection[pairs], worth[pairs])]
                won[pairs], free[track[pairs]] = True, False
    return track[won], slot[won]


def _assign(rows: np.ndarray, columns: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """The indices of the pairs that make the matching with the most gain."""
    (rows, height), (columns, width) = _ranks(rows), _ranks(columns)
    matrix, pair = np.zeros((height, width)), np.zeros((height, width), dtype=np.int32)
    matrix[rows, columns], pair[rows, columns] = gains, np.arange(1, len(gains) + 1)
    chosen = pair[linear_sum_assignment(matrix, True)]
    return chosen[chosen > 0] - 1


def _ranks(values: np.ndarray) -> tuple[np.ndarray, int]:
    """Each value's place among the distinct ones, and how many those are."""
    distinct = np.bincount(values).nonzero()[0]
    return distinct.searchsorted(values), len(distinct)
