"""Train a tracker on labelled sequences.

The same command again resumes an interrupted run. Use the result with `--set model=DIR`.
"""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path

from hdst_tracker_ros.errors import InputError

SWITCHES = ("adaptive_radius", "typed_nodes", "occlusion_gate")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("tracker", choices=["hdst"])
    add("data", type=Path, nargs="+", metavar="DATA", help="MOTChallenge or VisDrone-MOT folders with true boxes")
    add("--out", type=Path, default=Path("hdst_model"), metavar="DIR", help="the model's folder (default: %(default)s)")
    add("--videos", type=Path, action="append", default=[], metavar="DIR", help="single-object folders, for appearance")
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--preset", choices=["default", "paper"], default="default", help="start from nothing")
    start.add_argument("--from", dest="start", metavar="MODEL", help="go on from a model's folder, or from 'shipped'")
    add("--without", choices=SWITCHES, action="append", default=[], help="switch off one of the paper's contributions")
    add("--rounds", type=int, default=60, help="rounds of flying and learning (default: %(default)s)")
    add("--frames", type=int, default=6000, help="frames flown in each round (default: %(default)s)")
    add("--look-steps", type=int, help="steps of appearance training (default: 3000, or 0 with --from)")
    add("--drawn", type=int, default=3000, help="drawn figures for appearance (default: %(default)s)")
    add("--rate", type=float, default=3e-3, help="the highest learning rate (default: %(default)s)")
    add("--seed", type=int, default=0)
    add("--device", choices=["auto", "cpu", "cuda"], default="auto")


def run(args: argparse.Namespace) -> None:
    look_steps = args.look_steps if args.look_steps is not None else 0 if args.start else 3000
    least = {"rounds": 1, "frames": 1, "drawn": 8, "seed": 0, "rate": 1e-9, "look_steps": 0 if args.start else 1}
    for name, value in (vars(args) | {"look_steps": look_steps}).items():
        if name in least and not value >= least[name]:
            raise InputError(f"--{name.replace('_', '-')} must be at least {least[name]}, not {value}")
    if args.start and args.without:
        raise InputError("--without changes the architecture, so it cannot go with --from")
    if any(args.out.glob("*")) and not any(args.out.glob("checkpoint*.safetensors")):
        raise InputError(f"{args.out} is not empty and holds no run to resume; choose another --out")

    import numpy as np

    from hdst_tracker_ros.hdst.architecture import PRESETS, SHIPPED
    from hdst_tracker_ros.io.sequence import find_sequences
    from hdst_tracker_ros.training import portraits
    from hdst_tracker_ros.training.clips import Clip
    from hdst_tracker_ros.training.descent import choose_device
    from hdst_tracker_ros.training.hdst import Schedule, train

    device = choose_device(args.device)
    architecture = replace(PRESETS[args.preset], **dict.fromkeys(args.without, False))  # type: ignore[arg-type]
    start = architecture if args.start is None else SHIPPED if args.start == "shipped" else Path(args.start)
    if isinstance(start, Path) and start.resolve() == args.out.resolve():
        raise InputError("--out would overwrite the model given to --from; choose another folder")
    sequences = [sequence for path in args.data for sequence in find_sequences(path)]
    clips = [Clip.of(sequence) for sequence in sequences]
    footage = [one for path in args.videos for one in portraits.single_object_footage(path)]
    pictures = portraits.gather(
        footage + portraits.sequence_footage(sequences), args.drawn, np.random.default_rng(args.seed)
    )
    train(
        start, clips, pictures, Schedule(args.rounds, args.frames, look_steps, args.rate, args.seed), args.out, device
    )
    print(f"wrote {args.out}")
