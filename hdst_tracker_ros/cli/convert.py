"""Write a simulated flight, a sequence, a video or a EuRoC-style recording as a bag.

True boxes, where there are any, go beside the bag in OUT.gt.txt as MOTChallenge rows.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hdst_tracker_ros.errors import InputError

if TYPE_CHECKING:
    import numpy as np

    from hdst_tracker_ros.events import Event
    from hdst_tracker_ros.io.sequence import Sequence

    Source = tuple[Path, Iterable[Event], np.ndarray | None]

SCENE_OPTIONS = ("seconds", "image_size", "objects")
SHAKE_OPTIONS = ("attitude", "vigour", "frame_rate", "exposure")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", type=Path, nargs="?", help="a sequence, a folder of them, a video or a EuRoC folder; none simulates")
    add("--out", type=Path, required=True, help="the new bag; for several sequences, the folder for their bags")
    add("--storage", choices=("mcap", "sqlite3"), default="mcap", help="(mcap)")
    add("--images", choices=("jpeg", "png", "raw", "none"), default="jpeg", help="how to store the frames (jpeg)")
    add("--seed", type=int, default=0, help="for everything that is simulated (0)")
    add = parser.add_argument_group("the virtual camera; a sequence is shaken by --attitude or --vigour").add_argument
    add("--attitude", type=Path, metavar="FILE", help="turn as this real flight did: rows of t x y z qx qy qz qw")
    add("--vigour", type=float, help="turn by a generated sway: 0 is still, 1 a breeze, 4 aerobatic")
    add("--frame-rate", type=float, metavar="HZ", help="30 when simulating; a sequence keeps every nth frame")
    add("--exposure", type=float, metavar="SECONDS", help="for motion blur: 0.006 when simulating, 0 for a sequence")
    add = parser.add_argument_group("the simulated scene").add_argument
    add("--seconds", type=float, help="(10)")
    add("--image-size", type=int, nargs=2, metavar=("W", "H"), help="(960 540)")
    add("--objects", type=int, help="about how many are in view (30)")


def run(args: argparse.Namespace) -> None:
    from tqdm import tqdm

    from hdst_tracker_ros.events import ImageEvent
    from hdst_tracker_ros.io.bag import write_bag
    from hdst_tracker_ros.io.files import whole_or_absent
    from hdst_tracker_ros.io.rows import format_rows, objects

    if args.attitude is not None and args.vigour is not None:
        raise InputError("give --attitude or --vigour, not both")
    if args.seed < 0:
        raise InputError(f"--seed must be 0 or more, not {args.seed}")
    sources = list(_sources(args))
    for bag, _, _ in sources:
        for path in (bag, _truth_path(bag)):
            if path.exists() or path.is_symlink():
                raise InputError(f"{path} exists already; remove it or write somewhere else")
    for bag, events, truth in sources:
        kept = (event for event in events if args.images != "none" or not isinstance(event, ImageEvent))
        with ExitStack() as stack:
            if truth is not None:
                stack.enter_context(whole_or_absent(_truth_path(bag))).write_text(format_rows(truth))
            progress = stack.enter_context(tqdm(kept, desc=bag.name, unit="msg", leave=False, disable=None))
            counts = write_bag(bag, progress, image_format=args.images, storage=args.storage)
        print(f"{bag}: {', '.join(f'{count} on {topic}' for topic, count in counts.items())}")
        if truth is not None:
            print(f"{_truth_path(bag)}: {len(objects(truth))} true boxes")


def _truth_path(bag: Path) -> Path:
    from hdst_tracker_ros.io.truth import truth_beside

    return truth_beside(bag, bag.name)


def _sources(args: argparse.Namespace) -> Iterator[Source]:
    from hdst_tracker_ros.io.euroc import euroc_events, is_euroc
    from hdst_tracker_ros.simulation.flight import generate

    if args.input is None:
        options = _given(args, (*SCENE_OPTIONS, *SHAKE_OPTIONS))
        flight = generate(args.seed, attitude_file=options.pop("attitude", None), **options)
        yield args.out, flight.events(args.images != "none"), flight.truth
    elif is_euroc(args.input):
        _refuse(args, (*SCENE_OPTIONS, *SHAKE_OPTIONS), "a recording that has its own IMU")
        yield args.out, euroc_events(args.input), None
    else:
        _refuse(args, SCENE_OPTIONS, "a sequence")
        sequences = _sequences(args.input)
        for sequence in sequences:
            yield _from_sequence(args, sequence, args.out if len(sequences) == 1 else args.out / sequence.name)


def _from_sequence(args: argparse.Namespace, sequence: Sequence, bag: Path) -> Source:
    from hdst_tracker_ros.io.truth import find_truth
    from hdst_tracker_ros.simulation.attitude import Attitude, generated_rotations, recorded_attitude
    from hdst_tracker_ros.simulation.shaken import shake, with_detections

    if args.attitude is None and args.vigour is None:
        _refuse(args, SHAKE_OPTIONS, "a sequence that is not shaken by --attitude or --vigour")
        truth = find_truth(sequence, None, one_target=False)
        return bag, with_detections(sequence, args.seed).events(args.images != "none"), truth.rows if truth else None
    attitude: Attitude = partial(generated_rotations, seed=args.seed, vigour=args.vigour)
    if args.attitude is not None:
        attitude = recorded_attitude(args.attitude, sequence.length / sequence.frame_rate)
    flight = shake(sequence, attitude, seed=args.seed, **_given(args, ("frame_rate", "exposure")))
    return bag, flight.events(args.images != "none"), None if sequence.truth is None else flight.truth


def _sequences(path: Path) -> list[Sequence]:
    """Those of one target get empty detections: ones made from its truth would tell the tracker where it is."""
    import numpy as np

    from hdst_tracker_ros.io.recordings import as_sequence, is_for_one_target
    from hdst_tracker_ros.io.sequence import find_sequences, is_sequence
    from hdst_tracker_ros.io.target_sequence import find_target_sequences

    if is_for_one_target(path):
        return [replace(as_sequence(one), detections=np.empty((0, 8))) for one in find_target_sequences(path)]
    if path.is_file() and not is_sequence(path):
        raise InputError(f"{path} is not a video that OpenCV can read")
    return find_sequences(path)


def _given(args: argparse.Namespace, names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def _refuse(args: argparse.Namespace, names: Iterable[str], what: str) -> None:
    for name in _given(args, names):
        raise InputError(f"--{name.replace('_', '-')} does not apply to {what}")
