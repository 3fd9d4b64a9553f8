"""Each tracker, ours or a peer, as a function of one frame."""

from __future__ import annotations

from collections.abc import Callable
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from hdst_tracker_ros import AnchorFormerTracker, HdstTracker
from hdst_tracker_ros.benchmark.drift import Drift
from hdst_tracker_ros.benchmark.work import Work, first_box
from hdst_tracker_ros.config import Config
from hdst_tracker_ros.io.sequence import Sequence

Step = Callable[[Any, Any], object]
"""Takes a frame's detections and its image. A tracker of one target locks on in its first frame."""


def ours(work: Work, clip: Drift | Sequence, config: Config) -> Step:
    times = count(0, 1 / clip.frame_rate)
    if not work.one_target:
        many = HdstTracker(config.hdst, config.inference)
        return lambda found, image: many.update(
            found.boxes, found.scores, found.classes, time=next(times), image=image, image_size=clip.image_size
        )
    one, box = AnchorFormerTracker(config.anchorformer, config.inference), first_box(clip)
    return lambda _, image: one.update(image, time=now) if (now := next(times)) else one.select(image, box, time=now)


def peers(work: Work, clip: Drift | Sequence, nanotrack: Path | None) -> dict[str, Step]:
    if work.one_target:
        if nanotrack is None:
            return {}
        from hdst_tracker_ros.benchmark.nanotrack import NanoTrack  # The onnx package is an extra.

        peer = NanoTrack(nanotrack, first_box(clip))
        return {"NanoTrack v3": lambda _, image: peer.update(image)}
    if find_spec("trackers") is None:
        return {}
    import supervision
    import trackers

    def step(tracker: Any, sees: bool) -> Step:
        def update(found: Any, image: np.ndarray | None) -> object:
            corners = np.hstack([found.boxes[:, :2], found.boxes[:, :2] + found.boxes[:, 2:]])
            theirs = supervision.Detections(corners, confidence=found.scores, class_id=np.zeros(len(found), int))
            return tracker.update(theirs, image if sees else None)

        return update

    sees = clip.has_images if isinstance(clip, Drift) else clip.frames is not None
    steps = {"BoT-SORT": step(trackers.BoTSORTTracker(frame_rate=clip.frame_rate, enable_cmc=sees), sees)}
    return steps if sees else steps | {"ByteTrack": step(trackers.ByteTrackTracker(frame_rate=clip.frame_rate), False)}
