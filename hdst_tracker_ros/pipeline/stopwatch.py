"""Where the time goes. The clock is the caller's, and has no effect on tracks."""

from __future__ import annotations

from collections.abc import Callable


class Stopwatch:
    def __init__(self, clock: Callable[[], float] | None) -> None:
        self._clock, self._mark = clock, 0.0
        self._seconds: dict[str, float] = {}

    def start(self) -> None:
        if self._clock:
            self._mark = self._clock()

    def lap(self, stage: str) -> None:
        """The time since the start or the last lap was this stage's."""
        if self._clock:
            before, self._mark = self._mark, self._clock()
            self._seconds[stage] = self._seconds.get(stage, 0.0) + self._mark - before

    def take(self) -> dict[str, float]:
        seconds, self._seconds = self._seconds, {}
        return seconds
