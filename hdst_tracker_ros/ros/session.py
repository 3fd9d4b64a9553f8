"""The configured node's work: messages to the pipeline, and its results to the topics."""

from __future__ import annotations

import time
import traceback
from collections.abc import Iterable
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode

from hdst_tracker_ros.config import Config
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.events import SECOND, Event, Tick
from hdst_tracker_ros.io.messages import INPUTS, to_events
from hdst_tracker_ros.pipeline import Pipeline, Result
from hdst_tracker_ros.ros import diagnostics
from hdst_tracker_ros.ros.inputs import Input
from hdst_tracker_ros.ros.outputs import Outputs

TICK_PERIOD = 0.05
DISCOVERY_PERIOD = 0.1


class Session:
    """One run of the tracker, from configuring to cleaning up. It listens between `start` and `stop`."""

    def __init__(self, node: LifecycleNode, config: Config) -> None:
        self._node, self._config = node, config
        self._pipeline = Pipeline(config, say=lambda problem: node.get_logger().warning(problem))
        self._health = self._pipeline.health
        self._outputs = Outputs(node)
        self._diagnostics = diagnostics.Diagnostics(node, self._pipeline, self._outputs.run)
        self._inputs: dict[str, Input] = {}
        self._timers: list[Any] = []

    def start(self) -> None:
        self._inputs = {name: Input(self._node, name, self._on_message) for name in INPUTS}
        self._follow_publishers()
        steady = Clock(clock_type=ClockType.STEADY_TIME)  # Simulated time may stand still or never start.
        self._timers = [
            self._node.create_timer(period, callback, clock=steady)
            for period, callback in (
                (TICK_PERIOD, self._tick),
                (DISCOVERY_PERIOD, self._follow_publishers),
                (diagnostics.PERIOD, lambda: self._diagnostics.publish(self._inputs.values())),
            )
        ]
        self._node.get_logger().info(f"Tracking {self._inputs['detections'].topic}, as run {self._outputs.run}.")

    def stop(self) -> None:
        self.reset()
        while self._timers:
            self._node.destroy_timer(self._timers.pop())
        while self._inputs:
            self._inputs.popitem()[1].close()

    def close(self) -> None:
        self.stop()
        self._outputs.close()
        self._diagnostics.close()

    def reset(self) -> int:
        """End every track, say so on the topics, and return how many there were."""
        count = len(self._pipeline.ids)
        self._publish(self._pipeline.reset(), time.perf_counter())
        return count

    def _follow_publishers(self) -> None:
        for source in self._inputs.values():
            source.follow_publishers()

    def _on_message(self, source: Input, message: Any) -> None:
        if source.name == "detections":
            self._catch_up([message])
        else:
            self._take(source, [message])

    def _tick(self) -> None:
        self._catch_up([])
        self._push(Tick(arrival=self._now()), time.perf_counter())

    def _catch_up(self, frames: list[bytes]) -> None:
        """Take everything that has come, detections last, so that a busy spell does not part them from the rest."""
        detections = self._inputs["detections"]
        frames += detections.take_queued()
        for source in self._inputs.values():
            if source is not detections:
                self._take(source, source.take_queued())
        if (excess := len(frames) - self._config.node.max_backlog) > 0:
            problem = "Detections come faster than they are tracked, so the oldest are dropped."
            self._health.warn(problem, "dropped frames", excess)
            del frames[:excess]
        self._take(detections, frames)

    def _take(self, source: Input, messages: Iterable[Any]) -> None:
        arrival = self._now()
        for message in messages:
            started = time.perf_counter()
            try:
                events = to_events(source.terms.type, message, arrival)
            except InputError as error:
                self._health.warn(f"On {source.topic}, {error}.", "unreadable messages")
                continue
            for event in events:
                self._push(event, started)

    def _push(self, event: Event, started: float) -> None:
        try:
            results = self._pipeline.push(event)
        except Exception:  # A fault of ours. In flight, starting afresh is better than dying.
            self._health.warn(f"All tracks ended after an internal error: {traceback.format_exc()}", "internal errors")
            results = self._pipeline.reset()
        self._publish(results, started)

    def _publish(self, results: list[Result], started: float) -> None:
        for result in results:
            latency = (self._now() - result.stamp) / SECOND if result.stamp else 0.0
            self._outputs.publish(result, latency)
            if result.frame is not None:
                self._diagnostics.latencies.append(latency)
                self._diagnostics.durations.append(time.perf_counter() - started)
        for result in results:
            try:
                self._outputs.publish_image(result)
            except InputError as error:
                self._health.warn(f"Tracks cannot be drawn: {error}.")

    def _now(self) -> int:
        return self._node.get_clock().now().nanoseconds
