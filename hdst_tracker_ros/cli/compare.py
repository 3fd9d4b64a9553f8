"""Put two runs of `hdst eval` side by side in one page."""

from __future__ import annotations

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs=2, type=Path, metavar="DIR", help="the --out folders of the two runs")
    parser.add_argument("--out", type=Path, default=Path("comparison.html"), metavar="FILE", help="(comparison.html)")


def run(args: argparse.Namespace) -> None:
    from hdst_tracker_ros.evaluation.report.page import RUN_FILES, compare
    from hdst_tracker_ros.io.files import whole_or_absent

    page = compare(args.runs)
    with whole_or_absent(args.out, (folder / name for folder in args.runs for name in RUN_FILES)) as scratch:
        scratch.write_bytes(page)
    print(f"Report: {args.out}")
