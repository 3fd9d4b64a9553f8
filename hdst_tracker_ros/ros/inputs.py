"""Subscriptions that take on the type and the QoS of whoever publishes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from rclpy.callback_groups import CallbackGroup
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import SubscriptionEventCallbacks

from hdst_tracker_ros.io.messages import IMAGE, INPUTS, RAW

DEPTHS = {"detections": 200, "image": 8, "camera_info": 5, "imu": 1000, "odometry": 200, "tf_static": 100}
"""Detections queue deeply so that the node, which counts what it drops, is the one to drop them."""
RAW_IMAGE_DEPTH = 5
"""For best effort, as DDS keeps the memory of its longest queue. Reliable images need more: they come in bursts."""
LATCHED = ("camera_info", "tf_static")
WAKING = ("detections", "image")
"""Only these can complete a frame. The rest wait for `take_queued`, as each turn of rclpy's executor is costly."""


class _Unserved(CallbackGroup):
    """The executor does not wait on what is in this group."""

    def can_execute(self, entity: Any) -> bool:
        return False


@cache
def message_class(message_type: str) -> Any:
    package, _, name = message_type.split("/")
    return getattr(import_module(f"{package}.msg"), name)


class Terms(NamedTuple):
    topic: str
    type: str
    reliable: bool
    latched: bool

    def qos(self, depth: int) -> QoSProfile:
        return QoSProfile(
            depth=depth,
            reliability=ReliabilityPolicy.RELIABLE if self.reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if self.latched else DurabilityPolicy.VOLATILE,
        )


class Input:
    """A reliable subscriber never hears a best-effort publisher, and a best-effort one loses most large images.

    So it starts reliable, and `follow_publishers` subscribes again whenever they offer something else.
    """

    def __init__(self, node: Node, name: str, wake: Callable[[], None]) -> None:
        self.name = name
        self.received = 0
        self.overflowed = False
        """The queue was full when it was last emptied, so older messages may have been overwritten."""
        self._lost = 0
        self.publishers: list[str] = []
        """The message type of each publisher on the topic, whether or not we can take it."""
        self._node, self._wake = node, wake
        self._delivered: Any = None
        topic = "/tf_static" if name == "tf_static" else name
        self._topics = [topic, f"{node.resolve_topic_name(topic)}/compressed"] if name == "image" else [topic]
        self._subscribe(Terms(topic, INPUTS[name][0], reliable=True, latched=name == "tf_static"))

    @property
    def topic(self) -> str:
        return self._subscription.topic_name

    def follow_publishers(self) -> None:
        everyone = {topic: self._node.get_publishers_info_by_topic(topic) for topic in self._topics}
        self.publishers = [one.topic_type for publishers in everyone.values() for one in publishers]
        for topic, publishers in everyone.items():
            for kind in INPUTS[self.name]:
                if offers := [one.qos_profile for one in publishers if one.topic_type == kind]:
                    reliable = all(qos.reliability == ReliabilityPolicy.RELIABLE for qos in offers)
                    latched = all(qos.durability == DurabilityPolicy.TRANSIENT_LOCAL for qos in offers)
                    terms = Terms(topic, kind, reliable, latched and self.name in LATCHED)
                    if terms != self.terms:
                        self.close()
                        self._subscribe(terms)
                        self._node.get_logger().info(f"Now taking {self}.")
                    return

    def take_queued(self) -> Iterator[Any]:
        """The messages that have come, and no more than the queue holds."""
        subscription, self.overflowed = self._subscription, False
        for room in reversed(range(subscription.qos_profile.depth)):
            with subscription.handle:
                taken = self._delivered or subscription.handle.take_message(subscription.msg_type, subscription.raw)
            if taken is None:
                return
            self._delivered, self.received = None, self.received + 1
            self.overflowed = room <= self.terms.reliable  # One that is being sent again holds a place too.
            yield taken[0]

    def take_lost(self) -> int:
        """How many messages DDS knows to have been sent and not delivered, since the last call."""
        lost, self._lost = self._lost, 0
        return lost

    def close(self) -> None:
        self._node.destroy_subscription(self._subscription)

    def __str__(self) -> str:
        return f"{self.topic} ({self.terms.type}, {'reliable' if self.terms.reliable else 'best effort'})"

    def _subscribe(self, terms: Terms) -> None:
        self.terms = terms
        self._subscription = self._node.create_subscription(
            message_class(terms.type),
            terms.topic,
            self._deliver,
            terms.qos(RAW_IMAGE_DEPTH if terms.type == IMAGE and not terms.reliable else DEPTHS[self.name]),
            callback_group=None if self.name in WAKING else _Unserved(),
            raw=terms.type in RAW,
            # The default is to warn of a QoS that does not match, which we are about to mend.
            event_callbacks=SubscriptionEventCallbacks(
                message_lost=self._count_lost if self.name in WAKING else None, use_default_callbacks=False
            ),
        )

    def _count_lost(self, status: Any) -> None:
        self._lost += status.total_count_change

    def _deliver(self, message: Any) -> None:
        self._delivered = (message,)
        self._wake()
