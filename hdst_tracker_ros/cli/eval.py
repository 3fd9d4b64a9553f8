"""Track, score against the truth where there is one, and write a report.

It writes what `hdst track` does, with metrics.json and report.html. With --results it scores another tracker's files.
"""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hdst_tracker_ros.cli._replay import Replay, add_replay_options, options_from
from hdst_tracker_ros.errors import InputError

if TYPE_CHECKING:
    from hdst_tracker_ros.evaluation.replay.job import Options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_replay_options(parser)
    parser.add_argument("--protocol", choices=("agnostic", "visdrone"), help="how many objects are scored (agnostic)")
    parser.add_argument(
        "--results", type=Path, metavar="DIR", help="score the NAME.txt in this folder, and track nothing"
    )


def run(args: argparse.Namespace) -> int:
    from tqdm import tqdm

    from hdst_tracker_ros.evaluation.protocols import DESCRIPTIONS
    from hdst_tracker_ros.evaluation.replay.review import pool
    from hdst_tracker_ros.evaluation.report.page import PAGE, PARAMETERS, RUN_FILES, save_run
    from hdst_tracker_ros.io.parameters import parameter_file

    options = _options(args)
    replay, protocol = Replay(args, options, RUN_FILES), DESCRIPTIONS[options.protocol or ""]
    if not replay.jobs:
        return 2
    if not options.one_target and any(job.truth for job in replay.jobs):
        import hdst_tracker_ros.evaluation.mot  # noqa: F401  Without TrackEval, stop before the work and not after it.

    with replay.run() as (scratch, outcomes):
        done = []
        for outcome in outcomes:
            done.append(outcome)
            tqdm.write(f"{outcome.name}: {_listed(outcome.section['scores'] or outcome.counts) or 'no truth'}")
        if not done:
            return 2
        scores = {} if replay.failed else pool([tally for one in done for tally in one.tallies], options.one_target)
        run = {
            "name": done[0].name if len(done) == 1 else args.out.resolve().name,
            "scores": scores,
            "protocol": protocol,
            "settings": _settings(args, options),
            "parameters": {} if args.results else options.config.values(),
            "failed": replay.failed,
            "recordings": {one.name: one.section | {"counts": one.counts, "notes": one.notes} for one in done},
        }
        save_run(scratch, run)
        if not args.results:
            (scratch / PARAMETERS).write_text(parameter_file(options.config), encoding="utf-8")
        for name in RUN_FILES:  # No older scores may stand beside newer tracks.
            (args.out / name).unlink(missing_ok=True)
        for outcome in done:
            outcome.move_to(args.out)
        for file in filter(Path.exists, (scratch / name for name in RUN_FILES)):
            file.replace(args.out / file.name)
    why = "some inputs failed" if replay.failed else "there is no truth to score against"
    print(f"Scores: {_listed(scores)} ({protocol})" if scores else f"Scores: none, as {why}")
    print(f"Report: {args.out / PAGE}")
    return 2 if replay.failed else 0


def _options(args: argparse.Namespace) -> Options:
    options = options_from(args)
    if options.one_target and args.protocol:
        raise InputError("--protocol is for many objects; one target is always scored in one pass")
    if args.results and (args.video or args.bag or args.detections):
        raise InputError("--results tracks nothing, so --video, --bag and --detections do not apply")
    protocol = "one-pass" if options.one_target else args.protocol or "agnostic"
    return replace(options, protocol=protocol, results=args.results.absolute() if args.results else None)


def _settings(args: argparse.Namespace, options: Options) -> dict[str, Any]:
    """What decides the results, other than the parameters."""
    given = {name: getattr(args, name) for name in ("box", "truth", "detections", "frame_rate")}
    return {
        "tracker": f"The results in {args.results}" if args.results else options.config.pipeline.tracker,
        "inputs": ", ".join(map(str, args.inputs)),
        **{name: str(value) for name, value in (given | {"topics": ", ".join(args.topic)}).items() if value},
    }


def _listed(values: dict[str, Any]) -> str:
    return ", ".join(f"{name} {value}" for name, value in values.items())
