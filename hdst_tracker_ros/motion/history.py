"""A sensor's latest samples, in order of time."""

from __future__ import annotations

import math
from bisect import bisect_left
from typing import Generic, TypeVar

Sample = TypeVar("Sample")

CAPACITY = 4096
"""Samples kept, at least, and half of the most: four seconds at 1 kHz."""
CLOCK_JUMP = 1.0
"""Seconds. A sample that is later than this shows that the clock went back, or that the newest stamps were wrong."""


class History(Generic[Sample]):
    """`times` strictly increase, so they can be bisected."""

    def __init__(self) -> None:
        self.times: list[float] = []
        self.values: list[Sample] = []

    def add(self, time: float, value: Sample) -> None:
        """A sample that is a little late is dropped. One from before a jump of the clock replaces all after it."""
        if not math.isfinite(time):
            return
        if self.times and time <= self.times[-1]:
            if time > self.times[-1] - CLOCK_JUMP:
                return
            keep = bisect_left(self.times, time)
            del self.times[keep:], self.values[keep:]
        self.times.append(time)
        self.values.append(value)
        if len(self.times) >= 2 * CAPACITY:
            del self.times[:CAPACITY], self.values[:CAPACITY]
