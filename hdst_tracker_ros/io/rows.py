"""MOTChallenge text: a box a line, as frame, id, x, y, w, h, score, class."""

from __future__ import annotations

import math
import re
import zlib
from functools import lru_cache
from pathlib import Path

import numpy as np

from hdst_tracker_ros.detections import Detections
from hdst_tracker_ros.io.table import BOX_HEADER, read_table
from hdst_tracker_ros.tracks import Tracks

LAYOUT = "frame, id, x, y, w, h, score, class"
FRAME, ID, BOX, SCORE, CLASS = 0, 1, slice(2, 6), 6, 7
NO_CLASS = -1
_SCORE_AND_CLASS = [1.0, float(NO_CLASS)]
_HEADER = rf"\w*frame\w* \w*id {BOX_HEADER}(?! \w*(class|cls|categ|label))"
_LINE = "%.0f,%.0f,%.2f,%.2f,%.2f,%.2f,%.3f,%.0f,-1,-1\n"
_NAMED_CLASSES = range(1_000_000, 10_000_000)


def read_rows(path: Path) -> np.ndarray:
    """(n, 8) floats, sorted by frame. A file without the last two columns gets a score of 1 and no class."""
    rows = np.array(read_table(path, LAYOUT, _HEADER, _row)).reshape(-1, 8)
    if not ((rows[:, 7] == np.round(rows[:, 7])) & (np.abs(rows[:, 7]) < 2**53)).all():
        rows[:, 7] = NO_CLASS  # MOT15 keeps a world coordinate there.
    return rows[np.argsort(rows[:, 0], kind="stable")]


def _row(numbers: list[float]) -> list[float]:
    if len(numbers) < 6:
        raise ValueError("fewer than 6 columns")
    if len(numbers) > 10:
        raise ValueError("more than 10 columns (write decimals with a point)")
    if numbers[0] < 1 or not numbers[0].is_integer():
        raise ValueError("frames are whole numbers that count from 1")
    if not math.isfinite(numbers[1]):
        raise ValueError("the id is not finite")
    return numbers[:8] + _SCORE_AND_CLASS[len(numbers) - 6 :]


def as_detections(rows: np.ndarray) -> Detections:
    return Detections(rows[:, 2:6], rows[:, 6], rows[:, 7].astype(np.int64))


def objects(labels: np.ndarray) -> np.ndarray:
    """The true rows that are not flagged 0."""
    return labels[labels[:, SCORE] != 0]


def usable_rows(rows: np.ndarray) -> np.ndarray:
    return rows[as_detections(rows).usable()]


@lru_cache(1024)
def class_number(label: str) -> int:
    """The format has only numbers. A name gets one of seven digits, which is the same in every file."""
    if not label:
        return NO_CLASS
    if re.fullmatch(r"-?[0-9]{1,15}", label):
        return int(label)
    return _NAMED_CLASSES[zlib.crc32(label.encode()) % len(_NAMED_CLASSES)]


def track_rows(frame: int, tracks: Tracks) -> np.ndarray:
    """(n, 8) rows."""
    classes = [class_number(str(label)) for label in tracks.classes.tolist()]
    columns = [np.full(len(tracks), frame), tracks.ids, tracks.boxes, tracks.confidences, np.array(classes, float)]
    return np.column_stack(columns)


def target_rows(boxes: np.ndarray) -> np.ndarray:
    """One target's box in each frame as (n, 8) rows. It has id 1, and no row where its box is NaN."""
    rows = np.tile([0.0, 1, 0, 0, 0, 0, 1, NO_CLASS], (len(boxes), 1))
    rows[:, 0], rows[:, 2:6] = np.arange(1, len(boxes) + 1), boxes
    return rows[np.isfinite(boxes).all(axis=1)]


def format_rows(rows: np.ndarray) -> str:
    return _LINE * len(rows) % tuple(rows.ravel().tolist())
