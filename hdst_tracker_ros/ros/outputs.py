"""Publishes each result on the topics that someone listens to."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from rclpy.context import Context
from rclpy.lifecycle import LifecycleNode
from rclpy.node import Node
from rclpy.parameter import Parameter

from hdst_tracker_ros.io.outputs import OUTPUTS, PICTURES, Outputs, Pictures
from hdst_tracker_ros.pipeline import Result
from hdst_tracker_ros.ros.inputs import message_class
from hdst_tracker_ros.ros.studio import Studio

DEPTH, PICTURE_DEPTH = 20, 1


def new_message(message_type: str, /, **fields: Any) -> Any:
    """rclpy takes an array of the field's own type unchecked. It checks a list one by one, and aborts on NumPy's."""
    for name, value in fields.items():
        if isinstance(value, np.ndarray) and value.dtype == bool:
            fields[name] = value.tolist()
        elif isinstance(value, np.ndarray):
            fields[name] = packed = array("Q" if value.dtype == np.uint64 else value.dtype.char)
            packed.frombytes(value.view(np.uint8).data)
    return message_class(message_type)(**fields)


def _node_for_pictures(node: Node) -> Node:
    """A context of its own gives it a DDS participant of its own, and so its own shared memory.

    A large image overwrites all else in that memory, and tracks that shared it would wait up to a second to be resent.
    """
    context = Context()
    context.init(initialize_logging=False, domain_id=node.context.get_domain_id())
    return Node(
        f"{node.get_name()}_pictures",
        namespace=node.get_namespace(),
        context=context,
        use_global_arguments=False,
        enable_rosout=False,
        start_parameter_services=False,  # Nothing spins it, so it offers no service.
        parameter_overrides=[Parameter("start_type_description_service", value=False)],
    )


class Publishers:
    """All are reliable, which suits subscribers of both kinds."""

    def __init__(self, node: LifecycleNode, with_target: bool, warn: Callable[[str], None]) -> None:
        self.studio = Studio(warn)
        self.outputs = Outputs(new_message)
        self.pictured: Result | None = None
        """The last result that was given to be pictured."""
        self._node, self._pictures = node, Pictures(new_message, self.studio.give_way)
        self._aside = _node_for_pictures(node)
        self._publishers = {
            topic: self._aside.create_publisher(message_class(kind), node.resolve_topic_name(topic), PICTURE_DEPTH)
            if topic in PICTURES
            else node.create_lifecycle_publisher(message_class(kind), topic, DEPTH)
            for topic, kind in OUTPUTS.items()
            if with_target or not topic.startswith("target")
        }

    def __contains__(self, topic: object) -> bool:
        """Whether the topic is listened to."""
        return topic in ("tracks", "target") or bool(self._publishers[str(topic)].get_subscription_count())

    def publish(self, result: Result, latency: float) -> None:
        for topic, message in self.outputs.data(result, latency, self):
            self._publishers[topic].publish(message)
        if self.outputs.is_pictured(result) and (wanted := [topic for topic in PICTURES if topic in self]):
            self.pictured = result
            self.studio.order(partial(self._paint, self._pictures(result, self.outputs.target, wanted)))

    def close(self) -> None:
        self.studio.close()
        self._aside.destroy_node()
        self._aside.context.try_shutdown()
        for topic in self._publishers.keys() - PICTURES:
            self._node.destroy_lifecycle_publisher(self._publishers[topic])

    def _paint(self, pictures: Iterator[tuple[str, Any]]) -> None:
        for topic, message in list(pictures):  # That lets the frame's image go before publishing makes its copies.
            self.studio.give_way()
            self._publishers[topic].publish(message)
