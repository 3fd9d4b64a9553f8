"""Turns true boxes into what a detector might have reported."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit, ndtri

from hdst_tracker_ros.boxes import area, centres, from_centres, intersection
from hdst_tracker_ros.io.rows import BOX, CLASS, FRAME, ID, SCORE


@dataclass(frozen=True)
class Detector:
    """One kind of detector. Errors are fractions of the box's size, and rates are for each true box."""

    jitter: float = 0.02
    """Error of the centre that is new in every frame."""
    drift: float = 0.03
    """Error of the centre that lasts."""
    drift_time: float = 0.3
    size_error: float = 1.3
    """Error of the size, relative to the centre's."""
    isotropy: float = 0.0
    """0 scales errors by each side of the box, 1 by its diagonal."""
    pixel_error: float = 0.3
    unevenness: float = 0.3
    """How much larger the errors are on hard objects."""
    blinks: float = 0.03
    """Misses of one frame."""
    misses: float = 0.06
    """Misses that last."""
    miss_time: float = 0.3
    occlusion: float = 1.0
    """How much harder an object is when a nearer one covers it."""
    smallness: float = 0.5
    """How much harder small objects are."""
    score: float = 1.2
    """The logit of a usual true box's score."""
    score_spread: float = 0.6
    score_tail: float = 0.0
    """How much further the scores of the hardest objects fall."""
    score_jitter: float = 0.3
    false_score: float = -0.7
    """The logit of a usual false box's score."""
    flashes: float = 0.02
    """False boxes of one frame."""
    ghosts: float = 0.03
    """False boxes that last."""
    duplicates: float = 0.02
    """Lasting second boxes on or beside a true object."""
    false_time: float = 0.4
    threshold: float = 0.1
    confusion: float = 0.03
    """Boxes with the wrong class."""

    @classmethod
    def perfect(cls) -> Detector:
        errors = ("jitter", "drift", "pixel_error", "blinks", "misses", "flashes", "ghosts", "duplicates", "confusion")
        return cls(**dict.fromkeys((*errors, "score_spread", "score_jitter"), 0.0), score=12.0)

    @classmethod
    def random(cls, rng: np.random.Generator) -> Detector:
        """Any detector: perfect, erring afresh in every frame, with lasting errors, or with a long low-score tail."""

        def between(low: float, high: float) -> float:
            return float(np.exp(rng.uniform(np.log(low), np.log(high))))

        def sometimes(value: float, chance: float = 0.6) -> float:
            return value if rng.random() < chance else 0.0

        kind = rng.choice(["perfect", "white", "lasting", "tail"], p=[0.08, 0.22, 0.43, 0.27])
        if kind == "perfect":
            return cls.perfect()
        white, tail = kind == "white", kind == "tail"
        score = rng.uniform(0.8 if tail else 0.3, 2.6)
        return cls(
            jitter=(rng.uniform(0.03, 0.13) if white else between(0.005, 0.05)),
            drift=sometimes(between(0.005, 0.04), 0.25) if white else between(0.015, 0.08),
            drift_time=between(0.05, 0.8),
            size_error=rng.uniform(0.4, 1.2) if white else rng.uniform(0.7, 2.0),
            isotropy=float(rng.random() < (0.75 if white else 0.25)),
            pixel_error=sometimes(between(0.1, 1.0)),
            unevenness=sometimes(rng.uniform(0.1, 0.5), 0.9 if tail else 0.2 if white else 0.5),
            blinks=rng.uniform(0.02, 0.25) if white else sometimes(between(0.003, 0.08)),
            misses=sometimes(between(0.01, 0.1), 0.25) if white else between(0.02 if tail else 0.04, 0.3),
            miss_time=between(0.08, 1.2),
            occlusion=sometimes(rng.uniform(0.5, 3.0), 1.0 if tail else 0.5),
            smallness=sometimes(rng.uniform(0.2, 1.2)),
            score=score,
            score_spread=rng.uniform(0.3, 1.0) if tail else sometimes(rng.uniform(0.2, 1.0), 0.3 if white else 0.85),
            score_tail=rng.uniform(0.5, 2.5) if tail else sometimes(rng.uniform(0.2, 1.5), 0.0 if white else 0.3),
            score_jitter=rng.uniform(0.4, 1.2) if white else between(0.1, 0.8),
            false_score=rng.uniform(-4.2, -2.2) if tail else score - rng.uniform(0.5, 3.0),
            flashes=rng.uniform(0.02, 0.2) if white else sometimes(between(0.005, 0.15)),
            ghosts=between(0.1, 1.2) if tail else sometimes(between(0.015, 0.2), 0.2 if white else 0.9),
            duplicates=between(0.1, 1.0) if tail else sometimes(between(0.005, 0.12), 0.2 if white else 0.5),
            false_time=between(0.2, 8.0) if tail else between(0.1, 2.0),
            threshold=between(0.01, 0.1) if tail else float(rng.choice([0.01, 0.1, 0.1, 0.25, 0.4])),
            confusion=sometimes(between(0.01, 0.2), 0.3 if white else 0.8),
        )

    def detect(
        self, truth: np.ndarray, frame_rate: float, image_size: tuple[int, int], rng: np.random.Generator
    ) -> np.ndarray:
        """Rows of frame, id, x, y, w, h, score, class, like `truth`'s. False objects have negative ids."""
        if not len(truth):
            return truth.copy()
        truth = truth[np.lexsort((truth[:, FRAME], truth[:, ID]))]
        rows = np.concatenate(
            [self._true_rows(truth, frame_rate, rng), self._false_rows(truth, frame_rate, image_size, rng)]
        )
        rows = rows[(rows[:, SCORE] >= self.threshold) & (intersection(rows[:, BOX], np.r_[0, 0, image_size]) > 0)]
        confused = rng.random(len(rows)) < self.confusion
        rows[confused, CLASS] = rng.choice(truth[:, CLASS], int(confused.sum()))
        return rows[np.lexsort((rng.random(len(rows)), rows[:, FRAME]))]

    def _true_rows(self, truth: np.ndarray, frame_rate: float, rng: np.random.Generator) -> np.ndarray:
        count = len(truth)
        log_side = np.log(area(truth[:, BOX])) / 2
        handicap = self.smallness * (np.median(log_side) - log_side) + self.occlusion * covered(truth) ** 2
        hardness = _standard(handicap + lasting(count, 0.5 * frame_rate, rng) + _per_id(truth, rng) * 0.6)
        # Some detectors lose the objects that they score low; others lose any object for a while.
        link = rng.random()
        if rng.random() < 0.5:
            missed = _standard(link * hardness + lasting(count, 2 * self.miss_time * frame_rate, rng))
            missed = missed > -ndtri(self.misses)
        else:
            chance = self.misses * np.exp(link * hardness - link**2 / 2)
            missed = spells(chance, max(self.miss_time * frame_rate, 1), rng)
        rows = truth.copy()
        rows[:, BOX] = self._misplace(truth[:, BOX], np.exp(self.unevenness * hardness), frame_rate, rng)
        doubt = self.score_spread * hardness + self.score_tail * np.maximum(hardness, 0)
        rows[:, SCORE] = expit(self.score - doubt + self.score_jitter * rng.normal(size=count))
        return rows[~missed & (rng.random(count) >= self.blinks)]

    def _false_rows(
        self, truth: np.ndarray, frame_rate: float, image_size: tuple[int, int], rng: np.random.Generator
    ) -> np.ndarray:
        """Each false object borrows a stretch of a true one's path, so that it moves with the camera."""
        life, path = max(self.false_time * frame_rate, 1), len(truth) / len(np.unique(truth[:, ID]))
        births = 1 / life + 1 / path  # A false object also ends with its path.
        counts = rng.poisson(np.array([self.flashes, self.ghosts * births, self.duplicates * births]) * len(truth))
        kind = np.repeat(np.arange(3), counts)
        if not len(kind):
            return truth[:0]
        first = rng.integers(len(truth), size=len(kind))
        from_start = (kind > 0) & (rng.random(len(kind)) < 1 / (path * births))
        first = np.where(from_start, np.searchsorted(truth[:, ID], truth[first, ID]), first)
        end = np.searchsorted(truth[:, ID], truth[first, ID], side="right")
        length = np.minimum(np.where(kind == 0, 1, rng.geometric(1 / life, len(kind))), end - first)
        owner = np.repeat(np.arange(len(kind)), length)
        rows = truth[first[owner] + np.arange(len(owner)) - (np.cumsum(length) - length)[owner]]

        start, size = centres(truth[first, BOX]), truth[first, 4:6]
        duplicate = (kind == 2)[:, None]
        anywhere = ~duplicate & (rng.random((len(kind), 1)) < rng.uniform(0.2, 1.3))
        offset = rng.normal(size=size.shape) * size * np.where(duplicate, [0.3, 0.15], [3.0, 1.0])
        offset = np.where(anywhere, rng.random(size.shape) * image_size - start, offset)
        stretch = np.exp(rng.normal(size=size.shape) * 0.2 + rng.normal(size=(len(kind), 1)) * 0.2)
        still = (anywhere & (rng.random((len(kind), 1)) < rng.uniform(-0.3, 1.0)))[owner]
        centre = np.where(still, start[owner], centres(rows[:, BOX])) + offset[owner]
        boxes = from_centres(centre, rows[:, 4:6] * stretch[owner])

        rows[:, BOX] = self._misplace(boxes, np.full(len(rows), np.exp(2 * self.unevenness)), frame_rate, rng)
        spread = rng.normal(size=len(kind))[owner] * 0.8 + lasting(len(rows), 0.2 * frame_rate, rng) * 0.6
        logit = (
            self.false_score
            + max(self.score_spread + self.score_tail / 3, 0.4) * spread
            + self.score_jitter * rng.normal(size=len(rows))
        )
        rows[:, ID], rows[:, SCORE] = -1 - owner, expit(logit)
        return rows[rng.random(len(rows)) >= rng.uniform(-0.2, 0.4)]

    def _misplace(self, boxes: np.ndarray, gain: np.ndarray, frame_rate: float, rng: np.random.Generator) -> np.ndarray:
        size = boxes[:, 2:]
        slow = np.stack([lasting(len(boxes), self.drift_time * frame_rate, rng) for _ in range(4)], axis=1)
        error = (self.jitter * rng.normal(size=boxes.shape) + self.drift * slow) * gain[:, None]
        error += self.pixel_error * rng.normal(size=boxes.shape) / np.tile(np.maximum(size, 4), 2)
        scale = size + self.isotropy * (np.hypot(*size.T)[:, None] - size)
        return from_centres(centres(boxes) + error[:, :2] * scale, size * np.exp(self.size_error * error[:, 2:]))


def lasting(count: int, steps: float, rng: np.random.Generator) -> np.ndarray:
    """Noise of unit variance that forgets its past in about `steps` samples."""
    keep = np.exp(-1 / steps)
    return lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.normal(size=count), zi=[keep * rng.normal()])[0]


def covered(rows: np.ndarray) -> np.ndarray:
    """The largest share of each box that one nearer box hides. Nearer boxes end lower in the image."""
    share = np.zeros(len(rows))
    order = np.argsort(rows[:, FRAME], kind="stable")
    for index in np.split(order, np.flatnonzero(np.diff(rows[order, FRAME])) + 1):
        boxes = rows[index, BOX]
        foot = boxes[:, 1] + boxes[:, 3]
        share[index] = (intersection(boxes[:, None], boxes) * (foot > foot[:, None])).max(axis=1) / area(boxes)
    return share


def spells(share: np.ndarray, length: float, rng: np.random.Generator) -> np.ndarray:
    """Runs of true, `length` long on average, that cover about `share` of the samples."""
    index = np.arange(len(share))
    ends = np.where(rng.random(len(share)) < share / length, index + rng.geometric(1 / length, len(share)), 0)
    return np.maximum.accumulate(ends) > index


def _per_id(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    ids, index = np.unique(rows[:, ID], return_inverse=True)
    return rng.normal(size=len(ids))[index]


def _standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / max(values.std(), 0.5)
