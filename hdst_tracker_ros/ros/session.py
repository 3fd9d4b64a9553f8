"""The configured node's work: messages to the pipeline, and its results to the topics."""

from __future__ import annotations

import time
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

from geometry_msgs.msg import Point, PointStamped
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode

from hdst_tracker_ros.config import Config
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.events import SECOND, Event, SelectionEvent, Tick
from hdst_tracker_ros.io.messages import INPUTS, to_events
from hdst_tracker_ros.io.sensor_cdr import peek_stamp
from hdst_tracker_ros.pipeline import Pipeline, Result, Target
from hdst_tracker_ros.ros import diagnostics, selection
from hdst_tracker_ros.ros.backlog import Backlog
from hdst_tracker_ros.ros.inputs import Input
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
        self._backlogs = {"image": Backlog(config.node), "detections": Backlog(config.node)}
        self._inputs: dict[str, Input] = {}
        self._timers: list[Any] = []
        self._clicks: list[Any] = []

    def start(self) -> None:
        node = self._node
        self._inputs = {name: Input(node, name, self._on_message) for name in INPUTS}
        self._follow_publishers()
        steady = Clock(clock_type=ClockType.STEADY_TIME)  # Simulated time may stand still or never start.
        self._timers = [
            node.create_timer(period, callback, clock=steady)
            for period, callback in (
                (TICK_PERIOD, self._tick),
                (DISCOVERY_PERIOD, self._follow_publishers),
                (diagnostics.PERIOD, lambda: self._diagnostics.publish(self._inputs.values())),
            )
        ]
        if self._pipeline.single:
            self._clicks = [
                node.create_subscription(PointStamped, "clicked_point", self._on_click, 1),
                node.create_subscription(Point, "tracks/image_mouse_left", self._on_pixel, 1),
            ]
        source = self._inputs["detections" if self._pipeline.many else "image"]
        node.get_logger().info(f"Tracking {source.topic}, as run {self._publishers.outputs.run}.")

    def stop(self) -> None:
        self.reset()
        while self._timers:
            self._node.destroy_timer(self._timers.pop())
        while self._clicks:
            self._node.destroy_subscription(self._clicks.pop())
        while self._inputs:
            self._inputs.popitem()[1].close()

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
        if not self._inputs:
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

    def _follow_publishers(self) -> None:
        for source in self._inputs.values():
            source.follow_publishers()

    def _on_message(self, source: Input, message: Any) -> None:
        with self._publishers.studio.paused():
            self._catch_up({source.name: message})

    def _tick(self) -> None:
        with self._publishers.studio.paused():
            self._catch_up()
            self._push([Tick(arrival=self._now())])

    def _catch_up(self, delivered: dict[str, Any] | None = None) -> None:
        """Take all that has come, frames last, so that a busy spell does not part them from the other sensors."""
        queues = {name: source.take_queued() for name, source in self._inputs.items()}
        queues |= {name: chain([message], queues[name]) for name, message in (delivered or {}).items()}
        detections, dropped = self._newest_detections(queues.pop("detections"))
        images = self._newest_images(self._events("image", queues.pop("image")), dropped)
        if self._inputs["image"].overflowed:
            self._health.warn("The node fell so far behind that images may have been lost.", "image queue overflows")
        for name, messages in queues.items():
            self._push(self._events(name, messages))
        self._push(images)
        self._push(self._events("detections", detections))

    def _newest_detections(self, messages: Iterable[bytes]) -> tuple[Iterable[bytes], set[int | None]]:
        """Those that there is time for, and the stamps of the rest, which are never parsed."""
        kept, stamps = deque[bytes](maxlen=self._backlogs["detections"].affordable()), []
        for message in messages:
            kept.append(message)
            stamps.append(peek_stamp(message))
        if excess := len(stamps) - len(kept):
            problem = "Detections come faster than they are tracked, so the oldest are dropped."
            self._health.warn(problem, "dropped frames", excess)
        return kept, set(stamps[:excess]) - set(stamps[excess:])

    def _newest_images(self, images: Iterable[Event], dropped: set[int | None]) -> Iterable[Event]:
        """Those that there is time to follow the target on, or else all but those of dropped detections."""
        if not self._pipeline.target_id:
            return [image for image in images if image.stamp not in dropped]
        kept, affordable = deque[Event](), self._backlogs["image"].affordable()
        for image in images:
            kept.append(image)
            if len(kept) > affordable:
                self._health.warn(
                    "Images come faster than the target is tracked, so some are skipped.", "skipped images"
                )
                if (oldest := kept.popleft()).stamp not in dropped:
                    self._pipeline.skip(oldest)
        return kept

    def _events(self, name: str, messages: Iterable[Any]) -> Iterator[Event]:
        source, arrival = self._inputs[name], self._now()
        for message in messages:
            try:
                yield from to_events(source.terms.type, message, arrival)
            except Exception as error:  # An InputError, or no memory. Either way it costs only this message.
                self._health.warn(f"On {source.topic}, {error}.", "unreadable messages")

    def _push(self, events: Iterable[Event]) -> None:
        for event in events:
            self._run(lambda: self._pipeline.push(event))  # noqa: B023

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
            latency = (self._now() - result.stamp) / SECOND if result.stamp else 0.0
            publishing = time.perf_counter()
            self._publishers.publish(result, latency)
            if timed and not result.stale:
                before, started = started, time.perf_counter()
                self._backlogs["image" if result.target else "detections"].took(started - before)
                whole = {"latency": latency, "processing": started - before}
                if result.partial:
                    whole = {f"target {name}": seconds for name, seconds in whole.items()}
                self._diagnostics.record(whole | result.timings | {"publishing": started - publishing})
        return results

    def _now(self) -> int:
        return self._node.get_clock().now().nanoseconds
