"""Track many objects, or one target, in bags, sequences and videos.

Many objects are written as MOTChallenge rows, and one target as x,y,w,h for every frame.
"""

from __future__ import annotations

import argparse

from hdst_tracker_ros.cli._replay import Replay, add_replay_options, options_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_replay_options(parser)


def run(args: argparse.Namespace) -> int:
    from tqdm import tqdm

    replay = Replay(args, options_from(args))
    if replay.jobs:
        with replay.run() as (_, outcomes):
            for outcome in outcomes:
                outcome.move_to(args.out)
                summary = ", ".join(f"{count} {name}" for name, count in outcome.counts.items())
                tqdm.write(f"{args.out / outcome.name}.txt: {summary}")
    return 2 if replay.failed else 0
