"""What the pipeline gives back."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from hdst_tracker_ros.events import SECOND, ImageEvent
from hdst_tracker_ros.motion.gyro import Turn
from hdst_tracker_ros.tracks import Tracks


@dataclass(frozen=True)
class Target:
    state: Literal["idle", "tracking", "predicted", "lost"]
    id: int = 0
    """0 while idle."""
    box: np.ndarray | None = None
    """The best guess as x, y, w, h at the stamp. While lost it is only for scoring, and while idle there is none."""
    image_number: int | None = None
    """Which image this answers, from 1. None for a notice: the images have stopped, or the target was let go."""


class Witness(NamedTuple):
    turn: Turn
    before: np.ndarray
    after: np.ndarray
    """(n, 2) pixels that were seen to move."""

    def shifts(self) -> tuple[np.ndarray, np.ndarray]:
        """Their median movement in x and y: as the gyro has it, and as it was seen."""
        return np.median(self.turn(self.before) - self.before, axis=0), np.median(self.after - self.before, axis=0)


@dataclass(frozen=True)
class Result:
    tracks: Tracks
    stamp: int
    frame_id: str
    """With `stamp`, the source image's header."""
    frame: int | None = None
    """Which detections message this answers, from 1; under `anchorformer`, which image. Otherwise None."""
    image: ImageEvent | None = None
    lead: float = 0.0
    """Seconds by which the tracks were predicted past the stamp."""
    ground_frame: str = ""
    target: Target | None = None
    """On each result of the single-object tracker, whose `tracks` are the target's row or none."""
    stale: bool = False
    """A notice, under the last frame's header, that its tracks no longer hold."""
    partial: bool = False
    """Under `both`, the target ahead of the detector. The whole frame follows in another result."""
    timings: dict[str, float] = field(default_factory=dict)
    """Seconds in each stage since the last result, if the pipeline was given a clock."""
    witness: Witness | None = None
    """Where both the gyro and the image measured the motion since the last frame."""

    def latency(self, now: int) -> float:
        """Seconds since the stamp, or 0 without one."""
        return (now - self.stamp) / SECOND if self.stamp else 0.0


class Step(NamedTuple):
    """A tracker's result before it is predicted to now and located."""

    result: Result
    stamped: bool
    """The tracks' time is on the sensors' clock."""
    arrival: int
    turn: Turn | None
    """The gyro's since the last frame, if the image bore it out."""
