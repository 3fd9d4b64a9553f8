"""The gyro's bias, learnt in flight from how the scene really moved."""

from __future__ import annotations

import numpy as np

from hdst_tracker_ros.motion.parallax import small_rotation

LARGEST = 0.15
"""Rad/s from the initial bias. A larger disagreement is a wrong mounting or a gimbal, not a bias."""
INITIAL_SIGMA = 0.04
DRIFT = 5e-4
"""Rad/s in a square-root second."""
LEAST_ERROR = 0.01
"""Rad/s. No single measurement is believed more than this, which keeps the estimate slow."""
RATE_ERROR = 0.04
"""The share of a turn that small errors of mounting, timing and focal length add to a measurement."""
ROUGHEST_DRIFT = 0.006
"""Rad/s. With more noise than this in a cell's mean, slow travel over flat ground passes for a turn, and
only the turn about the line of sight is learnt."""
FEWEST_CELLS = 16


class BiasFilter:
    """A Kalman filter on the bias in the IMU's frame, in rad/s."""

    def __init__(self, initial: np.ndarray) -> None:
        self._initial = initial
        self._doubt = 0.0
        self.value = initial.copy()
        self.covariance = np.eye(3) * INITIAL_SIGMA**2

    def update(self, rays: np.ndarray, drifts: np.ndarray, cells: np.ndarray, rate: float, duration: float) -> None:
        """Learn from `duration` seconds of frames, over which the camera turned at a net `rate` in rad/s.

        `rays` (n, 3) are where the gyro put points, and `drifts` (n, 3) how fast they really moved from there, both in
        the IMU's frame. `cells` (n,) number the parts of the image that they are in. A single frame cannot tell
        a slow turn from travel over flat ground; each cell's mean over many frames can.
        """
        self.covariance = self.covariance + np.eye(3) * DRIFT**2 * duration
        rays, drifts = _cell_means(rays, drifts, cells)
        if len(rays) < FEWEST_CELLS:
            return
        # A gyro that reads too high turns the scene back too far, so what is left over has the bias's sign.
        fit = small_rotation(rays, drifts, noise=0.001, expected=2 * INITIAL_SIGMA)
        error = np.linalg.inv(fit.information + np.eye(3) * 1e-3)
        error += np.eye(3) * (LEAST_ERROR**2 + (RATE_ERROR * rate) ** 2)
        if fit.noise > ROUGHEST_DRIFT + 0.07 * min(fit.parallax, float(np.median(np.linalg.norm(drifts, axis=1)))):
            axis = rays.sum(axis=0) / np.linalg.norm(rays.sum(axis=0))
            error += 100 * (np.eye(3) - np.outer(axis, axis))

        total = self.value + fit.rotation - self._initial
        impossible = total @ np.linalg.solve(error * 9 + np.eye(3) * LARGEST**2, total) > 1
        self._doubt = 0.9 * self._doubt + impossible
        if self._doubt > 2:
            self.value, self.covariance = self._initial.copy(), np.eye(3) * INITIAL_SIGMA**2
        if self._doubt > 0.6:
            return

        surprise = fit.rotation @ np.linalg.solve(self.covariance + error, fit.rotation)
        gain = self.covariance @ np.linalg.inv(self.covariance + error * max(1, surprise / 4))
        change = self.value + gain @ fit.rotation - self._initial
        self.value = self._initial + change * LARGEST / max(float(np.linalg.norm(change)), LARGEST)
        self.covariance = self.covariance - gain @ self.covariance


def _cell_means(rays: np.ndarray, drifts: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A robust mean of each cell that had points in most frames."""
    counts = np.bincount(cells)
    values, weights = np.vstack([rays.T, drifts.T]), np.ones(len(cells))
    for _ in range(3):
        totals = np.maximum(np.bincount(cells, weights), 1e-12)
        means = np.array([np.bincount(cells, row * weights) for row in values]) / totals
        misses = ((values[3:] - means[3:, cells]) ** 2).sum(axis=0)
        weights = 1 / (1 + misses / (6 * np.median(misses) + 1e-12))
    means = means[:, counts >= np.median(counts[counts > 0]) / 2].T
    return means[:, :3] / np.linalg.norm(means[:, :3], axis=1, keepdims=True), means[:, 3:]
