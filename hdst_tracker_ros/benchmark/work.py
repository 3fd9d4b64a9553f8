"""What is timed, and what comes of it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from hdst_tracker_ros.benchmark.drift import Drift
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.io.recordings import open_recordings
from hdst_tracker_ros.io.sequence import Sequence


@dataclass(frozen=True)
class Work:
    tracker: str
    name: str
    source: Drift | Path
    image_format: str = "raw"

    @property
    def one_target(self) -> bool:
        return self.tracker == "anchorformer"

    def clips(self) -> list[Drift | Sequence]:
        if isinstance(self.source, Drift):
            return [self.source]
        recordings, problems = open_recordings([self.source], one_target=self.one_target)
        if problems:
            raise InputError(problems[0])
        clips: list[Drift | Sequence] = [one for one in recordings if isinstance(one, Sequence)]
        if len(clips) < len(recordings):
            raise InputError(f"{self.source} holds a bag, and only sequences can be timed; `hdst eval` times bags")
        return clips


def first_box(clip: Drift | Sequence) -> np.ndarray:
    if clip.first_box is not None:
        return clip.first_box
    assert isinstance(clip, Sequence)
    if clip.truth is None or not len(clip.truth) or clip.truth[0, 0] != 1:
        raise InputError(f"{clip.name} has no true box in its first frame to start from")
    return clip.truth[0, 2:6]


@dataclass(frozen=True)
class Timing:
    frames: int
    """How many were tracked."""
    p50_ms: float
    p99_ms: float
    peak_mb: float
    stages_ms: dict[str, float]
    cpu_ms: float | None = None
    """A frame's mean."""
    peers_cpu_ms: dict[str, float] = field(default_factory=dict)
    start_s: float | None = None
    """From starting the process to its first result."""
    dropped: int | None = None


def percentiles(seconds: list[float] | np.ndarray) -> tuple[float, float]:
    """The median and the 99th, in milliseconds."""
    if not len(seconds):
        raise InputError("there are too few frames to time")
    median, p99 = 1000 * np.percentile(seconds, [50, 99])
    return median, p99


def peak_mb(process: int | str = "self") -> float:
    """The most resident memory so far. `getrusage` would count the parent's."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[0]) * 1024 / 1e6
