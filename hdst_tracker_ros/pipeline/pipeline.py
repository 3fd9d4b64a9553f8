"""Pair by stamp, place in time, ask the gyro, track, locate."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from hdst_tracker_ros.config import Config
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.events import SECOND, DetectionsEvent, Event, ImageEvent, Tick, nanoseconds
from hdst_tracker_ros.hdst.tracker import HdstTracker
from hdst_tracker_ros.motion import geometry
from hdst_tracker_ros.motion.gyro import Turn
from hdst_tracker_ros.pipeline.health import Health
from hdst_tracker_ros.pipeline.pairing import Frame, Pairing
from hdst_tracker_ros.pipeline.placement import Placement
from hdst_tracker_ros.pipeline.rig import Rig
from hdst_tracker_ros.pipeline.timeline import Moment, Timeline
from hdst_tracker_ros.tracks import Tracks

LONGEST_LEAD = 1.0
"""Seconds. No box is worth predicting further, and a longer delay usually means that the clocks differ."""
_LOG = logging.getLogger(__name__)
_NO_IDS = np.empty(0, np.int64)


@dataclass(frozen=True)
class Result:
    tracks: Tracks
    stamp: int
    frame_id: str
    """With `stamp`, the source image's header."""
    frame: int | None = None
    """Which detections message this answers, from 1. None for a notice that the last frame's tracks are stale."""
    image: ImageEvent | None = None
    lead: float = 0.0
    """Seconds by which the tracks were predicted past the stamp."""
    ground_frame: str = ""


class Pipeline:
    """`say` is told of each kind of problem with the inputs, once."""

    def __init__(self, config: Config | None = None, say: Callable[[str], object] = _LOG.warning) -> None:
        self.config = config = config or Config()
        self.health = Health(say)
        self.tracker = HdstTracker(config.hdst)
        self.rig = Rig(config.motion, self.health)
        self._timeout = nanoseconds(config.input.detector_timeout)
        self._longest_gap = max(nanoseconds(config.hdst.max_lost), self._timeout)
        self._pairing = Pairing(config.input)
        self._timeline = Timeline(self._longest_gap, self.health)
        self._placement = Placement(config.input, self.health)
        self._last: DetectionsEvent | None = None
        self._previous: Moment | None = None
        self._image_size: tuple[int, int] | None = None
        self._camera_size: tuple[int, int] | None = None
        self._heard_at = self._noticed_at = 0

    def push(self, event: Event) -> list[Result]:
        """Take one event. Send a Tick now and then to learn when detections have stopped."""
        self._pairing.add(event)
        self.rig.add(event)
        if isinstance(event, DetectionsEvent):
            self._heard_at = self._noticed_at = event.arrival
        results = self._track_ready(event.arrival)
        return results + self._notice_silence(event.arrival) if isinstance(event, Tick) else results

    def run(self, events: Iterable[Event]) -> Iterator[Result]:
        """Take a whole recording."""
        for event in events:
            yield from self.push(event)
        yield from self._track_ready(None)

    def reset(self) -> list[Result]:
        """End every track. Ids go on counting, and what is known of the sensors stays."""
        return self._stale(self._forget())

    def _track_ready(self, now: int | None) -> list[Result]:
        frames = self._pairing.ready(now)
        return [self._track(frame, when) for frame in frames if (when := self._timeline.place(frame.detections))]

    def _track(self, frame: Frame, moment: Moment) -> Result:
        event, time = frame.detections, moment.time / SECOND
        image, pixels = self._look(frame.image) if moment.stamped else (None, None)
        image_size = self._measure(image)
        resized = self._image_size not in (None, image_size)
        if resized:
            self.health.warn("The image's size changed, so all tracks ended.")
        ended = self._forget() if resized or not moment.continues else _NO_IDS
        frame_id = (image.frame_id if image else "") or event.frame_id

        self.rig.aim(frame_id, image_size)
        turn = None
        if moment.stamped and self._previous and self._previous.stamped:
            turn = self.rig.turn(self._previous.time / SECOND, time)
        found, dropped = self._placement.in_image(event, image_size), self.tracker.dropped
        tracks = self.tracker.update(
            found.boxes, found.scores, found.classes, time=time, image=pixels, image_size=image_size, turn=turn
        )
        self.health.counts["frames"] += 1
        if dropped := self.tracker.dropped - dropped:
            problem = "Boxes that are not finite, have no size, lie outside the image or pass max_objects are dropped."
            self.health.warn(problem, "dropped boxes", dropped)
        turn = self._judge_gyro(turn)

        if self.config.motion.predict_to_now and moment.stamped:
            tracks = self._predict(tracks, max(event.arrival, image.arrival if image else 0) / SECOND, turn)
        tracks = self.rig.locate(replace(tracks, ended=np.concatenate([ended, tracks.ended])), moment.stamped)
        self._last, self._previous, self._image_size = replace(event, frame_id=frame_id), moment, image_size
        return Result(tracks, event.stamp, frame_id, frame.number, image, tracks.time - time, self.rig.ground_frame)

    def _look(self, image: ImageEvent | None) -> tuple[ImageEvent | None, np.ndarray | None]:
        """Decode the frame's image if a stage will use it, and then never again."""
        if image is None:
            if self._pairing.newest_image is not None:
                self.health.warn(
                    "No image has the stamp of some detections: images are being lost, the detector does not copy "
                    "their stamps, or it is slower than max_detector_delay.",
                    "frames without an image",
                )
            return None, None
        if not self.tracker.wants_images:
            return image, None
        if (pixels := self._decode(image)) is None:
            return None, None
        return replace(image, decode=lambda: pixels, size=(pixels.shape[1], pixels.shape[0])), pixels

    def _decode(self, image: ImageEvent) -> np.ndarray | None:
        try:
            return image.decode()
        except InputError as error:
            self.health.warn(f"Going on without the image: {error}.", "unreadable images")
            return None

    def _measure(self, image: ImageEvent | None) -> tuple[int, int] | None:
        """The size of this frame's image, else of an earlier one, else of the newest, else camera_info's."""
        if self._camera_size is None and (image := image or self._pairing.newest_image) and image.size is None:
            if (pixels := self._decode(image)) is not None:
                self._camera_size = pixels.shape[1], pixels.shape[0]
        if image and image.size and all(image.size):
            self._camera_size = image.size
        info = self.rig.info
        return self._camera_size or (info.image_size if info and all(info.image_size) else None)

    def _judge_gyro(self, turn: Turn | None) -> Turn | None:
        """Learn the bias from what the image did. Gives the turn back unless the image contradicts the gyro."""
        if turn is None:
            return None
        motion = self.tracker.motion
        if motion.measured is not None:  # Even when distrusted: a large bias may be the reason.
            self.rig.gyro.learn(turn, *motion.measured)
        if motion.gyro_problem:
            self.health.warn(f"The gyro is distrusted: {motion.gyro_problem}.")
            return None
        self.health.counts["frames with the gyro"] += 1
        return turn

    def _predict(self, tracks: Tracks, now: float, last_turn: Turn | None) -> Tracks:
        if abs(now - tracks.time) > LONGEST_LEAD:
            delay = now - tracks.time
            self.health.warn(f"Tracks are not predicted to now, {delay:.1f} s after their stamp. Do the clocks differ?")
            return tracks
        turn = self.rig.turn(tracks.time, now) if last_turn and now > tracks.time else None
        return geometry.predict(tracks, now, turn, last_turn)

    def _notice_silence(self, now: int) -> list[Result]:
        """The tracker is left alone until its tracks are past saving, so a pause changes nothing that follows it."""
        if now < self._noticed_at:  # The clock went back.
            self._heard_at = self._noticed_at = now
        if self._last is None or now - self._noticed_at < self._timeout:
            return []
        self._noticed_at = now
        self.health.warn("Detections have stopped, so the tracks are stale.")
        return self._stale(self._forget() if now - self._heard_at > self._longest_gap else _NO_IDS)

    def _forget(self) -> np.ndarray:
        ended = np.array(self.tracker.ids, np.int64)
        self.tracker.reset()
        self._previous = None
        return ended

    def _stale(self, ended: np.ndarray) -> list[Result]:
        if self._last is None:
            return []
        none, pairs, fours = np.empty(0), np.empty((0, 2)), np.empty((0, 4))
        tracks = Tracks(
            time=self._last.stamp / SECOND,
            ids=_NO_IDS,
            classes=self._last.detections.classes[:0],
            confidences=none,
            boxes=fours,
            velocities=pairs,
            image_velocities=pairs,
            uncertainties=fours,
            ages=none,
            seen=np.empty(0, bool),
            ended=ended,
        )
        return [Result(tracks, self._last.stamp, self._last.frame_id)]
