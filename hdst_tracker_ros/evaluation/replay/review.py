"""A recording's tracks, read back from their file, scored, and searched for incidents."""

from __future__ import annotations

import csv
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.evaluation import incidents, sot
from hdst_tracker_ros.evaluation.protocols import scored_pairs
from hdst_tracker_ros.evaluation.replay.job import STATES, TRACKS, Job
from hdst_tracker_ros.evaluation.replay.logbook import Logbook
from hdst_tracker_ros.events import SECOND
from hdst_tracker_ros.io.bag import Bag
from hdst_tracker_ros.io.recordings import frame_input
from hdst_tracker_ros.io.rows import objects, read_rows, target_rows
from hdst_tracker_ros.io.target_rows import read_boxes


@dataclass
class Review:
    origin: int
    times: np.ndarray
    """Of each frame's arrival, in seconds since `origin`."""
    tracks: np.ndarray
    truth: np.ndarray | None = None
    """Both are (n, 8) rows."""
    incidents: list[incidents.Incident] = field(default_factory=list)
    tallies: list[Any] = field(default_factory=list)
    """What `pool` makes scores of. Empty without truth."""
    states: np.ndarray | None = None
    confidences: np.ndarray | None = None
    """The target's in each frame, where the tracker told them."""


def pool(tallies: list[Any], one_target: bool) -> dict[str, float]:
    if not tallies:
        return {}
    if one_target:
        return sot.score_target(tallies)
    from hdst_tracker_ros.evaluation import mot  # A report without truth needs no TrackEval.

    return mot.pool(tallies)


def review(job: Job, folder: Path, logbook: Logbook) -> Review:
    origin, times = SECOND, np.arange(job.length) / job.frame_rate
    if isinstance(job.recording, Bag):
        inputs = logbook.inputs()
        if (frames := inputs.get(frame_input(job.options.one_target))) is None:
            raise InputError("it is damaged before its first frame")
        origin = min(int(one[0, 0]) for one in inputs.values())
        times = np.maximum.accumulate(frames[:, 0] - origin) / SECOND
    file = (job.options.results or folder) / f"{job.recording.name}{TRACKS}"
    if job.options.one_target:
        return _of_target(job, file, origin, times)
    return _of_many(job, Review(origin, times, read_rows(file)), file, logbook.image_size)


def _of_many(job: Job, found: Review, file: Path, image_size: tuple[int, int] | None) -> Review:
    tracks, length = found.tracks, len(found.times)
    if (last := tracks[:, 0].max(initial=0)) > length:
        raise InputError(f"{file} has boxes in frame {last:.9g}, but there are only {length} frames")
    if not np.isfinite(tracks[:, 2:6]).all():
        raise InputError(f"{file} has a box that is not finite")
    if job.truth is None:
        found.incidents = list(incidents.without_truth(tracks, found.times, image_size))
        return found
    from hdst_tracker_ros.evaluation.mot import tally

    if job.truth.labelled is not None:
        tracks = tracks[np.isin(tracks[:, 0], job.truth.labelled)]
    labels = job.truth.rows[job.truth.rows[:, 0] <= length]
    pairs = list(scored_pairs(job.options.protocol or "", labels, tracks))
    found.tallies = [tally(*pair) for pair in pairs]
    found.incidents = [one for pair in pairs for one in incidents.against_truth(*pair, found.times)]
    found.truth = objects(labels)
    return found


def _of_target(job: Job, file: Path, origin: int, times: np.ndarray) -> Review:
    boxes, truth = read_boxes(file), job.target_truth()
    if len(boxes) != job.length:
        raise InputError(f"{file} has {len(boxes)} boxes, but there are {job.length} frames")
    boxes, truth = boxes[: len(times)], None if truth is None else truth[: len(times)]
    found = Review(origin, times, target_rows(boxes), None if truth is None else target_rows(truth))
    found.states = np.where(np.isfinite(boxes[:, 0]), "tracking", "lost")
    if not job.options.results:
        with file.with_name(f"{job.recording.name}{STATES}").open() as lines:
            rows = list(csv.DictReader(lines))[: len(times)]
        found.states = np.array([row["state"] for row in rows])
        found.confidences = np.array([row["confidence"] for row in rows], float)
    found.incidents = list(incidents.of_target(boxes, found.states, truth, times))
    found.tallies = [] if truth is None else [(truth, boxes)]
    return found
