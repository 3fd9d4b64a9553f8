"""Finds the bags and sequences that a user means by a path."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.io.bag import Bag
from hdst_tracker_ros.io.files import search
from hdst_tracker_ros.io.frames import USUAL_FRAME_RATE, frame_size, is_image_folder
from hdst_tracker_ros.io.rows import target_rows
from hdst_tracker_ros.io.sequence import Sequence, find_sequences, is_motchallenge, is_sequence, label_files
from hdst_tracker_ros.io.storage.parts import is_bag
from hdst_tracker_ros.io.target_rows import has_four_columns
from hdst_tracker_ros.io.target_sequence import TargetSequence, find_target_sequences, is_target_sequence

Recording = Bag | Sequence
OUTPUT_BAG = ".tracks.mcap"


def open_recordings(
    paths: Iterable[Path],
    topics: Mapping[str, str] | None = None,
    frame_rate: float = USUAL_FRAME_RATE,
    one_target: bool = False,
) -> tuple[list[Recording], list[str]]:
    """The recordings at or below these paths, and a line for each that cannot be used. Their names must differ."""
    found: dict[str, tuple[Path, Recording]] = {}
    problems = []
    for place in (place for path in paths for place in _places(path, one_target)):
        try:
            recordings = _open(place, topics, frame_rate, one_target)
        except (InputError, OSError) as error:
            problems.append(str(error))
            continue
        for recording in recordings:
            if other := found.get(recording.name.casefold()):
                raise InputError(f"{other[0]} and {place} would both write {recording.name}.txt; track them apart")
            found[recording.name.casefold()] = place, recording
    return [recording for _, recording in found.values()], problems


def find_recordings(
    paths: Iterable[Path], topics: Mapping[str, str] | None = None, frame_rate: float = USUAL_FRAME_RATE
) -> list[Recording]:
    """As `open_recordings`, where all must be usable and have detections."""
    recordings, problems = open_recordings(paths, topics, frame_rate)
    problems += [
        f"{one.name} has no detections" for one in recordings if isinstance(one, Sequence) and one.detections is None
    ]
    if problems:
        raise InputError(problems[0])
    return recordings


def frame_input(one_target: bool) -> str:
    """The input whose messages are a bag's frames."""
    return "image" if one_target else "detections"


def is_for_one_target(path: Path) -> bool:
    """Whether this holds single-object sequences or plain videos, and no bag or multi-object sequence."""
    return all(map(_labels_one_target, _search(path, one_target=False))) and any(_search(path, one_target=True))


def as_sequence(target: TargetSequence) -> Sequence:
    return Sequence(
        name=target.name,
        frame_rate=target.frame_rate,
        length=target.length,
        image_size=frame_size(target.frames),
        detections=None,
        truth=None if target.truth is None else target_rows(target.truth),
        frames=target.frames,
        files=target.files,
        skipped=target.skipped,
        first_box=target.first_box,
    )


def _labels_one_target(place: Path) -> bool:
    """VisDrone's two sets have one layout, and differ in their columns."""
    try:
        return place.suffix == ".txt" and has_four_columns(place)
    except InputError:  # Opening the recording says why.
        return False


def _places(path: Path, one_target: bool) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if places := list(_search(path, one_target)):
        return places
    if one_target:
        raise InputError(f"{path} has no frames to track: expected a bag, a video or a folder of images")
    raise InputError(f"{path} has no detections to track: expected a bag, or a sequence folder with det/det.txt")


def _search(path: Path, one_target: bool) -> Iterator[Path]:
    def fits(place: Path) -> bool:
        if is_bag(place):
            return place == path or not place.name.endswith(OUTPUT_BAG)
        return is_sequence(place) or (one_target and is_target_sequence(place))

    places = list(search(path, fits)) or [path] * (one_target and is_image_folder(path))
    for place in places:
        apart = not one_target and not is_bag(place) and label_files(place)
        yield from apart or [place]


def _open(path: Path, topics: Mapping[str, str] | None, frame_rate: float, one_target: bool) -> list[Recording]:
    if is_bag(path):
        return [Bag(path, topics, required=[frame_input(one_target)])]
    if one_target and not is_motchallenge(path) and (is_target_sequence(path) or not is_sequence(path)):
        return list(map(as_sequence, find_target_sequences(path, frame_rate)))
    return list(find_sequences(path, frame_rate))
