"""The single-object tracker's figures beyond its AUC: shaken sequences, absences and returns, and ablations."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from hdst_tracker_ros.anchorformer.architecture import Architecture, folder_of
from hdst_tracker_ros.anchorformer.ego import Ego
from hdst_tracker_ros.anchorformer.networks import Anchor, Networks
from hdst_tracker_ros.anchorformer.target import Sighting
from hdst_tracker_ros.anchorformer.tracker import AnchorFormerTracker
from hdst_tracker_ros.boxes import iou
from hdst_tracker_ros.config import Config
from hdst_tracker_ros.evaluation.sot import score_target
from hdst_tracker_ros.events import ImageEvent, SelectionEvent
from hdst_tracker_ros.frames import size_of
from hdst_tracker_ros.io.target_sequence import TargetSequence
from hdst_tracker_ros.pipeline import Pipeline
from hdst_tracker_ros.simulation.attitude import recorded_attitude
from hdst_tracker_ros.simulation.flight import Flight
from hdst_tracker_ros.simulation.shaken import shake_target

CORRECT, WRONG = 0.5, 0.1
"""The IoU from which a frame counts as correctly tracked, and under which its box is on something else."""
STARTS = (0, 0.15, 0.3, 0.45, 0.6)
"""As shares of the frames that have the target. One run of each sequence leaves much to luck."""
BEST_ANCHOR, FROM_EACH_START = "best anchor alone", "from five starts"
MODULES = ("matching", "stat", "reliability", "banks")
PLACES = ("ego_in_window", "ego_in_tokens", "ego_in_gate", "ego_in_stat")


class Run(NamedTuple):
    truth: np.ndarray
    boxes: np.ndarray
    tracking: np.ndarray
    frame_rate: float

    @classmethod
    def awaiting(cls, truth: np.ndarray, frame_rate: float) -> Run:
        return cls(truth, np.zeros_like(truth), np.zeros(len(truth), bool), frame_rate)

    def note(self, frame: int, box: np.ndarray | None, state: str) -> None:
        self.boxes[frame], self.tracking[frame] = box, state == "tracking"


def _best_anchor(sequence: TargetSequence, config: Config) -> Run:
    """No temporal module: the first template, and the anchor that scores most. Its size is eased in, as is usual."""
    assert sequence.truth is not None
    networks, ego = Networks(folder_of(config.anchorformer.target_model), config.inference), Ego()
    images, boxes, held = sequence.images(), [sequence.truth[0]], Sighting.of(sequence.truth[0])
    ego.start(image := next(images), held.box)
    networks.remember(first := networks.describe(image, held), first)
    for image in images:
        prior = held.after(ego.carry(image, held.box, 1 / sequence.frame_rate, None), 0)
        found = Anchor.best_of(networks.look(image, prior.window.in_view(size_of(image)))).sighting
        held = Sighting.at(found.centre, (found.width * held.width) ** 0.5, (found.height * held.height) ** 0.5)
        boxes.append(held.box)
    return Run(sequence.truth, np.array(boxes), np.ones(len(boxes), bool), sequence.frame_rate)


def _from_each_start(sequence: TargetSequence, config: Config) -> list[Run]:
    truth, rate = sequence.truth, sequence.frame_rate
    assert truth is not None
    present = np.flatnonzero(np.isfinite(truth[:, 0]))
    starts = [int(present[int(share * len(present))]) for share in STARTS]
    runs = {start: Run.awaiting(truth[start:], rate) for start in starts}
    trackers = {start: AnchorFormerTracker(config.anchorformer, config.inference) for start in runs}
    for frame, image in enumerate(sequence.images()):
        for start, tracker in trackers.items():
            if frame == start:
                tracker.select(image, truth[frame], time=frame / rate)
            elif frame > start:
                tracker.update(image, time=frame / rate)
            if tracker.box is not None:
                runs[start].note(frame - start, tracker.box, tracker.state)
    return list(runs.values())


def score_states(runs: list[Run]) -> dict[str, float]:
    """Percentages of absent frames not called tracking, of correct frames called so, of frames called so that are
    wrong, and of returns caught in 1 s."""
    absent, correct, wrong, returns = [], [], [], []
    for truth, boxes, tracking, rate in runs:
        present, overlaps = np.isfinite(truth[:, 0]), iou(np.nan_to_num(truth), boxes)
        right = present & (overlaps >= CORRECT)
        absent += (~tracking[~present]).tolist()
        correct += tracking[right].tolist()
        wrong += (overlaps[tracking] < WRONG).tolist()
        for frame in np.flatnonzero(present[1:] & ~present[:-1]) + 1:
            returns.append((right & tracking)[frame : frame + round(rate) + 1].any())
    shares = {"absent": absent, "correct": correct, "wrong": wrong, "returns": returns}
    counts = {f"{name} counted": len(values) for name, values in shares.items()}
    return {name: round(100 * float(np.mean(values)), 1) for name, values in shares.items() if values} | counts


def report(
    sequences: list[TargetSequence], attitudes: list[Path], config: Config, ablate: bool
) -> Iterator[tuple[str, dict[str, float]]]:
    """The sequences as they are, and then under each attitude. `ablate` adds the switches, and needs torch."""
    config = replace(config, pipeline=replace(config.pipeline, tracker="anchorformer"))
    no_imu = replace(config, motion=replace(config.motion, use_imu=False))
    no_flow, neither = (
        replace(one, anchorformer=replace(one.anchorformer, target_use_flow=False)) for one in (config, no_imu)
    )
    plain = {"plain": no_imu}
    shaken = {"IMU and flow": config, "flow alone": no_imu, "IMU alone": no_flow, "no ego-motion": neither}
    with TemporaryDirectory() as scratch:
        if ablate:
            plain |= {f"without {name}": _without(no_imu, name, Path(scratch, name)) for name in MODULES}
            shaken |= {f"IMU alone, without {name}": _without(no_flow, name, Path(scratch, name)) for name in PLACES}
        runs: dict[str, list[Run]] = defaultdict(list)
        for sequence, (seed, path) in product(sequences, [(0, None), *enumerate(attitudes)]):
            attitude = recorded_attitude(path, sequence.length / sequence.frame_rate) if path else None
            for name, run in _fly(shake_target(sequence, attitude, seed), shaken if path else plain).items():
                runs[name].append(run)
    runs[BEST_ANCHOR] = [_best_anchor(sequence, config) for sequence in sequences]
    runs[FROM_EACH_START] = [run for sequence in sequences for run in _from_each_start(sequence, config)]
    for name, some in runs.items():
        yield name, score_target(run[:2] for run in some) | score_states(some)
    if attitudes:
        yield "plain and shaken", score_states(runs["plain"] + runs["IMU and flow"])


def _without(config: Config, switch: str, folder: Path) -> Config:
    from hdst_tracker_ros.training.anchorformer.model import Model

    source = folder_of(config.anchorformer.target_model)
    Model.load(source, replace(Architecture.load(source), without=(switch,))).save(folder)
    return replace(config, anchorformer=replace(config.anchorformer, target_model=str(folder)))


def _fly(flight: Flight, cases: dict[str, Config]) -> dict[str, Run]:
    """Every case takes the same events, so that each image is made once."""
    truth = np.full((len(flight.times), 4), np.nan)
    truth[flight.truth[:, 0].astype(int) - 1] = flight.truth[:, 2:6]
    runs = {name: Run.awaiting(truth, flight.frame_rate) for name in cases}
    pipelines = {name: Pipeline(config, say=lambda problem: None) for name, config in cases.items()}
    for event in flight.events():
        for name, pipeline in pipelines.items():
            results = pipeline.push(event)
            if isinstance(event, ImageEvent) and not pipeline.target_id:
                results = pipeline.push(SelectionEvent(stamp=0, arrival=event.arrival, box=truth[0].tolist()))
            for target in (result.target for result in results):
                if target and target.image_number:
                    runs[name].note(target.image_number - 1, target.box, target.state)
    return runs
