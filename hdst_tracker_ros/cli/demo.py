"""Send a flight over DDS to the real node, score its tracks, and write an annotated video.

The flight is generated, unless PATH names a sequence or a bag. With both trackers, a track soon becomes the
target, and in the generated flight the detector later stops finding it. This needs ROS 2, or ./dev.
"""

import argparse
from pathlib import Path

from hdst_tracker_ros.cli._options import add_parameter_options, add_topic_option


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", nargs="?", type=Path, metavar="PATH", help="a sequence folder or a bag")
    parser.add_argument("--out", type=Path, default=Path("out"), metavar="DIR", help="for the results (default out)")
    parser.add_argument("--seconds", type=float, default=8.0, help="the generated flight's length (default 8)")
    parser.add_argument("--seed", type=int, default=0, help="which flight to generate (default 0)")
    parser.add_argument("--tracker", choices=["hdst", "both"], help="default: both, but hdst for a PATH")
    add_topic_option(parser)
    add_parameter_options(parser)


def run(args: argparse.Namespace) -> None:
    import rclpy  # noqa: F401  Without ROS, say that, and not which of its packages is missed first.

    from hdst_tracker_ros.cli._demo import demonstrate

    demonstrate(args)
