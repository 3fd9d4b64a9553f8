"""Times the real node over DDS, from publishing a frame to receiving its tracks."""

from __future__ import annotations

import re
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from diagnostic_msgs.msg import DiagnosticArray

from hdst_tracker_ros.benchmark.drift import Drift
from hdst_tracker_ros.benchmark.work import Timing, Work, peak_mb, percentiles
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.io.serialize import Serialized, serialize
from hdst_tracker_ros.ros.player import Player
from hdst_tracker_ros.ros.sandbox import sandbox

SETTLING = 10
"""Frames left out of the percentiles: the first waits to learn whether there is a camera, and delays those after it."""


def measure(work: Work, parameters: Path, scratch: Path) -> Timing:
    """The messages are made beforehand. Detections follow their image at once, so its transport counts as latency."""
    assert isinstance(drift := work.source, Drift)
    messages = [
        message._replace(topic=message.topic.removesuffix("/compressed"))
        for message in serialize(drift.events(), work.image_format)
        if not (work.one_target and message.topic == "detections")
    ]
    stages: dict[str, list[float]] = defaultdict(list)
    answered: list[float] = []

    def note(report: DiagnosticArray) -> None:
        for pair in report.status[0].values:
            if stage := re.fullmatch(r"median (?!.*latency)(.*) \(ms\)", pair.key):
                stages[stage[1]].append(float(pair.value))

    def playing() -> Iterator[Serialized]:
        for message in messages:
            if player.answers and not answered:
                answered.append(time.perf_counter())
            yield message
            if work.one_target and message is first_image:
                box.spin_until(lambda: player.answers, 1.0)
                player.select(box=drift.first_box.tolist())

    first_image = next((message for message in messages if message.topic == "image"), None)
    arguments = ["--params-file", str(parameters), "-p", "use_sim_time:=true", "-p", f"tracker:={work.tracker}"]
    launched, log = time.perf_counter(), scratch / "node.log"
    try:
        with log.open("w") as file, sandbox(arguments, file) as box:
            box.node.create_subscription(DiagnosticArray, "diagnostics", note, 10)
            player = Player(box, {message.topic: message.type for message in messages})
            answers, memory = player.play(playing()), peak_mb(box.process.pid)
    except InputError as error:
        raise InputError(f"{error}: {log.read_text()[-500:]}") from error
    return Timing(
        len(answers),
        *percentiles([answer.seconds for answer in answers[min(SETTLING, len(answers) // 2) :]]),
        memory,
        {stage: median(values) for stage, values in stages.items()},
        start_s=answered[0] - launched if answered else None,
        dropped=drift.length - len(answers),
    )
