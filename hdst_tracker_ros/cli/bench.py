"""Time both trackers through Python, the command line and the live node, beside their peers.

It prints a Markdown table. With no INPUT, --objects or --size it runs 10 to 2,000 objects and 480p to 4K, which takes
some minutes. ByteTrack and BoT-SORT are timed if the `trackers` package is installed.
"""

from __future__ import annotations

import argparse
import json
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from hdst_tracker_ros.cli._options import add_parameter_options, config_from
from hdst_tracker_ros.errors import InputError

if TYPE_CHECKING:
    from hdst_tracker_ros.benchmark.work import Timing, Work
    from hdst_tracker_ros.config import Config

SIZES = {"480p": (854, 480), "720p": (1280, 720), "1080p": (1920, 1080), "4k": (3840, 2160)}
OBJECTS, CROWD = (10, 50, 200, 500, 2000), 100
TRACKERS, FORMATS, INTERFACES = ("hdst", "anchorformer"), ("raw", "jpeg"), ("python", "cli", "node")
MOST_FRAMES, MOST_BYTES = 3000, 2_000_000_000
"""Generated work is cut short to hold this many bytes of raw images."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="*", type=Path, metavar="INPUT", help="sequences to time together, through Python and the CLI")
    add("--objects", nargs="+", type=int, default=[], metavar="N", help="N drifting boxes, without images")
    add("--size", nargs="+", type=str.lower, choices=SIZES, default=[], help=f"{CROWD} objects, with images and an IMU")
    add("--images", nargs="+", choices=FORMATS, default=FORMATS, help="how the CLI and the node get them")
    add("--tracker", nargs="+", choices=TRACKERS, default=TRACKERS, help="for --size (default both)")
    add("--through", nargs="+", choices=INTERFACES, help="default: all, but the node only where ROS 2 is sourced")
    add("--frames", type=int, default=300, help="of generated work, at 30 Hz (default %(default)s)")
    add("--nanotrack", type=Path, metavar="DIR", help="NanoTrack v3's *backbone*.onnx and *head*.onnx, as a peer")
    add("--json", type=Path, metavar="FILE", help="also write the figures and the parameters here")
    add_parameter_options(parser)


def run(args: argparse.Namespace) -> None:
    from hdst_tracker_ros.benchmark import table
    from hdst_tracker_ros.io.files import whole_or_absent

    config = config_from(args)
    if not 10 <= args.frames <= MOST_FRAMES:
        raise InputError(f"--frames must be from 10 to {MOST_FRAMES}, not {args.frames}")
    if not all(1 <= count <= config.hdst.max_objects for count in args.objects):
        raise InputError(f"--objects must be from 1 to max_objects, which is {config.hdst.max_objects}")
    if "node" in (args.through or ()):
        import hdst_tracker_ros.benchmark.live  # noqa: F401  Without ROS, stop now.
    interfaces = args.through or INTERFACES[: 3 if find_spec("rclpy") else 2]
    runs = [(work, through) for work in _work(args) for through in interfaces if _applies(work, through)]
    if not runs:
        raise InputError(
            "that leaves nothing to time: an INPUT does not go through the node, and --objects is for hdst"
        )

    with TemporaryDirectory() as unused, whole_or_absent(args.json or Path(unused, "-"), args.params) as path:
        print(table.HEADER, flush=True)
        results = []
        for work, through in runs:
            timing = _measure(work, through, config, args.nanotrack)
            print(table.row(work, through, timing), flush=True)
            results.append({"tracker": work.tracker, "work": work.name, "through": through} | asdict(timing))
        path.write_text(json.dumps({"results": results, "parameters": config.values()}, indent=2) + "\n")


def _work(args: argparse.Namespace) -> Iterator[Work]:
    from hdst_tracker_ros.benchmark.drift import Drift
    from hdst_tracker_ros.benchmark.work import Work
    from hdst_tracker_ros.io.recordings import is_for_one_target

    for path in args.inputs:
        work = Work(TRACKERS[path.exists() and is_for_one_target(path)], str(path), path)
        work.clips()  # Refuse a bad one before any is timed.
        yield work
    everything = not (args.inputs or args.objects or args.size)
    for count in (OBJECTS if everything else args.objects) if "hdst" in args.tracker else ():
        yield Work("hdst", f"{count} boxes", Drift(count, SIZES["4k"], args.frames, has_images=False))
    for tracker in args.tracker:
        for name in SIZES if everything else args.size:
            width, height = SIZES[name]
            drift = Drift(CROWD, SIZES[name], min(args.frames, MOST_BYTES // (3 * width * height)), has_images=True)
            yield from (Work(tracker, f"{name} {kind}", drift, kind) for kind in args.images)


def _applies(work: Work, through: str) -> bool:
    """The Python classes take only decoded images, and the node only generated work."""
    return {"python": work.image_format == "raw", "cli": True, "node": not isinstance(work.source, Path)}[through]


def _measure(work: Work, through: str, config: Config, nanotrack: Path | None) -> Timing:
    from hdst_tracker_ros.benchmark import command, library
    from hdst_tracker_ros.io.parameters import parameter_file

    if through == "python":
        return _apart(
            library.measure, work, config, nanotrack, initializer=os.putenv, initargs=("OMP_NUM_THREADS", "1")
        )
    with TemporaryDirectory() as folder:
        scratch, parameters = Path(folder), Path(folder, "parameters.yaml")
        parameters.write_text(parameter_file(config), encoding="utf-8")
        if through == "cli":
            return _apart(command.measure, command.prepare(work, parameters, scratch), time.perf_counter())
        from hdst_tracker_ros.benchmark import live

        return live.measure(work, parameters, scratch)


def _apart(measure: Callable[..., Timing], *arguments: object, **options: Any) -> Timing:
    """In a new process, so that its memory is its own."""
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    with ProcessPoolExecutor(1, get_context("spawn"), **options) as pool:
        return pool.submit(measure, *arguments).result()
