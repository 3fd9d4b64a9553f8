"""Numbers as SVG paths, whose size does not grow with the recording. Each chart is WIDTH across, from 0 to `span`."""

from __future__ import annotations

import heapq
import math
from typing import Any

import numpy as np

WIDTH, HEIGHT = 1000, 100
_BUCKETS = 500
Json = dict[str, Any]


def ticks(low: float, high: float, most: int) -> list[float]:
    """Round numbers that reach from at most `low` to at least `high`."""
    least = max(high - low, 1e-3) / most
    step = next(one for factor in (1, 2, 5, 10) if (one := factor * 10.0 ** math.floor(math.log10(least))) >= least)
    first = math.floor(low / step)
    return [round(n * step, 9) for n in range(first, max(math.ceil(high / step), first + 1) + 1)]


def lines(title: str, span: float, series: dict[str, tuple[np.ndarray, np.ndarray]]) -> Json:
    """Each series is times and values. A line keeps its extremes, and breaks where it has none."""
    values = np.concatenate([one[np.isfinite(one)] for _, one in series.values()])
    marks = ticks(values.min(initial=0), values.max(initial=0), 4)
    drawn = [
        {"label": label, "path": _path(times / span, (one - marks[0]) / (marks[-1] - marks[0]))}
        for label, (times, one) in series.items()
    ]
    return {"title": title, "ticks": marks[::-1], "series": drawn}


def bar(span: float, starts: np.ndarray, ends: np.ndarray) -> str:
    """A path along y = 0 over these intervals, which are in order. Gaps too small to see are closed."""
    if not len(starts):
        return ""
    starts, ends = starts * WIDTH / span, np.maximum(ends * WIDTH / span, starts * WIDTH / span + 0.7)
    gaps = starts[1:] - ends[:-1] > 0.3
    return "".join(
        f"M{a:.1f} 0H{b:.1f}" for a, b in zip(starts[np.r_[True, gaps]], ends[np.r_[gaps, True]], strict=True)
    )


def lanes(intervals: list[tuple[float, float]]) -> list[int]:
    """A lane for each interval, reusing those that have come free. The intervals are in the order of their starts."""
    busy: list[tuple[float, int]] = []
    chosen = []
    for start, end in intervals:
        chosen.append(heapq.heappop(busy)[1] if busy and busy[0][0] < start else len(busy))
        heapq.heappush(busy, (end, chosen[-1]))
    return chosen


def _path(across: np.ndarray, up: np.ndarray) -> str:
    known = np.flatnonzero(np.isfinite(up))
    if not len(known):
        return ""
    gap = max(3 * float(np.median(np.diff(across))) if len(across) > 1 else 0, 2 / _BUCKETS)
    buckets = np.split(known, np.flatnonzero(np.diff(np.floor(across[known] * _BUCKETS))) + 1)
    kept = np.unique([(one[up[one].argmin()], one[up[one].argmax()]) for one in buckets])
    moves = np.where(np.diff(across[kept], prepend=-np.inf) > gap, "M", "L")
    points = zip(moves, across[kept] * WIDTH, (1 - up[kept]) * HEIGHT, strict=True)
    return "".join(f"{move}{x:.1f} {y:.1f}{'h0' if move == 'M' else ''}" for move, x, y in points)
