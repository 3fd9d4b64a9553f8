"""The multi-object tracker as users call it: arrays in, tracks out."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from hdst_tracker_ros.config import HdstConfig, InferenceConfig
from hdst_tracker_ros.detections import Detections
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.frames import check_time, size_of
from hdst_tracker_ros.hdst.architecture import SHIPPED
from hdst_tracker_ros.hdst.core import Core
from hdst_tracker_ros.hdst.frame import Frame
from hdst_tracker_ros.hdst.looks import Looks
from hdst_tracker_ros.motion.ego import EgoMotion, FlowPoints
from hdst_tracker_ros.motion.flow import Flow, Warp
from hdst_tracker_ros.tracks import Tracks

FLOW_ERROR = 0.15
"""The least error of a flow point, in pixels of the small image that it is measured on."""


class HdstTracker:
    """Gives detections ids that last. Call `update` once for each frame, also for frames with no detection."""

    def __init__(self, config: HdstConfig | None = None, inference: InferenceConfig | None = None) -> None:
        self.config, self.inference = config or HdstConfig(), inference or InferenceConfig()
        folder = Path(self.config.model).expanduser() if self.config.model else SHIPPED
        self._core = self._make_core(folder)
        architecture = self._core.architecture
        self._flow = Flow() if self.config.use_flow and architecture.mended else None
        self._looks = Looks(folder, architecture.crop, self.inference) if self.config.use_appearance else None
        self.dropped = 0
        """How many detections were unusable, or past `max_objects`."""

    @property
    def ids(self) -> np.ndarray:
        """The ids that may still be published."""
        return self._core.tracks.ids[self._core.tracks.ids > 0]

    @property
    def motion(self) -> EgoMotion:
        return self._core.rules.motion

    @property
    def wants_images(self) -> bool:
        return self._flow is not None or self._looks is not None

    def reset(self) -> None:
        """Forget all tracks and the time. Ids go on counting."""
        self._core.reset()
        if self._flow is not None:
            self._flow.reset()

    def update(
        self,
        boxes: ArrayLike,
        scores: ArrayLike | None = None,
        classes: ArrayLike | None = None,
        *,
        time: float,
        image: np.ndarray | None = None,
        image_size: tuple[int, int] | None = None,
        turn: Warp | None = None,
    ) -> Tracks:
        """Track one frame.

        Args:
            boxes: (n, 4) x, y, w, h in pixels. Pass the low-score ones too.
            scores: (n,) from 0 to 1.
            classes: (n,) integers or strings.
            time: seconds on any clock, later than the last call's.
            image: the frame, BGR or grey uint8, for optical flow and appearance.
            image_size: width and height, where there is no image. It tells when an object leaves the view.
            turn: maps (n, 2) pixels of the last frame to this one, by a gyro's rotation.
        """
        check_time(time, self._core.time)
        if image is not None:
            image_size = size_of(image)
        if image_size is not None and not (len(image_size) == 2 and min(image_size) >= 1):
            raise InputError(f"image_size must be a width and a height in pixels, not {image_size}")
        detections = self._accept(Detections.from_arrays(boxes, scores, classes), image_size)
        embeddings = None
        if image is not None and self._looks is not None and len(detections):
            embeddings = self._looks(image, detections.boxes)
        flow = self._measure_flow(image, detections, turn)
        return self._core.step(Frame(float(time), detections, image_size, embeddings, turn, flow))

    def _make_core(self, folder: Path) -> Core:
        return Core(folder, self.config, self.inference)

    def _accept(self, detections: Detections, image_size: tuple[int, int] | None) -> Detections:
        usable, limit = detections.usable(image_size), self.config.max_objects
        good = (usable & (detections.scores >= self.config.min_score)).nonzero()[0]
        if len(good) == len(detections) <= limit:
            return detections
        self.dropped += len(detections) - int(np.count_nonzero(usable)) + max(len(good) - limit, 0)
        if len(good) > limit:
            good = good[np.argsort(-detections.scores[good], kind="stable")[:limit]]
        return detections[good]

    def _measure_flow(self, image: np.ndarray | None, detections: Detections, turn: Warp | None) -> FlowPoints | None:
        if self._flow is None:
            return None
        if image is None:
            self._flow.reset()  # Flow across a frame without an image would count that frame's motion twice.
            return None
        points = self._flow.update(image, detections.boxes, turn if self.motion.trusts_gyro else None)
        return None if points is None else FlowPoints(*points, FLOW_ERROR * self._flow.pixel)
