"""Results as ROS messages. The node and replay differ only in `new`, which makes an rclpy or a rosbags message."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator
from typing import Any
from uuid import uuid4

import numpy as np

from hdst_tracker_ros.detections import Detections
from hdst_tracker_ros.drawing import Painter
from hdst_tracker_ros.events import nanoseconds
from hdst_tracker_ros.io.detection_cdr import pack_detections
from hdst_tracker_ros.io.images import image_fields
from hdst_tracker_ros.io.markers import MARKERS, marker_array
from hdst_tracker_ros.io.messages import DETECTIONS, IMAGE, New, header, vector
from hdst_tracker_ros.pipeline import Result, Target

OUTPUTS = {
    "target/bearing": "geometry_msgs/msg/Vector3Stamped",
    "target/ground_point": "geometry_msgs/msg/PointStamped",
    "target": "hdst_tracker_ros/msg/Target",
    "tracks": "hdst_tracker_ros/msg/TrackArray",
    "tracked_detections": DETECTIONS,
    "tracks/markers": MARKERS,
    "tracks/image": IMAGE,
}
"""Each topic and its type, the most urgent first."""
PICTURES = ("tracks/markers", "tracks/image")
"""These are for people, and costly."""
FLOATS = {
    "confidences": (),
    "boxes": (4,),
    "velocities": (2,),
    "image_velocities": (2,),
    "uncertainties": (4,),
    "ages": (),
}
"""The fields that Tracks and TrackArray share, and the shape of one track's entry."""


class Outputs:
    """The messages of one run. `tracked_detections` comes as its bytes."""

    def __init__(self, new: New) -> None:
        self.run = uuid4().hex
        self.target: Target | None = None
        """As of the last result."""
        self._new = new
        self._stale = True

    def data(self, result: Result, latency: float, wanted: Container[str]) -> Iterator[tuple[str, Any]]:
        """Each topic that is not a picture and has something to say. Give it every result, in order."""
        self.target = result.target or self.target
        self._stale = self._stale if result.partial else result.stale
        builders: dict[str, Callable[[], Any]] = {}
        if result.target:
            builders["target/bearing"] = lambda: self._bearing(result)
            builders["target/ground_point"] = lambda: self._ground_point(result)
            builders["target"] = lambda: self._target(result, latency)
        if not result.partial:
            builders["tracks"] = lambda: self._tracks(result, latency)
            builders["tracked_detections"] = lambda: _tracked_detections(result)
        for topic, build in builders.items():
            if topic in wanted and (message := build()) is not None:
                yield topic, message

    def is_pictured(self, result: Result) -> bool:
        """Whole frames are, and while there are none the bare images, so that a target can be chosen on them."""
        return not result.partial or (self._stale and not result.stale)

    def _common(self, result: Result, latency: float) -> dict[str, Any]:
        when = header(self._new, result.stamp, result.frame_id)
        return {"header": when, "run": self.run, "latency": float(latency), "lead": float(result.lead)}

    def _tracks(self, result: Result, latency: float) -> Any:
        tracks = result.tracks
        fields = {name: _floats(getattr(tracks, name)) for name in FLOATS}
        if tracks.bearings is not None:
            fields["bearings"] = _floats(tracks.bearings)
        if tracks.ground_points is not None:
            fields["on_ground"] = on_ground = np.isfinite(tracks.ground_points).all(axis=1)
            fields["ground_points"] = np.where(on_ground[:, None], tracks.ground_points, 0.0).ravel()
        return self._new(
            OUTPUTS["tracks"],
            **self._common(result, latency),
            **fields,
            stale=result.stale,
            ids=tracks.ids.astype(np.uint64),
            classes=[str(label) for label in tracks.classes.tolist()],
            seen=tracks.seen.astype(bool),
            ground_frame_id="" if tracks.ground_points is None else result.ground_frame,
            ended=tracks.ended.astype(np.uint64),
        )

    def _target(self, result: Result, latency: float) -> Any:
        tracks, target = result.tracks, result.target
        assert target
        return self._new(
            OUTPUTS["target"],
            **self._common(result, latency),
            state=target.state,
            id=int(target.id),
            confidence=float(tracks.confidences.sum()),
            box=_floats(tracks.boxes),
            velocity=_floats(tracks.velocities),
            uncertainty=_floats(tracks.uncertainties),
        )

    def _bearing(self, result: Result) -> Any:
        return self._stamped("target/bearing", "vector", "Vector3", result, result.tracks.bearings, result.frame_id)

    def _ground_point(self, result: Result) -> Any:
        points = result.tracks.ground_points
        return self._stamped("target/ground_point", "point", "Point", result, points, result.ground_frame)

    def _stamped(self, topic: str, field: str, kind: str, result: Result, rows: np.ndarray | None, frame: str) -> Any:
        """These have no field for a lead, so their stamp is the moment that they describe."""
        if rows is None or not len(rows) or not np.isfinite(rows[0]).all():
            return None
        when = header(self._new, result.stamp + nanoseconds(result.lead), frame)
        return self._new(OUTPUTS[topic], header=when, **{field: vector(self._new, kind, rows[0])})


class Pictures:
    """The messages for people. It may skip results. `pause` is called between small steps of the work."""

    def __init__(self, new: New, pause: Callable[[], None] = lambda: None) -> None:
        self._build, self._pause, self._painter = new, pause, Painter(pause)

    def __call__(self, result: Result, target: Target | None, wanted: Container[str]) -> Iterator[tuple[str, Any]]:
        """Raises InputError if the image cannot be decoded."""
        if "tracks/markers" in wanted:
            yield "tracks/markers", marker_array(self._new, result, target)
        if "tracks/image" in wanted and result.image is not None:
            yield "tracks/image", self._image(result, self._painter.draw(result.image.decode(), result.tracks, target))

    def _image(self, result: Result, pixels: np.ndarray) -> Any:
        """A call of its own, so that the pixels are let go before publishing makes its copies."""
        when = header(self._new, result.stamp, result.frame_id)
        return self._new(IMAGE, header=when, data=pixels.ravel(), **image_fields(pixels))

    def _new(self, message_type: str, /, **fields: Any) -> Any:
        self._pause()
        return self._build(message_type, **fields)


def _tracked_detections(result: Result) -> bytes:
    tracks = result.tracks
    detections = Detections(tracks.boxes, tracks.confidences, tracks.classes)
    return pack_detections(result.stamp, result.frame_id, detections, tracks.ids.tolist())


def _floats(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32).ravel()
