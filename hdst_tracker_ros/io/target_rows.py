"""Single-object text: one line a frame, as x, y, w, h."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from hdst_tracker_ros.io.files import read_text
from hdst_tracker_ros.io.table import BOX_HEADER, read_table


def read_boxes(path: Path) -> np.ndarray:
    """(n, 4) floats. A box with no size, or with NaN in it, says that the target is absent and becomes all NaN."""
    rows = np.array(read_table(path, "x, y, w, h", BOX_HEADER, _row)).reshape(-1, 4)
    rows[~(np.isfinite(rows).all(1) & (rows[:, 2:] > 0).all(1))] = np.nan
    return rows


def has_four_columns(path: Path) -> bool:
    """Tells this format from MOTChallenge rows, by the last row."""
    rows = re.findall(r"(?im)^[^#\n]*(?:\d|nan).*", read_text(path))
    return bool(rows) and len(re.findall(r"[^,;|\s]+", rows[-1])) == 4


def _row(numbers: list[float]) -> list[float]:
    if len(numbers) != 4:
        raise ValueError(f"{len(numbers)} columns")
    return numbers


def format_box(box: np.ndarray | None) -> str:
    return "NaN,NaN,NaN,NaN" if box is None else "{:.2f},{:.2f},{:.2f},{:.2f}".format(*box)
