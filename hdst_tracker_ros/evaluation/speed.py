"""CPU time for a frame, beside the peers from the `trackers` package, on one thread and without decoding."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import count, islice

import cv2
import numpy as np

from hdst_tracker_ros.config import HdstConfig
from hdst_tracker_ros.detections import Detections
from hdst_tracker_ros.hdst.tracker import HdstTracker
from hdst_tracker_ros.io.sequence import Sequence

TURN = 25
"""The trackers take turns of this many frames, so that a busy moment of the machine slows them all."""

Step = Callable[[Detections, "np.ndarray | None"], object]


def drifting(objects: int, frames: int = 200) -> Sequence:
    """Boxes of 30 pixels that drift over a 4K frame."""
    rng, size = np.random.default_rng(0), (3840, 2160)
    start, speed = rng.uniform(0.05, 0.93, (objects, 2)) * size, rng.normal(0, 0.5, (objects, 2))
    rows = np.tile([0, -1, 0, 0, 30, 30, 0.9, 0], (frames * objects, 1))
    rows[:, 0] = np.arange(1, frames + 1).repeat(objects)
    rows[:, 2:4] = (start + speed * np.arange(frames)[:, None, None]).reshape(-1, 2) + rng.normal(
        0, 0.5, (len(rows), 2)
    )
    return Sequence(f"{objects} drifting boxes", 30.0, frames, size, rows, None)


def milliseconds(sequences: list[Sequence], config: HdstConfig) -> dict[str, float]:
    cv2.setNumThreads(1)
    seconds: dict[str, float] = defaultdict(float)
    for sequence in sequences:
        steps = {"HDST-GNN": _ours(sequence, config), **dict(_peers(sequence))}
        frames = sequence.detected()
        while turn := list(islice(frames, TURN)):
            for name, step in steps.items():
                began = time.process_time()
                for found, image in turn:
                    step(found, image)
                seconds[name] += time.process_time() - began
    return {name: round(1000 * total / sum(one.length for one in sequences), 2) for name, total in seconds.items()}


def _ours(sequence: Sequence, config: HdstConfig) -> Step:
    tracker, times, size = HdstTracker(config), count(0, 1 / sequence.frame_rate), sequence.image_size
    return lambda found, image: tracker.update(
        found.boxes, found.scores, found.classes, time=next(times), image=image, image_size=size
    )


def _peers(sequence: Sequence) -> Iterator[tuple[str, Step]]:
    import supervision
    import trackers

    def step(tracker: trackers.ByteTrackTracker | trackers.BoTSORTTracker, sees: bool) -> Step:
        def update(found: Detections, image: np.ndarray | None) -> object:
            corners = np.hstack([found.boxes[:, :2], found.boxes[:, :2] + found.boxes[:, 2:]])
            theirs = supervision.Detections(corners, confidence=found.scores, class_id=found.classes * 0)
            return tracker.update(theirs, image if sees else None)

        return update

    sees = sequence.frames is not None
    yield "ByteTrack", step(trackers.ByteTrackTracker(frame_rate=sequence.frame_rate), False)
    yield "BoT-SORT", step(trackers.BoTSORTTracker(frame_rate=sequence.frame_rate, enable_cmc=sees), sees)
