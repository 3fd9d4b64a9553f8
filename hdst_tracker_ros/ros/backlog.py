"""How many queued frames are worth tracking. A short burst is tracked whole; under overload the newest frame wins."""

from __future__ import annotations

from collections import deque
from statistics import median

from hdst_tracker_ros.config import NodeConfig


class Backlog:
    def __init__(self, config: NodeConfig) -> None:
        self._config = config
        self._costs = deque([0.0], maxlen=9)

    def took(self, seconds: float) -> None:
        self._costs.append(seconds)

    def affordable(self) -> int:
        older = int(self._config.max_backlog_time / max(median(self._costs), 1e-6))
        return min(1 + older, self._config.max_backlog)
