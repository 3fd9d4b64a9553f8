"""The configured node's work: messages to the pipeline, and its results to the topics."""

from __future__ import annotations

import time
import traceback
from collections.abc import Callable
from functools import partial
from typing import Any

from geometry_msgs.msg import Point, PointStamped
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode

from hdst_tracker_ros.config import Config
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.events import SelectionEvent, Tick
from hdst_tracker_ros.pipeline import Pipeline, Result, Target
from hdst_tracker_ros.ros import diagnostics, selection
from hdst_tracker_ros.ros.intake import Intake
from hdst_tracker_ros.ros.outputs import Publishers

TICK_PERIOD = 0.05
DISCOVERY_PERIOD = 0.1


class Session:
    """One run of the tracker, from configuring to cleaning up. It listens between `start` and `stop`."""

    def __init__(self, node: LifecycleNode, config: Config) -> None:
        self._node = node
        self._pipeline = Pipeline(config, lambda problem: node.get_logger().warning(problem), time.perf_counter)
        self._pipeline.warm_up()
        self._health = self._pipeline.health
        self._publishers = Publishers(node, self._pipeline.single is not None, self._health.warn)
        self._diagnostics = diagnostics.Diagnostics(node, self._pipeline, self._publishers.outputs)
        self._intake: Intake | None = None
        self._timers: list[Any] = []
        self._clicks: list[Any] = []

    def start(self) -> None:
        node = self._node
        self._intake = intake = Intake(node, self._pipeline, self._tick)
        intake.follow_publishers()
        steady = Clock(clock_type=ClockType.STEADY_TIME)  # Simulated time may stand still or never start.
        self._timers = [
            node.create_timer(period, callback, clock=steady)
            for period, callback in (
                (TICK_PERIOD, self._tick),
                (DISCOVERY_PERIOD, intake.follow_publishers),
                (diagnostics.PERIOD, lambda: self._diagnostics.publish(intake.inputs.values())),
            )
        ]
        if self._pipeline.single:
            self._clicks = [
                node.create_subscription(PointStamped, "clicked_point", self._on_click, 1),
                node.create_subscription(Point, "tracks/image_mouse_left", self._on_pixel, 1),
            ]
        source = intake.inputs["detections" if self._pipeline.many else "image"]
        node.get_logger().info(f"Tracking {source.topic}, as run {self._publishers.outputs.run}.")

    def stop(self) -> None:
        self.reset()
        while self._timers:
            self._node.destroy_timer(self._timers.pop())
        while self._clicks:
            self._node.destroy_subscription(self._clicks.pop())
        if self._intake:
            self._intake.close()
        self._intake = None

    def close(self) -> None:
        self.stop()
        self._publishers.close()
        self._diagnostics.close()

    def reset(self) -> int:
        """End every track, say so on the topics, and return how many there were."""
        count = len(self._pipeline.ids)
        self._run(self._pipeline.reset)
        return count

    def select(self, choice: Callable[[int], SelectionEvent]) -> Target:
        """`choice` makes the event for an arrival time. InputError gives the reason for a refusal."""
        if not self._intake:
            raise InputError("the node is not active")
        self._catch_up()
        results = self._run(lambda: self._pipeline.select(choice(self._now())), refusable=True)
        if not (results and (target := results[0].target) and target.id):
            raise InputError("there was an internal error, which the log has")
        self._node.get_logger().info(f"The target is now id {target.id}.")
        return target

    def release(self) -> int:
        """Let the target go, and return its id, or 0 if there was none."""
        target = self._pipeline.target_id
        if target:
            self._run(self._pipeline.release)
        return target

    def _on_click(self, click: PointStamped) -> None:
        self._try(lambda now: selection.from_click(click, self._publishers.pictured, self._pipeline, now))

    def _on_pixel(self, pixel: Point) -> None:
        shown = self._publishers.pictured
        self._try(lambda now: SelectionEvent(stamp=shown.stamp if shown else 0, arrival=now, point=(pixel.x, pixel.y)))

    def _try(self, choice: Callable[[int], SelectionEvent]) -> None:
        try:
            self.select(choice)
        except InputError as error:
            self._node.get_logger().warning(f"The click selects nothing: {error}.")

    def _tick(self) -> None:
        with self._publishers.studio.paused():
            self._catch_up()
            self._run(partial(self._pipeline.push, Tick(arrival=self._now())))

    def _catch_up(self) -> None:
        for event in self._intake.events() if self._intake else ():
            self._run(partial(self._pipeline.push, event))

    def _run(self, work: Callable[[], list[Result]], refusable: bool = False) -> list[Result]:
        started = time.perf_counter()
        try:
            return self._publish(work(), started, timed=not refusable)
        except Exception as error:  # A fault of ours. In flight, starting afresh is better than dying.
            if refusable and isinstance(error, InputError):
                raise
            self._health.warn(f"All tracks ended after an internal error: {traceback.format_exc()}", "internal errors")
            return self._publish(self._pipeline.reset(), started, timed=False)

    def _publish(self, results: list[Result], started: float, timed: bool) -> list[Result]:
        for result in results:
            latency = result.latency(self._now())
            publishing = time.perf_counter()
            self._publishers.publish(result, latency)
            if timed and self._intake and not result.stale:
                before, started = started, time.perf_counter()
                self._intake.took(result, started - before)
                whole = {"latency": latency, "processing": started - before}
                if result.partial:
                    whole = {f"target {name}": seconds for name, seconds in whole.items()}
                self._diagnostics.record(whole | result.timings | {"publishing": started - publishing})
        return results

    def _now(self) -> int:
        return self._node.get_clock().now().nanoseconds
