"""/diagnostics: one status for the tracker, and one for each input."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from statistics import median

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from hdst_tracker_ros.io.messages import INPUTS
from hdst_tracker_ros.io.outputs import Outputs
from hdst_tracker_ros.pipeline import Pipeline, Target
from hdst_tracker_ros.ros.inputs import LATCHED, Input

PERIOD = 1.0
PATIENCE = 5
"""Periods of silence before the log, as well as the status, names the topic."""
OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR


class Diagnostics:
    def __init__(self, node: Node, pipeline: Pipeline, outputs: Outputs) -> None:
        self._seconds: dict[str, list[float]] = defaultdict(list)
        self._node, self._pipeline, self._outputs = node, pipeline, outputs
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._name = node.get_fully_qualified_name()
        self._received = dict.fromkeys(INPUTS, 0)
        self._silent_for = dict.fromkeys(INPUTS, 0)
        self._reported_at = time.monotonic()

    def record(self, seconds: Mapping[str, float]) -> None:
        """A frame's latency from its stamp, its processing in this node, and the stages of that."""
        for name, value in seconds.items():
            self._seconds[name].append(value)

    def publish(self, inputs: Iterable[Input]) -> None:
        now = time.monotonic()
        elapsed, self._reported_at = now - self._reported_at, now
        statuses = [self._input_status(one, elapsed) for one in inputs]
        message = DiagnosticArray(status=[self._tracker_status(), *statuses])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)

    def close(self) -> None:
        self._node.destroy_publisher(self._publisher)

    def _tracker_status(self) -> DiagnosticStatus:
        health = self._pipeline.health
        values: dict[str, object] = {"run": self._outputs.run, "live tracks": len(self._pipeline.ids)}
        values |= dict.fromkeys(("frames", "dropped frames", "dropped boxes"), 0) | health.counts
        values["gyro bias (rad/s)"] = " ".join(f"{rate:.4f}" for rate in self._pipeline.rig.gyro.bias)
        busy = "processing" in self._seconds
        state = "Tracking." if busy else f"Waiting for {'detections' if self._pipeline.many else 'images'}."
        level = OK if busy else WARN
        if self._pipeline.single:
            target = self._outputs.target or Target("idle")
            values |= {"target state": target.state, "target id": target.id}
            if target.state == "lost":
                level, state = WARN, "The target is lost."
        for name, seconds in self._seconds.items():
            values[f"median {name} (ms)"] = f"{1000 * median(seconds):.1f}"
            if name.endswith(("latency", "processing")):
                values[f"worst {name} (ms)"] = f"{1000 * max(seconds):.1f}"
        self._seconds.clear()
        problems = health.take_recent()
        return self._status("tracker", WARN if problems else level, " ".join(problems) or state, values)

    def _input_status(self, source: Input, elapsed: float) -> DiagnosticStatus:
        name = source.name
        # An input that was made anew, on activation, counts from zero again.
        fresh = source.received - (self._received[name] if self._received[name] <= source.received else 0)
        self._received[name] = source.received
        level, state = self._judge(source, fresh)
        self._silent_for[name] = 0 if level == OK else self._silent_for[name] + 1
        if self._silent_for[name] == PATIENCE:
            self._node.get_logger().warning(state)
        if lost := source.take_lost():
            level, state = WARN, f"{lost} of {lost + fresh} messages on {source.topic} were lost. {_cure(source)}"
            self._pipeline.health.warn(state, f"lost {name} messages", lost)
        values = {"topic": source, "messages": source.received, "rate (Hz)": f"{fresh / elapsed:.1f}"}
        return self._status(name, level, state, values)

    def _judge(self, source: Input, fresh: int) -> tuple[bytes, str]:
        needed = {"detections": self._pipeline.many, "image": self._pipeline.single}.get(source.name)
        if fresh or (source.received and source.name in LATCHED):
            return OK, f"Receiving {source.topic}."
        level = ERROR if needed else WARN
        if not source.publishers:
            return level if needed or source.received else OK, f"Nothing publishes {source.topic}."
        if source.terms.type not in source.publishers:
            return level, f"{source.topic} carries {source.publishers[0]}, not {' or '.join(INPUTS[source.name])}."
        silent = f"{source.topic} has a publisher, but is silent."
        if source.name == "image" and not source.terms.reliable:
            silent += f" All of its images may be getting lost. {_cure(source)}"
        return level, silent

    def _status(self, name: str, level: bytes, message: str, values: Mapping[str, object]) -> DiagnosticStatus:
        pairs = [KeyValue(key=key, value=str(value)) for key, value in values.items()]
        return DiagnosticStatus(
            name=f"{self._name.lstrip('/')}: {name}", hardware_id=self._name, level=level, message=message, values=pairs
        )


def _cure(source: Input) -> str:
    profile = "start its process with FASTRTPS_DEFAULT_PROFILES_FILE set to this package's config/large_images.xml"
    if source.terms.reliable:
        return f"The node or DDS cannot keep up: lower the publisher's rate, or {profile}."
    return f"The publisher is best effort: {profile}. Making it reliable also helps, while the CPU is not busy."
