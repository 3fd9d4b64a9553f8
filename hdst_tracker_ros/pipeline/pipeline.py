"""Gives each event to the trackers that run, and joins and locates what they find."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from hdst_tracker_ros.config import Config
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.events import SECOND, DetectionsEvent, Event, ImageEvent, SelectionEvent, Tick, nanoseconds
from hdst_tracker_ros.pipeline.health import Health
from hdst_tracker_ros.pipeline.many import Many
from hdst_tracker_ros.pipeline.placement import Placement
from hdst_tracker_ros.pipeline.result import Result, Step
from hdst_tracker_ros.pipeline.rig import Rig
from hdst_tracker_ros.pipeline.roster import Roster
from hdst_tracker_ros.pipeline.silence import Silence
from hdst_tracker_ros.pipeline.single import Single
from hdst_tracker_ros.pipeline.stopwatch import Stopwatch
from hdst_tracker_ros.pipeline.timeline import longest_gap
from hdst_tracker_ros.pipeline.view import View
from hdst_tracker_ros.pipeline.warming import warm_many, warm_single
from hdst_tracker_ros.tracks import Tracks

_LOG = logging.getLogger(__name__)


class Pipeline:
    """`say` is told of each kind of problem with the inputs, once. A `clock` in seconds fills in `Result.timings`."""

    def __init__(
        self,
        config: Config | None = None,
        say: Callable[[str], object] = _LOG.warning,
        clock: Callable[[], float] | None = None,
    ) -> None:
        self.config = config = config or Config()
        self.health = health = Health(say)
        self._watch = watch = Stopwatch(clock)
        self.rig = Rig(config.motion, health)
        self._view, self._roster, tracker = View(self.rig, health), Roster(health), config.pipeline.tracker
        self.many = None if tracker == "anchorformer" else Many(config, self.rig, self._view, health, watch)
        self.single = None if tracker == "hdst" else Single(config, self.rig, self._view, self._roster, health, watch)
        self._placement = Placement(config.input, health)
        self._detector, self._camera = (Silence(nanoseconds(config.input.detector_timeout)) for _ in range(2))
        self._early: SelectionEvent | None = None
        self._header: tuple[int, str] | None = None
        self._now = 0

    @property
    def ids(self) -> set[int]:
        """The ids that may still be published."""
        return self._roster.ids

    @property
    def target_id(self) -> int:
        """0 while there is no target."""
        return self._roster.target

    @property
    def wants_images(self) -> bool:
        return self.many is None or self.single is not None or self.many.tracker.wants_images

    def warm_up(self) -> None:
        """Before any event, so that the first frame is as quick as the rest. It changes no track."""
        if self.many:
            warm_many(self.many.tracker)
        if self.single:
            warm_single(self.single.tracker)

    def push(self, event: Event) -> list[Result]:
        """Take one event. Send a Tick when there is time to spare, and to learn when an input has stopped.

        A selection whose image has not come waits for it. One that is refused raises InputError.
        """
        self._now = event.arrival
        results: list[Result] = []
        self.rig.add(event)
        self._watch.start()
        if isinstance(event, SelectionEvent):
            if self.single is None or ((newest := self._view.newest) and newest.stamp >= event.stamp):
                return self.select(event)
            self._early = event
        elif isinstance(event, ImageEvent):
            event, results = self._see(event)
        elif isinstance(event, DetectionsEvent):
            self._hear(event)
        if self.many:
            self.many.add(event)
        results += self._track_ready(event.arrival)
        if isinstance(event, Tick):
            results += self._notice_silence()
            if not results:
                self._work_ahead()
        return results

    def run(self, events: Iterable[Event]) -> Iterator[Result]:
        """Take a whole recording."""
        for event in events:
            yield from self.push(event)
        yield from self._track_ready(None)

    def skip(self, image: Event) -> None:
        """Take an image that there is no time to follow the target on. Its detections still get it."""
        if self.many:
            self.many.add(image)

    def pixel_of(self, place: np.ndarray, frame_id: str) -> tuple[float, float]:
        """Where a point in space is in the newest image. InputError says why that is not known."""
        if (image := self._view.newest) is None:
            raise InputError("no image has come yet")
        self.rig.aim(image.frame_id, self._view.size(image))
        return self.rig.project(place, frame_id, image.stamp / SECOND)

    def select(self, event: SelectionEvent) -> list[Result]:
        """Lock on, and answer the newest image again. A refusal raises InputError and keeps the current target."""
        if self.single is None:
            raise InputError("the hdst tracker has no target; set the parameter tracker to anchorformer or both")
        if event.track_id is not None and self.many is None:
            raise InputError("there are no tracks to choose from unless the parameter tracker is both")
        if self._view.newest and self._camera.holds(event.arrival):
            raise InputError("the images have stopped")
        self._now = event.arrival
        self._watch.start()
        return [self._finish_target(self.single.select(event))]

    def release(self) -> list[Result]:
        """Let the target go. Its id ends, unless HDST-GNN still has the track."""
        if self.single is None:
            return []
        self.single.release()
        return self._notice(target=True, partial=self._detector_leads())

    def reset(self) -> list[Result]:
        """End every track and the target. Ids go on counting, and what is known of the sensors stays."""
        if self.many:
            self._roster.end(self.many.forget())
        if self.single:
            self.single.release()
        return self._notice(target=True)

    def _work_ahead(self) -> None:
        """What the next frame would otherwise wait for. It changes no result."""
        self.rig.gyro.catch_up()
        self._watch.lap("gyro")
        if self.single:
            self.single.album.prepare()
            self._watch.lap("album")

    def _see(self, image: ImageEvent) -> tuple[ImageEvent, list[Result]]:
        """Gives the image back, decoded if the target needed it."""
        self._view.newest = image
        if not (self.single and (step := self.single.follow(image, learn=not self._detector_leads()))):
            return image, []
        self._camera.hear(image.arrival)
        if (early := self._early) and image.stamp >= early.stamp:
            self._early = None
            return image, self.select(replace(early, arrival=image.arrival))
        return step.result.image or image, [self._finish_target(step)]

    def _hear(self, event: DetectionsEvent) -> None:
        self._detector.hear(event.arrival)
        if self.single and not self.many:
            found = self._placement.in_image(event, self._view.size())
            self.single.hear(event.stamp, found, Tracks.empty(event.stamp / SECOND))

    def _track_ready(self, now: int | None) -> list[Result]:
        results = []
        for step, found in self.many.track_ready(now) if self.many else ():
            tracks = step.result.tracks
            tracks = self._roster.merge(tracks, self.single.row_at(tracks.time) if self.single else None)
            if self.single and step.stamped:
                self.single.hear(step.result.stamp, found, tracks)
                self.single.recover(tracks)
            results.append(self._finish(step._replace(result=replace(step.result, tracks=tracks))))
        return results

    def _detector_leads(self) -> bool:
        """Whether frames of detections, and not images, are the frames of the output."""
        return self.many is not None and not self._detector.holds(self._now)

    def _finish_target(self, step: Step) -> Result:
        target = step.result.target
        assert target
        partial = self.many is not None and (self._detector_leads() or target.state == "idle")
        frame = None if self.many else target.image_number
        return self._finish(step._replace(result=replace(step.result, frame=frame, partial=partial)))

    def _finish(self, step: Step) -> Result:
        result = step.result
        tracks = result.tracks
        if self.config.motion.predict_to_now and step.stamped:
            tracks = self.rig.predict(tracks, step.arrival / SECOND, step.turn)
        lead, tracks = tracks.time - result.tracks.time, self._sound(tracks)
        if len(tracks) or not result.target:
            tracks = self.rig.locate(tracks, step.stamped)
        self._watch.lap("locate")
        ground_frame, timings = self.rig.ground_frame, self._watch.take()
        return self._issue(replace(result, tracks=tracks, lead=lead, ground_frame=ground_frame, timings=timings))

    def _sound(self, tracks: Tracks) -> Tracks:
        """A last guard: no row leaves with a number that a float32 cannot hold."""
        numbers = (tracks.boxes, tracks.velocities, tracks.image_velocities, tracks.uncertainties, tracks.confidences)
        sound = (np.abs(np.column_stack(numbers)) < 1e30).all(axis=1)
        if sound.all():
            return tracks
        self.health.warn("Some tracks had numbers that are not finite, and were left out.", "unsound tracks")
        return tracks[sound]

    def _issue(self, result: Result) -> Result:
        """Each id that has ended is told once, in a whole frame."""
        if result.partial:
            return replace(result, tracks=replace(result.tracks, ended=result.tracks.ids[:0]))
        self._header = result.stamp, result.frame_id
        return replace(result, tracks=replace(result.tracks, ended=self._roster.take_ended()))

    def _notice_silence(self) -> list[Result]:
        """A tracker is left alone until its tracks are past saving, so a pause changes nothing that follows it."""
        results, longest = [], longest_gap(self.config)
        if self.single and (silence := self._camera.notice(self._now)):
            self.health.warn("Images have stopped, so no target can be followed.")
            if silence > longest:
                self.single.release()
            results += self._notice(target=True, partial=self._detector_leads())
        if self.many and (silence := self._detector.notice(self._now)):
            self.health.warn("Detections have stopped, so the tracks are stale.")
            if silence > longest:
                self._roster.end(self.many.forget())
            if not self._roster.target or self._camera.holds(self._now):  # Else the target's frames go on without them.
                results += self._notice(target=False)
        return results

    def _notice(self, target: bool, partial: bool = False) -> list[Result]:
        """That the last frame's tracks no longer hold, and if asked, that the target is idle or lost."""
        newest = self._view.newest
        header = (newest.stamp, newest.frame_id) if target and self.single and newest else self._header
        if header is None:
            return []
        state = self.single.blind() if target and self.single else None
        return [
            self._issue(Result(Tracks.empty(header[0] / SECOND), *header, target=state, stale=True, partial=partial))
        ]
