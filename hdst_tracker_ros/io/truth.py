"""A recording's true boxes: its own, those in a file, or those on a topic of its bag."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np
from rosbags.serde import SerdeError

from hdst_tracker_ros.boxes import iou
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.events import DetectionsEvent, ImageEvent
from hdst_tracker_ros.io.bag import Bag
from hdst_tracker_ros.io.detection_cdr import unpack_detections
from hdst_tracker_ros.io.recordings import Recording, frame_input
from hdst_tracker_ros.io.rows import class_number, objects, read_rows, target_rows, usable_rows
from hdst_tracker_ros.io.serialize import typestore
from hdst_tracker_ros.io.target_rows import has_four_columns, read_boxes

SAME_OBJECT = 0.3
"""The overlap with a true box at which a box chosen by hand means that object."""


class Truth(NamedTuple):
    rows: np.ndarray
    """(n, 8) MOTChallenge rows, with those that are flagged as no object."""
    source: str
    labelled: np.ndarray | None = None
    """The frames that have labels, where not all do."""

    def target(self, length: int, box: np.ndarray | None = None) -> np.ndarray | None:
        """(length, 4) boxes of the object that `box` is on in frame 1, else of the first; NaN where it is absent."""
        rows = usable_rows(objects(self.rows))
        first = rows[:1]
        if box is not None:
            overlaps = iou(rows[:, 2:6], box) * (rows[:, 0] == 1)
            first = rows[(overlaps >= SAME_OBJECT) & (overlaps == overlaps.max(initial=0))]
        if not len(first):
            return None
        rows, boxes = rows[rows[:, 1] == first[0, 1]], np.full((length, 4), np.nan)
        boxes[rows[:, 0].astype(int) - 1] = rows[:, 2:6]
        return boxes


def truth_beside(bag: Path, name: str) -> Path:
    return (bag.parent if bag.name not in ("", "..") else bag / "..") / f"{name}.gt.txt"


def truth_file(recording: Recording, given: Path | None) -> Path | None:
    """The given file, or this recording's in the given folder; else the one beside a bag, if there is one."""
    if given is not None and given.is_dir():
        files = [given / f"{recording.name}{ending}" for ending in (".gt.txt", ".txt")]
        return next(filter(Path.exists, files), files[-1])
    if given is None and isinstance(recording, Bag) and not recording.truth_topic:
        return next(filter(Path.exists, [truth_beside(recording.path, recording.name)]), None)
    return given


def frame_count(recording: Recording, one_target: bool) -> int:
    return recording.count(frame_input(one_target)) if isinstance(recording, Bag) else recording.length


def find_truth(recording: Recording, given: Path | None, one_target: bool) -> Truth | None:
    if file := truth_file(recording, given):
        is_cut = isinstance(recording, Bag) and recording.is_cut_off
        return _from_file(file, frame_count(recording, one_target), one_target, is_cut)
    if isinstance(recording, Bag):
        return _from_topic(recording, one_target) if recording.truth_topic else None
    if recording.truth is None:
        return None
    rows = np.concatenate([recording.truth, recording.ignored])
    return Truth(rows[np.argsort(rows[:, 0], kind="stable")], "the sequence's labels")


def _from_file(file: Path, length: int, one_target: bool, is_cut: bool) -> Truth:
    if one_target and has_four_columns(file):
        boxes = read_boxes(file)
        rows, last = target_rows(boxes), len(boxes)
        if last < length:
            raise InputError(f"{file} has {last} boxes, but there are {length} frames")
    else:
        rows = read_rows(file)
        last = rows[:, 0].max(initial=0)
    if last > length and not is_cut:
        raise InputError(f"{file} goes on to frame {last:.9g}, but there are only {length} frames")
    return Truth(rows[rows[:, 0] <= length], str(file))


def _from_topic(bag: Bag, one_target: bool) -> Truth:
    """A message labels the frame that has its stamp."""
    kind = ImageEvent if one_target else DetectionsEvent
    stamps = [event.stamp for event in bag.events(lambda problem: None) if isinstance(event, kind)]
    frames = {stamp: number for number, stamp in enumerate(stamps, 1)}
    if len(frames) < len(stamps):
        raise InputError(f"the stamps in {bag.path} repeat, so {bag.truth_topic} cannot be matched to its frames")
    ids: dict[str, int] = {}
    labelled: dict[int, np.ndarray] = {}
    for _, message_type, data, arrival in bag.truth_messages():
        try:
            event = unpack_detections(data, arrival)
            names = [one.id for one in typestore().deserialize_cdr(data, message_type).detections]  # type: ignore[attr-defined]
        except (InputError, SerdeError) as error:
            raise InputError(f"{bag.path} has a message on {bag.truth_topic} that cannot be read: {error}") from None
        if not all(names) and not (one_target and len(names) == 1):
            raise InputError(f"the boxes on {bag.truth_topic} have no ids, so they cannot be the truth")
        if frame := frames.get(event.stamp):
            found, ones = event.detections, np.ones(len(names))
            numbers = [ids.setdefault(name, len(ids) + 1) for name in names]
            classes = list(map(class_number, found.classes.tolist()))
            labelled[frame] = np.column_stack([frame * ones, numbers, found.boxes, ones, classes])
    if not labelled:
        raise InputError(f"no message on {bag.truth_topic} has the stamp of a frame of {bag.path}")
    order = sorted(labelled)
    return Truth(np.concatenate([labelled[frame] for frame in order]), str(bag.truth_topic), np.array(order))
