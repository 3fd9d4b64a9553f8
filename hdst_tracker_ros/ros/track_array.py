"""Results as TrackArray messages, and back."""

from __future__ import annotations

from array import array

import numpy as np
from builtin_interfaces.msg import Time
from std_msgs.msg import Header

from hdst_tracker_ros.events import SECOND
from hdst_tracker_ros.msg import TrackArray
from hdst_tracker_ros.pipeline import Result
from hdst_tracker_ros.tracks import Tracks

_FLOATS = {
    "confidences": (),
    "boxes": (4,),
    "velocities": (2,),
    "image_velocities": (2,),
    "uncertainties": (4,),
    "ages": (),
}
"""The fields that Tracks and TrackArray share, and the shape of one track's entry."""


def packed(typecode: str, values: np.ndarray) -> array:
    """rclpy takes an array of the field's own type unchecked. It checks a list one by one, and aborts on NumPy's."""
    return array(typecode, values.astype(typecode, copy=False).tobytes())


def header(result: Result) -> Header:
    seconds, fraction = divmod(result.stamp, SECOND)
    return Header(stamp=Time(sec=seconds, nanosec=fraction), frame_id=result.frame_id)


def to_message(result: Result, run: str, latency: float) -> TrackArray:
    tracks = result.tracks
    message = TrackArray(
        header=header(result),
        run=run,
        stale=result.stale,
        latency=float(latency),
        lead=float(result.lead),
        ids=packed("Q", tracks.ids),
        classes=[str(label) for label in tracks.classes.tolist()],
        seen=tracks.seen.tolist(),
        ended=packed("Q", tracks.ended),
        **{name: packed("f", getattr(tracks, name)) for name in _FLOATS},
    )
    if tracks.bearings is not None:
        message.bearings = packed("f", tracks.bearings)
    if tracks.ground_points is not None:
        on_ground = np.isfinite(tracks.ground_points).all(axis=1)
        message.ground_frame_id, message.on_ground = result.ground_frame, on_ground.tolist()
        message.ground_points = packed("d", np.where(on_ground[:, None], tracks.ground_points, 0))
    return message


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
        **{name: np.array(getattr(message, name), float).reshape(-1, *shape) for name, shape in _FLOATS.items()},
    )
