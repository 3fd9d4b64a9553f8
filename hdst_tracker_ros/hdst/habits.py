"""Running statistics of the detector, so that one set of weights serves exact, jittery and unreliable ones."""

from __future__ import annotations

import numpy as np

from hdst_tracker_ros.hdst.follower import BOX, RESIDUAL, units
from hdst_tracker_ros.hdst.table import CONFIDENCE, HITS, SCORE, Table

KEPT = 0.98
SIZE = 16

# Each statistic: its value before any evidence, and which of four groups of nodes it is averaged over.
_STEADY, _FOUND, _MISSING, _SPARE = range(4)
_STATISTICS = (
    (0.1, _STEADY),  # missed
    (0.5, _MISSING),  # missed again
    (0.06, _FOUND),  # the centre's innovation
    (0.06, _FOUND),  # the size's innovation
    (0.06, _FOUND),  # the change in the centre's error
    (0.06, _FOUND),  # the change in the size's error
    (0.05, _FOUND),  # another class
    (0.1, _FOUND),  # the change in score
    (0.7, _FOUND),  # score
    (0.0, _FOUND),  # likeness
    (0.4, _SPARE),  # the score of a detection that no steady track took
)
_GROUPS = np.array([group for _, group in _STATISTICS])
_FIRST = np.array([first for first, _ in _STATISTICS])
_LOGGED, _SCORE, _LIKENESS = 8, 8, 9


class Habits:
    def __init__(self) -> None:
        self._sums, self._counts = _FIRST.copy(), np.ones(4)
        self._means = _FIRST

    @property
    def score(self) -> float:
        return float(self._means[_SCORE])

    @property
    def likeness(self) -> float:
        return float(self._means[_LIKENESS])

    def features(self, dt: float, detections: int, has_looks: bool) -> np.ndarray:
        found, spare = self._counts[_FOUND], self._counts[_SPARE]
        logged = np.concatenate([self._means[:_LOGGED], [spare / found, 1 / found, dt, 1 / (detections + 1)]])
        return np.concatenate([np.log(logged + 0.003) * 0.5 + 1.2, self._means[_LOGGED:] * 2 - 1, [has_looks]])

    def learn(self, nodes: Table, detections: int, partners: np.ndarray, likeness: np.ndarray) -> None:
        """`partners` are the nodes that the tracks matched: a detection, or the track itself."""
        state, life, matched = nodes.state[:, detections:], nodes.life[:, detections:], partners < detections
        innovation = (nodes.state[BOX].take(partners, axis=1) - state[BOX]) / units(np, state[BOX])
        errors = np.minimum(np.abs(np.concatenate([innovation, innovation - state[RESIDUAL]])), 0.6)
        score = nodes.life[SCORE, partners]
        values = [~matched, ~matched, *(errors[::2] + errors[1::2]) / 2]
        values += [nodes.classes[partners] != nodes.classes[detections:], np.abs(score - life[SCORE]), score, likeness]
        steady = life[HITS] > 0
        steady &= life[CONFIDENCE] > 0.5
        groups = np.array([steady, steady & matched, (life[HITS] == 0) & (nodes.ids[detections:] > 0)], dtype=float)
        sums = (np.array(values) * groups[_GROUPS[:-1]]).sum(axis=1)
        counts = groups.sum(axis=1)
        if groups[_FOUND].any():
            spare = [nodes.life[SCORE, :detections].sum() - sums[_SCORE], detections - counts[_FOUND]]
        else:
            spare = [0.0, 0.0]
        # What is forgotten gives way to the first values, so that a long silence leaves no confident statistic.
        self._sums = KEPT * self._sums + (1 - KEPT) * _FIRST + np.concatenate([sums, spare[:1]])
        self._counts = KEPT * self._counts + (1 - KEPT) + np.concatenate([counts, spare[1:]])
        self._means = self._sums / self._counts[_GROUPS]
