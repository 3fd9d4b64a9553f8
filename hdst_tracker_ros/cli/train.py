"""Train a tracker on labelled sequences.

The same command again resumes an interrupted run. Under `torchrun -m hdst_tracker_ros.cli` the workers share one model.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from hdst_tracker_ros.cli import _train_anchorformer, _train_hdst
from hdst_tracker_ros.errors import InputError

_TRACKERS = {"hdst": _train_hdst, "anchorformer": _train_anchorformer}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    trackers = parser.add_subparsers(dest="tracker", required=True)
    for name, module in _TRACKERS.items():
        command = trackers.add_parser(name, help=(module.__doc__ or "").partition(".")[0], description=module.__doc__)
        add = command.add_argument
        add("--out", type=Path, default=Path(f"{name}_model"), metavar="DIR", help="the model's folder (%(default)s)")
        module.add_arguments(command)
        add("--rate", type=float, default=module.RATE, help="the highest learning rate (default: %(default)s)")
        add("--seed", type=int, default=0)
        add("--device", choices=["auto", "cpu", "cuda"], default="auto")


def run(args: argparse.Namespace) -> None:
    module = _TRACKERS[args.tracker]
    for name, least in (module.least_values(args) | {"seed": 0, "rate": 1e-9}).items():
        if (value := vars(args)[name]) is not None and not least <= value < 1e9:
            raise InputError(f"--{name.replace('_', '-')} must be at least {least} and finite, not {value}")
    if any(args.out.glob("*")) and not any(args.out.glob("checkpoint*.safetensors")):
        raise InputError(f"{args.out} is not empty and holds no run to resume; choose another --out")
    if args.start and Path(args.start).resolve() == args.out.resolve():
        raise InputError("--out would overwrite the model given to --from; choose another folder")

    from hdst_tracker_ros.training import team

    with team.join(args.device) as device:
        module.train(args, device)
        team.once(lambda: print(f"wrote {args.out}"))
