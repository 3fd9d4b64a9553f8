"""The gyro's bias, learnt in flight from how the scene really moved."""

from __future__ import annotations

import numpy as np

from hdst_tracker_ros.motion.parallax import small_rotation

LARGEST = 0.15
"""Rad/s from the initial bias. A larger disagreement is a wrong mounting or a gimbal, not a bias."""
INITIAL_SIGMA = 0.04
DRIFT = 5e-4
"""Rad/s in a square-root second."""
LEAST_ERROR = 0.015
"""Rad/s. No single frame is believed more than this, which keeps the estimate slow."""
RATE_ERROR = 0.04
"""The share of a turn that small errors of mounting, timing and focal length add to a measurement."""


class BiasFilter:
    """A Kalman filter on the bias in the IMU's frame, in rad/s."""

    def __init__(self, initial: np.ndarray) -> None:
        self._initial = initial
        self._contradicted = 0.0
        self.value = initial.copy()
        self.covariance = np.eye(3) * INITIAL_SIGMA**2

    def update(
        self, predicted: np.ndarray, seen: np.ndarray, noise: float, duration: float, rate: float, elapsed: float
    ) -> None:
        """Compare (n, 3) unit rays in the IMU's frame: where the gyro put them, and where they were seen.

        `noise` is a ray's error in radians. The frames were `duration` seconds apart, the camera turned at `rate`
        rad/s between them, and the last update was `elapsed` seconds ago.
        """
        self.covariance = self.covariance + np.eye(3) * DRIFT**2 * elapsed
        floor = LEAST_ERROR**2 + (RATE_ERROR * rate) ** 2
        expected = np.sqrt(self.covariance.diagonal().max() + floor) * 2
        rotation, information = small_rotation(predicted, seen, noise, expected * duration)
        # A gyro that reads too high turns the scene back too far, so what is left over has the bias's sign.
        innovation = rotation / duration
        error = np.linalg.inv(information * duration**2 + np.eye(3) * 1e-3) + np.eye(3) * floor

        total = self.value + innovation - self._initial
        impossible = total @ np.linalg.solve(error * 9 + np.eye(3) * LARGEST**2, total) > 1
        self._contradicted += 0.1 * (impossible - self._contradicted)
        if self._contradicted > 0.25:
            self.value, self.covariance = self._initial.copy(), np.eye(3) * INITIAL_SIGMA**2
        if impossible or self._contradicted > 0.12:
            return

        surprise = innovation @ np.linalg.solve(self.covariance + error, innovation)
        gain = self.covariance @ np.linalg.inv(self.covariance + error * max(1, surprise / 4))
        change = self.value + gain @ innovation - self._initial
        self.value = self._initial + change * LARGEST / max(float(np.linalg.norm(change)), LARGEST)
        self.covariance = self.covariance - gain @ self.covariance
