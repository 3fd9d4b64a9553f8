"""Scores of the tracker on sets of sequences, plain and shaken."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np

from hdst_tracker_ros.config import Config
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.evaluation.mot import score
from hdst_tracker_ros.hdst.tracker import HdstTracker
from hdst_tracker_ros.io.rows import track_rows
from hdst_tracker_ros.io.sequence import Sequence
from hdst_tracker_ros.pipeline import Pipeline
from hdst_tracker_ros.simulation.attitude import recorded_attitude
from hdst_tracker_ros.simulation.detector import FRAME, ID, Detector
from hdst_tracker_ros.simulation.flight import Flight
from hdst_tracker_ros.simulation.shaken import shake

SHAKEN_RATE, SHAKEN_OBJECTS = 10.0, 9
WRONG_MOUNTINGS = {
    "180 degrees about x": (1.0, 0.0, 0.0, 0.0),
    "90 degrees about z": (0.0, 0.0, 0.7071, 0.7071),
    "axes in turn": (0.5, 0.5, 0.5, 0.5),
}


def score_set(sequences: list[Sequence], make_tracker: Callable[[], HdstTracker]) -> dict[str, float]:
    return score((_truth(sequence), _track(sequence, make_tracker())) for sequence in sequences)


def with_simulated_detections(sequences: list[Sequence], frames: int = 150) -> list[Sequence]:
    """The start of each sequence, seen by a random detector unless it has a real one. Every third runs at 5 Hz."""
    rng, made = np.random.default_rng(0), []
    for sequence, step in zip(sequences, cycle((1, 1, 6))):
        length = len(range(0, min(sequence.length, frames * step), step))

        def thinned(rows: np.ndarray, step: int = step, length: int = length) -> np.ndarray:
            rows = np.column_stack([(rows[:, FRAME] - 1) / step + 1, rows[:, 1:]])
            return rows[(rows[:, FRAME] % 1 == 0) & (rows[:, FRAME] <= length)]

        truth, rate = thinned(_truth(sequence)), sequence.frame_rate / step
        if sequence.detections is None:
            detections = Detector.random(rng).detect(truth, rate, sequence.image_size or (10**5, 10**5), rng)
        else:
            detections = thinned(sequence.detections)
        made.append(replace(sequence, frame_rate=rate, length=length, truth=truth, detections=detections, frames=None))
    return made


def score_shaken(
    sequences: list[Sequence], attitudes: list[Path], config: Config
) -> Iterator[tuple[str, dict[str, float]]]:
    """A few objects of each sequence under each attitude, without images: with the IMU, none, and a wrong one."""
    flights = [
        shake(_few_objects(sequence), recorded_attitude(path, sequence.length / sequence.frame_rate), SHAKEN_RATE)
        for sequence in sequences
        for path in attitudes
    ]
    motions = {"IMU": config.motion, "no IMU": replace(config.motion, use_imu=False)}
    motions |= {f"wrong by {name}": replace(config.motion, imu_rotation=turn) for name, turn in WRONG_MOUNTINGS.items()}
    for name, motion in motions.items():
        yield name, score((flight.truth, _fly(flight, replace(config, motion=motion))) for flight in flights)


def _truth(sequence: Sequence) -> np.ndarray:
    if sequence.truth is None:
        raise InputError(f"{sequence.name} has no true boxes to score against")
    return sequence.truth


def _track(sequence: Sequence, tracker: HdstTracker) -> np.ndarray:
    rows = []
    for index, (found, image) in enumerate(sequence.detected()):
        time, size = index / sequence.frame_rate, sequence.image_size
        tracks = tracker.update(found.boxes, found.scores, found.classes, time=time, image=image, image_size=size)
        rows.append(track_rows(index + 1, tracks))
    return np.concatenate(rows)


def _few_objects(sequence: Sequence) -> Sequence:
    """Objects in a seeded order, each kept unless it would overfill some frame. The default detector sees them."""
    truth, crowd, kept = _truth(sequence), np.zeros(sequence.length + 1), []
    for identity in np.random.default_rng(0).permutation(np.unique(truth[:, ID])):
        frames = truth[truth[:, ID] == identity, FRAME].astype(int)
        if crowd[frames].max() < SHAKEN_OBJECTS:
            crowd[frames] += 1
            kept.append(identity)
    return replace(sequence, truth=truth[np.isin(truth[:, ID], kept)], detections=None, frames=None)


def _fly(flight: Flight, config: Config) -> np.ndarray:
    results = Pipeline(config, say=lambda problem: None).run(flight.events(with_images=False))
    return np.concatenate([track_rows(result.frame, result.tracks) for result in results if result.frame])
