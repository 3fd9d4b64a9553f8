"""AnchorFormer's stage: follow the target on each image as it comes, with no wait for the detector."""

from __future__ import annotations

import math
from collections import deque
from contextlib import suppress
from dataclasses import replace

import numpy as np

from hdst_tracker_ros.anchorformer.tracker import AnchorFormerTracker
from hdst_tracker_ros.boxes import centres, from_centres
from hdst_tracker_ros.config import Config
from hdst_tracker_ros.detections import Detections
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.events import SECOND, ImageEvent, SelectionEvent, nanoseconds
from hdst_tracker_ros.frames import size_of
from hdst_tracker_ros.motion.geometry import predict
from hdst_tracker_ros.motion.gyro import Turn
from hdst_tracker_ros.pipeline.album import MOST_IMAGES, Album, Shot
from hdst_tracker_ros.pipeline.health import Health
from hdst_tracker_ros.pipeline.result import Result, Step, Target, Witness
from hdst_tracker_ros.pipeline.rig import Rig
from hdst_tracker_ros.pipeline.roster import Roster
from hdst_tracker_ros.pipeline.selection import Choice, Selector, Sighting
from hdst_tracker_ros.pipeline.stopwatch import Stopwatch
from hdst_tracker_ros.pipeline.timeline import Moment, Timeline, longest_gap
from hdst_tracker_ros.pipeline.view import View
from hdst_tracker_ros.tracks import Tracks

BRIDGED = 0.25
"""Seconds for which the target is predicted into a frame of detections whose image was not followed."""

VOUCHED = 0.3
"""Seconds for which HDST-GNN must see a lost target's own track before it is locked on to again."""

ROLL_HOLDS = 1.0
"""Seconds for which the last roll stands in while the gyro has a gap."""


class Single:
    def __init__(self, config: Config, rig: Rig, view: View, roster: Roster, health: Health, watch: Stopwatch) -> None:
        self.tracker = AnchorFormerTracker(config.anchorformer, config.inference)
        self._config, self._rig, self._view, self._roster, self._health = config, rig, view, roster, health
        self._watch = watch
        span = nanoseconds(config.pipeline.max_selection_delay)
        self.album = Album(span)
        self._selector = Selector(self.album, span)
        self._timeline = Timeline(longest_gap(config), health, "images")
        self._rows: deque[Tracks] = deque(maxlen=MOST_IMAGES)
        self._hint: Sighting | None = None
        self._previous: Moment | None = None
        self._image_size: tuple[int, int] | None = None
        self._vouched_since: float | None = None
        self._rolled_at = self._roll = 0.0
        self._count = 0

    def follow(self, image: ImageEvent, learn: bool) -> Step | None:
        """None for an image that is late. While idle nothing is decoded. `learn` lets it teach the gyro its bias."""
        self._count += 1
        if (moment := self._timeline.place(image)) is None:
            return None
        self._health.counts["images"] += 1
        readable = image if self.tracker.state == "idle" else self._view.decoded(image)
        self._watch.lap("decode")
        resized = readable is not None and self._is_resized(readable)
        if resized or not moment.continues:
            self.release()
            self.album.clear()
            self._selector.clear()
        self.album.add(Shot(moment, image))
        self._watch.lap("album")
        if readable is None or self.tracker.state == "idle":
            return self._step(Shot(moment, image), None, None)
        shot = Shot(moment, readable)
        tracks, turn = self._update(shot, self._take_hint(moment))
        turn, witness = self._rig.judge(turn, self.tracker.motion, learn)
        self._watch.lap("gyro")
        return self._step(shot, tracks, turn, witness)

    def select(self, event: SelectionEvent) -> Step:
        """Lock on in the image that was chosen on, and follow to the newest. InputError keeps the current target."""
        choice = self._selector.choose(event)
        shot, turn = choice.shot, None
        tracks: Tracks | None = self._lock_on(choice, event)
        for shot in self.album.after(choice.shot):
            tracks, turn = self._catch_up(shot) or (None, turn)
        return self._step(shot, tracks, None if self.tracker.motion.gyro_problem else turn)

    def release(self) -> None:
        self.tracker.reset()
        self._roster.hand_over(0)
        self._rows.clear()
        self._previous = None

    def hear(self, stamp: int, found: Detections, tracks: Tracks) -> None:
        """Take what the detector made of an image, to choose from and to find a lost target by."""
        likely = found.usable(self._image_size) & (found.scores >= self._config.hdst.min_new_score)
        best = np.argsort(-found.scores[likely], kind="stable")[: self._config.hdst.max_objects]
        self._hint = Sighting(stamp, found[likely][best], tracks)
        self._selector.add(self._hint)

    def recover(self, tracks: Tracks) -> None:
        """Take a lost target back from HDST-GNN, if that has kept its id and is sure of it."""
        sure = tracks.seen & (tracks.confidences >= self._config.hdst.min_new_confidence)
        if self.tracker.state != "lost" or not (sure & (tracks.ids == self._roster.target)).any():
            self._vouched_since = None
        elif self._vouched_since is None:
            self._vouched_since = tracks.time
        elif tracks.time - self._vouched_since >= VOUCHED:
            self._vouched_since = None
            with suppress(InputError):  # Its image is gone.
                self.select(SelectionEvent(stamp=0, arrival=0, track_id=self._roster.target))
                self._health.counts["targets taken back from tracks"] += 1

    def row_at(self, time: float) -> Tracks:
        """The target's row, or none, at the time of a frame of detections."""
        row = next((one for one in reversed(self._rows) if one.time <= time), None)
        if row is None or time - row.time > BRIDGED:
            return Tracks.empty(time)
        return row if row.time == time else replace(predict(row, time), seen=np.zeros(len(row), bool))

    def blind(self) -> Target:
        """The target when there is no image to look for it in."""
        return Target("lost", self._roster.target, self.tracker.box) if self._roster.target else Target("idle")

    def _lock_on(self, choice: Choice, event: SelectionEvent) -> Tracks:
        (moment, image), box, track_id, label = choice
        pixels, target = image.decode(), self._roster.id_for(track_id)
        box = self.tracker.box_at(pixels, np.asarray(event.point)) if box is None else box
        first = self.tracker.select(pixels, box, time=moment.time / SECOND, id=target, label=label)
        self._watch.lap("anchorformer")
        self._roster.hand_over(target)
        self._previous, self._image_size, self._roll = moment, size_of(pixels), 0.0
        self._rig.aim(image.frame_id, self._image_size)
        self._rig.horizon.reset()
        self._rows = deque([first], MOST_IMAGES)
        return first

    def _catch_up(self, shot: Shot) -> tuple[Tracks, Turn | None] | None:
        image = self._view.decoded(shot.image)
        self._watch.lap("decode")
        return self._update(Shot(shot.moment, image), None) if image and image.size == self._image_size else None

    def _update(self, shot: Shot, hint: np.ndarray | None) -> tuple[Tracks, Turn | None]:
        self._rig.aim(shot.image.frame_id, shot.image.size)
        turn, self._previous = self._rig.turn_between(self._previous, shot.moment), shot.moment
        time = shot.moment.time / SECOND
        roll = self._roll_after(turn, time)
        self._watch.lap("gyro")
        tracks = self.tracker.update(shot.image.decode(), time=time, turn=turn, roll=roll, detections=hint)
        self._watch.lap("anchorformer")
        self._rows.append(tracks)
        while tracks.time - self._rows[0].time > self._config.input.max_detector_delay + 1:
            self._rows.popleft()
        return tracks, turn

    def _roll_after(self, turn: Turn | None, time: float) -> float:
        if self.tracker.motion.gyro_problem or (box := self.tracker.box) is None:
            return 0.0
        if turn:
            self._rolled_at = time
            self._roll = self._rig.horizon.roll(turn, self._rig.gyro.R_camera_from_imu, centres(box))
        return self._roll if time - self._rolled_at < ROLL_HOLDS and math.isfinite(self._roll) else 0.0

    def _take_hint(self, moment: Moment) -> np.ndarray | None:
        """The newest detections, once, carried to this image by the gyro where there is one."""
        hint, self._hint = self._hint, None
        if hint is None or abs(moment.time - hint.stamp) > nanoseconds(self._config.input.max_detector_delay):
            return None
        boxes = hint.detections.boxes
        if len(boxes) and hint.stamp < moment.time and not self.tracker.motion.gyro_problem:
            if turn := self._rig.turn(hint.stamp / SECOND, moment.time / SECOND):
                boxes = from_centres(turn(centres(boxes)), boxes[:, 2:])
        return boxes[np.isfinite(boxes).all(axis=1)]

    def _is_resized(self, image: ImageEvent) -> bool:
        before, self._image_size = self._image_size, image.size or self._image_size
        if before not in (None, self._image_size):
            self._health.warn("The image's size changed, so all tracks ended.")
        return before not in (None, self._image_size)

    def _step(self, shot: Shot, tracks: Tracks | None, turn: Turn | None, witness: Witness | None = None) -> Step:
        image, target = shot.image, replace(self.blind(), image_number=self._count)
        if tracks is None:
            tracks = Tracks.empty(shot.moment.time / SECOND)
        else:
            target = replace(target, state=self.tracker.state, box=np.array(self.tracker.box))
        result = Result(tracks, image.stamp, image.frame_id, image=image, target=target, witness=witness)
        return Step(result, shot.moment.stamped, image.arrival, turn)
