"""Turns what DDS has queued into events. A short burst is tracked whole; under overload the newest frame wins."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise
from statistics import median

from rclpy.node import Node

from hdst_tracker_ros.events import Event
from hdst_tracker_ros.io.messages import INPUTS, to_events
from hdst_tracker_ros.io.sensor_cdr import peek_stamp
from hdst_tracker_ros.pipeline import Pipeline, Result
from hdst_tracker_ros.ros.inputs import WAKING, Input


class Intake:
    """`wake` is called when a frame may have come."""

    def __init__(self, node: Node, pipeline: Pipeline, wake: Callable[[], None]) -> None:
        self._clock, self._pipeline, self._health = node.get_clock(), pipeline, pipeline.health
        self._costs = {name: deque([0.0], maxlen=9) for name in WAKING}
        self.inputs = {name: Input(node, name, wake) for name in INPUTS}

    def follow_publishers(self) -> None:
        for source in self.inputs.values():
            source.follow_publishers()

    def close(self) -> None:
        for source in self.inputs.values():
            source.close()

    def took(self, result: Result, seconds: float) -> None:
        self._costs["image" if result.target else "detections"].append(seconds)

    def events(self) -> Iterator[Event]:
        """Push each before asking for the next: images are large, so each is let go before more are taken.

        The other sensors come before each frame, so that a busy spell does not part them from it.
        """
        detections, dropped = self._newest_detections()
        older = self._affordable("image") - 1
        older += older > 0  # While those are tracked one more image comes, which is no sign of overload.
        for count, (image, newer) in enumerate(pairwise(chain(self._read("image"), [None]))):
            assert image
            yield from self._sensors()
            if self._pipeline.target_id and newer and count >= older:
                problem = "Images come faster than the target is tracked, so some are skipped."
                self._health.warn(problem, "skipped images")
                if image.stamp not in dropped:
                    self._pipeline.skip(image)
            elif self._pipeline.target_id or image.stamp not in dropped:
                yield image
            while detections and (peek_stamp(detections[0]) or 0) <= image.stamp:
                yield from self._read("detections", [detections.popleft()])
        if self.inputs["image"].overflowed:
            self._health.warn("The node fell so far behind that images may have been lost.", "image queue overflows")
        yield from self._sensors()
        yield from self._read("detections", detections)

    def _newest_detections(self) -> tuple[deque[bytes], set[int | None]]:
        """Those that there is time for, and the stamps of the rest, which are never parsed."""
        kept, stamps = deque[bytes](maxlen=self._affordable("detections")), []
        for message in self.inputs["detections"].take_queued():
            kept.append(message)
            stamps.append(peek_stamp(message))
        if excess := len(stamps) - len(kept):
            problem = "Detections come faster than they are tracked, so the oldest are dropped."
            self._health.warn(problem, "dropped frames", excess)
        return kept, set(stamps[:excess]) - set(stamps[excess:])

    def _affordable(self, name: str) -> int:
        config, cost = self._pipeline.config.node, max(median(self._costs[name]), 1e-6)
        return min(1 + int(config.max_backlog_time / cost), config.max_backlog)

    def _sensors(self) -> Iterator[Event]:
        return chain.from_iterable(self._read(name) for name in INPUTS if name not in WAKING)

    def _read(self, name: str, taken: Iterable[bytes] | None = None) -> Iterator[Event]:
        source = self.inputs[name]
        for message in source.take_queued() if taken is None else taken:
            try:
                yield from to_events(source.terms.type, message, self._clock.now().nanoseconds)
            except Exception as error:  # An InputError, or no memory. Either way it costs only this message.
                self._health.warn(f"On {source.topic}, {error}.", "unreadable messages")
