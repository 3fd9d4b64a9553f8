"""Looks for training sequences that have no frames: the extractor's embeddings of real and drawn objects."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hdst_tracker_ros.boxes import area, intersection, iou
from hdst_tracker_ros.hdst.looks import Looks
from hdst_tracker_ros.training.portraits import MOMENTS, Portraits

Dresser = Callable[[float, np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""From a time, detections' boxes and identities, and the true boxes, to the detections' embeddings."""

BOX_ERRORS = (0.0, 0.04, 0.08, 0.16)


@dataclass(frozen=True)
class Wardrobe:
    embeddings: np.ndarray
    """(objects, moments, box errors, d): each object at a few moments, cropped with each of BOX_ERRORS."""

    @classmethod
    def of(cls, portraits: Portraits, looks: Looks, most: int) -> Wardrobe:
        rng = np.random.default_rng(0)
        moments, sizes = (grid.ravel() for grid in np.meshgrid(np.arange(MOMENTS), BOX_ERRORS, indexing="ij"))
        embeddings = []
        for row in rng.permutation(len(portraits.objects))[:most]:
            errors = rng.normal(size=(len(sizes), 4)) * sizes[:, None]
            embeddings.append(looks.embed(portraits.crop(np.full(len(sizes), row), moments, errors, looks.crop)))
        return cls(np.reshape(embeddings, (len(embeddings), MOMENTS, len(BOX_ERRORS), -1)))

    def dresser(self, identities: int, rng: np.random.Generator) -> Dresser:
        """Give each identity an object. The objects of one scene resemble each other, at times closely."""
        objects, moments, _, size = self.embeddings.shape
        first = self.embeddings[:, 0, 0]
        pool = np.argsort(-first @ first[rng.integers(objects)])[: int(objects ** rng.uniform(0.35, 1.0)) + 1]
        worn, phase = rng.choice(pool, identities), rng.uniform(0, moments, identities)
        pace, noise = np.exp(rng.uniform(-1.0, 1.5)), rng.uniform(0.0, 0.3) / np.sqrt(size)
        # Real crops also change for reasons that no box shows: a pole, a tree, a shadow, another side of the object.
        intruders = first[rng.choice(pool, identities)] + first[rng.integers(objects, size=identities)]
        intruders /= np.linalg.norm(intruders, axis=1, keepdims=True)
        glitches = rng.uniform(0.005, 0.06)
        speeds = np.exp(rng.uniform(-1.0, 2.5, (identities, 3)))
        phases = rng.uniform(0, 2 * np.pi, (identities, 3))
        calm = rng.uniform(-0.7, 2.5, identities) + rng.uniform(-0.5, 1)

        def look(who: np.ndarray, time: float, error: np.ndarray) -> np.ndarray:
            moment, share = np.divmod(phase[who] + pace * time, 1)
            earlier, later = (self.embeddings[worn[who], (moment.astype(int) + on) % moments, error] for on in (0, 1))
            own = earlier + share[:, None] * (later - earlier)
            intrusion = (
                np.sin(speeds[who] * time + phases[who]).sum(axis=1) - calm[who] + 0.2 * rng.normal(size=len(who))
            )
            share = np.maximum(0.7 * intrusion, 1 - rng.random(len(who)) / glitches).clip(0, 1)
            return own + share[:, None] * (intruders[who] - own)

        def dress(time: float, boxes: np.ndarray, labels: np.ndarray, truth: np.ndarray) -> np.ndarray:
            present = np.flatnonzero(~np.isnan(truth[:, 0]))
            truth, own = truth[present], labels[:, None] == present
            overlap = iou(boxes[:, None], truth)
            fit = (overlap * own).sum(axis=1)
            # False boxes must look no less steady than true ones: real ones are on real things.
            fit = np.where(fit > 0, fit, rng.choice(fit[fit > 0] if fit.any() else [0.8], len(fit)))
            error = np.digitize(1 - fit + rng.normal(0, 0.05, len(fit)), (0.07, 0.2, 0.35))
            # A crop shows whatever stands in front of its object.
            in_front = truth[:, 1] + truth[:, 3] > (boxes[:, 1] + boxes[:, 3])[:, None]
            in_front |= (overlap > 0.3) & ~own.any(axis=1)[:, None]  # A duplicate shows the object that it doubles.
            shown = intersection(boxes[:, None], truth) / area(boxes)[:, None] * np.where(in_front, 0.9, 0.2) * ~own
            looks = look(labels, time, error) * np.maximum(1 - shown.sum(axis=1), 0.1)[:, None]
            looks += shown @ look(present, time, np.full(len(present), len(BOX_ERRORS) - 1))
            looks += noise * rng.normal(size=looks.shape)
            return (looks / np.linalg.norm(looks, axis=1, keepdims=True)).astype(np.float32)

        return dress
