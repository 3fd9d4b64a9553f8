"""Tracks as rviz markers: on the ground where that is known, and otherwise in front of the camera."""

from __future__ import annotations

from typing import Any

import numpy as np

from hdst_tracker_ros.boxes import centres
from hdst_tracker_ros.drawing import colour, label
from hdst_tracker_ros.io.messages import New, header, vector
from hdst_tracker_ros.pipeline import Result, Target

MARKERS = "visualization_msgs/msg/MarkerArray"
DELETEALL, SPHERE_LIST, TEXT = 3, 7, 9
LIFETIME = 1
"""Seconds, so that nothing lingers when the node has gone."""
MOST_LABELS = 100
DISTANCE = 10.0
"""Metres in front of the camera."""
USUAL_IMAGE = (1920, 1080)
ON_THE_GROUND, IN_FRONT = 1.5, 0.25
"""A marker's diameter in metres."""


def places(result: Result) -> tuple[str, np.ndarray, float]:
    """The markers' frame, their (n, 3) places with NaN for a track that has none, and their diameter."""
    tracks = result.tracks
    if tracks.ground_points is not None:
        return result.ground_frame, tracks.ground_points, ON_THE_GROUND
    if tracks.bearings is not None:
        return result.frame_id, DISTANCE * tracks.bearings, IN_FRONT
    size = np.array((result.image and result.image.size) or USUAL_IMAGE)
    across = (centres(tracks.boxes) - size / 2) / max(size[0], 1)  # Uncalibrated: as if the view were 53 degrees wide.
    return result.frame_id, DISTANCE * np.column_stack([across, np.ones(len(tracks))]), IN_FRONT


def marker_array(new: New, result: Result, target: Target | None) -> Any:
    """It clears the last one. A predicted track is faint, and the target is twice as large."""
    frame, points, diameter = places(result)
    placed = np.isfinite(points).all(axis=1)
    tracks, points = result.tracks[placed], points[placed]
    common = {
        "header": header(new, result.stamp, frame),
        "lifetime": new("builtin_interfaces/msg/Duration", sec=LIFETIME),
    }
    upright = new("geometry_msgs/msg/Quaternion", w=1.0)

    def marker(name: str, size: float, place: Any = (0, 0, 0), **fields: Any) -> Any:
        pose = new("geometry_msgs/msg/Pose", position=vector(new, "Point", place), orientation=upright)
        scale = vector(new, "Vector3", (0, 0, size) if fields.get("type") == TEXT else (size, size, size))
        return new("visualization_msgs/msg/Marker", **common, ns=name, pose=pose, scale=scale, **fields)

    def ink(track_id: int, seen: bool) -> Any:
        blue, green, red = (value / 255 for value in colour(track_id))
        return new("std_msgs/msg/ColorRGBA", r=red, g=green, b=blue, a=1.0 if seen else 0.35)

    inks = [ink(*row) for row in zip(tracks.ids.tolist(), tracks.seen.tolist(), strict=True)]
    chosen = tracks.ids == (target.id if target else 0)
    markers = [marker("clear", 1, action=DELETEALL)]
    for name, rows, size in (("tracks", ~chosen, diameter), ("target", chosen, 2 * diameter)):
        if index := rows.nonzero()[0].tolist():
            spheres = {"points": [vector(new, "Point", points[n]) for n in index], "colors": [inks[n] for n in index]}
            markers.append(marker(name, size, type=SPHERE_LIST, color=ink(1, True), **spheres))
    above = (0, 0, 1.5 * diameter) if diameter == ON_THE_GROUND else (0, -1.5 * diameter, 0)
    for n in np.argsort(~chosen, kind="stable")[:MOST_LABELS].tolist():
        text = label(tracks.ids[n], tracks.classes[n])
        markers.append(marker("labels", diameter, points[n] + above, id=n, type=TEXT, color=inks[n], text=text))
    return new(MARKERS, markers=markers)
