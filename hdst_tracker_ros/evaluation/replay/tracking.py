"""One recording through the pipeline and into the writers."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from hdst_tracker_ros.evaluation.replay import writers
from hdst_tracker_ros.evaluation.replay.job import CLASSES, STATES, TRACKS, VIDEO, Job
from hdst_tracker_ros.evaluation.replay.logbook import Logbook
from hdst_tracker_ros.events import DetectionsEvent, Event, ImageEvent, SelectionEvent
from hdst_tracker_ros.io.bag import Bag
from hdst_tracker_ros.io.read_ahead import read_ahead
from hdst_tracker_ros.io.recordings import OUTPUT_BAG, Recording
from hdst_tracker_ros.pipeline import Pipeline

Say = Callable[[str], object]


def events_of(recording: Recording, say: Say, with_images: bool = True) -> Iterator[Event]:
    return recording.events(say) if isinstance(recording, Bag) else recording.events(with_images)


def track(job: Job, folder: Path, logbook: Logbook, say: Say, advance: Callable[[], object]) -> dict[str, int]:
    """Write the job's files in `folder`, and count what happened. `advance` is called for each frame."""
    options, config = job.options, job.options.config
    config = replace(config, pipeline=replace(config.pipeline, max_selection_delay=0.0))  # The box is known ahead.
    pipeline = Pipeline(config, say, time.perf_counter)
    read = partial(events_of, job.recording, say, pipeline.wants_images or options.video or options.bag)
    ids: set[int] = set()
    states: Counter[str] = Counter()
    with ExitStack() as stack:
        ahead = stack.enter_context(closing(read_ahead(read, ImageEvent if job.start else DetectionsEvent)))
        events = logbook.watch(ahead if pipeline.wants_images else read())
        writes = [logbook.add, *_writers(job, folder, logbook, stack)]
        for result in pipeline.run(_selecting(events, *job.start) if job.start else events):
            for write in writes:
                write(result)
            ids.update(result.tracks.ids.tolist())
            if job.start and result.target:
                states[result.target.state] += 1
            if result.frame is not None:
                advance()
    if not ids:
        say("No track was found: the detections are empty, unusable, or under min_new_confidence or min_new_score.")
    return ({} if options.one_target else {"tracks": len(ids)}) | dict(pipeline.health.counts) | dict(states)


def _selecting(events: Iterable[Event], number: int, box: np.ndarray) -> Iterator[Event]:
    for event in events:
        if isinstance(event, ImageEvent) and (number := number - 1) == 0:
            yield SelectionEvent(stamp=event.stamp, arrival=event.arrival, box=box.tolist())
        yield event


def _writers(job: Job, folder: Path, logbook: Logbook, stack: ExitStack) -> Iterator[writers.Write]:
    def path(ending: str) -> Path:
        return folder / f"{job.recording.name}{ending}"

    options = job.options
    if job.start:
        images = job.recording.count("image") if isinstance(job.recording, Bag) else job.length
        yield stack.enter_context(
            writers.target_files(path(TRACKS) if options.one_target else None, path(STATES), images)
        )
    if not options.one_target:
        yield stack.enter_context(writers.track_file(path(TRACKS), path(CLASSES)))
    if options.video:
        yield stack.enter_context(writers.video_file(path(VIDEO), job.frame_rate, logbook))
    if options.bag:
        yield stack.enter_context(writers.bag_file(path(OUTPUT_BAG), options.bag_images, logbook))
