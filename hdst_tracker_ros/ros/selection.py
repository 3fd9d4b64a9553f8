"""The ways to choose a target over ROS, as selection events."""

from __future__ import annotations

from typing import Any

import numpy as np

from hdst_tracker_ros.events import SelectionEvent
from hdst_tracker_ros.io.markers import places
from hdst_tracker_ros.io.messages import stamp_of
from hdst_tracker_ros.pipeline import Pipeline, Result

REACH = 1.5
"""How many of its diameters from a marker's centre a click still means it."""


def from_request(request: Any, now: int) -> SelectionEvent:
    box, point, track_id = list(request.box) or None, list(request.point) or None, request.track_id or None
    return SelectionEvent(stamp=stamp_of(request.stamp), arrival=now, box=box, point=point, track_id=track_id)


def from_click(click: Any, shown: Result | None, pipeline: Pipeline, now: int) -> SelectionEvent:
    """A PointStamped from a 3D view: the track whose marker is there, else whatever the camera sees there."""
    place, frame = np.array([click.point.x, click.point.y, click.point.z]), click.header.frame_id.lstrip("/")
    if shown is not None and pipeline.many:
        marker_frame, markers, diameter = places(shown)
        distances = np.nan_to_num(np.linalg.norm(markers - place, axis=1), nan=np.inf)
        if marker_frame.lstrip("/") == frame and distances.min(initial=np.inf) < REACH * diameter:
            return SelectionEvent(stamp=0, arrival=now, track_id=shown.tracks.ids[distances.argmin()].item())
    return SelectionEvent(stamp=0, arrival=now, point=pipeline.pixel_of(place, frame))
