"""A Kalman filter on the image motion that no gyro explains, which adapts to how roughly the camera moves."""

from __future__ import annotations

import numpy as np

from hdst_tracker_ros.motion.field import SIZE, USUAL, Evidence

CALMEST, ROUGHEST, JOLT = 0.01, 10.0, 2.5
"""Roughness is how much the speed of the image changes in a second, in half-widths a second."""
_FACTORS = np.array([0.5, 1.0, 2.5, 6.0])
_LOG_CHANCES = np.log([0.3, 0.5, 0.19, 0.01])
_FIRST_SPEED = 0.2
_MEMORY = 2.0

_EYE = np.eye(2 * SIZE)
_NOISE = np.diag(np.concatenate([0.05 * USUAL**2, USUAL**2]))
_BOXES_SEE = np.hstack([np.eye(SIZE), np.eye(SIZE)])
_FLOW_SEES = _EYE[SIZE:]


class Inertia:
    """The state is two fields: the error that all tracks share, and the motion in this frame.

    Boxes measure their sum, and optical flow measures the second.
    """

    def __init__(self) -> None:
        self.step = np.zeros(SIZE)
        """The field of this frame: predicted after `predict`, measured after `correct`."""
        self._roughness = 0.3
        self._dt = 1.0
        self._covariance = np.diag(np.concatenate([np.full(SIZE, 1e-12), (_FIRST_SPEED * USUAL) ** 2]))

    def predict(self, dt: float) -> None:
        carry = dt / self._dt * np.exp(-dt / _MEMORY)
        transition = np.concatenate([_BOXES_SEE, carry * _FLOW_SEES])
        self._covariance = transition @ self._covariance @ transition.T
        self.step, self._dt = carry * self.step, dt

    def expect(self, flow: Evidence | None, jolt: bool) -> tuple[np.ndarray, np.ndarray]:
        """The correction to `step` that the boxes should see, and its covariance."""
        if flow is None or jolt:
            roughness = max(6 * self._roughness, JOLT) if jolt else 2 * self._roughness
            mean, covariance = np.zeros(2 * SIZE), self._covariance + min(roughness**2 * self._dt**3, 0.1) * _NOISE
        else:
            mean, covariance = self._posterior(None, flow)[:2]
        return _BOXES_SEE @ mean, _BOXES_SEE @ covariance @ _BOXES_SEE.T

    def correct(self, boxes: Evidence, flow: Evidence | None) -> tuple[np.ndarray, np.ndarray, float]:
        """Take shifts measured from the prediction. Gives the tracks' correction, its covariance, and a log-likelihood."""
        mean, covariance, self._roughness, log_likelihood = self._posterior(boxes, flow)
        self._covariance = (covariance + covariance.T) / 2
        self.step = self.step + mean[SIZE:]
        shared = _BOXES_SEE @ self._covariance @ _BOXES_SEE.T
        if shared[0, 0] > 1e-2:  # Nothing has been seen for long: new tracks do not share the old ones' error.
            self._covariance[:SIZE] *= 0.5
            self._covariance[:, :SIZE] *= 0.5
        return _BOXES_SEE @ mean, shared, log_likelihood

    def _posterior(self, boxes: Evidence | None, flow: Evidence | None) -> tuple[np.ndarray, np.ndarray, float, float]:
        """Weigh a few roughnesses about the present one by how well each explains the evidence."""
        information, pull, misfit = np.zeros_like(_EYE), np.zeros(2 * SIZE), 0.0
        for sees, evidence in ((_BOXES_SEE, boxes), (_FLOW_SEES, flow)):
            if evidence is not None:
                information += sees.T @ evidence.information @ sees
                pull += evidence.pull @ sees
                misfit += evidence.misfit
        levels = self._roughness * _FACTORS
        levels[-1] = max(levels[-1], JOLT)
        priors = self._covariance + np.minimum(levels**2 * self._dt**3, 0.1)[:, None, None] * _NOISE
        gains = _EYE + priors @ information
        covariances = np.linalg.solve(gains, priors)
        means = covariances @ pull
        merit = _LOG_CHANCES + (means @ pull - np.linalg.slogdet(gains)[1] - misfit) / 2
        best = merit.max()
        weights = np.exp(merit - best)
        total = weights.sum()
        weights /= total
        roughness = min(max(float(np.exp(weights @ np.log(levels))), CALMEST), ROUGHEST)
        covariance = (weights @ covariances.reshape(len(levels), -1)).reshape(_EYE.shape)
        return weights @ means, covariance, roughness, best + np.log(total)
