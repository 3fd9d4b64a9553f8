"""`hdst demo`'s video, drawn from what the node published."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from hdst_tracker_ros.config import Config
from hdst_tracker_ros.drawing import Painter
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.events import SECOND, CameraInfoEvent
from hdst_tracker_ros.io.bag import Bag
from hdst_tracker_ros.io.messages import stamp_of
from hdst_tracker_ros.msg import Target
from hdst_tracker_ros.pipeline.pairing import pair
from hdst_tracker_ros.ros.player import Answer
from hdst_tracker_ros.ros.track_array import from_message


def frame_rate(answers: list[Answer]) -> float:
    steps = np.diff([stamp_of(one.message.header.stamp) for one in answers]) / SECOND
    return float(np.clip(1 / np.median(steps[steps > 0]), 1, 120).round(2)) if (steps > 0).any() else 30.0


def annotated(
    bag: Bag, config: Config, answers: list[Answer], targets: list[Target], rows: np.ndarray
) -> Iterator[np.ndarray]:
    """Each answer on its own image, or on grey where it has none that can be read."""
    messages = {answer.frame: answer.message for answer in answers}
    info = next((event for event in bag.events() if isinstance(event, CameraInfoEvent)), None)
    reach = (rows[:, 2:4] + rows[:, 4:6]).max(axis=0, initial=64).clip(max=4096).astype(int)
    width, height = info.image_size if info and all(info.image_size) else reach
    blank = np.full((height, width, 3), 60, np.uint8)
    painter, chosen = Painter(), {stamp_of(one.header.stamp): one for one in targets}
    for frame in pair(bag.events(), config.input):
        if frame.number in messages:
            image = blank
            with suppress(InputError):  # The node has named the cause, and gone on.
                image = frame.image.decode() if frame.image else blank
            yield painter.draw(image, from_message(messages[frame.number]), chosen.get(frame.detections.stamp))
