"""What is scored against what."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from hdst_tracker_ros.boxes import area
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.io.rows import objects
from hdst_tracker_ros.io.sequence import VISDRONE_IGNORED_CATEGORIES, by_frame

DESCRIPTIONS = {
    "agnostic": "TrackEval, class-agnostic, without ignored regions, pooled over recordings",
    "visdrone": "VisDrone-MOT by TrackEval: categories 1, 4, 5, 6 and 9 each alone, outside ignored regions, pooled",
    "one-pass": "One-pass evaluation over the frames where the target is present, averaged over recordings",
}
VISDRONE_CATEGORIES = (1, 4, 5, 6, 9)


def scored_pairs(protocol: str, labels: np.ndarray, tracks: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The true and the tracked rows of each part that is scored by itself. Both are sorted by frame."""
    if protocol == "agnostic":
        yield objects(labels), tracks
        return
    if len(tracks) and not np.isin(tracks[:, 7], range(1, 11)).any():
        raise InputError("the visdrone protocol needs VisDrone's category numbers, 1 to 10, as the tracks' classes")
    regions = labels[np.isin(labels[:, 7], VISDRONE_IGNORED_CATEGORIES)]
    truth, tracks = _outside(labels, regions), _outside(tracks, regions)
    tracks = tracks[tracks[:, 0] <= truth[:, 0].max(initial=0)]
    for category in np.intersect1d(VISDRONE_CATEGORIES, truth[:, 7]):  # The toolkit skips one that is not there.
        yield truth[truth[:, 7] == category], tracks[tracks[:, 7] == category]


def _outside(rows: np.ndarray, regions: np.ndarray) -> np.ndarray:
    """The rows with less than half of their area in their frame's regions."""
    length = int(rows[:, 0].max(initial=1))
    frames = zip(by_frame(rows, length), by_frame(regions, length), strict=True)
    return np.concatenate(
        [
            one[_covered(one[:, 2:6], ignored[:, 2:6]) < area(one[:, 2:6]) / 2] if len(ignored) else one
            for one, ignored in frames
        ]
    )


def _covered(boxes: np.ndarray, regions: np.ndarray) -> np.ndarray:
    """Each box's area inside the union of the regions, on the grid that their edges make."""
    inside, shared = [], []
    for axis in (0, 1):
        low, high = regions[:, axis, None], (regions[:, axis] + regions[:, axis + 2])[:, None]
        edges = np.unique([low, high])
        inside.append((low <= edges[:-1]) & (edges[1:] <= high))
        start, end = boxes[:, axis, None], (boxes[:, axis] + boxes[:, axis + 2])[:, None]
        shared.append(np.maximum(np.minimum(end, edges[1:]) - np.maximum(start, edges[:-1]), 0))
    return (shared[0] @ (inside[0].T @ inside[1]) * shared[1]).sum(axis=1)
