"""The single-object tracker. Use the result with `--set target_model=DIR`."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from hdst_tracker_ros.anchorformer.architecture import PRESETS, folder_of
from hdst_tracker_ros.errors import InputError

if TYPE_CHECKING:
    import torch

RATE = 2e-3
_STAGES = {
    "backbone": (30.0, "the backbone"),
    "temporal": (10.0, "the temporal modules"),
    "joint": (3.0, "both at once"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, nargs="+", metavar="DATA", help="OTB, UAV123, LaSOT or GOT-10k folders, or COCO stills")
    add("--size", choices=list(PRESETS), help="(default: that of --from, or tiny)")
    add("--from", dest="start", metavar="MODEL", help="go on from nano, tiny, small or a folder, and not from ImageNet")
    for stage, (minutes, what) in _STAGES.items():
        add(f"--{stage}", type=float, default=minutes, metavar="MINUTES", help=f"to train {what} (%(default)s)")
    add("--batch", type=int, help="windows at once (default: 256 on a GPU, and else 24)")
    add("--pictures", type=int, default=30000, help="the most that are kept, at 265 kB each (default: %(default)s)")


def least_values(args: argparse.Namespace) -> dict[str, float]:
    return {"batch": 2, "pictures": 2} | dict.fromkeys(_STAGES, 0)


def train(args: argparse.Namespace, device: torch.device) -> None:
    from hdst_tracker_ros.training import team
    from hdst_tracker_ros.training.anchorformer import library, stages
    from hdst_tracker_ros.training.anchorformer.model import Model

    minutes = tuple(vars(args)[stage] for stage in stages.STAGES)
    if not any(minutes) or not (args.start or (args.backbone and args.temporal)):
        raise InputError("there must be minutes for some stage, and without --from for both --backbone and --temporal")
    model = Model.to_train(folder_of(args.start) if args.start else None, PRESETS.get(args.size), args.seed)
    pictures = library.gather(args.data, args.pictures, args.seed + team.rank())
    schedule = stages.Schedule(minutes, args.batch or (256 if device.type == "cuda" else 24), args.rate, args.seed)
    stages.train(model.to(device), pictures.to(device), schedule, args.out)
