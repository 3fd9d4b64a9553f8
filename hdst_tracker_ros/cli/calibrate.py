"""Find the IMU's mounting, time offset and gyro bias from a bag of an ordinary flight.

The camera must be fixed to the IMU, and the drone must turn about two or more axes.
"""

import argparse
from pathlib import Path

from hdst_tracker_ros.cli._options import add_parameter_options, add_topic_option, config_from, topics_from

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

    rectified = config_from(args).motion.image_rectified
    bag = Bag(args.bag, topics_from(args), wanted=("detections",), required=NEEDED)
    with whole_or_absent(args.out, [*bag.files, *args.params]) as scratch:
        with tqdm(bag.events(), total=sum(map(bag.count, bag.topics)), unit="msg", leave=False, disable=None) as events:
            found = calibrate(gather(events, rectified))
        text = (
            f"# From {found.pairs} pairs of frames. Standard errors: {math.degrees(found.rotation_error):.2f} degrees, "
            f"{found.offset_error * 1e3:.2f} ms, {found.bias_error:.4f} rad/s.\n"
        ) + yaml.safe_dump({"/**": {"ros__parameters": found.parameters()}}, default_flow_style=None, sort_keys=False)
        scratch.write_text(text)
    print(f"{text}# Written to {args.out}")
