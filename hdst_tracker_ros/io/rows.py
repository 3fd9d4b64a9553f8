"""MOTChallenge text: a box a line, as frame, id, x, y, w, h, score, class."""

from __future__ import annotations

import csv
import re
from pathlib import Path

import numpy as np

from hdst_tracker_ros.detections import Detections
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.io.files import read_text
from hdst_tracker_ros.tracks import Tracks

LAYOUT = "frame, id, x, y, w, h, score, class"
NO_CLASS = -1
_SCORE_AND_CLASS = [1.0, float(NO_CLASS)]
# A header is skipped only if it confirms the order. One that says x1, y1, x2, y2 must not be read as x, y, w, h.
_HEADER = re.compile(r"\w*frame\w* \w*id \w*(x|left) \w*(y|top) \w*(w|width) \w*(h|height)", re.IGNORECASE)


def read_rows(path: Path) -> np.ndarray:
    """(n, 8) floats, sorted by frame. A file without the last two columns gets a score of 1 and no class."""
    lines = [
        (number, text)
        for number, line in enumerate(read_text(path).splitlines(), 1)
        if (text := line.strip()).strip(",;") and not text.startswith("#")
    ]
    if not lines:
        return np.empty((0, 8))
    delimiter = next((mark for mark in ";\t," if mark in lines[0][1]), " ")
    texts = (text.rstrip(delimiter) for _, text in lines)
    records = list(csv.reader(texts, delimiter=delimiter, skipinitialspace=True))
    if len(records) != len(lines):
        raise InputError(f"{path} has a quote that is not closed")
    if _HEADER.fullmatch(" ".join(name.strip().replace(" ", "_") for name in records[0][:6])):
        del lines[0], records[0]

    values = []
    for (number, text), record in zip(lines, records, strict=True):
        try:
            values.append(_numbers(record, columns=len(records[0])))
        except ValueError as error:
            raise InputError(f"{path} line {number}: {error}; expected {LAYOUT}, got {text[:60]!r}") from None
    rows = np.array(values).reshape(-1, 8)
    if (rows[:, 7] != np.round(rows[:, 7])).any():  # MOT15 keeps a world coordinate there.
        rows[:, 7] = NO_CLASS
    return rows[np.argsort(rows[:, 0], kind="stable")]


def _numbers(record: list[str], columns: int) -> list[float]:
    if len(record) < 6:
        raise ValueError("fewer than 6 columns")
    if len(record) != columns:
        raise ValueError(f"{len(record)} columns where the first row has {columns}")
    if columns > 10:
        raise ValueError("more than 10 columns (write decimals with a point)")
    numbers = list(map(float, record[:8]))
    if numbers[0] < 1 or not numbers[0].is_integer():
        raise ValueError("frames are whole numbers that count from 1")
    return numbers + _SCORE_AND_CLASS[len(numbers) - 6 :]


def as_detections(rows: np.ndarray) -> Detections:
    return Detections(rows[:, 2:6], rows[:, 6], rows[:, 7].astype(np.int64))


def track_rows(frame: int, tracks: Tracks) -> np.ndarray:
    """(n, 8) rows. The format has only numbers, so a class that is a name becomes -1."""
    classes = [int(label) if label.isdecimal() else NO_CLASS for label in map(str, tracks.classes.tolist())]
    columns = [np.full(len(tracks), frame), tracks.ids, tracks.boxes, tracks.confidences, np.array(classes, float)]
    return np.column_stack(columns)


def format_rows(rows: np.ndarray) -> str:
    return "".join("{:.0f},{:.0f},{:.2f},{:.2f},{:.2f},{:.2f},{:.3f},{:.0f},-1,-1\n".format(*r) for r in rows.tolist())
