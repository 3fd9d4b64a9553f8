"""Times `hdst track`: reading, decoding, tracking and writing."""

from __future__ import annotations

import runpy
import sys
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import numpy as np

from hdst_tracker_ros.benchmark.drift import Drift
from hdst_tracker_ros.benchmark.stages import Stages
from hdst_tracker_ros.benchmark.work import Timing, Work, peak_mb, percentiles
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.io.bag import write_bag


def prepare(work: Work, parameters: Path, scratch: Path) -> list[str]:
    """The command's arguments. Generated work goes in a bag."""
    arguments = ["--tracker", work.tracker, "--params", str(parameters), "--out", str(scratch / "out"), "--jobs", "1"]
    if not isinstance(work.source, Drift):
        return ["track", str(work.source.resolve()), *arguments]
    write_bag(scratch / "drift", work.source.events(), image_format=work.image_format)
    box = ["--box", ",".join(map(str, work.source.first_box))] * work.one_target
    return ["track", str(scratch / "drift"), *arguments, *box]


def measure(arguments: list[str], launched: float) -> Timing:
    """In a process that was `launched` for it. A frame lasts from one `update`'s end to the next one's."""
    stages, sys.argv[1:] = Stages(), arguments
    try:
        with stages.watching(), redirect_stdout(StringIO()):
            runpy.run_module("hdst_tracker_ros.cli", run_name="__main__")
    except SystemExit as stop:
        if stop.code:
            raise InputError("`hdst track` failed") from None
    seconds, cpu = np.diff(np.reshape(stages.ends, (-1, 2)), axis=0).T
    return Timing(
        len(stages.ends),
        *percentiles(seconds),
        peak_mb(),
        stages.milliseconds(seconds.sum(), len(seconds)),
        cpu_ms=1000 * cpu.mean(),
        start_s=stages.ends[0][0] - launched,
    )
