"""The multi-object tracker. Use the result with `--set model=DIR`."""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from hdst_tracker_ros.errors import InputError

if TYPE_CHECKING:
    import torch

RATE = 3e-3
SWITCHES = ("adaptive_radius", "typed_nodes", "occlusion_gate")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, nargs="+", metavar="DATA", help="MOTChallenge or VisDrone-MOT folders with true boxes")
    add("--videos", type=Path, action="append", default=[], metavar="DIR", help="single-object folders, for appearance")
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--preset", choices=["default", "paper"], default="default", help="start from nothing")
    start.add_argument("--from", dest="start", metavar="MODEL", help="go on from a model's folder, or from 'shipped'")
    add("--without", choices=SWITCHES, action="append", default=[], help="switch off one of the paper's contributions")
    add("--rounds", type=int, default=60, help="rounds of flying and learning (default: %(default)s)")
    add("--frames", type=int, default=6000, help="frames flown in each round (default: %(default)s)")
    add("--look-steps", type=int, help="steps of appearance training (default: 3000, or 0 with --from)")
    add("--drawn", type=int, default=3000, help="drawn figures for appearance (default: %(default)s)")


def least_values(args: argparse.Namespace) -> dict[str, float]:
    return {"rounds": 1, "frames": 1, "drawn": 8, "look_steps": 0 if args.start else 1}


def train(args: argparse.Namespace, device: torch.device) -> None:
    if args.start and args.without:
        raise InputError("--without changes the architecture, so it cannot go with --from")
    look_steps = args.look_steps if args.look_steps is not None else 0 if args.start else 3000

    import numpy as np

    from hdst_tracker_ros.hdst.architecture import PRESETS, SHIPPED
    from hdst_tracker_ros.io.sequence import find_sequences
    from hdst_tracker_ros.training import hdst, portraits
    from hdst_tracker_ros.training.clips import Clip

    architecture = replace(PRESETS[args.preset], **dict.fromkeys(args.without, False))  # type: ignore[arg-type]
    start = architecture if args.start is None else SHIPPED if args.start == "shipped" else Path(args.start)
    sequences = [sequence for path in args.data for sequence in find_sequences(path)]
    clips = [Clip.of(sequence) for sequence in sequences]
    footage = [one for path in args.videos for one in portraits.single_object_footage(path)]
    pictures = portraits.gather(
        footage + portraits.sequence_footage(sequences), args.drawn, np.random.default_rng(args.seed)
    )
    schedule = hdst.Schedule(args.rounds, args.frames, look_steps, args.rate, args.seed)
    hdst.train(start, clips, pictures, schedule, args.out, device)
