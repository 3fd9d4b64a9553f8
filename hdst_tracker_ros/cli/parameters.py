"""Print every parameter as a commented ROS parameter file."""

import argparse

from hdst_tracker_ros.cli._options import add_parameter_options, config_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_parameter_options(parser)
    parser.add_argument("--markdown", action="store_true", help="print the reference page instead")


def run(args: argparse.Namespace) -> None:
    from hdst_tracker_ros.io.parameters import parameter_file, reference_page

    print(reference_page() if args.markdown else parameter_file(config_from(args)), end="")
