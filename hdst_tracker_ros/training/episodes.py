"""Short flights to train on: a stretch of a clip at some frame rate, through some camera, detector and sensors."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import expit, logit

from hdst_tracker_ros.boxes import centres, from_centres, iou
from hdst_tracker_ros.config import HdstConfig
from hdst_tracker_ros.hdst.frame import Frame
from hdst_tracker_ros.io.rows import BOX, CLASS, FRAME, ID, SCORE, as_detections
from hdst_tracker_ros.io.sequence import by_frame
from hdst_tracker_ros.motion.camera import Camera
from hdst_tracker_ros.motion.ego import FlowPoints
from hdst_tracker_ros.motion.flow import Warp
from hdst_tracker_ros.motion.gyro import Turn
from hdst_tracker_ros.simulation.attitude import generated_rotations
from hdst_tracker_ros.simulation.detector import Detector, lasting, spells
from hdst_tracker_ros.simulation.shaken import turn_rows
from hdst_tracker_ros.training.clips import SAME_OBJECT, Clip, best_pairs
from hdst_tracker_ros.training.wardrobe import Wardrobe

RATES = {30.0: 0.46, 15.0: 0.12, 10.0: 0.12, 7.5: 0.06, 5.0: 0.2, 3.0: 0.04}
"""Frame rates, and how often each is drawn."""
REAL_SHARE, RETOLD_SHARE = 0.2, 0.08
"""Episodes with real detections; and with simulated ones on the same scenes, against learning those by heart."""
MOST_OBJECTS = 70


@dataclass(frozen=True)
class Episode:
    frames: list[Frame]
    labels: list[np.ndarray]
    """For each detection its identity: first the true objects, then the false ones."""
    truth: np.ndarray
    """(frames, true objects, 4) boxes, NaN while absent."""
    identities: int


def draw_episode(clips: list[Clip], wardrobe: Wardrobe, rng: np.random.Generator) -> Episode:
    while True:
        clip, real = _draw_clip(clips, rng)
        picks, times = _draw_times(clip, rng)
        rate = 1 / float(np.median(np.diff(times))) if len(times) > 1 else clip.frame_rate
        camera, rotations, mirror = _draw_camera(clip, times, rng)
        film = partial(_film, picks=picks, camera=camera, rotations=rotations, mirror=mirror, clip=clip)
        truth = film(clip.truth)
        if not real:
            truth = _hide(_thin(truth, len(picks), rng), rate, rng)
            truth = _cut_at_edges(truth, camera.size) if rng.random() < 0.85 else truth
        if len(truth):
            break
    if real:
        assert clip.detections is not None
        detections = _harden(film(clip.detections), rng)
    else:
        detections = Detector.random(rng).detect(truth, rate, camera.size, rng)
    truth, detections = _doubt(truth, detections, rng), _rescore(detections, real, rng)
    if rng.random() < 0.05:  # The detector stalls.
        start = rng.integers(len(times))
        detections = detections[(detections[:, FRAME] <= start) | (detections[:, FRAME] > start + rng.integers(1, 8))]

    true_ids, truth[:, ID] = np.unique(truth[:, ID], return_inverse=True)
    boxes = np.full((len(times), len(true_ids), 4), np.nan)
    boxes[truth[:, FRAME].astype(int) - 1, truth[:, ID].astype(int)] = truth[:, BOX]
    known = np.isin(detections[:, ID], true_ids)
    detections[known, ID] = np.searchsorted(true_ids, detections[known, ID])
    false_ids, false_labels = np.unique(detections[~known, ID], return_inverse=True)
    detections[~known, ID] = len(true_ids) + false_labels

    dress = wardrobe.dresser(len(true_ids) + len(false_ids), rng) if rng.random() < 0.45 else None
    has_flow = rng.random() < (0.8 if dress else 0.08)
    turns = (
        _draw_turns(camera, rotations, times, rng)
        if rng.random() < (0.5 if rotations.std(axis=0).any() else 0.1)
        else [None] * len(times)
    )
    size = camera.size if dress or rng.random() < 0.9 else None
    frames, labels = [], []
    for index, rows in enumerate(by_frame(detections, len(times))):
        label = rows[:, ID].astype(np.int64)
        looks = dress(times[index], rows[:, BOX], label, boxes[index]) if dress and len(rows) else None
        flow = _flow(boxes[index - 1], boxes[index], camera.size, rng) if has_flow and index else None
        frames.append(Frame(times[index], as_detections(rows), size, looks, turns[index], flow))
        labels.append(_adopt(label, rows[:, BOX], boxes[index]))
    return Episode(frames, labels, boxes, len(true_ids) + len(false_ids))


def _draw_clip(clips: list[Clip], rng: np.random.Generator) -> tuple[Clip, bool]:
    """A clip, and whether to use its own detections."""
    detected, plain = ([clip for clip in clips if (clip.detections is None) == bare] for bare in (False, True))
    draw = rng.random()
    if detected and (draw < REAL_SHARE + RETOLD_SHARE or not plain):
        # A fast clip can be played at more rates.
        pool, weights = detected, np.array([np.sqrt(len(clip.truth)) * clip.frame_rate for clip in detected])
    else:
        # Clips with many classes have people and cycles among their cars, and are the hard ones.
        pool, weights = plain, np.array([len(np.unique(clip.truth[::20, CLASS])) + 0.5 for clip in plain])
    return pool[rng.choice(len(pool), p=weights / weights.sum())], pool is detected and draw < REAL_SHARE


def _draw_times(clip: Clip, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The clip's frames to use, in order, and their times."""
    stride = max(round(clip.frame_rate / rng.choice(list(RATES), p=list(RATES.values()))), 1)
    count = rng.integers(60, 400 if rng.random() < 0.15 else 160) if stride == 1 else rng.integers(30, 90)
    steps = stride * (rng.geometric(0.75, count) if rng.random() < 0.1 else np.ones(count, dtype=int))
    offsets = np.cumsum(steps) - steps[0]
    offsets = offsets[offsets < clip.length]
    picks = 1 + rng.integers(clip.length - offsets[-1]) + offsets
    if rng.random() < 0.5:
        picks = picks[0] + picks[-1] - picks
    return picks, offsets / clip.frame_rate * np.exp(rng.normal(0, 0.2))


def _draw_camera(clip: Clip, times: np.ndarray, rng: np.random.Generator) -> tuple[Camera, np.ndarray, bool]:
    scale = np.exp(rng.uniform(-0.6, 0.7))
    size = (max(round(clip.image_size[0] * scale), 1), max(round(clip.image_size[1] * scale), 1))
    vigour = np.exp(rng.uniform(np.log(0.04), np.log(2.0))) if rng.random() < 0.45 else 0.0
    rotations = generated_rotations(times, int(rng.integers(2**31)), vigour)
    if rng.random() < 0.15:  # The drone yaws while it looks down.
        angles = rng.uniform(0.1, 0.7) * np.sin(rng.uniform(0.3, 1.0) * times + rng.uniform(0, 2 * np.pi))
        rotations = rotations @ Rotation.from_rotvec(angles[:, None] * [0, 0, 1]).as_matrix()
    return Camera.pinhole(size, size[0] * rng.uniform(0.5, 1.0)), rotations, rng.random() < 0.5


def _film(
    rows: np.ndarray, picks: np.ndarray, camera: Camera, rotations: np.ndarray, mirror: bool, clip: Clip
) -> np.ndarray:
    position = np.zeros(clip.length + 1)
    position[picks] = np.arange(1, len(picks) + 1)
    rows = rows[position[rows[:, FRAME].astype(int)] > 0]
    rows[:, FRAME] = position[rows[:, FRAME].astype(int)]
    rows[:, BOX] *= camera.size[0] / clip.image_size[0]
    if mirror:
        rows[:, 2] = camera.size[0] - rows[:, 2] - rows[:, 4]
    return turn_rows(rows[np.argsort(rows[:, FRAME], kind="stable")], camera, rotations)


def _thin(truth: np.ndarray, frames: int, rng: np.random.Generator) -> np.ndarray:
    """Keep a few objects, or a crowd's neighbourhood, or all."""
    ids, first = np.unique(truth[:, ID], return_index=True)
    if not len(ids):
        return truth
    few = rng.random() < 0.2
    share = (rng.uniform(1, 10) if few else MOST_OBJECTS) * frames / len(truth)
    starts = centres(truth[first, BOX])
    order = np.argsort(np.linalg.norm(starts - rng.choice(starts), axis=1))
    if few and rng.random() < 0.6:
        order = rng.permutation(order)
    return truth[np.isin(truth[:, ID], ids[order[: int(np.ceil(share * len(ids)))]])]


def _hide(truth: np.ndarray, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Objects pass under trees and bridges, where neither the detector nor the labels have them."""
    truth = truth[np.lexsort((truth[:, FRAME], truth[:, ID]))]
    return truth[~spells(np.full(len(truth), rng.uniform(-0.05, 0.08)), max(1.2 * rate, 1), rng)]


def _doubt(truth: np.ndarray, detections: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The truth without most of the objects that only ever score far below the usual, whose boxes thus become false.

    A real detector's faint boxes can last and move just like objects, and are right about as often as they score.
    """
    found = detections[detections[:, ID] >= 0]
    if not len(found):
        return truth
    ids, index = np.unique(found[:, ID], return_inverse=True)
    scores = np.maximum(found[:, SCORE], 1e-3)
    own, usual = np.bincount(index, scores**2) / np.bincount(index, scores), (scores**3).sum() / (scores**2).sum()
    return truth[~np.isin(truth[:, ID], ids[rng.random(len(ids)) > (own / (0.8 * usual)) ** 1.5])]


def _cut_at_edges(rows: np.ndarray, image_size: tuple[int, int]) -> np.ndarray:
    low = np.maximum(rows[:, 2:4], 0)
    rows[:, 4:6], rows[:, 2:4] = np.minimum(rows[:, 2:4] + rows[:, 4:6], image_size) - low, low
    return rows[rows[:, 4:6].min(axis=1) > 1]


def _harden(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Real detections as another scene would give them: some objects are harder to see, and some false ones absent.

    Otherwise the few real clips are learnt by heart, down to which faint box is whose.
    """
    rows = rows[np.lexsort((rows[:, FRAME], rows[:, ID]))]
    ids, index = np.unique(rows[:, ID], return_inverse=True)
    hardness = (rng.exponential(1.5, len(ids)) * (rng.random(len(ids)) < rng.uniform(0, 0.6)))[index]
    hardness *= np.maximum(1 + 0.5 * lasting(len(rows), 10, rng), 0) * (rows[:, ID] >= 0)
    rows[:, SCORE] = expit(
        logit(rows[:, SCORE].clip(1e-3, 1 - 1e-3)) - hardness * (1 + 0.2 * rng.normal(size=len(rows)))
    )
    errors = rng.normal(size=(len(rows), 4)) * (0.01 * np.minimum(hardness, 4) + rng.uniform(0, 0.015))[:, None]
    size = rows[:, 4:6]
    rows[:, BOX] = from_centres(centres(rows[:, BOX]) + errors[:, :2] * size, size * np.exp(errors[:, 2:]))
    kept = (ids >= 0) | (rng.random(len(ids)) < rng.uniform(0.4, 1.3))
    rows = rows[kept[index] & (rows[:, SCORE] > 0.01)]
    return rows[np.argsort(rows[:, FRAME], kind="stable")]


def _rescore(rows: np.ndarray, real: bool, rng: np.random.Generator) -> np.ndarray:
    """Detectors differ in their scale of scores and their threshold, and some give no score or class."""
    if real and rng.random() < 0.2:
        rows = rows[rows[:, SCORE] > rng.uniform(0.2, 0.5)]
    if rng.random() < (0.4 if real else 0.2):
        logits = logit(rows[:, SCORE].clip(1e-3, 1 - 1e-3))
        rows[:, SCORE] = expit(logits * rng.uniform(0.6, 1.3) + rng.uniform(-1.5, 0.7))
    elif rng.random() < 0.03:
        rows = rows[rows[:, SCORE] > 0.4]
        rows[:, SCORE] = 1
    if rng.random() < 0.12:
        rows[:, CLASS] = 0
    return rows[rows[:, SCORE] >= HdstConfig().min_score] if rng.random() < 0.9 else rows


def _adopt(labels: np.ndarray, boxes: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """A false box on an object that was missed is that object's detection."""
    false = np.flatnonzero(labels >= len(truth))
    missed = ~np.isnan(truth[:, 0])
    missed[labels[labels < len(truth)]] = False
    if len(false) and missed.any():
        overlap = iou(boxes[false, None], truth[missed])
        rows, columns = best_pairs(overlap * (overlap > SAME_OBJECT))
        labels[false[rows]] = np.flatnonzero(missed)[columns]
    return labels


def _draw_turns(
    camera: Camera, rotations: np.ndarray, times: np.ndarray, rng: np.random.Generator
) -> list[Warp | None]:
    """What a gyro says of the added shake. One in ten is mounted wrongly."""
    vectors = Rotation.from_matrix(rotations.transpose(0, 2, 1) @ np.roll(rotations, 1, axis=0)).as_rotvec()
    mounting = Rotation.from_rotvec(rng.normal(size=3) * (1.5 if rng.random() < 0.1 else 0.01))
    turns = Rotation.from_rotvec(mounting.apply(vectors) + rng.normal(size=3) * 5e-4).as_matrix()
    return [None, *map(partial(Turn, camera), turns[1:], times, times[1:])]


def _flow(before: np.ndarray, after: np.ndarray, size: tuple[int, int], rng: np.random.Generator) -> FlowPoints | None:
    """There are no frames, so the objects that move alike stand in for the ground."""
    both = ~np.isnan(before[:, 0] + after[:, 0])
    if both.sum() < 8:
        return None
    start, end, error = centres(before[both]), centres(after[both]), size[0] / 2000
    motion = cv2.estimateAffinePartial2D(start, end, method=cv2.LMEDS)[0]
    if motion is None:
        return None
    points = rng.random((30, 2)) * size
    noise = error * (rng.normal(size=points.shape) + 0.5 * rng.normal(size=2))
    return FlowPoints(points, points @ motion[:, :2].T + motion[:, 2] + noise, error)
