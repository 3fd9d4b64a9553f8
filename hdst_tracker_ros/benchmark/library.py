"""Times the Python classes: arrays in, `Tracks` out, on one thread."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import cv2

from hdst_tracker_ros.benchmark.drift import Drift
from hdst_tracker_ros.benchmark.peers import ours, peers
from hdst_tracker_ros.benchmark.stages import Stages
from hdst_tracker_ros.benchmark.work import Timing, Work, peak_mb, percentiles
from hdst_tracker_ros.config import Config
from hdst_tracker_ros.io.sequence import Sequence

TURN = 25
"""The trackers take turns of this many frames, so that a busy moment of the machine slows them all."""


def measure(work: Work, config: Config, nanotrack: Path | None) -> Timing:
    """Alone first, while the process holds no peer and one image. Then again, if there are peers to take turns with."""
    cv2.setNumThreads(1)
    stages, seconds, cpu, clips = Stages(), [], 0.0, work.clips()
    with stages.watching():
        for clip in clips:
            step = ours(work, clip, config)
            for frame in _frames(work, clip):
                began, began_cpu = time.perf_counter(), time.process_time()
                step(*frame)
                seconds.append(time.perf_counter() - began)
                cpu += time.process_time() - began_cpu
    frames = len(seconds)
    timing = Timing(frames, *percentiles(seconds), peak_mb(), stages.milliseconds(sum(seconds), frames))

    totals: dict[str, float] = defaultdict(float)
    for clip in clips:
        if steps := peers(work, clip, nanotrack):
            steps, stream = {"": ours(work, clip, config)} | steps, _frames(work, clip)
            while turn := list(islice(stream, TURN)):
                for name, step in steps.items():
                    began_cpu = time.process_time()
                    for frame in turn:
                        step(*frame)
                    totals[name] += 1000 * (time.process_time() - began_cpu) / frames
    return replace(timing, cpu_ms=totals.pop("", 1000 * cpu / frames), peers_cpu_ms=dict(totals))


def _frames(work: Work, clip: Drift | Sequence) -> Iterator[tuple[Any, Any]]:
    return ((None, image) for image in clip.images() or ()) if work.one_target else clip.detected()
