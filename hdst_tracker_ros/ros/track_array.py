"""TrackArray messages as Tracks."""

from __future__ import annotations

import numpy as np

from hdst_tracker_ros.events import SECOND
from hdst_tracker_ros.io.outputs import FLOATS
from hdst_tracker_ros.msg import TrackArray
from hdst_tracker_ros.tracks import Tracks


def from_message(message: TrackArray) -> Tracks:
    """For a subscriber that would rather have rows than flat arrays."""
    ground_points = np.array(message.ground_points).reshape(-1, 3)
    ground_points[~np.array(message.on_ground, bool)] = np.nan
    return Tracks(
        time=message.header.stamp.sec + message.header.stamp.nanosec / SECOND + message.lead,
        ids=np.array(message.ids, np.int64),
        classes=np.array(message.classes, str),
        seen=np.array(message.seen, bool),
        ended=np.array(message.ended, np.int64),
        bearings=np.array(message.bearings, float).reshape(-1, 3) if message.bearings else None,
        ground_points=ground_points if message.ground_frame_id or message.on_ground else None,
        **{name: np.array(getattr(message, name), float).reshape(-1, *shape) for name, shape in FLOATS.items()},
    )
