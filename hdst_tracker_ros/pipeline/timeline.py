"""Turns stamps that may be zero, repeated, late or from a clock that jumped into times that always rise."""

from __future__ import annotations

from typing import NamedTuple

from hdst_tracker_ros.config import Config
from hdst_tracker_ros.events import SECOND, Event, nanoseconds
from hdst_tracker_ros.pipeline.health import Health

CLOCK_JUMP = SECOND
"""A stamp that is further back than this is a new start, not a late message."""
MOST_LATE = 3
"""More late messages in a row than this are a smaller jump, or a short bag that loops."""
LEAST_STEP = SECOND // 10_000


class Moment(NamedTuple):
    time: int
    stamped: bool
    """The time is the stamp, so it can be compared with the stamps of other sensors."""
    continues: bool
    """False when what came before has nothing to do with this frame."""


def longest_gap(config: Config) -> int:
    """The silence of an input after which its tracks are past saving."""
    return nanoseconds(max(config.hdst.max_lost, config.input.detector_timeout))


class Timeline:
    def __init__(self, longest_gap: int, health: Health, what: str = "detections") -> None:
        self._longest_gap, self._health, self._what = longest_gap, health, what
        self._counters = ("frames", "detector") if what == "detections" else ("images", "camera")
        self._time: int | None = None
        self._stamp = self._arrival = self._late = 0

    def place(self, event: Event) -> Moment | None:
        """None for a message that is late, and to be dropped."""
        moment = self._judge(event)
        if moment is None:
            self._late += 1
            self._health.warn(
                f"{self._what.capitalize()} came after newer ones, and were dropped.", f"late {self._counters[0]}"
            )
            return None
        if not moment.stamped:
            self._health.warn(
                f"The {self._what}' stamps are zero or repeat, so their arrival times are used, and no other input.",
                f"unstamped {self._counters[0]}",
            )
        self._time, self._arrival, self._late = moment.time, event.arrival, 0
        self._stamp = event.stamp or self._stamp
        return moment

    def _judge(self, event: Event) -> Moment | None:
        stamp = event.stamp
        if self._time is None:
            return Moment(stamp or event.arrival, stamped=stamp != 0, continues=True)
        if stamp not in (0, self._stamp):
            if stamp >= self._time + LEAST_STEP:
                return self._forward(stamp, stamped=True, step=stamp - self._time)
            if self._time - stamp > CLOCK_JUMP or (stamp < self._stamp and self._late >= MOST_LATE):
                back = (self._time - stamp) / SECOND
                self._health.warn(f"The stamps went back by {back:.2f} s, so all tracks ended.", "clock jumps")
                return Moment(stamp, stamped=True, continues=False)
            if stamp < self._stamp:
                return None
        step = event.arrival - self._arrival
        if stamp > self._stamp:  # The stamps are good again, but arrival times ran ahead: let the stamps catch up.
            step = min(step, (stamp - self._stamp) // 2)
        step = max(step, LEAST_STEP)
        return self._forward(self._time + step, stamped=False, step=step)

    def _forward(self, time: int, stamped: bool, step: int) -> Moment:
        if step > self._longest_gap:
            problem = f"No {self._what} came for {step / SECOND:.1f} s, so their tracks ended."
            self._health.warn(problem, f"{self._counters[1]} gaps")
        return Moment(time, stamped, continues=step <= self._longest_gap)
