"""Small pictures of incidents, from a second pass over the recording."""

from __future__ import annotations

import base64
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

import cv2
import numpy as np

from hdst_tracker_ros.boxes import centres, intersection
from hdst_tracker_ros.drawing import colour
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.evaluation.incidents import Incident
from hdst_tracker_ros.evaluation.replay.job import Job
from hdst_tracker_ros.evaluation.replay.review import Review
from hdst_tracker_ros.evaluation.replay.tracking import events_of
from hdst_tracker_ros.events import ImageEvent
from hdst_tracker_ros.io.bag import Bag
from hdst_tracker_ros.pipeline.pairing import pair

SIDE = 160
CONTEXT = 3.5
"""A picture is this many times the box's longer side."""
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_GREY, _WHITE = (60, 60, 60), (255, 255, 255)


def pictures(job: Job, review: Review, incidents: list[Incident]) -> list[list[str]]:
    """For each view of each incident, a JPEG in base 64. Boxes are drawn on grey where there is no image."""
    made = [[""] * len(incident.views) for incident in incidents]
    wanted = defaultdict(list)
    for number, incident in enumerate(incidents):
        for view, (frame, box) in enumerate(incident.views):
            wanted[frame].append((number, view, box))
    images = _images(job)
    for frame in range(1, max(wanted, default=0) + 1):
        image, pixels = next(images, None), None
        if frame in wanted and image:
            with suppress(InputError):
                pixels = image.decode()
        for number, view, box in wanted.get(frame, ()):
            picture = _crop(pixels, box, review, frame, incidents[number].ids, labelled=not job.options.one_target)
            jpeg = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 80])[1]
            made[number][view] = base64.b64encode(jpeg.tobytes()).decode()
    return made


def _images(job: Job) -> Iterator[ImageEvent | None]:
    recording = job.recording
    if not (recording.count("image") if isinstance(recording, Bag) else recording.frames):
        return iter(())
    events = events_of(recording, lambda problem: None)
    if job.options.one_target:
        return (event for event in events if isinstance(event, ImageEvent))
    return (frame.image for frame in pair(events, job.options.config.input))


def _crop(
    pixels: np.ndarray | None, box: np.ndarray, review: Review, frame: int, ids: tuple[int, ...], labelled: bool
) -> np.ndarray:
    side = max(CONTEXT * box[2:].max(), 48)
    corner, scale = centres(box) - side / 2, SIDE / side
    picture: np.ndarray = np.full((SIDE, SIDE, 3), _GREY, np.uint8)
    if pixels is not None:
        warp = np.column_stack([np.eye(2), 0.5 - corner]) * scale - [[0, 0, 0.5]]
        picture = cv2.warpAffine(pixels, warp, (SIDE, SIDE), borderValue=_GREY)

    def corners(one: np.ndarray) -> list[int]:
        placed = (np.array([one[:2], one[:2] + one[2:]]) - corner) * scale
        return placed.clip(-9, SIDE + 9).round().astype(int).ravel().tolist()

    if review.truth is not None and (_in_frame(review.truth, frame)[:, 2:6] == box).all(axis=1).any():
        left, top, right, bottom = corners(box)
        cv2.rectangle(picture, (left, top), (right, bottom), _WHITE, 1)
    rows = _in_frame(review.tracks, frame)
    for row in sorted(rows[intersection(rows[:, 2:6], np.r_[corner, side, side]) > 0], key=lambda row: row[1] in ids):
        track_id, (left, top, right, bottom) = int(row[1]), corners(row[2:6])
        ink = colour(track_id)
        cv2.rectangle(picture, (left, top), (right, bottom), ink, 2 if track_id in ids else 1)
        if labelled and track_id in ids:
            (width, height), _ = cv2.getTextSize(str(track_id), _FONT, 0.55, 1)
            x, y = max(left, 0), max(top, height + 4)
            cv2.rectangle(picture, (x, y - height - 4), (x + width + 2, y), ink, cv2.FILLED)
            cv2.putText(picture, str(track_id), (x + 1, y - 2), _FONT, 0.55, (0, 0, 0), 1, cv2.LINE_AA)
    return picture


def _in_frame(rows: np.ndarray, frame: int) -> np.ndarray:
    return rows[bisect_left(rows[:, 0], frame) : bisect_left(rows[:, 0], frame + 1)]
