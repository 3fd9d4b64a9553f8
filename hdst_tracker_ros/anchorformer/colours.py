"""Colour histograms, which outlast a change of viewpoint and are cheap enough to seek over a whole image."""

from __future__ import annotations

import math

import cv2
import numpy as np

from hdst_tracker_ros.anchorformer.target import Sighting
from hdst_tracker_ros.anchorformer.window import sample

CORE, SAMPLES, LEVELS = 0.6, 16, 8
"""The share of each side of the box that is read, at this many points, and the bins of each channel."""
MOST_PIXELS = 30_000
"""That are read in seeking colours."""
_PLACES = np.array([[LEVELS**2, LEVELS, 1]], np.float32)
_SPREAD = np.exp(-0.5 * ((np.arange(LEVELS)[:, None] - np.arange(LEVELS)) / 0.7) ** 2).astype(np.float32)


def colours_of(image: np.ndarray, sighting: Sighting) -> np.ndarray:
    across, down = CORE * sighting.width * sighting.roll, CORE * sighting.height * sighting.roll * 1j
    return _histogram(_bins(sample(image, sighting.centre, across, down, SAMPLES, cv2.BORDER_REPLICATE)))


def likeness(ours: np.ndarray, theirs: np.ndarray) -> float:
    """The Bhattacharyya coefficient."""
    return float(np.sqrt(ours * theirs).sum())


def places_with(colours: np.ndarray, image: np.ndarray, near: Sighting, reach: float) -> list[complex]:
    """Spots of its size, within `reach` pixels of it, that have more of the colours than their surroundings do.

    The strongest and nearest come first.
    """
    x, y, sides = near.centre.real, near.centre.imag, (near.width, near.height)
    left, top = int(max(x - reach, 0)), int(max(y - reach, 0))
    part = image[top : int(y + reach) + 1, left : int(x + reach) + 1]
    step = max(min(sides) / 5, math.sqrt(part.shape[0] * part.shape[1] / MOST_PIXELS), 1)
    if min(part.shape[:2]) < 2 * step:
        return []
    bins = _bins(cv2.resize(part, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_NEAREST))
    chances = (colours / (colours + 2 * _histogram(bins) + 1e-4))[bins]
    inner, outer = ([2 * int(share * side / step) + least for side in sides] for share, least in ((0.35, 1), (1, 3)))
    heat = cv2.blur(chances, inner) - 0.7 * cv2.blur(chances, outer)
    highest = cv2.dilate(heat, np.ones((inner[1] + 4, inner[0] + 4), np.uint8))
    rows, columns = np.nonzero((heat >= highest) & (heat > 0.3 * heat.max() + 1e-6))
    places = complex(left, top) + (columns + 1j * rows) * step
    worth = 3 * np.log(heat[rows, columns]) - 2 * (np.abs(places - near.centre) / reach) ** 2
    return places[np.argsort(-worth, kind="stable")[:30]].tolist()


def _bins(pixels: np.ndarray) -> np.ndarray:
    levels = (pixels // (256 // LEVELS)).astype(np.uint16)
    return cv2.transform(levels, _PLACES if levels.ndim == 3 else _PLACES.sum(keepdims=True))


def _histogram(bins: np.ndarray) -> np.ndarray:
    """Smoothed, so that a small change of light does not move a colour out of its bin."""
    counts = np.bincount(bins.ravel(), minlength=LEVELS**3).reshape([LEVELS] * 3).astype(np.float32)
    for _ in range(3):
        counts = (counts @ _SPREAD).transpose(2, 0, 1)
    return counts.ravel() / counts.sum()
