"""Labelled sequences as training material: true boxes, and real detections with the identity of each."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from hdst_tracker_ros.boxes import extent, iou
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.io.rows import BOX, ID, SCORE, usable_rows
from hdst_tracker_ros.io.sequence import Sequence, by_frame

SAME_OBJECT = 0.45
"""The IoU from which a detection may be a true box's."""


@dataclass(frozen=True)
class Clip:
    frame_rate: float
    length: int
    image_size: tuple[int, int]
    truth: np.ndarray
    detections: np.ndarray | None
    """Rows as in `Sequence`, with true ids, and a negative id for each lasting false box."""

    @classmethod
    def of(cls, sequence: Sequence) -> Clip:
        truth = None if sequence.truth is None else usable_rows(sequence.truth)
        if truth is None or not len(truth):
            raise InputError(f"{sequence.name} has no true boxes to train on; put them in gt/gt.txt")
        if len(np.unique(truth[:, :2], axis=0)) < len(truth):
            raise InputError(f"{sequence.name} has one id twice in a frame of its true boxes")
        truth[:, ID] = np.unique(truth[:, ID], return_inverse=True)[1]
        width, height = sequence.image_size or np.ceil(extent(truth[:, BOX])).astype(int)
        detections = sequence.detections
        if detections is not None:
            detections = _identify(usable_rows(detections), truth, sequence.length) if len(detections) else None
        return cls(sequence.frame_rate, sequence.length, (width, height), truth, detections)


def best_pairs(merits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The one-to-one pairs with the most merit, of those that have any."""
    rows, columns = linear_sum_assignment(merits, maximize=True)
    good = merits[rows, columns] > 0
    return rows[good], columns[good]


def _identify(detections: np.ndarray, truth: np.ndarray, length: int) -> np.ndarray:
    detections[:, ID] = -1 - np.arange(len(detections))
    earlier, apart = detections[:0], []
    for found, true in zip(by_frame(detections, length), by_frame(truth, length), strict=True):
        steps = iou(found[:, None, BOX], earlier[:, BOX])
        overlap = iou(found[:, None, BOX], true[:, BOX])
        carried = steps @ (earlier[:, ID, None] == true[:, ID])
        rows, columns = best_pairs((overlap > SAME_OBJECT) * (overlap + 0.5 * found[:, SCORE, None] + 0.5 * carried))
        found[rows, ID] = true[columns, ID]
        rows, columns = best_pairs(steps * (steps > 0.5) * np.outer(found[:, ID] < 0, earlier[:, ID] < 0))
        found[rows, ID] = earlier[columns, ID]
        earlier = found
        apart.append(overlap.max(axis=1, initial=0) < SAME_OBJECT)
    # What a detector sees steadily, apart from every true box, is mostly a real object that the labels leave out, such
    # as a seated person. Calling it false would teach the tracker to doubt every modest score.
    ids, index, counts = np.unique(detections[:, ID], return_inverse=True, return_counts=True)
    unlabelled = (
        (ids < 0) & (counts >= 5) & (np.bincount(index, detections[:, SCORE] * np.concatenate(apart)) > 0.25 * counts)
    )
    return detections[~unlabelled[index]]
