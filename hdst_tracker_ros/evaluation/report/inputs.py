"""The health of a bag's inputs: rates, gaps, stamps, and the gyro against the image."""

from __future__ import annotations

import numpy as np

from hdst_tracker_ros.evaluation.replay.logbook import Logbook
from hdst_tracker_ros.evaluation.report import charts
from hdst_tracker_ros.evaluation.report.charts import Json
from hdst_tracker_ros.events import SECOND
from hdst_tracker_ros.io.bag import Bag

GAP, SHORTEST_GAP = 2.5, 0.05
"""A silence is a gap when it is longer than this many usual periods, and than this many seconds."""


def input_health(bag: Bag, logbook: Logbook, origin: int, span: float) -> Json:
    rows, delays = [], {}
    for name, messages in logbook.inputs().items():
        arrivals, stamps = messages.T
        times, stamped = (arrivals - origin) / SECOND, stamps != 0
        delay = 1000 * (arrivals - stamps)[stamped] / SECOND
        steps = np.diff(times)
        period = float(np.median(steps)) if len(steps) else 0.0
        silences, longest = np.append(steps, span - times[-1]), max(GAP * period, SHORTEST_GAP)
        is_gap = silences > np.append(np.full(len(steps), longest), max(longest, 0.5))  # Inputs stop one by one.
        rows.append(
            {
                "label": name,
                "topic": bag.topics[name],
                "messages": len(times),
                "rate": float(len(steps) / steps.sum()) if steps.sum() > 0 else None,
                "gaps": int(is_gap.sum()),
                "longest": float(max(steps.max(initial=0), silences[is_gap].max(initial=0))),
                "delay": np.percentile(delay, [50, 99]).tolist() if len(delay) else None,
                "bad_stamps": int((~stamped).sum() + (np.diff(stamps[stamped]) <= 0).sum()),
                "path": charts.bar(span, times, times + np.where(is_gap, period, silences)),
            }
        )
        if len(delay):
            delays[name] = times[stamped], delay
    chart = charts.lines("Milliseconds from stamp to recording", span, delays) if delays else None
    return {"rows": rows, "chart": chart}


def gyro_health(logbook: Logbook, origin: int, span: float) -> Json | None:
    shifts = logbook.shifts()
    shifts = shifts[np.isfinite(shifts).all(axis=1)]
    if not len(shifts):
        return None
    times, by_gyro, seen = (shifts[:, 0] - origin) / SECOND, shifts[:, 1:3], shifts[:, 3:]
    return {
        "frames": len(times),
        "moved": float(np.median(np.hypot(*seen.T))),
        "apart": np.percentile(np.hypot(*(by_gyro - seen).T), [50, 99]).tolist(),
        "charts": [
            charts.lines(
                f"Pixels {way} in each frame", span, {"image": (times, seen[:, n]), "gyro": (times, by_gyro[:, n])}
            )
            for n, way in enumerate(("to the right", "downward"))
        ],
    }
