"""Brings boxes from the detector's pixels into the image's, and notices when they seem to be in neither."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from hdst_tracker_ros.config import InputConfig
from hdst_tracker_ros.detections import Detections
from hdst_tracker_ros.events import DetectionsEvent
from hdst_tracker_ros.pipeline.health import Health

ENOUGH_BOXES = 1000
"""Before the area that they have covered is taken to mean anything."""
CONFINED = 0.7
"""The share of the image's longer side that boxes in a network's pixels do not pass."""


class Placement:
    def __init__(self, config: InputConfig, health: Health) -> None:
        self._config, self._health = config, health
        self._boxes_seen, self._reach = 0, 0.0

    def in_image(self, event: DetectionsEvent, image_size: tuple[int, int] | None) -> Detections:
        detections = event.detections
        if not len(detections):
            return detections
        if any(self._config.detector_size):
            if image_size is None:
                self._health.warn(
                    "detector_size needs the image's size from image or camera_info; boxes are dropped until it comes.",
                    "dropped boxes",
                    len(detections),
                )
                return detections[:0]
            detections = replace(detections, boxes=self._undo_fit(detections.boxes, image_size))
        self._check(detections[detections.usable()], image_size, from_the_camera=bool(event.frame_id))
        return detections

    def _undo_fit(self, boxes: np.ndarray, image_size: tuple[int, int]) -> np.ndarray:
        network, fit = np.array(self._config.detector_size), self._config.detector_fit
        scale = network / image_size
        if fit != "stretch":
            scale[:] = scale.min()
        padding = (network - scale * image_size) / 2 if fit == "letterbox" else 0
        with np.errstate(over="ignore"):
            return np.hstack([(boxes[:, :2] - padding) / scale, boxes[:, 2:] / scale])

    def _check(self, detections: Detections, image_size: tuple[int, int] | None, from_the_camera: bool) -> None:
        if not len(detections):
            return
        if detections.scores.min() < 0 or detections.scores.max() > 1:
            self._health.warn("Some scores are not between 0 and 1, so the tracks' confidences cannot be trusted.")
        self._boxes_seen += len(detections)
        self._reach = max(self._reach, (detections.boxes[:, :2] + detections.boxes[:, 2:]).max())
        if self._reach < 1.5:
            self._health.warn(
                "Boxes look like fractions of the image. Set detector_size: [1, 1], detector_fit: stretch."
            )
        elif image_size is None:
            return
        elif (outside := (~detections.usable(image_size)).sum()) > max(1, len(detections) / 4):
            self._health.warn(
                f"{outside} of {len(detections)} boxes lie outside the {image_size[0]}x{image_size[1]} image. "
                "If they are in the detector's own pixels, set detector_size."
            )
        elif not from_the_camera and self._boxes_seen > ENOUGH_BOXES and self._reach < CONFINED * max(image_size):
            self._health.warn(
                f"No box has passed {self._reach:.0f} px in the {image_size[0]}x{image_size[1]} image, and they name "
                "no frame. If they are in the detector's own pixels, set detector_size."
            )
