"""Send a flight over DDS to the real node, score its tracks, and write an annotated video.

The flight is generated, unless PATH names a sequence or a bag. This needs ROS 2, or ./dev.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from hdst_tracker_ros.cli._options import add_parameter_options, add_topic_option, config_from, topics_from
from hdst_tracker_ros.errors import InputError

if TYPE_CHECKING:
    import numpy as np

    from hdst_tracker_ros.config import Config
    from hdst_tracker_ros.io.bag import Bag
    from hdst_tracker_ros.ros.player import Answer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", nargs="?", type=Path, metavar="PATH", help="a sequence folder or a bag")
    parser.add_argument("--out", type=Path, default=Path("out"), metavar="DIR", help="for the results (default out)")
    parser.add_argument("--seconds", type=float, default=8.0, help="the generated flight's length (default 8)")
    parser.add_argument("--seed", type=int, default=0, help="which flight to generate (default 0)")
    add_topic_option(parser)
    add_parameter_options(parser)


def run(args: argparse.Namespace) -> None:
    import numpy as np
    import rclpy  # noqa: F401  Without ROS or TrackEval, stop before the flight and not after it.

    from hdst_tracker_ros.evaluation.mot import PROTOCOL, score
    from hdst_tracker_ros.io.files import whole_or_absent
    from hdst_tracker_ros.io.frames import write_video
    from hdst_tracker_ros.io.rows import format_rows, read_rows, track_rows
    from hdst_tracker_ros.ros.track_array import from_message

    config = config_from(args)
    with TemporaryDirectory() as scratch:
        bag, truth, inputs = _as_bag(args, Path(scratch))
        text, video = args.out / f"{bag.name}.txt", args.out / f"{bag.name}.mp4"
        with whole_or_absent(text, inputs) as new_text, whole_or_absent(video, inputs) as new_video:
            answers, seconds = _fly(bag, config, Path(scratch))
            rows = np.concatenate([track_rows(answer.frame, from_message(answer.message)) for answer in answers])
            new_text.write_text(format_rows(rows))
            write_video(new_video, _annotated(bag, config, answers, rows), _frame_rate(answers))

    median, p99 = np.percentile([1000 * answer.seconds for answer in answers], [50, 99])
    print(f"Frames   {len(answers)} of {bag.count('detections')} tracked, at {len(answers) / seconds:.1f} a second")
    print(f"Tracks   {len(np.unique(rows[:, 1]))}")
    print(f"Latency  median {median:.1f} ms, p99 {p99:.1f} ms, from sending detections to receiving tracks")
    if truth is None or not len(truth):
        print("Scores   none, as there is no truth to score against")
    else:
        scores = score([(truth, read_rows(text))])
        print(f"Scores   {', '.join(f'{name} {value}' for name, value in scores.items())} ({PROTOCOL})")
    print(f"Wrote    {video} and {text}")


def _as_bag(args: argparse.Namespace, scratch: Path) -> tuple[Bag, np.ndarray | None, tuple[Path, ...]]:
    """The bag to play, its truth, and the files it came from. Rendering beforehand keeps it out of the latency."""
    from hdst_tracker_ros.io.bag import Bag, write_bag
    from hdst_tracker_ros.io.recordings import find_recordings
    from hdst_tracker_ros.simulation.flight import generate

    topics = topics_from(args)
    if args.path is None:
        print("Generating a flight...", flush=True)
        flight = generate(seed=args.seed, seconds=args.seconds)
        write_bag(scratch / "demo", flight.events(), image_format="jpeg")
        return Bag(scratch / "demo", topics, required=["detections"]), flight.truth, ()
    recording, *others = find_recordings([args.path], topics)
    if others:
        raise InputError(f"{args.path} holds {len(others) + 1} recordings; name one, such as {recording.name}")
    if isinstance(recording, Bag):
        return recording, None, recording.files
    write_bag(scratch / recording.name, recording.events(), image_format="jpeg")
    return Bag(scratch / recording.name, topics, required=["detections"]), recording.truth, recording.files


def _fly(bag: Bag, config: Config, scratch: Path) -> tuple[list[Answer], float]:
    from hdst_tracker_ros.io.parameters import parameter_file
    from hdst_tracker_ros.ros.player import Player
    from hdst_tracker_ros.ros.sandbox import sandbox

    print(f"Sending {', '.join(bag.topics)} to the node...", flush=True)
    parameters = scratch / "parameters.yaml"
    parameters.write_text(parameter_file(config), encoding="utf-8")
    with sandbox(["--params-file", str(parameters), "-p", "use_sim_time:=true", "-p", "autostart:=true"]) as box:
        player = Player(box, bag.types())
        started = time.perf_counter()
        answers = player.play(bag.messages())
        if not answers:
            raise InputError("the node published no tracks")
        return answers, time.perf_counter() - started


def _frame_rate(answers: list[Answer]) -> float:
    import numpy as np

    steps = np.diff([one.message.header.stamp.sec + one.message.header.stamp.nanosec / 1e9 for one in answers])
    return float(np.clip(1 / np.median(steps[steps > 0]), 1, 120).round(2)) if (steps > 0).any() else 30.0


def _annotated(bag: Bag, config: Config, answers: list[Answer], rows: np.ndarray) -> Iterator[np.ndarray]:
    """Each answer on its own image, or on grey where it has none."""
    import numpy as np

    from hdst_tracker_ros.drawing import draw_tracks
    from hdst_tracker_ros.events import CameraInfoEvent
    from hdst_tracker_ros.pipeline.pairing import pair
    from hdst_tracker_ros.ros.track_array import from_message

    messages = {answer.frame: answer.message for answer in answers}
    info = next((event for event in bag.events() if isinstance(event, CameraInfoEvent)), None)
    reach = (rows[:, 2:4] + rows[:, 4:6]).max(axis=0, initial=64).clip(max=4096).astype(int)
    width, height = info.image_size if info and all(info.image_size) else reach
    blank = np.full((height, width, 3), 60, np.uint8)
    for frame in pair(bag.events(), config.input):
        if frame.number in messages:
            yield draw_tracks(frame.image.decode() if frame.image else blank, from_message(messages[frame.number]))
