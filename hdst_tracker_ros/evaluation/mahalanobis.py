"""The yardstick for the network's affinities: the same tracker, matching on a Mahalanobis cost."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from hdst_tracker_ros.config import HdstConfig
from hdst_tracker_ros.hdst import features
from hdst_tracker_ros.hdst.core import Core
from hdst_tracker_ros.hdst.follower import BOX, units
from hdst_tracker_ros.hdst.frame import Verdict
from hdst_tracker_ros.hdst.mended import MendedRules
from hdst_tracker_ros.hdst.table import SCORE, STRENGTH, Table
from hdst_tracker_ros.hdst.tracker import HdstTracker


@dataclass(frozen=True)
class Cost:
    """A pair's squared Mahalanobis distance, plus these terms, must be below the gate."""

    gate: float = 40.0
    floor: float = 0.003
    """Added to each variance, since exact detections still stray now and then."""
    size: float = 0.5
    """The weight of the sides' share of the distance."""
    vagueness: float = 1.5
    """The weight of the log-determinant, without which vague tracks take their neighbours' detections."""
    other_class: float = 5.0
    weakness: float = 6.0
    """The weight of a low score, of the detection and of the track."""
    unnamed: float = 4.0
    """For a track that has not been published."""


class _MahalanobisCore(Core):
    cost: Cost

    def gains(self, nodes: Table, verdict: Verdict) -> np.ndarray:
        assert isinstance(self.rules, MendedRules)
        first, box, cost = verdict.graph.topology.detections, nodes.state[BOX], self.cost
        candidates, unit = verdict.graph.topology.neighbours[0, :, first:], units(np, box)
        variance = features.variances(nodes, first, self.rules.carrier.variances, unit[0])[:, None, first:] + cost.floor
        offset = (box[:, candidates] - box[:, None, first:]) / unit[:, None, first:]
        terms = offset**2 / variance + cost.vagueness * np.log(variance / 0.01)
        total = terms[:2].sum(axis=0) + cost.size * terms[2:].sum(axis=0)
        total += cost.other_class * (nodes.classes[candidates] != nodes.classes[first:])
        total += cost.weakness * (2 - nodes.life[SCORE][candidates] - nodes.life[STRENGTH, first:])
        return cost.gate - total - cost.unnamed * (nodes.ids[first:] == 0)


class MahalanobisTracker(HdstTracker):
    """Only the matching cost differs. The networks still filter the boxes and decide what to publish."""

    def __init__(self, config: HdstConfig, cost: Cost) -> None:
        self._cost = cost
        super().__init__(config)

    def _make_core(self, folder: Path) -> Core:
        core = _MahalanobisCore(folder, self.config)
        core.cost = self._cost
        return core


def tune(merit: Callable[[Cost], float]) -> Cost:
    """Scale one term at a time, for as long as that helps."""
    best = Cost()
    best_merit = merit(best)
    for name in [*asdict(best), "gate"]:
        for factor in (1.5, 1 / 1.5):
            improved = False
            while (score := merit(trial := replace(best, **{name: getattr(best, name) * factor}))) > best_merit:
                best, best_merit, improved = trial, score, True
            if improved:
                break
    return best
