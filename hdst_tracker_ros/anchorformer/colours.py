"""The target's colours, as a check on the networks before a missing target is taken back."""

from __future__ import annotations

import cv2
import numpy as np

from hdst_tracker_ros.anchorformer.target import Sighting
from hdst_tracker_ros.anchorformer.window import sample

MEMORY, PERIOD = 3.0, 0.2
"""Seconds over which the colours are averaged, and between two samples of them."""
CORE, SAMPLES, LEVELS = 0.6, 16, 8
"""The share of each side of the box that is read, at this many points, and the bins of each channel."""
_SPREAD = np.exp(-0.5 * ((np.arange(LEVELS)[:, None] - np.arange(LEVELS)) / 0.7) ** 2).astype(np.float32)


class Colours:
    def __init__(self, image: np.ndarray, target: Sighting) -> None:
        self._known, self._waited = np.stack([_histogram(image, target)] * 2), 0.0

    def learn(self, image: np.ndarray, target: Sighting, dt: float) -> None:
        self._waited += dt
        if self._waited >= PERIOD:
            self._known[1] += (_histogram(image, target) - self._known[1]) * (self._waited / (self._waited + MEMORY))
            self._waited = 0.0

    def likeness(self, image: np.ndarray, sighting: Sighting) -> float:
        """The Bhattacharyya coefficient with the first colours or the recent ones, whichever is higher."""
        return float(np.sqrt(self._known * _histogram(image, sighting)).sum(axis=1).max())


def _histogram(image: np.ndarray, sighting: Sighting) -> np.ndarray:
    """Of BGR, smoothed so that a small change of light does not move a colour out of its bin."""
    across, down = CORE * sighting.width * sighting.roll, CORE * sighting.height * sighting.roll * 1j
    pixels = sample(image, sighting.centre, across, down, SAMPLES, cv2.BORDER_REPLICATE)
    channels = [0, 1, 2] if pixels.ndim == 3 else [0, 0, 0]
    counts = cv2.calcHist([pixels], channels, None, [LEVELS] * 3, [0, 256] * 3)
    for _ in range(3):
        counts = (counts @ _SPREAD).transpose(2, 0, 1)
    return counts.ravel() / counts.sum()
