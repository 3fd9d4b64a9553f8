"""Publishes each result on the topics that someone listens to."""

from __future__ import annotations

from uuid import uuid4

import numpy as np
from rclpy.lifecycle import LifecycleNode
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2DArray

from hdst_tracker_ros.detections import Detections
from hdst_tracker_ros.drawing import draw_tracks
from hdst_tracker_ros.io.detection_cdr import pack_detections
from hdst_tracker_ros.io.images import image_fields
from hdst_tracker_ros.msg import TrackArray
from hdst_tracker_ros.pipeline import Result
from hdst_tracker_ros.ros.track_array import header, packed, to_message


def image_message(pixels: np.ndarray, **fields: object) -> Image:
    return Image(**fields, **image_fields(pixels), data=packed("B", pixels))


class Outputs:
    """All are reliable, which suits subscribers of both kinds."""

    def __init__(self, node: LifecycleNode) -> None:
        self.run = uuid4().hex
        self._node = node
        self._tracks = node.create_lifecycle_publisher(TrackArray, "tracks", 20)
        self._detections = node.create_lifecycle_publisher(Detection2DArray, "tracked_detections", 20)
        self._image = node.create_lifecycle_publisher(Image, "tracks/image", 2)

    def publish(self, result: Result, latency: float) -> None:
        self._tracks.publish(to_message(result, self.run, latency))
        if self._detections.get_subscription_count():
            tracks = result.tracks
            detections = Detections(tracks.boxes, tracks.confidences, tracks.classes)
            self._detections.publish(pack_detections(result.stamp, result.frame_id, detections, tracks.ids.tolist()))

    def publish_image(self, result: Result) -> None:
        """Raises InputError if the image cannot be decoded."""
        if result.image is not None and self._image.get_subscription_count():
            self._image.publish(image_message(draw_tracks(result.image.decode(), result.tracks), header=header(result)))

    def close(self) -> None:
        for publisher in (self._tracks, self._detections, self._image):
            self._node.destroy_lifecycle_publisher(publisher)
