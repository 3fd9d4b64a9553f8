"""Timings as a Markdown table, a row at a time."""

from __future__ import annotations

import re

from hdst_tracker_ros.benchmark.work import Timing, Work

_NAMES = "Tracker|Work|Through|Frames|Dropped|p50 ms|p99 ms|CPU ms|Peak MB|Start s|Peers' CPU ms|Stages' ms"
HEADER = f"| {_NAMES.replace('|', ' | ')} |\n|---{'|---' * _NAMES.count('|')}|"


def row(work: Work, through: str, timing: Timing) -> str:
    numbers = [(timing.frames, 0), (timing.dropped, 0), (timing.p50_ms, 2), (timing.p99_ms, 2), (timing.cpu_ms, 2)]
    numbers += [(timing.peak_mb, 0), (timing.start_s, 1)]
    cells = [work.tracker, re.sub(r"([\\|`*<\[])", r"\\\1", " ".join(work.name.split())), through]
    cells += ["" if value is None else f"{value:.{places}f}" for value, places in numbers]
    ours = timing.cpu_ms or 1.0
    cells.append(", ".join(f"{peer} {ms:.2f} ({ms / ours:.2f}x)" for peer, ms in timing.peers_cpu_ms.items()))
    cells.append(", ".join(f"{stage} {ms:.2f}" for stage, ms in timing.stages_ms.items()))
    return f"| {' | '.join(cells)} |"
