"""A made-up scene that takes each tracker through its networks, whose first calls are slow."""

from __future__ import annotations

import numpy as np

from hdst_tracker_ros.anchorformer.tracker import AnchorFormerTracker
from hdst_tracker_ros.hdst.tracker import HdstTracker

FRAMES = 3
BOXES = np.array([[40.0 + 60 * n, 100, 32, 24] for n in range(4)])
IMAGE = np.random.default_rng(0).integers(0, 255, (30, 40, 3), np.uint8).repeat(8, axis=0).repeat(8, axis=1)


def warm_many(tracker: HdstTracker) -> None:
    for frame in range(FRAMES):
        tracker.update(BOXES, time=frame / 30, image=IMAGE)
    tracker.reset()


def warm_single(tracker: AnchorFormerTracker) -> None:
    tracker.select(IMAGE, BOXES[0], time=0.0)
    for frame in range(1, FRAMES):
        tracker.update(IMAGE, time=frame / 30)
    tracker.reset()
