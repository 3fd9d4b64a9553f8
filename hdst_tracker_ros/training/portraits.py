"""Small pictures of objects at several moments, from real footage and drawn, to train appearance on."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from hdst_tracker_ros.boxes import centres, from_centres
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.hdst.looks import crops
from hdst_tracker_ros.io.sequence import Sequence, by_frame
from hdst_tracker_ros.io.target_sequence import find_target_sequences
from hdst_tracker_ros.simulation.figures import draw_object

MOMENTS, STRIDE = 6, 3
SIDE, MARGIN = 48, 8
"""A portrait is SIDE pixels square, and the object's box leaves MARGIN of them on each side."""
PATCHES, MOST_LABELLED, SCENE = 4, 4, 8

Footage = Iterable[tuple[np.ndarray, np.ndarray]]
"""Each frame, and its rows of id, x, y, w, h."""


@dataclass(frozen=True)
class Portraits:
    pictures: np.ndarray
    """(n, MOMENTS, SIDE, SIDE, 3) BGR. Those of one scene are neighbours."""
    objects: np.ndarray
    """(n,) equal where two rows show one object."""

    def crop(self, rows: np.ndarray, moments: np.ndarray, errors: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """Crops as the tracker takes them, from boxes that are off by `errors` (n, 4) of their size."""
        side = SIDE - 2 * MARGIN
        centre = SIDE / 2 + side * errors[:, :2] + np.outer(np.arange(len(rows)), [0, SIDE])
        column = self.pictures[rows, moments].reshape(-1, SIDE, 3)
        return crops(column, from_centres(centre, side * np.exp(errors[:, 2:])), size)


def single_object_footage(path: Path) -> list[Footage]:
    """Of the labelled single-object sequences at `path`."""
    footage: list[Footage] = [
        zip(sequence.images(), np.insert(sequence.truth[:, None], 0, 0, axis=2), strict=True)
        for sequence in find_target_sequences(path)
        if sequence.truth is not None
    ]
    if not footage:
        raise InputError(f"{path} holds no single-object sequence with true boxes")
    return footage


def sequence_footage(sequences: list[Sequence]) -> list[Footage]:
    """Of the sequences that have frames."""
    return [
        zip(images, [rows[:, 1:6] for rows in by_frame(sequence.truth, sequence.length)], strict=True)
        for sequence in sequences
        if sequence.truth is not None and (images := sequence.images()) is not None
    ]


def gather(footage: list[Footage], drawn: int, rng: np.random.Generator) -> Portraits:
    """The labelled objects and some well-textured patches of the footage, then drawn figures on its ground."""
    pictures: list[np.ndarray] = []
    names: list[tuple[float, ...]] = []
    grounds = [
        cv2.resize(rng.integers(60, 170, (12, 12, 3), dtype=np.uint8), (200, 200), interpolation=cv2.INTER_CUBIC)
    ]
    for source, frames in enumerate(footage):
        moments = islice(frames, 0, None, STRIDE)
        for window in zip(*[moments] * MOMENTS, strict=False):
            images = [image for image, _ in window]
            for name, boxes in [*_labelled([rows for _, rows in window], rng), *_patches(images, rng)]:
                pictures.append(np.array([_portrait(*pair) for pair in zip(images, boxes, strict=True)]))
                names.append((source, -len(names) - 1 if name is None else name))
            top, left = (rng.integers(max(extent - 200, 1)) for extent in images[0].shape[:2])
            grounds.append(cv2.resize(images[0][top : top + 200, left : left + 200], (200, 200)))
    for number in range(drawn):
        if number % SCENE == 0:
            ground, size, elevation = grounds[rng.integers(len(grounds))], rng.uniform(12, 44), rng.uniform(0.3, 1.5)
        pictures.append(_drawn(int(rng.integers(2**31)), ground, size, elevation, rng))
        names.append((-1, number))
    return Portraits(np.array(pictures), np.unique(names, axis=0, return_inverse=True)[1].ravel())


def _labelled(window: list[np.ndarray], rng: np.random.Generator) -> Iterator[tuple[float | None, np.ndarray]]:
    for name in rng.permutation(window[0][:, 0])[:MOST_LABELLED]:
        boxes = np.concatenate([rows[rows[:, 0] == name, 1:] for rows in window])
        if len(boxes) == MOMENTS and np.isfinite(boxes).all() and boxes[:, 2:].min() >= 4:
            yield name, boxes


def _patches(images: list[np.ndarray], rng: np.random.Generator) -> Iterator[tuple[float | None, np.ndarray]]:
    """Things that nobody labelled: corners that optical flow can follow through the window."""
    greys = [cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) for image in images]
    corners = cv2.goodFeaturesToTrack(greys[0], 40, 0.05, 24)
    if corners is None:
        return
    path = [rng.permutation(corners)[:PATCHES]]
    good = np.ones(len(path[0]), dtype=bool)
    for before, after in zip(greys, greys[1:], strict=False):
        points, found, error = cv2.calcOpticalFlowPyrLK(before, after, path[-1], path[-1].copy())
        path.append(points)
        good = good & (found[:, 0] > 0) & (error[:, 0] < 15)
    for points in np.concatenate(path, axis=1)[good]:
        yield None, from_centres(points, np.tile(rng.uniform(10, 40, 2), (MOMENTS, 1)))


def _portrait(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    wider = from_centres(centres(box), box[2:] * SIDE / (SIDE - 2 * MARGIN))
    return crops(image, wider[None], (SIDE, SIDE))[0]


def _drawn(identity: int, ground: np.ndarray, size: float, elevation: float, rng: np.random.Generator) -> np.ndarray:
    """A figure that turns a little and moves over the ground, as a compressed video would show it."""
    heading, turn, place, step = rng.uniform(0, 7), rng.normal(0, 0.1), rng.uniform(60, 90, 2), rng.uniform(-6, 6, 2)
    moments = []
    for moment in range(MOMENTS):
        figure = draw_object(identity, round(size), heading=heading + turn * moment, elevation=elevation)
        (height, width), (left, top) = figure.shape[:2], (place + step * moment).astype(int) - 20
        scene = ground[top : top + height + 40, left : left + width + 40].copy()
        under = scene[20 : 20 + height, 20 : 20 + width]
        under[:] = np.minimum(figure[..., :3] + under * (1 - figure[..., 3:] / 255), 255)
        jpeg = cv2.imencode(".jpg", cv2.GaussianBlur(scene, (3, 3), 0.6), [cv2.IMWRITE_JPEG_QUALITY, 60])[1]
        moments.append(_portrait(np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR)), np.array([20.0, 20, width, height])))
    return np.array(moments)
