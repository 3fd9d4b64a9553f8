"""Makes the figures in docs/benchmarks.md: python -m hdst_tracker_ros.evaluation --help"""

from __future__ import annotations

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.evaluation import accuracy, mahalanobis, target_accuracy
from hdst_tracker_ros.hdst.tracker import HdstTracker
from hdst_tracker_ros.io.parameters import load_config
from hdst_tracker_ros.io.sequence import find_sequences
from hdst_tracker_ros.io.target_sequence import find_target_sequences

TUNING_SEQUENCES = 20


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m hdst_tracker_ros.evaluation")
    parser.add_argument("sets", nargs="*", type=Path, metavar="SET", help="a folder of sequences, scored together")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="a parameter")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--mahalanobis", type=Path, metavar="TRAIN", help="match on that cost, tuned on these sequences")
    mode.add_argument("--shaken", type=Path, metavar="FLIGHTS", help="shake by each attitude file in this folder")
    parser.add_argument("--target", action="store_true", help="the sets are single-object, for AnchorFormer-UAV")
    parser.add_argument("--ablate", action="store_true", help="with --target, also switch off each module in turn")
    try:
        args = parser.parse_args()
        (_run_target if args.target else _run)(args)
    except InputError as error:
        parser.exit(2, f"{error}\n")


def _run_target(args: argparse.Namespace) -> None:
    config, attitudes = load_config([], args.set), sorted(args.shaken.glob("*.txt")) if args.shaken else []
    for path in args.sets:
        for case, scores in target_accuracy.report(find_target_sequences(path), attitudes, config, args.ablate):
            print(path, case, scores, flush=True)


def _run(args: argparse.Namespace) -> None:
    config, sets = load_config([], args.set), {str(path): find_sequences(path) for path in args.sets}
    make_tracker: Callable[[], HdstTracker] = partial(HdstTracker, config.hdst)
    if args.mahalanobis:
        train = find_sequences(args.mahalanobis)
        real = [one for one in train if one.detections is not None][: TUNING_SEQUENCES // 4]
        others = [one for one in train if one.detections is None]
        train = accuracy.with_simulated_detections(real + others[:: len(others) // TUNING_SEQUENCES + 1])
        with_cost = partial(mahalanobis.MahalanobisTracker, config.hdst)
        cost = mahalanobis.tune(lambda cost: accuracy.score_set(train, partial(with_cost, cost))["HOTA"])
        print(cost, flush=True)
        make_tracker = partial(with_cost, cost)
    for name, sequences in sets.items():
        if args.shaken:
            thinnings = [*((accuracy.longest_lived, count) for count in (1, 3, 5, 7, 9)), (accuracy.few_at_once, 9)]
            for thin, count in thinnings:
                few = [thin(sequence, count) for sequence in sequences]
                for case, scores in accuracy.score_shaken(few, sorted(args.shaken.glob("*.txt")), config):
                    print(thin.__name__, count, case, scores, flush=True)
        else:
            print(name, accuracy.score_set(sequences, make_tracker), flush=True)


if __name__ == "__main__":
    main()
