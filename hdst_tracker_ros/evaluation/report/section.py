"""One recording's part of the report, as plain data for the template."""

from __future__ import annotations

from collections import Counter

import numpy as np

from hdst_tracker_ros.boxes import iou
from hdst_tracker_ros.drawing import colour
from hdst_tracker_ros.evaluation.incidents import by_id, runs
from hdst_tracker_ros.evaluation.replay.job import Job
from hdst_tracker_ros.evaluation.replay.logbook import Logbook
from hdst_tracker_ros.evaluation.replay.review import Review, pool
from hdst_tracker_ros.evaluation.report import charts
from hdst_tracker_ros.evaluation.report.charts import Json
from hdst_tracker_ros.evaluation.report.crops import pictures
from hdst_tracker_ros.evaluation.report.inputs import gyro_health, input_health
from hdst_tracker_ros.events import SECOND
from hdst_tracker_ros.io.bag import Bag

MOST_TRACKS = 3000
"""A timeline shows this many of the longest."""


def section(job: Job, review: Review, logbook: Logbook, most_incidents: int) -> Json:
    times = review.times
    steps, period = np.diff(times, append=np.inf), 1 / job.frame_rate
    ends = times + np.where(steps < 2.5 * period, steps, period)
    span = max(float(ends[-1]), (logbook.now - review.origin) / SECOND, 0.01)
    timeline = _target_timeline if job.options.one_target else _track_timeline
    return {
        "frames": len(times),
        "seconds": span,
        "axis": [tick for tick in charts.ticks(0, span, 8) if tick <= span],
        "truth": job.truth.source if job.truth else None,
        "scores": pool(review.tallies, job.options.one_target),
        **timeline(job, review, span, ends),
        **_incidents(job, review, most_incidents),
        "latency": _latency(logbook, review.origin, span),
        "inputs": input_health(job.recording, logbook, review.origin, span) if isinstance(job.recording, Bag) else None,
        "gyro": gyro_health(logbook, review.origin, span),
    }


def _track_timeline(job: Job, review: Review, span: float, ends: np.ndarray) -> Json:
    times, everyone = review.times, by_id(review.tracks)
    shown = sorted(sorted(everyone, key=len)[-MOST_TRACKS:], key=lambda index: index[0])
    frames = [review.tracks[index, 0].astype(int) - 1 for index in shown]
    lanes = charts.lanes([(times[one[0]], ends[one[-1]] + span / 100) for one in frames])
    bars = [
        {
            "id": (track_id := int(review.tracks[index[0], 1])),
            "colour": "#{2:02x}{1:02x}{0:02x}".format(*colour(track_id)),
            "lane": lane,
            "start": float(times[one[0]]),
            "end": float(ends[one[-1]]),
            "path": charts.bar(span, times[one], ends[one]),
        }
        for index, one, lane in zip(shown, frames, lanes, strict=True)
    ]
    counts = {
        name: (times, np.bincount(rows[:, 0].astype(int) - 1, minlength=len(times)).astype(float))
        for name, rows in (("tracked", review.tracks), ("true", review.truth))
        if rows is not None
    }
    tracks = {"bars": bars, "lanes": max(lanes, default=0) + 1, "count": len(everyone)}
    return {"tracks": tracks, "charts": [charts.lines("Objects in each frame", span, counts)]}


def _target_timeline(job: Job, review: Review, span: float, ends: np.ndarray) -> Json:
    times, boxes = review.times, np.full((2, len(review.times), 4), np.nan)
    spells = {state: np.asarray(review.states == state) for state in ("tracking", "predicted", "lost")}
    series = {} if review.confidences is None else {"confidence": (times, review.confidences)}
    if review.truth is not None:
        for side, rows in zip(boxes, (review.tracks, review.truth), strict=True):
            side[rows[:, 0].astype(int) - 1] = rows[:, 2:6]
        spells["no true box"] = np.isnan(boxes[1, :, 0])
        series["overlap with the truth"] = times, iou(np.nan_to_num(boxes[0]), boxes[1])
    states = []
    for name, flags in spells.items():
        start, stop = np.array(runs(flags), np.int64).reshape(-1, 2).T
        states.append(
            {"label": name, "share": float(flags.mean()), "path": charts.bar(span, times[start], ends[stop - 1])}
        )
    return {"states": states, "charts": [charts.lines("The target", span, series)] if series else []}


def _incidents(job: Job, review: Review, most: int) -> Json:
    shown = sorted(sorted(review.incidents, key=lambda one: -one.weight)[:most], key=lambda one: one.frame)
    cards = [
        {
            "kind": incident.kind,
            "text": incident.text,
            "time": float(review.times[incident.frame - 1]),
            "views": [{"frame": frame, "jpeg": jpeg} for (frame, _), jpeg in zip(incident.views, made, strict=True)],
        }
        for incident, made in zip(shown, pictures(job, review, shown), strict=True)
    ]
    return {"incidents": cards, "incident_counts": dict(sorted(Counter(one.kind for one in review.incidents).items()))}


def _latency(logbook: Logbook, origin: int, span: float) -> Json | None:
    times, seconds = logbook.work().T
    if not len(times):
        return None
    stages = {
        stage: dict(zip(("p50", "p99", "max"), np.percentile(1000 * spent, [50, 99, 100]).tolist(), strict=True))
        for stage, spent in (logbook.stages() | {"all": seconds}).items()
    }
    series = {"all stages": ((times - origin) / SECOND, 1000 * seconds)}
    return {"stages": stages, "chart": charts.lines("Milliseconds for each frame", span, series)}
