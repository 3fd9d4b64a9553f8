"""How the image moved between two frames: the gyro, optical flow and the boxes, fused by their uncertainty."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hdst_tracker_ros.motion import consensus, field
from hdst_tracker_ros.motion.inertia import Inertia

Warp = Callable[[np.ndarray], np.ndarray]
"""Maps (n, 2) pixels of the earlier frame to the later one."""

ENOUGH_SUPPORT = 0.7
LOG_CHANCE_OF_JOLT = -3.0
TRUST_LIMIT = 30.0
FLOW_POINTS_WORTH = 20
"""Flow points share their errors, such as parallax, so that any number are worth only this many independent ones."""


@dataclass(frozen=True)
class FlowPoints:
    before: np.ndarray
    after: np.ndarray
    error: float
    """The least standard deviation of a point, in pixels."""


@dataclass
class _Account:
    """One explanation of this frame's motion: a turn, or none, and then what its filter predicts."""

    inertia: Inertia
    turn: Warp | None
    flow: field.Evidence | None = None


class EgoMotion:
    """For each frame call `begin`, then `vote` and `move` before matching, then `settle` with the matches.

    One filter takes the gyro's word and one ignores it. The gyro is trusted while its filter predicts better.
    Points are complex pixels, x + iy.
    """

    def __init__(self) -> None:
        self.measured: tuple[np.ndarray, np.ndarray] | None = None
        """(n, 2) pixels before and after the last frame's motion, from flow or else from matched boxes."""
        self._plain, self._with_gyro = Inertia(), Inertia()
        self._trust = 1.0
        self._centre, self._unit = 0j, 1.0
        self._accounts = [_Account(self._plain, None)]
        self._chosen = self._accounts[0]
        self._correction, self._covariance = np.zeros(field.SIZE), np.zeros((field.SIZE, field.SIZE))

    @property
    def gyro_problem(self) -> str | None:
        if self._trust > -TRUST_LIMIT / 3:
            return None
        return "the image does not move as the gyro says: check the mounting's axes, and for a gimbal or a zoom"

    @property
    def trusts_gyro(self) -> bool:
        return self._trust > 0

    def begin(self, dt: float, image_size: tuple[float, float], turn: Warp | None, flow: FlowPoints | None) -> None:
        self._centre, self._unit = complex(*image_size) / 2, max(image_size) / 2
        self._accounts = [_Account(self._plain, None)]
        if turn is not None:
            self._accounts.insert(0 if self.trusts_gyro else 1, _Account(self._with_gyro, turn))
        for account in self._accounts:
            account.inertia.predict(dt)
        self.measured = None
        if flow is not None:
            self.measured = flow.before, flow.after
            self._weigh_flow(flow)
        self._chosen = self._accounts[0]
        self._correction, self._covariance = self._chosen.inertia.expect(self._chosen.flow, jolt=False)

    def vote(self, voters: np.ndarray, variances: np.ndarray, detections: np.ndarray, odds: np.ndarray) -> None:
        """Let tracks choose among detections. `odds` (n, m) are of each pair, judged by all but its place."""
        odds = odds * (2.0 / (len(detections) + 4))  # Over the density of detections that are other objects.
        ballot = consensus.Ballot(variances / self._unit**2, self._normalise(detections), odds)
        best = -np.inf
        for account, jolt in [(account, jolt) for jolt in (False, True) for account in self._accounts]:
            first = account is self._accounts[0] and not jolt
            expected, prior = (
                (self._correction, self._covariance) if first else account.inertia.expect(account.flow, jolt)
            )
            places, terms = self._predict(account, voters)
            outcome = (consensus.search if jolt else consensus.refine)(ballot, places + terms @ expected, terms, prior)
            merit = outcome.log_evidence + jolt * LOG_CHANCE_OF_JOLT
            merit -= 0 if account is self._accounts[0] else min(abs(self._trust), 8.0)
            if merit > best:
                best, self._chosen = merit, account
                self._correction, self._covariance = expected + outcome.correction, outcome.covariance
            # A wide prior can settle on the wrong neighbours, with good support.
            if first and outcome.support > ENOUGH_SUPPORT and prior[0, 0] * len(detections) < 0.02:
                break

    def move(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Where points go; where a step in x and one in y from them go; their variance; and the unforeseen part."""
        count = len(points)
        places, terms = self._predict(self._chosen, np.concatenate([points, points + 1, points + 1j]))
        surprise = terms @ self._correction
        moved = ((places + surprise) * self._unit + self._centre).reshape(3, count)
        self._terms = terms[:count]
        variance = field.variance(self._terms, self._covariance) * self._unit**2
        return moved[0], moved[1] - moved[0], moved[2] - moved[0], variance, surprise[:count] * self._unit

    def settle(self, before: np.ndarray, after: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Learn from matched tracks. Gives a last shift for the points that `move` took, and their variance."""
        if self.measured is None and len(before):
            self.measured = _pixels(before), _pixels(after)
        weights, after = self._unit**2 / variances, self._normalise(after)
        likelihoods = {}
        for account in self._accounts:
            places, terms = self._predict(account, before)
            boxes = field.Evidence.of(terms, after - places, weights)
            correction, covariance, likelihoods[account.turn is not None] = account.inertia.correct(boxes, account.flow)
            if account is self._chosen:
                shift = self._terms @ (correction - self._correction) * self._unit
                variance = field.variance(self._terms, covariance) * self._unit**2
        if len(likelihoods) == 2:
            verdict = min(max(likelihoods[True] - likelihoods[False], -5.0), 5.0)
            self._trust = min(max(0.98 * self._trust + verdict, -TRUST_LIMIT), TRUST_LIMIT)
        return shift, variance

    def drift(self, points: np.ndarray) -> np.ndarray:
        """(n, 2) pixels by which the camera's motion in the last frame moved the scene at these points."""
        return _pixels(self._predict(self._chosen, points)[0] * self._unit + self._centre - points)

    def _weigh_flow(self, flow: FlowPoints) -> None:
        before, after = _complex(flow.before), self._normalise(_complex(flow.after))
        floor = (flow.error / self._unit) ** 2
        weights = np.ones(len(before))
        for account in self._accounts:
            places, terms = self._predict(account, before)
            shifts = after - places
            if account is self._accounts[0]:
                for _ in range(2):
                    fit = field.Evidence.of(terms, shifts, weights / weights.sum())
                    fitted = np.linalg.solve(fit.information + 1e-5 * np.eye(field.SIZE), fit.pull)
                    misses = np.abs(shifts - terms @ fitted) ** 2
                    weights = 1 / (floor + np.median(misses) + misses / 2)
                weights *= min(1.0, FLOW_POINTS_WORTH / len(before))
            account.flow = field.Evidence.of(terms, shifts, weights)

    def _predict(self, account: _Account, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if account.turn is not None and len(points):
            points = _complex(account.turn(_pixels(points)))
        points = self._normalise(points)
        terms = field.basis(points)
        return points + terms @ account.inertia.step, terms

    def _normalise(self, points: np.ndarray) -> np.ndarray:
        return (points - self._centre) / self._unit


def _complex(pixels: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(pixels, dtype=float).view(complex)[:, 0]


def _pixels(points: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(points).view(float).reshape(-1, 2)
