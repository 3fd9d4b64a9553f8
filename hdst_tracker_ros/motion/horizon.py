"""How far the camera leans from the way that it usually hangs."""

from __future__ import annotations

import cmath
import math

import cv2
import numpy as np

from hdst_tracker_ros.motion.field import as_complex
from hdst_tracker_ros.motion.gyro import Turn

MEMORY = 12.0
"""Seconds in which a lean is forgotten, and with it the gyro's drift."""
SAMPLES = 4000
"""The accelerometer's mean over about this many is the usual vertical."""
STEEPEST = 0.6
"""Radians. No greater roll is reported."""
_IMAGE_UP = np.array([0.0, -1.0, 0.0])
_STEP = np.array([[0, 0], [0, 1]])


class Horizon:
    """A turn about the vertical is no lean. Without an accelerometer, the vertical is taken to be the image's."""

    def __init__(self) -> None:
        self._force = np.zeros(3)
        self._stray = np.zeros(3)

    def add(self, acceleration: np.ndarray) -> None:
        """Take a sample in the IMU's frame, gravity included."""
        if math.hypot(*acceleration.tolist()) < 1e3:
            self._force += acceleration - self._force / SAMPLES

    def reset(self) -> None:
        """Take the camera to hang as usual now."""
        self._stray = np.zeros(3)

    def roll(self, turn: Turn, R_camera_from_imu: np.ndarray, pixel: np.ndarray) -> float:
        """Go through a frame's turn. Gives the radians by which an upright thing at the pixel leans clockwise."""
        usual = _unit(R_camera_from_imu @ self._force) if self._force.any() else _IMAGE_UP
        up = turn.R_later_from_earlier @ _unit(usual + self._stray)
        self._stray = (up - usual) * math.exp((turn.start - turn.end) / MEMORY)
        R_level_from_camera = cv2.Rodrigues(np.cross(up, usual))[0]
        top, foot = as_complex(Turn(turn.camera, R_level_from_camera, 0, 0)(pixel + _STEP)).tolist()
        return min(max(cmath.phase(1j * (foot - top).conjugate()), -STEEPEST), STEEPEST)


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / np.sqrt(vector @ vector)
