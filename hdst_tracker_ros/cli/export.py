"""Turn trained weights into ONNX, and build TensorRT engines ahead of a flight.

With FOLDER it rewrites that model's ONNX files and samples, which needs torch. Then it starts that model, or else both
trackers, as the node would with these parameters. That builds, checks and stores any engine that is missing.
"""

from __future__ import annotations

import argparse
import logging
from dataclasses import replace
from pathlib import Path

from hdst_tracker_ros.cli._options import add_parameter_options, config_from
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.model_folder import WEIGHTS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", type=Path, metavar="FOLDER", help="a model written by `hdst train`")
    add_parameter_options(parser)


def run(args: argparse.Namespace) -> None:
    from hdst_tracker_ros import AnchorFormerTracker, HdstTracker

    config = config_from(args)
    logging.getLogger("hdst_tracker_ros.inference").setLevel(logging.INFO)  # It says where each network runs.
    if args.folder is None:
        HdstTracker(config.hdst, config.inference)
        AnchorFormerTracker(config.anchorformer, config.inference)
    elif _write_onnx(folder := args.folder.resolve()) == "hdst":
        HdstTracker(replace(config.hdst, model=str(folder)), config.inference)
    else:
        AnchorFormerTracker(replace(config.anchorformer, target_model=str(folder)), config.inference)


def _write_onnx(folder: Path) -> str:
    """Gives the tracker that the model is for."""
    if not (weights := folder / WEIGHTS).is_file():
        raise InputError(f"{folder} is not a model written by `hdst train`: it has no {weights.name}")
    from safetensors import SafetensorError, safe_open

    from hdst_tracker_ros.training import model, rehearsal

    try:
        tracker = "hdst" if "graph.dustbin" in safe_open(weights, "numpy").keys() else "anchorformer"
    except SafetensorError as error:
        raise InputError(f"cannot read {weights}: {error}") from error
    if tracker == "hdst":
        model.Model.load(folder).save(folder)
        rehearsal.record_samples(folder, rehearsal.fly_hdst)
    else:
        from hdst_tracker_ros.training.anchorformer.model import Model

        Model.load(folder).save(folder)
        rehearsal.record_samples(folder, rehearsal.fly_anchorformer)
    print(f"wrote the ONNX files and samples in {folder}")
    return tracker
