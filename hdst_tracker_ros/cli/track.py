"""Track the detections in bags or sequences, and write MOTChallenge rows."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from hdst_tracker_ros.cli._options import add_parameter_options, add_topic_option, config_from, topics_from
from hdst_tracker_ros.errors import InputError

if TYPE_CHECKING:
    from hdst_tracker_ros.config import Config
    from hdst_tracker_ros.io.recordings import Recording


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="a bag, a sequence, or a folder of those")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="where NAME.txt goes for each input")
    parser.add_argument("--tracker", choices=["hdst"], default="hdst", help="which tracker to run")
    parser.add_argument(
        "--frame-rate", type=float, default=30.0, metavar="HZ", help="for sequences that do not state one (default 30)"
    )
    add_topic_option(parser)
    add_parameter_options(parser)


def run(args: argparse.Namespace) -> None:
    from hdst_tracker_ros.io.files import whole_or_absent
    from hdst_tracker_ros.io.recordings import find_recordings

    config = config_from(args)
    if not 0.001 <= args.frame_rate <= 1000:
        raise InputError(f"--frame-rate must be from 0.001 to 1000, not {args.frame_rate}")
    recordings = find_recordings(args.inputs, topics_from(args), args.frame_rate)
    inputs = [*args.params, *(file for recording in recordings for file in recording.files)]
    for recording in recordings:
        path = args.out / f"{recording.name}.txt"
        with whole_or_absent(path, inputs) as scratch:
            summary = _track(recording, config, scratch)
        print(f"{path}: {summary}")


def _track(recording: Recording, config: Config, path: Path) -> str:
    from tqdm import tqdm

    from hdst_tracker_ros.io.bag import Bag
    from hdst_tracker_ros.io.rows import format_rows, track_rows
    from hdst_tracker_ros.pipeline import Pipeline

    def say(problem: str) -> None:
        tqdm.write(f"{recording.name}: {problem}", file=sys.stderr)

    pipeline = Pipeline(config, say)
    if isinstance(recording, Bag):
        events, length = recording.events(), recording.count("detections")
    else:
        events, length = recording.events(with_images=pipeline.tracker.wants_images), recording.length
    ids: set[int] = set()
    with path.open("w") as file:
        for result in tqdm(pipeline.run(events), recording.name, length, leave=False, unit="frame", disable=None):
            if result.frame is not None:
                file.write(format_rows(track_rows(result.frame, result.tracks)))
                ids.update(result.tracks.ids.tolist())
    if not ids:
        say("No track was found: the detections are empty, unusable, or under min_new_confidence or min_new_score.")
    return ", ".join(f"{count} {name}" for name, count in {"tracks": len(ids), **pipeline.health.counts}.items())
