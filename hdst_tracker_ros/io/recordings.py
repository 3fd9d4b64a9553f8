"""Finds the bags and sequences that a user means by a path."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.io.bag import Bag, is_bag
from hdst_tracker_ros.io.sequence import USUAL_FRAME_RATE, Sequence, find_sequences, is_sequence

Recording = Bag | Sequence
_EXPECTED = "a bag (a folder with metadata.yaml, a .mcap or a .db3) or a sequence folder with det/det.txt"


def find_recordings(
    paths: Iterable[Path], topics: Mapping[str, str] | None = None, frame_rate: float = USUAL_FRAME_RATE
) -> list[Recording]:
    """Each path is a bag, a sequence or a folder of those. All must have detections, and names of their own."""
    found: dict[str, tuple[Path, Recording]] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist")
        members = [path] if path.is_file() or _is_recording(path) else sorted(filter(_is_recording, path.iterdir()))
        if not members or not _is_recording(members[0]):
            raise InputError(f"{path} has no detections to track: expected {_EXPECTED}")
        for member in members:
            for recording in _open(member, topics, frame_rate):
                if recording.name in found:
                    other = found[recording.name][0]
                    raise InputError(f"{other} and {member} would both write {recording.name}.txt; track them apart")
                found[recording.name] = member, recording
    return [recording for _, recording in found.values()]


def _is_recording(path: Path) -> bool:
    return is_bag(path) or is_sequence(path)


def _open(path: Path, topics: Mapping[str, str] | None, frame_rate: float) -> list[Recording]:
    if is_bag(path):
        return [Bag(path, topics, required=["detections"])]
    sequences = find_sequences(path, frame_rate)
    if any(sequence.detections is None for sequence in sequences):
        raise InputError(f"{path} has no detections to track: expected {_EXPECTED}")
    return list(sequences)
