"""`hdst demo`'s flight: play it to the node, choose a target, and tell how it went."""

from __future__ import annotations

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from hdst_tracker_ros.boxes import area, iou
from hdst_tracker_ros.cli._demo_video import annotated, frame_rate
from hdst_tracker_ros.cli._options import config_from, topics_from
from hdst_tracker_ros.config import Config
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.evaluation.mot import PROTOCOL, score
from hdst_tracker_ros.io.bag import Bag, write_bag
from hdst_tracker_ros.io.files import whole_or_absent
from hdst_tracker_ros.io.frames import write_video
from hdst_tracker_ros.io.messages import stamp_of
from hdst_tracker_ros.io.parameters import parameter_file
from hdst_tracker_ros.io.recordings import find_recordings
from hdst_tracker_ros.io.rows import format_rows, objects, read_rows, track_rows
from hdst_tracker_ros.io.serialize import Serialized
from hdst_tracker_ros.io.truth import find_truth
from hdst_tracker_ros.msg import Target
from hdst_tracker_ros.ros.player import Answer, Player
from hdst_tracker_ros.ros.sandbox import sandbox
from hdst_tracker_ros.ros.track_array import from_message
from hdst_tracker_ros.simulation.flight import generate
from hdst_tracker_ros.simulation.quarry import CHOSEN_AFTER, Quarry, with_quarry


def demonstrate(args: argparse.Namespace) -> None:
    config, tracker = config_from(args), args.tracker or ("hdst" if args.path else "both")
    config = Config.from_values(config.values() | {"tracker": tracker, "autostart": True, "max_backlog_time": 60})
    with TemporaryDirectory() as scratch:
        bag, truth, inputs, quarry = _as_bag(args, tracker, Path(scratch))
        text, video = args.out / f"{bag.name}.txt", args.out / f"{bag.name}.mp4"
        with whole_or_absent(text, inputs) as new_text, whole_or_absent(video, inputs) as new_video:
            answers, targets, seconds = _fly(bag, config, quarry, Path(scratch))
            rows = np.concatenate([track_rows(answer.frame, from_message(answer.message)) for answer in answers])
            new_text.write_text(format_rows(rows))
            write_video(new_video, annotated(bag, config, answers, targets, rows), frame_rate(answers))

    median, p99 = np.percentile([1000 * answer.seconds for answer in answers], [50, 99])
    print(f"Frames   {len(answers)} of {bag.count('detections')} tracked, at {len(answers) / seconds:.1f} a second")
    print(f"Tracks   {len(np.unique(rows[:, 1]))}")
    print(f"Latency  median {median:.1f} ms, p99 {p99:.1f} ms, from sending detections to receiving tracks")
    if tracker == "both":
        print(f"Target   {_account(targets, answers, quarry)}")
    if truth is None or not len(truth):
        print("Scores   none, as there is no truth to score against")
    else:
        scores = score([(truth, read_rows(text))])
        print(f"Scores   {', '.join(f'{name} {value}' for name, value in scores.items())} ({PROTOCOL})")
    print(f"Wrote    {video} and {text}")


def _as_bag(
    args: argparse.Namespace, tracker: str, scratch: Path
) -> tuple[Bag, np.ndarray | None, tuple[Path, ...], Quarry | None]:
    """The bag to play, its truth, its files and its target. Rendering beforehand keeps it out of the latency."""
    topics = topics_from(args)
    if args.path is None:
        print("Generating a flight...", flush=True)
        flight = generate(seed=args.seed, seconds=args.seconds)
        flight, quarry = with_quarry(flight) if tracker == "both" else (flight, None)
        write_bag(scratch / "demo", flight.events(), image_format="jpeg")
        return Bag(scratch / "demo", topics, required=["detections"]), flight.truth, (), quarry
    recording, *others = find_recordings([args.path], topics)
    if others:
        raise InputError(f"{args.path} holds {len(others) + 1} recordings; name one, such as {recording.name}")
    if isinstance(recording, Bag):
        truth = find_truth(recording, None, one_target=False)
        return recording, objects(truth.rows) if truth and truth.labelled is None else None, recording.files, None
    write_bag(scratch / recording.name, recording.events(), image_format="jpeg")
    return Bag(scratch / recording.name, topics, required=["detections"]), recording.truth, recording.files, None


def _fly(bag: Bag, config: Config, quarry: Quarry | None, scratch: Path) -> tuple[list[Answer], list[Target], float]:
    print(f"Sending {', '.join(bag.topics)} to the node...", flush=True)
    parameters = scratch / "parameters.yaml"
    parameters.write_text(parameter_file(config), encoding="utf-8")
    with sandbox(["--params-file", str(parameters), "-p", "use_sim_time:=true"]) as box:
        player = Player(box, bag.types())
        started = time.perf_counter()
        with_target = config.pipeline.tracker == "both" and "image" in bag.topics
        answers = player.play(_choosing(bag.messages(), player, quarry) if with_target else bag.messages())
        if not answers:
            raise InputError("the node published no tracks")
        return answers, player.targets, time.perf_counter() - started


def _choosing(messages: Iterator[Serialized], player: Player, quarry: Quarry | None) -> Iterator[Serialized]:
    """As an operator would, pick an id from the last frame that was shown: the quarry's, or else the largest."""
    for message in messages:
        yield message
        if message.topic == "image" and player.answers:
            frame, shown, _ = player.answers[-1]
            tracks = from_message(shown)
            tracks = tracks[tracks.seen & (tracks.ages >= CHOSEN_AFTER)]
            merits = area(tracks.boxes) if quarry is None else iou(tracks.boxes, quarry.boxes[frame - 1]) - 0.5
            if (merits > 0).any():
                player.select(stamp_of(shown.header.stamp), track_id=tracks.ids[merits.argmax()].item())
                break
    yield from messages


def _account(targets: list[Target], answers: list[Answer], quarry: Quarry | None) -> str:
    chosen = {stamp_of(one.header.stamp): one for one in targets if one.id}
    if not chosen:
        return "none was chosen, for want of images or of a track that lasts"
    states = [one.state for one in chosen.values()]
    account = f"id {next(iter(chosen.values())).id}, tracking on {states.count('tracking')} of {len(states)} images"
    if quarry is None:
        return account
    pairs = ((chosen.get(stamp_of(one.message.header.stamp)), one.frame) for one in answers[quarry.last_detected :])
    overlaps = [float(iou(np.array(one.box), quarry.boxes[n - 1])) if one and one.box else 0 for one, n in pairs]
    return f"{account}; mean IoU {np.mean(overlaps):.2f} on the last {len(overlaps)}, where it is not detected"
