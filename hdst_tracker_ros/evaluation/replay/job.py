"""What to do with one recording, checked before any work starts."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from hdst_tracker_ros.config import Config
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.evaluation.oracle import noisy, oracle
from hdst_tracker_ros.io.bag import Bag
from hdst_tracker_ros.io.frames import USUAL_FRAME_RATE
from hdst_tracker_ros.io.recordings import OUTPUT_BAG, Recording, frame_input
from hdst_tracker_ros.io.rows import objects, read_rows
from hdst_tracker_ros.io.sequence import Sequence
from hdst_tracker_ros.io.truth import Truth, find_truth, frame_count, truth_file
from hdst_tracker_ros.limits import check_detection_count, check_frame_rate, check_image_size

TRACKS, STATES, CLASSES, VIDEO = ".txt", ".states.csv", ".classes.json", ".mp4"


@dataclass(frozen=True)
class Options:
    config: Config
    box: np.ndarray | None = None
    truth: Path | None = None
    detections: str | None = None
    """oracle, noisy, or a folder of NAME.txt; None for the recording's own."""
    video: bool = False
    bag: bool = False
    bag_images: bool = True
    protocol: str | None = None
    """None when nothing is to be scored or reported."""
    results: Path | None = None
    """A folder of another tracker's NAME.txt, to score in place of ours."""

    @property
    def one_target(self) -> bool:
        return self.config.pipeline.tracker == "anchorformer"


@dataclass(frozen=True)
class Job:
    recording: Recording
    options: Options
    truth: Truth | None = None
    start: tuple[int, np.ndarray] | None = None
    """The image in which the target is chosen, from 1, and its box."""
    inputs: tuple[Path, ...] = ()

    @property
    def length(self) -> int:
        return frame_count(self.recording, self.options.one_target)

    @cached_property
    def frame_rate(self) -> float:
        if isinstance(self.recording, Sequence):
            return self.recording.frame_rate
        return self.recording.rate(frame_input(self.options.one_target)) or USUAL_FRAME_RATE

    def outputs(self) -> list[str]:
        """The names of the files that it may write."""
        endings = {TRACKS: True, STATES: True, CLASSES: True, VIDEO: self.options.video, OUTPUT_BAG: self.options.bag}
        return [] if self.options.results else [self.recording.name + one for one, wanted in endings.items() if wanted]

    def target_truth(self) -> np.ndarray | None:
        return self.truth.target(self.length, self.options.box) if self.truth else None


def plan(recording: Recording, options: Options) -> Job:
    needs_truth = (
        options.protocol or options.detections in ("oracle", "noisy") or (options.one_target and options.box is None)
    )
    job = Job(recording, options, inputs=(*recording.files, *filter(None, [truth_file(recording, options.truth)])))
    if needs_truth:
        job = replace(job, truth=find_truth(recording, options.truth, options.one_target))
    if options.results:
        return _with_results(job, options.results / f"{recording.name}{TRACKS}")
    if options.detections:
        job = _with_detections(job, options.detections)
    if isinstance(sequence := job.recording, Sequence):
        _check_limits(sequence)
        if sequence.detections is None and not options.one_target:
            raise InputError(f"{sequence.name} has no detections to track; give --detections oracle, noisy or a folder")
        if sequence.frames is None and (options.one_target or options.box is not None):
            raise InputError(f"{sequence.name} has no frames, so no target can be followed in it")
    elif options.box is not None and not sequence.count("image"):
        raise InputError(f"{sequence.name} has no images, so no target can be followed in it")
    return replace(job, start=_start(job))


def _check_limits(sequence: Sequence) -> None:
    """A bag's messages are checked as they are read."""
    try:
        check_image_size(*sequence.image_size or (0, 0))
        check_frame_rate(sequence.frame_rate)
        if sequence.detections is not None:
            check_detection_count(int(np.bincount(sequence.detections[:, 0].astype(int)).max(initial=0)))
    except InputError as error:
        raise InputError(f"{sequence.name}: {error}") from None


def _start(job: Job) -> tuple[int, np.ndarray] | None:
    if job.options.box is not None:
        return 1, job.options.box
    if not job.options.one_target:
        return None
    if (truth := job.target_truth()) is not None:
        first = int(np.isfinite(truth[:, 0]).argmax())
        return first + 1, truth[first]
    if isinstance(job.recording, Sequence) and job.recording.first_box is not None:
        return 1, job.recording.first_box
    raise InputError(f"{job.recording.name} has no true box to start from; give --box X,Y,W,H")


def _with_results(job: Job, file: Path) -> Job:
    if not file.is_file():
        raise InputError(f"{file} does not exist, so {job.recording.name} has no results to score")
    if isinstance(job.recording, Sequence) and job.recording.detections is None:  # Frames are paired with detections.
        job = replace(job, recording=replace(job.recording, detections=np.empty((0, 8))))
    return replace(job, inputs=(*job.inputs, file))


def _with_detections(job: Job, source: str) -> Job:
    sequence = job.recording
    if isinstance(sequence, Bag):
        raise InputError(
            f"--detections is for sequences; in the bag {sequence.name}, choose by --topic detections=TOPIC"
        )
    if source in ("oracle", "noisy"):
        if job.truth is None:
            raise InputError(f"{sequence.name} has no true boxes to make {source} detections from")
        truth = objects(job.truth.rows)
        rows = oracle(truth) if source == "oracle" else noisy(truth, sequence.image_size)
        return replace(job, recording=replace(sequence, detections=rows))
    rows = read_rows(file := Path(source, f"{sequence.name}{TRACKS}"))
    if (last := rows[:, 0].max(initial=0)) > sequence.length:
        raise InputError(f"{file} has boxes in frame {last:.9g}, but {sequence.name} has {sequence.length} frames")
    return replace(job, recording=replace(sequence, detections=rows), inputs=(*job.inputs, file))
