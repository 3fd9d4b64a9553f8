"""A Kalman filter on the image motion that no gyro explains, which adapts to how roughly the camera moves."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np

from hdst_tracker_ros.motion.field import SIZE, USUAL, Evidence

CALMEST, ROUGHEST, JOLT = 0.01, 10.0, 5.0
"""Roughness is how much the speed of the image changes in a second, in half-widths a second."""
_FIRST_SPEED = 0.2
_MEMORY = 2.0
_LARGEST_NOISE = 0.05
_SURPRISING = 4.0
"""Innovations of this many times their expected energy mean that the camera has been jolted."""
_LOG_CHANCE_OF_SURPRISE = -3.0
_ADAPTATION = 0.4

_EYE = np.eye(SIZE)
_SHAPE = USUAL**2
_BOXES_SEE = np.hstack([_EYE, _EYE])
_FLOW_SEES = np.hstack([0 * _EYE, _EYE])
_FOLD, _CARRY = np.vstack([_BOXES_SEE, 0 * _FLOW_SEES]), np.vstack([0 * _FLOW_SEES, _FLOW_SEES])


@dataclass
class _Noise:
    """Process noise of a fixed shape, and a level that follows the evidence."""

    shape: np.ndarray
    roughness: float


class Inertia:
    """The state is two fields: the error that all tracks share, and the motion in this frame.

    Boxes measure their sum, and optical flow measures the second. Evidence is of shifts from the predicted `step`.
    """

    def __init__(self) -> None:
        self.step = np.zeros(SIZE)
        """The field of this frame: predicted after `predict`, measured after `take_boxes`."""
        self.log_likelihood = 0.0
        """Of this frame's evidence."""
        self._noise = self._swerve = _Noise(np.diag(np.kron([0.05, 1], _SHAPE)), 0.3)
        self._disagreement = _Noise(np.diag(np.kron([1, 0], _SHAPE)), 0.05)
        self._dt = 1.0
        self._mean = np.zeros(2 * SIZE)
        self._covariance = np.diag(np.kron([1e-12, _FIRST_SPEED**2], _SHAPE))

    def predict(self, dt: float) -> None:
        carry = dt / self._dt * math.exp(-dt / _MEMORY)
        transition = _FOLD + carry * _CARRY
        self._covariance = transition.dot(self._covariance).dot(transition.T)
        self.step, self._dt, self._mean = carry * self.step, dt, np.zeros(2 * SIZE)
        self._noise, self.log_likelihood = self._swerve, 0.0

    def take_flow(self, flow: Evidence) -> None:
        self._absorb(_FLOW_SEES, flow)
        self._noise = self._disagreement  # What is left for the boxes to find is where they and the flow differ.

    def expect(self, jolt: bool) -> tuple[np.ndarray, np.ndarray]:
        """The correction to `step` that the boxes should see, and its covariance."""
        roughness = max(6 * self._noise.roughness, JOLT) if jolt else 2 * self._noise.roughness
        return self._seen_by_boxes(self._covariance + self._amount(roughness) * self._noise.shape)

    def take_boxes(self, boxes: Evidence) -> tuple[np.ndarray, np.ndarray]:
        """Gives the tracks' correction and its covariance."""
        self._absorb(_BOXES_SEE, boxes)
        self.step = self.step + self._mean[SIZE:]
        correction, covariance = self._seen_by_boxes(self._covariance)
        if covariance[0, 0] > 1e-2:  # Nothing has been seen for long, and new tracks do not share the old ones' error.
            self._covariance[:SIZE] *= 0.5
            self._covariance[:, :SIZE] *= 0.5
        return correction, covariance

    def _amount(self, roughness: float) -> float:
        return min(roughness**2 * self._dt**3, _LARGEST_NOISE)

    def _seen_by_boxes(self, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _BOXES_SEE.dot(self._mean), _BOXES_SEE.dot(covariance).dot(_BOXES_SEE.T)

    def _absorb(self, sees: np.ndarray, evidence: Evidence) -> None:
        """Update the state, and move the roughness up the gradient of the evidence's likelihood."""
        noise, information, expected = self._noise, evidence.information, sees.dot(self._mean)
        pull = evidence.pull - information.dot(expected)
        amount, log_chance = self._amount(noise.roughness), 0.0
        while True:
            covariance = self._covariance + amount * noise.shape
            shared = sees.dot(covariance)
            prior = shared.dot(sees.T)
            widening = _EYE + information.dot(prior)
            inverse = cv2.invert(widening)[1]
            weighted, precision = inverse.dot(pull), inverse.dot(information)
            energy, usual = float(_SHAPE.dot(weighted * weighted)), float(_SHAPE.dot(precision.diagonal()))
            if log_chance or energy <= _SURPRISING * usual + 1e-9:
                break
            # One step of Fisher scoring finds the noise that would have made this no surprise.
            needed = (energy - usual) / float(_SHAPE.dot(precision * precision).dot(_SHAPE))
            amount, log_chance = min(amount + needed, _LARGEST_NOISE), _LOG_CHANCE_OF_SURPRISE

        # The gradient is small where the evidence says little about this noise, but the level should still move.
        slope = amount * (energy - usual) / math.sqrt(amount * usual + 0.01)
        roughness = math.sqrt(noise.roughness * math.sqrt(amount / self._dt**3))
        noise.roughness = min(max(roughness * math.exp(_ADAPTATION * min(slope, 4) / 4), CALMEST), ROUGHEST)

        misfit = evidence.misfit - expected.dot(evidence.pull + pull) - pull.dot(prior).dot(weighted)
        self.log_likelihood += log_chance - (misfit + math.log(abs(cv2.determinant(widening)))) / 2
        self._mean = self._mean + weighted.dot(shared)
        covariance -= shared.T.dot(precision).dot(shared)
        self._covariance = (covariance + covariance.T) * 0.5
