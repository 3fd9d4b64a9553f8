"""Flies a tracker through the simulator, and keeps some of the calls that it makes to each network as its samples."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np

from hdst_tracker_ros.anchorformer.tracker import AnchorFormerTracker
from hdst_tracker_ros.config import AnchorFormerConfig, HdstConfig
from hdst_tracker_ros.hdst.tracker import HdstTracker
from hdst_tracker_ros.inference import samples
from hdst_tracker_ros.inference.network import recording
from hdst_tracker_ros.io.files import whole_or_absent
from hdst_tracker_ros.io.sequence import by_frame
from hdst_tracker_ros.simulation.flight import Flight, generate

FEWEST_CALLS, MOST_CALLS, BYTES_OF_CALLS = 3, 24, 800_000
SIZE = (640, 360)


def record_samples(folder: Path, fly: Callable[[Path, Flight], None]) -> None:
    with recording() as record:
        fly(folder, generate(seconds=3.0, image_size=SIZE, objects=20, frame_rate=15.0))
    for network, calls in record.items():
        weight = sum(array.nbytes for array in calls[-1].values())
        count = min(max(BYTES_OF_CALLS // weight, FEWEST_CALLS), MOST_CALLS, len(calls))
        with whole_or_absent(samples.path_of(network)) as path:
            samples.save(path, [calls[index] for index in np.linspace(0, len(calls) - 1, count).astype(int)])


def fly_hdst(folder: Path, flight: Flight) -> None:
    """With images, and again without them at a third of the rate."""
    assert flight.images is not None
    tracker, frames = HdstTracker(HdstConfig(model=str(folder))), by_frame(flight.detections, len(flight.times))
    for time, rows, image in zip(flight.times, frames, flight.images(), strict=True):
        tracker.update(rows[:, 2:6], rows[:, 6], rows[:, 7], time=time, image=image)
    tracker.reset()
    for time, rows in zip(flight.times[::3], frames[::3], strict=True):
        tracker.update(rows[:, 2:6], rows[:, 6], rows[:, 7], time=time, image_size=SIZE)


def fly_anchorformer(folder: Path, flight: Flight) -> None:
    """Three targets in turn, each of which vanishes at the end as the image turns upside down."""
    assert flight.images is not None
    tracker, images = AnchorFormerTracker(AnchorFormerConfig(target_model=str(folder))), list(flight.images())
    boxes = by_frame(flight.truth, 1)[0][:, 2:6]
    for box in boxes[np.argsort(-boxes[:, 2] * boxes[:, 3])][[0, len(boxes) // 4, len(boxes) // 2]]:
        tracker.box_at(images[0], box[:2] + box[2:] / 2)
        tracker.select(images[0], box, time=0.0)
        for time, image in zip(flight.times[1:], images[1:], strict=True):
            tracker.update(image if time < 1.8 else image[::-1].copy(), time=time)
        tracker.reset()
