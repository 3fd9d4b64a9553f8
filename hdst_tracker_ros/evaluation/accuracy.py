"""Scores of the tracker on sets of sequences, plain and shaken."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import cycle, product
from pathlib import Path

import numpy as np

from hdst_tracker_ros.config import Config
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.evaluation.mot import score
from hdst_tracker_ros.hdst.tracker import HdstTracker
from hdst_tracker_ros.io.rows import FRAME, ID, track_rows
from hdst_tracker_ros.io.sequence import Sequence
from hdst_tracker_ros.pipeline import Pipeline
from hdst_tracker_ros.simulation.attitude import generated_rotations, recorded_attitude
from hdst_tracker_ros.simulation.detector import Detector
from hdst_tracker_ros.simulation.flight import Flight
from hdst_tracker_ros.simulation.shaken import shake

SHAKEN_RATE = 10.0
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
    """Each sequence under each attitude, without images: with the IMU, with none, with a wrong one, and unshaken."""
    shaken, still = [], []
    for sequence, (seed, path) in product(sequences, enumerate(attitudes)):
        film = partial(shake, sequence, frame_rate=SHAKEN_RATE, seed=seed, detector=Detector())
        shaken.append(film(recorded_attitude(path, sequence.length / sequence.frame_rate)))
        still.append(film(partial(generated_rotations, vigour=0)))
    cases = {"IMU": (shaken, config.motion), "no IMU": (shaken, replace(config.motion, use_imu=False))}
    for name, turn in WRONG_MOUNTINGS.items():
        cases[f"wrong by {name}"] = shaken, replace(config.motion, imu_rotation=turn)
    for name, (flights, motion) in (cases | {"unshaken": (still, config.motion)}).items():
        yield name, score((flight.truth, _fly(flight, replace(config, motion=motion))) for flight in flights)


def longest_lived(sequence: Sequence, count: int) -> Sequence:
    """Only this many objects, and no frames."""
    truth = _truth(sequence)
    ids, lengths = np.unique(truth[:, ID], return_counts=True)
    kept = ids[np.argsort(-lengths, kind="stable")[:count]]
    return replace(sequence, truth=truth[np.isin(truth[:, ID], kept)], frames=None)


def few_at_once(sequence: Sequence, count: int) -> Sequence:
    """Objects in a seeded order, each kept unless some frame would then have more than this many; and no frames."""
    truth, crowd, kept = _truth(sequence), np.zeros(sequence.length + 1), []
    for identity in np.random.default_rng(0).permutation(np.unique(truth[:, ID])):
        frames = truth[truth[:, ID] == identity, FRAME].astype(int)
        if crowd[frames].max() < count:
            crowd[frames] += 1
            kept.append(identity)
    return replace(sequence, truth=truth[np.isin(truth[:, ID], kept)], frames=None)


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


def _fly(flight: Flight, config: Config) -> np.ndarray:
    results = Pipeline(config, say=lambda problem: None).run(flight.events(with_images=False))
    return np.concatenate([track_rows(result.frame, result.tracks) for result in results if result.frame])
