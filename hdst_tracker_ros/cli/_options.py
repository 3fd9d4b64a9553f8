"""Options that several commands share."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from hdst_tracker_ros.errors import InputError

if TYPE_CHECKING:
    from hdst_tracker_ros.config import Config


def add_parameter_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--params", type=Path, action="append", default=[], metavar="FILE", help="a ROS parameter file; later ones win"
    )
    parser.add_argument(
        "--set", action="append", default=[], metavar="NAME=VALUE", help="one parameter, over the files"
    )


def config_from(args: argparse.Namespace) -> Config:
    from hdst_tracker_ros.io.parameters import load_config

    return load_config(args.params, args.set)


def add_topic_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--topic",
        action="append",
        default=[],
        metavar="INPUT=TOPIC",
        help="a bag's topic for detections, image, camera_info, imu, odometry, tf_static or truth, or 'none'",
    )


def topics_from(args: argparse.Namespace) -> dict[str, str]:
    from hdst_tracker_ros.io.bag import TRUTH
    from hdst_tracker_ros.io.messages import INPUTS

    names = (*INPUTS, TRUTH)
    topics = {}
    for choice in args.topic:
        name, _, topic = choice.partition("=")
        if name not in names or not topic:
            raise InputError(f"--topic takes INPUT=TOPIC, where INPUT is one of {', '.join(names)}; not {choice!r}")
        topics[name] = topic
    return topics
