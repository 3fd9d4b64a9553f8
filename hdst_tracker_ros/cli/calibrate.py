"""Find the IMU's mounting, time offset and gyro bias from a bag of an ordinary flight.

The camera must be fixed to the IMU, and the drone must turn about two or more axes.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from hdst_tracker_ros.cli._options import add_parameter_options, add_topic_option, config_from, topics_from

if TYPE_CHECKING:
    from hdst_tracker_ros.config import InputConfig
    from hdst_tracker_ros.events import Event

NEEDED = ("image", "camera_info", "imu")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", type=Path, help="with images, camera_info, an IMU and, if there is traffic, detections")
    parser.add_argument("--out", type=Path, default=Path("imu.yaml"), help="the parameter file to write (imu.yaml)")
    add_topic_option(parser)
    add_parameter_options(parser)


def run(args: argparse.Namespace) -> None:
    import math

    import yaml
    from tqdm import tqdm

    from hdst_tracker_ros.io.bag import Bag
    from hdst_tracker_ros.io.files import whole_or_absent
    from hdst_tracker_ros.motion.calibration import calibrate
    from hdst_tracker_ros.motion.footage import gather

    config = config_from(args)
    bag = Bag(args.bag, topics_from(args), wanted=("detections",), required=NEEDED)
    with whole_or_absent(args.out, [*bag.files, *args.params]) as scratch:
        with tqdm(bag.events(), total=sum(map(bag.count, bag.topics)), unit="msg", leave=False, disable=None) as events:
            found = calibrate(gather(_in_image_pixels(events, config.input), config.motion.image_rectified))
        text = (
            f"# From {found.pairs} pairs of frames. Standard errors: {math.degrees(found.rotation_error):.2f} degrees, "
            f"{found.offset_error * 1e3:.2f} ms, {found.bias_error:.4f} rad/s.\n"
        ) + yaml.safe_dump({"/**": {"ros__parameters": found.parameters()}}, default_flow_style=None, sort_keys=False)
        scratch.write_text(text)
    print(f"{text}# Written to {args.out}")


def _in_image_pixels(events: Iterable[Event], config: InputConfig) -> Iterator[Event]:
    from hdst_tracker_ros.events import DetectionsEvent, ImageEvent
    from hdst_tracker_ros.pipeline.health import Health
    from hdst_tracker_ros.pipeline.placement import Placement

    placement, size = Placement(config, Health(lambda problem: None)), None
    for event in events:
        if isinstance(event, ImageEvent):
            size = event.size or size
        elif isinstance(event, DetectionsEvent):
            event = replace(event, detections=placement.in_image(event, size))
        yield event
