"""Splits a frame's time into stages, by wrapping the functions that do them."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pkgutil import resolve_name
from typing import Any
from unittest.mock import patch

STAGES = {
    "concurrent.futures.Future.result": "reader",
    "hdst_tracker_ros.motion.flow.Flow.update": "flow",
    "hdst_tracker_ros.hdst.looks.crops": "crops",
    "hdst_tracker_ros.hdst.mended.MendedRules.predict": "predict",
    "hdst_tracker_ros.hdst.core.Core._graph": "connect",
    "hdst_tracker_ros.hdst.core.Core.pair": "match",
    "hdst_tracker_ros.hdst.mended.MendedRules.follow": "follow",
    "hdst_tracker_ros.anchorformer.ego.Ego.carry": "predict",
}
NETWORK = "hdst_tracker_ros.inference.network.Network.__call__"
UPDATES = (
    "hdst_tracker_ros.hdst.tracker.HdstTracker.update",
    "hdst_tracker_ros.anchorformer.tracker.AnchorFormerTracker.update",
)


class Stages:
    """A stage's time leaves out that of the stages inside it."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self.ends: list[tuple[float, float]] = []
        """The clock and the CPU's time as each `update` returned."""
        self._inner = [0.0]

    @contextmanager
    def watching(self) -> Iterator[None]:
        with ExitStack() as stack:
            for path in (*STAGES, NETWORK, *UPDATES):
                stack.enter_context(patch(path, self._timed(path, resolve_name(path))))
            yield

    def milliseconds(self, total: float, frames: int) -> dict[str, float]:
        """For a frame, where all of them took `total` seconds."""
        seconds = self.seconds | {"other": total - sum(self.seconds.values())}
        return {stage: 1000 * value / frames for stage, value in seconds.items()}

    def _timed(self, path: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*args: Any, **kwargs: Any) -> Any:
            self._inner.append(0.0)
            began = time.perf_counter()
            result = function(*args, **kwargs)
            now, inner = time.perf_counter(), self._inner.pop()
            self._inner[-1] += now - began
            if path in UPDATES:
                self.ends.append((now, time.process_time()))
            elif self.ends:  # The first frame pays for starting up.
                self.seconds[STAGES.get(path) or args[0].path.name] += now - began - inner
            return result

        return timed
