"""What `hdst track` and `hdst eval` share: their options, and the way from inputs to finished jobs."""

from __future__ import annotations

import argparse
import math
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from hdst_tracker_ros.cli._options import add_parameter_options, add_topic_option, config_from, topics_from
from hdst_tracker_ros.errors import InputError

if TYPE_CHECKING:
    from hdst_tracker_ros.evaluation.batch import Outcome
    from hdst_tracker_ros.evaluation.replay.job import Options


def add_replay_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="INPUT", help="a bag, a sequence, a video, or a folder of those")
    add("--out", type=Path, required=True, metavar="DIR", help="where NAME.txt goes for each input")
    add(
        "--tracker",
        choices=("hdst", "anchorformer", "both"),
        help="(hdst; anchorformer with --box or single-object data)",
    )
    add("--box", metavar="X,Y,W,H", help="the target in the first image, in pixels (the first true box)")
    add("--video", action="store_true", help="also write NAME.mp4, with the tracks drawn in")
    add("--bag", action="store_true", help="also write NAME.tracks.mcap, with the node's output topics")
    add("--no-bag-images", action="store_true", help="leave tracks/image out of that bag; it is nearly all of its size")
    add("--truth", type=Path, metavar="PATH", help="true boxes: a file, or a folder of NAME.txt (a bag's NAME.gt.txt)")
    add("--detections", metavar="SOURCE", help="for sequences: oracle, noisy, or a folder of NAME.txt (their own)")
    add("--frame-rate", type=float, default=30.0, metavar="HZ", help="for sequences that do not state one (30)")
    add("--jobs", type=int, metavar="N", help="how many inputs to work on at once (one for each core)")
    add("--dask", metavar="ADDRESS", help="work on this Dask scheduler's workers, which must see the same files")
    add_topic_option(parser)
    add_parameter_options(parser)


def options_from(args: argparse.Namespace) -> Options:
    import numpy as np

    from hdst_tracker_ros.evaluation.replay.job import Options
    from hdst_tracker_ros.io.recordings import is_for_one_target
    from hdst_tracker_ros.limits import check_frame_rate

    check_frame_rate(args.frame_rate)
    if args.jobs is not None and args.jobs < 1:
        raise InputError(f"--jobs must be 1 or more, not {args.jobs}")
    if args.truth and not args.truth.exists():
        raise InputError(f"{args.truth} does not exist; for a bag's topic, give --topic truth=TOPIC")
    config = config_from(args)
    tracker = args.tracker or config.pipeline.tracker
    if not args.tracker and ((args.box and tracker == "hdst") or all(map(is_for_one_target, args.inputs))):
        tracker = "anchorformer"
    if args.box and tracker == "hdst":
        raise InputError("--box chooses one target, which needs --tracker anchorformer or both")
    return Options(
        replace(config, pipeline=replace(config.pipeline, tracker=tracker)),
        box=np.array(_box(args.box)) if args.box else None,
        truth=args.truth,
        detections=args.detections,
        video=args.video,
        bag=args.bag,
        bag_images=not args.no_bag_images,
    )


def _box(text: str) -> list[float]:
    try:
        x, y, w, h = map(float, text.replace(",", " ").split())
        if math.isfinite(x + y + w + h) and min(w, h) > 0:
            return [x, y, w, h]
    except ValueError:
        pass
    raise InputError(f"--box takes X,Y,W,H: the top-left corner, and a width and height above 0; not {text!r}")


class Replay:
    """An input that cannot be used gets one line and a place in `failed`, and the others go on."""

    def __init__(self, args: argparse.Namespace, options: Options, other_outputs: Iterable[str] = ()) -> None:
        from hdst_tracker_ros.evaluation.replay.job import plan
        from hdst_tracker_ros.io.files import check_outputs
        from hdst_tracker_ros.io.recordings import open_recordings

        self._args, self.jobs = args, []
        self.failed: list[str] = []
        paths = [path.absolute() for path in args.inputs] if args.dask else args.inputs
        recordings, problems = open_recordings(paths, topics_from(args), args.frame_rate, options.one_target)
        if args.truth and args.truth.is_file() and len(recordings) > 1:
            raise InputError(
                f"--truth {args.truth} is one file for {len(recordings)} recordings; give a folder of NAME.txt"
            )
        for recording in recordings:
            try:
                self.jobs.append(plan(recording, options))
            except InputError as error:
                problems.append(str(error))
        for problem in problems:
            self._fail(problem)
        names = [*other_outputs, *(name for job in self.jobs for name in job.outputs())]
        inputs = [*args.params, *(file for one in recordings for file in one.files)]
        check_outputs((args.out / name for name in names), inputs + [file for job in self.jobs for file in job.inputs])

    @contextmanager
    def run(self) -> Iterator[tuple[Path, Iterator[Outcome]]]:
        """A scratch folder beside the outputs, and the outcome of each job that succeeds."""
        from tempfile import TemporaryDirectory

        from hdst_tracker_ros.evaluation.batch import run_jobs

        args = self._args
        args.out.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=args.out, prefix=".unfinished-") as scratch:
            with closing(run_jobs(self.jobs, Path(scratch), args.jobs or -1, args.dask)) as outcomes:
                yield Path(scratch), filter(self._succeeded, outcomes)

    def _succeeded(self, outcome: Outcome) -> bool:
        from tqdm import tqdm

        for note in outcome.notes:
            tqdm.write(f"{outcome.name}: {note}", file=sys.stderr)
        if outcome.error:
            self._fail(outcome.error)
        return not outcome.error

    def _fail(self, problem: str) -> None:
        from tqdm import tqdm

        self.failed.append(problem := " ".join(problem.splitlines()))
        tqdm.write(f"hdst {self._args.command}: {problem}", file=sys.stderr)
