"""Publishes each result on the topics that someone listens to."""

from __future__ import annotations

from array import array
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from rclpy.lifecycle import LifecycleNode

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.io.outputs import OUTPUTS, PICTURES, Outputs
from hdst_tracker_ros.pipeline import Result, Target
from hdst_tracker_ros.ros.inputs import message_class

DEPTH, PICTURE_DEPTH = 20, 2


def new_message(message_type: str, /, **fields: Any) -> Any:
    """rclpy takes an array of the field's own type unchecked. It checks a list one by one, and aborts on NumPy's."""
    for name, value in fields.items():
        if isinstance(value, np.ndarray) and value.dtype == bool:
            fields[name] = value.tolist()
        elif isinstance(value, np.ndarray):
            fields[name] = packed = array("Q" if value.dtype == np.uint64 else value.dtype.char)
            packed.frombytes(value.view(np.uint8).data)
    return message_class(message_type)(**fields)


class Publishers:
    """All are reliable, which suits subscribers of both kinds. Pictures are made on a thread of their own."""

    def __init__(self, node: LifecycleNode, with_target: bool, warn: Callable[..., None]) -> None:
        self.outputs = Outputs(new_message)
        self.pictured: Result | None = None
        """The last result that rviz was given."""
        self._node, self._warn = node, warn
        self._publishers = {
            topic: node.create_lifecycle_publisher(
                message_class(kind), topic, PICTURE_DEPTH if topic in PICTURES else DEPTH
            )
            for topic, kind in OUTPUTS.items()
            if with_target or not topic.startswith("target")
        }
        self._painter = ThreadPoolExecutor(1, "painter")
        self._waiting: deque[tuple[Result, Target | None, list[str]]] = deque(maxlen=1)
        self._problems: deque[str] = deque(maxlen=1)

    def __contains__(self, topic: object) -> bool:
        """Whether the topic is listened to."""
        return topic in ("tracks", "target") or bool(self._publishers[str(topic)].get_subscription_count())

    def publish(self, result: Result, latency: float) -> None:
        for topic, message in self.outputs.data(result, latency, self):
            self._publishers[topic].publish(message)

    def paint(self, results: list[Result]) -> None:
        """Never waits. The newest result takes the place of one that has not been started on."""
        results = [result for result in results if self.outputs.is_pictured(result)]
        if not results or not (wanted := [topic for topic in PICTURES if topic in self]):
            return
        while self._problems:
            self._warn(f"Tracks cannot be drawn: {self._problems.pop()}.")
        self.pictured = results[-1]
        self._waiting.append((results[-1], self.outputs.target, wanted))
        self._painter.submit(self._paint)

    def close(self) -> None:
        self._painter.shutdown()
        for publisher in self._publishers.values():
            self._node.destroy_lifecycle_publisher(publisher)

    def _paint(self) -> None:
        if not self._waiting:
            return
        try:
            for topic, message in self.outputs.pictures(*self._waiting.pop()):
                self._publishers[topic].publish(message)
        except Exception as error:  # It would be lost with its future.
            self._problems.append(str(error) if isinstance(error, InputError) else repr(error))
