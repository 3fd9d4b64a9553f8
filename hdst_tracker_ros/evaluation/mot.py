"""Multi-object scores by TrackEval: class-agnostic, with no ignored regions, pooled over sequences."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from trackeval.metrics import CLEAR, HOTA, Identity

from hdst_tracker_ros.boxes import iou
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.io.sequence import by_frame

PROTOCOL = "TrackEval, class-agnostic"
MOST_IDS = 10_000
"""TrackEval's memory grows with their square."""
_PERCENTAGES = ("HOTA", "DetA", "AssA", "MOTA", "IDF1")
_COUNTS = {"IDSW": "IDSW", "FP": "CLR_FP", "FN": "CLR_FN", "MT": "MT", "ML": "ML"}

Tally = list[dict[str, Any]]
"""What each of TrackEval's metrics has counted in one sequence."""


def score(sequences: Iterable[tuple[np.ndarray, np.ndarray]]) -> dict[str, float]:
    """Each sequence is its true rows and its tracked rows, which both begin frame, id, x, y, w, h."""
    tallies = [tally(truth, tracks) for truth, tracks in sequences]
    if not _has_objects(tallies):
        raise InputError("there are no true boxes to score against")
    return pool(tallies)


def tally(truth: np.ndarray, tracks: np.ndarray) -> Tally:
    prepared = _prepare(truth, tracks)
    if (ids := prepared["num_gt_ids"] + prepared["num_tracker_ids"]) > MOST_IDS:
        raise InputError(f"{ids} true and tracked ids are past the limit of {MOST_IDS} for scoring one recording")
    return [metric.eval_sequence(prepared) for metric in _metrics()]


def pool(tallies: list[Tally]) -> dict[str, float]:
    """Without any true box there are only the counts."""
    pooled: dict[str, Any] = {}
    for metric, counted in zip(_metrics(), zip(*tallies, strict=True), strict=True):
        pooled.update(metric.combine_sequences(dict(enumerate(counted))))
    scores = {name: round(100 * float(np.mean(pooled[name])), 2) for name in _PERCENTAGES if _has_objects(tallies)}
    return scores | {name: int(pooled[key]) for name, key in _COUNTS.items()}


def _has_objects(tallies: list[Tally]) -> bool:
    return any(clear["CLR_TP"] + clear["CLR_FN"] for _, clear, _ in tallies)


def _metrics() -> list[Any]:
    return [HOTA(), CLEAR({"PRINT_CONFIG": False}), Identity({"PRINT_CONFIG": False})]


@dataclass
class _Overlaps:
    """Each frame's matrix, made when TrackEval asks for it. An hour's would take gigabytes."""

    truth: list[np.ndarray]
    tracks: list[np.ndarray]

    def __getitem__(self, frame: int) -> np.ndarray:
        return iou(self.truth[frame][:, None, 2:6], self.tracks[frame][None, :, 2:6])


def _prepare(truth: np.ndarray, tracks: np.ndarray) -> dict[str, Any]:
    length = int(max(truth[:, 0].max(initial=0), tracks[:, 0].max(initial=0)))
    true_frames, tracked_frames = _renumber(truth, length, "the truth"), _renumber(tracks, length, "the tracks")
    return {
        "num_timesteps": length,
        "num_gt_dets": len(truth),
        "num_tracker_dets": len(tracks),
        "num_gt_ids": len(np.unique(truth[:, 1])),
        "num_tracker_ids": len(np.unique(tracks[:, 1])),
        "gt_ids": [rows[:, 1].astype(int) for rows in true_frames],
        "tracker_ids": [rows[:, 1].astype(int) for rows in tracked_frames],
        "similarity_scores": _Overlaps(true_frames, tracked_frames),
    }


def _renumber(rows: np.ndarray, length: int, what: str) -> list[np.ndarray]:
    """Each frame's rows, with ids that count from 0 without gaps, as TrackEval needs."""
    if not np.isfinite(rows[:, 2:6]).all():
        raise InputError(f"a box in frame {rows[~np.isfinite(rows[:, 2:6]).all(1)][0, 0]:.0f} of {what} is not finite")
    keys, counts = np.unique(rows[:, :2], axis=0, return_counts=True)
    if (counts > 1).any():
        frame, repeated = keys[counts.argmax()]
        raise InputError(f"id {repeated:.0f} is twice in frame {frame:.0f} of {what}")
    rows = rows[np.argsort(rows[:, 0], kind="stable")]
    rows[:, 1] = np.unique(rows[:, 1], return_inverse=True)[1]
    return by_frame(rows, length)
