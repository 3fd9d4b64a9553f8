"""A simulated gyro."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from hdst_tracker_ros.simulation.attitude import Attitude, turn_rates


@dataclass(frozen=True, eq=False)
class Imu:
    rate: float = 200.0
    """Samples a second."""
    noise: float = 0.003
    """The standard deviation of a sample, in rad/s."""
    bias: tuple[float, float, float] = (0.02, 0.02, 0.02)
    """Rad/s about its own axes."""
    R_camera_from_imu: np.ndarray = field(default_factory=lambda: np.eye(3))
    time_offset: float = 0.0
    """The seconds that must be added to its stamps to reach the camera's clock."""

    def measure(self, attitude: Attitude, seconds: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """(n,) true times that cover `seconds`, and the (n, 3) rates that it reports at them."""
        times = np.arange(int(seconds * self.rate) + 2) / self.rate
        rates = turn_rates(attitude, times, 1 / self.rate) @ self.R_camera_from_imu
        return times, rates + self.bias + rng.normal(0, self.noise, rates.shape)
