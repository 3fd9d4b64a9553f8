"""Single-object text: one line a frame, as x, y, w, h."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.io.files import read_text


def read_boxes(path: Path) -> np.ndarray:
    """(n, 4) floats. A box with no size, or with NaN in it, says that the target is absent and becomes all NaN."""
    boxes = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if fields := re.findall(r"[^,;\s]+", line):
            try:
                x, y, w, h = map(float, fields)
            except ValueError:
                raise InputError(f"{path} line {number}: expected x, y, w, h, got {line[:60]!r}") from None
            boxes.append((x, y, w, h))
    rows = np.array(boxes).reshape(-1, 4)
    rows[~(np.isfinite(rows).all(1) & (rows[:, 2:] > 0).all(1))] = np.nan
    return rows
