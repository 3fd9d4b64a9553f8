"""Running statistics of the detector, so that one set of weights serves exact, jittery and unreliable ones.

They weigh tracks by the detector's scores and never by our own confidence. That would close a loop: believing a few
false boxes makes low scores look usual, and then every box is believed.
"""

from __future__ import annotations

import numpy as np

from hdst_tracker_ros.hdst.follower import BOX, RESIDUAL
from hdst_tracker_ros.hdst.table import HITS, SCORE, STRENGTH, Table

KEPT = 0.98
SIZE = 18

# Each statistic: its value before any evidence, and which group of tracks, or all detections, it is averaged over.
_STEADY, _MISSING, _FOUND, _DETECTIONS = range(4)
_STATISTICS = (
    *[(0.06, _FOUND)] * 4,  # the innovation of centre and size, and the change in their errors
    (0.1, _FOUND),  # the change in score
    (0.05, _FOUND),  # another class
    (0.1, _STEADY),  # missed
    (0.5, _MISSING),  # missed again
    (0.0, _FOUND),  # likeness
    (0.7, _FOUND),  # score
    (0.6, _DETECTIONS),  # score
    (0.4, _DETECTIONS),  # its square
    (0.1, _DETECTIONS),  # not matched
)
_LOGGED, _LIKENESS, _SCORE, _OF_TRACKS = 8, 8, 9, 10
_GROUPS = np.array([group for _, group in _STATISTICS])
_COLUMNS = np.arange(_OF_TRACKS), _GROUPS[:_OF_TRACKS]
_FIRST = np.array([first for first, _ in _STATISTICS] + [1.0] * 4) * 0.5
_PAIRS = np.eye(4, dtype=np.float32).repeat(2, axis=1) / 2


class Habits:
    def __init__(self) -> None:
        self._totals = _FIRST
        """The sum of each statistic, then the weight of each group."""
        self._means = _FIRST[:-4] * 2

    @property
    def score(self) -> float:
        return float(self._means[_SCORE])

    @property
    def likeness(self) -> float:
        return float(self._means[_LIKENESS])

    def features(self, dt: float, detections: int, has_looks: bool) -> np.ndarray:
        found, seen = self._totals[-2:].tolist()
        values = np.concatenate([(found / seen, 0.5 / found, dt, 1 / (detections + 1)), self._means, (has_looks,)])
        values[: 4 + _LOGGED] = np.log(values[: 4 + _LOGGED] + 0.003) * 0.25 + 1.1
        return values * 2 - 1

    def learn(self, nodes: Table, side: np.ndarray, first: int, partners: np.ndarray, likeness: np.ndarray) -> None:
        """`partners` are the nodes that the tracks, from node `first` on, matched: a detection, or the track itself."""
        state, life, matched = nodes.state[:, first:], nodes.life[:, first:], partners < first
        innovation = nodes.state[BOX].take(partners, axis=1) - state[BOX]
        innovation[:2] /= side[first:]
        values = np.ones((_OF_TRACKS + 1, len(partners)), dtype=np.float32)
        values[:4] = _PAIRS.dot(np.minimum(np.abs(np.concatenate([innovation, innovation - state[RESIDUAL]])), 0.6))
        values[_SCORE] = score = nodes.life[SCORE].take(partners)
        values[4], values[5] = np.abs(score - life[SCORE]), nodes.classes.take(partners) != nodes.classes[first:]
        values[6:8], values[_LIKENESS] = ~matched, likeness
        weight = life[STRENGTH] * life[SCORE]
        steady = weight * (life[HITS] > 0)
        sums = values.dot(np.array([steady, weight - steady, steady * matched]).T)
        scores = nodes.life[SCORE, :first]
        of_detections = (scores.sum(), scores.dot(scores), first - np.count_nonzero(matched))
        news = np.concatenate([sums[_COLUMNS], of_detections, sums[-1], (first,)])
        # What is forgotten gives way to the first values, so that a long silence leaves no confident statistic.
        self._totals = KEPT * self._totals + (news + (1 - KEPT) * _FIRST)
        self._means = self._totals[:-4] / self._totals[-4:].take(_GROUPS)
