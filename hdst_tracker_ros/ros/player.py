"""Plays a bag into a sandboxed node on simulated time, and collects its answers."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterable
from typing import Any, NamedTuple

from rclpy.time import Time
from rosgraph_msgs.msg import Clock

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.events import SECOND
from hdst_tracker_ros.io.messages import stamp_of, to_events
from hdst_tracker_ros.io.parameters import NODE_NAME
from hdst_tracker_ros.io.serialize import Serialized
from hdst_tracker_ros.msg import Target, TrackArray
from hdst_tracker_ros.ros.inputs import DEPTHS, Terms, message_class
from hdst_tracker_ros.ros.sandbox import Sandbox
from hdst_tracker_ros.srv import SelectTarget

CLOCK_STEP = SECOND // 100
MOST_UNANSWERED = 5
"""Playing pauses at this many frames, so that a slow machine gives the same tracks, later."""
START_TIMEOUT, ANSWER_TIMEOUT = 120.0, 5.0
WAIT_FOR_AN_IMAGE = SECOND // 5
"""How far the clock moves on after the last message, so that the node gives up on an image that is not coming."""


class Answer(NamedTuple):
    frame: int
    message: TrackArray
    seconds: float
    """From publishing the frame to receiving its tracks."""


class Player:
    """`types` has the message type of each input. The node must be on simulated time.

    A frame is a detections message, or where there are none an image.
    """

    def __init__(self, box: Sandbox, types: dict[str, str]) -> None:
        self.targets: list[Target] = []
        self._box = box
        self._frames = "detections" if "detections" in types else "image"
        self.answers: list[Answer] = []
        self._unanswered: deque[tuple[int, int, float]] = deque()
        self._clock = box.node.create_publisher(Clock, "clock", 1)
        self._publishers = {
            name: box.node.create_publisher(
                message_class(kind), name, Terms(name, kind, True, latched=name == "tf_static").qos(DEPTHS[name])
            )
            for name, kind in types.items()
        }
        box.node.create_subscription(TrackArray, "tracks", self._on_tracks, 100)
        box.node.create_subscription(Target, "target", self.targets.append, 100)
        self._selector = box.node.create_client(SelectTarget, f"{NODE_NAME}/select_target")
        if not box.spin_until(self._is_heard, START_TIMEOUT):
            raise InputError(f"the node did not subscribe within {START_TIMEOUT:.0f} s")
        box.spin_until(lambda: False, 0.3)  # Each end learns of a match by itself, and we can see only ours.

    def play(self, messages: Iterable[Serialized]) -> list[Answer]:
        """At the pace of their arrival times. A frame that the node drops, as late, has no answer."""
        frame, clock, origin = 0, -CLOCK_STEP, None
        for message in messages:
            if not self._box.spin_until(lambda: len(self._unanswered) < MOST_UNANSWERED, ANSWER_TIMEOUT):
                self._unanswered.popleft()
            if origin is None:  # Else the node may take the first frame at time 0, and then find it long past.
                clock = self._set_clock(message.arrival)
                self._box.spin_until(lambda: False, 0.2)
            due = message.arrival / SECOND
            if origin is None or not -0.1 < origin + due - time.monotonic() < 3:  # Neither rush nor sit out a gap.
                origin = time.monotonic() - due
            self._box.spin_until(lambda: False, origin + due - time.monotonic())
            if message.arrival >= clock + CLOCK_STEP:
                clock = self._set_clock(message.arrival)
            data = bytes(message.data)
            if message.topic == self._frames:
                frame += 1
                self._unanswered.append((frame, to_events(message.type, data, 0)[0].stamp, time.perf_counter()))
            self._publishers[message.topic].publish(data)
        if not self._box.spin_until(lambda: not self._unanswered, 1.0):
            self._set_clock(clock + WAIT_FOR_AN_IMAGE)
            self._box.spin_until(lambda: not self._unanswered, ANSWER_TIMEOUT)
        return self.answers

    def select(self, stamp: int = 0, **means: Any) -> int:
        """Choose the target by `box`, `point` or `track_id`, from the iterator that is being played. Gives its id."""
        self._box.spin_until(self._selector.service_is_ready, START_TIMEOUT)
        reply = self._selector.call_async(SelectTarget.Request(stamp=Time(nanoseconds=stamp).to_msg(), **means))
        if not self._box.spin_until(reply.done, START_TIMEOUT):
            raise InputError("the node did not answer the choice of a target")
        if not reply.result().success:
            raise InputError(reply.result().message)
        return reply.result().id

    def _is_heard(self) -> bool:
        publishers = [self._clock, *self._publishers.values()]
        return self._box.node.count_publishers("tracks") and all(one.get_subscription_count() for one in publishers)

    def _set_clock(self, now: int) -> int:
        self._clock.publish(Clock(clock=Time(nanoseconds=now).to_msg()))
        return now

    def _on_tracks(self, message: TrackArray) -> None:
        stamp = stamp_of(message.header.stamp)
        while not message.stale and any(sent[1] == stamp for sent in self._unanswered):
            frame, sent_stamp, sent_at = self._unanswered.popleft()
            if sent_stamp == stamp:
                self.answers.append(Answer(frame, message, time.perf_counter() - sent_at))
                return
