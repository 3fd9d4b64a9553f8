"""Two-stage Hungarian matching on the graph's candidate edges."""

from __future__ import annotations

from collections import defaultdict
from heapq import heappop, heappush

import numpy as np

_UNMATCHED = -1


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


def _assign(rows: np.ndarray, columns: np.ndarray, gains: np.ndarray) -> list[int]:
    """The indices of the pairs that make the matching with the most gain, by shortest augmenting paths.

    SciPy's solver takes a dense matrix, and importing it costs the node 50 MB. Row r may stay unmatched on column ~r.
    """
    row_of, gain_of = rows.tolist(), gains.tolist()
    options: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for pair, column in enumerate(columns.tolist()):
        options[row_of[pair]].append((column, pair))
    holders: dict[int, int] = {}
    prices: dict[int, float] = defaultdict(float)
    for row in options:
        frontier: list[tuple[float, int, int, int | None]] = []
        reached: dict[int, tuple[float, int, int | None]] = {}
        loss, before = 0.0, None
        while True:
            heappush(frontier, (loss, ~row, _UNMATCHED, before))
            for column, pair in options[row]:
                if column not in reached:
                    heappush(frontier, (loss + prices[column] - gain_of[pair], column, pair, before))
            while frontier[0][1] in reached:
                heappop(frontier)
            loss, column, pair, before = heappop(frontier)
            reached[column], before = (loss, pair, before), column
            if column not in holders:
                break
            row, loss = row_of[holders[column]], loss + gain_of[holders[column]] - prices[column]
        for column, (nearer, _, _) in reached.items():
            prices[column] += loss - nearer
        while before is not None:
            _, holders[before], before = reached[before]
    return sorted(set(holders.values()) - {_UNMATCHED})
