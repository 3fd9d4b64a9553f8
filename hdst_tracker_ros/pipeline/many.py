"""HDST-GNN's stage: pair detections with their image, place them in time, ask the gyro, track."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hdst_tracker_ros.config import Config
from hdst_tracker_ros.detections import Detections
from hdst_tracker_ros.events import SECOND, Event, ImageEvent
from hdst_tracker_ros.hdst.tracker import HdstTracker
from hdst_tracker_ros.pipeline.health import Health
from hdst_tracker_ros.pipeline.pairing import Frame, Pairing
from hdst_tracker_ros.pipeline.placement import Placement
from hdst_tracker_ros.pipeline.result import Result, Step
from hdst_tracker_ros.pipeline.rig import Rig
from hdst_tracker_ros.pipeline.stopwatch import Stopwatch
from hdst_tracker_ros.pipeline.timeline import Moment, Timeline, longest_gap
from hdst_tracker_ros.pipeline.view import View


class Many:
    def __init__(self, config: Config, rig: Rig, view: View, health: Health, watch: Stopwatch) -> None:
        self.tracker = HdstTracker(config.hdst, config.inference)
        self._rig, self._view, self._health, self._watch = rig, view, health, watch
        self._pairing = Pairing(config.input)
        self._timeline = Timeline(longest_gap(config), health)
        self._placement = Placement(config.input, health)
        self._previous: Moment | None = None
        self._image_size: tuple[int, int] | None = None

    def add(self, event: Event) -> None:
        self._pairing.add(event)

    def track_ready(self, now: int | None) -> Iterator[tuple[Step, Detections]]:
        """Each frame that need wait no longer, and its detections in the image's pixels."""
        for frame in self._pairing.ready(now):
            if moment := self._timeline.place(frame.detections):
                yield self._track(frame, moment)

    def forget(self) -> np.ndarray:
        """End every track, and give their ids."""
        ended = np.array(self.tracker.ids, np.int64)
        self.tracker.reset()
        self._previous = None
        return ended

    def _track(self, frame: Frame, moment: Moment) -> tuple[Step, Detections]:
        event, time = frame.detections, moment.time / SECOND
        image = self._look(frame.image) if moment.stamped else None
        image_size = self._view.size(image)
        self._watch.lap("decode")
        resized = self._image_size not in (None, image_size)
        if resized:
            self._health.warn("The image's size changed, so all tracks ended.")
        ended = self.forget() if resized or not moment.continues else np.empty(0, np.int64)
        frame_id = (image.frame_id if image else "") or event.frame_id

        self._rig.aim(frame_id, image_size)
        turn = self._rig.turn_between(self._previous, moment)
        self._watch.lap("gyro")
        pixels = image.decode() if image and self.tracker.wants_images else None
        found, dropped = self._placement.in_image(event, image_size), self.tracker.dropped
        tracks = self.tracker.update(
            found.boxes, found.scores, found.classes, time=time, image=pixels, image_size=image_size, turn=turn
        )
        self._watch.lap("hdst")
        turn, witness = self._rig.judge(turn, self.tracker.motion)
        self._watch.lap("gyro")
        self._health.counts["frames"] += 1
        if dropped := self.tracker.dropped - dropped:
            problem = "Boxes that are not finite, have no size, lie outside the image or pass max_objects are dropped."
            self._health.warn(problem, "dropped boxes", dropped)
        self._previous, self._image_size = moment, image_size

        tracks = replace(tracks, ended=np.concatenate([ended, tracks.ended]))
        result = Result(tracks, event.stamp, frame_id, frame.number, image, witness=witness)
        arrival = max(event.arrival, image.arrival if image else 0)
        return Step(result, moment.stamped, arrival, turn), found

    def _look(self, image: ImageEvent | None) -> ImageEvent | None:
        """Decode the frame's image only if a stage will use it."""
        if image is None and self._view.newest is not None:
            self._health.warn(
                "No image has the stamp of some detections: images are being lost, the detector does not copy "
                "their stamps, or it is slower than max_detector_delay.",
                "frames without an image",
            )
        return self._view.decoded(image) if image and self.tracker.wants_images else image
