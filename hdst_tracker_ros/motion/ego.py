"""How the image moved between two frames: the gyro, optical flow and the boxes, fused by their uncertainty."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hdst_tracker_ros.motion import consensus, field
from hdst_tracker_ros.motion.field import as_complex, as_pixels
from hdst_tracker_ros.motion.flow import Warp
from hdst_tracker_ros.motion.inertia import Inertia
from hdst_tracker_ros.motion.trust import Trust

ENOUGH_SUPPORT = 0.7
LOG_CHANCE_OF_JOLT = -3.0
FLOW_POINTS_WORTH = 20
"""Flow points share their errors, such as parallax, so that any number are worth only this many independent ones."""

_STEPS = np.array([[0], [1], [1j]])


@dataclass(frozen=True)
class FlowPoints:
    before: np.ndarray
    after: np.ndarray
    error: float
    """The least standard deviation of a point, in pixels."""


@dataclass(frozen=True)
class Moved:
    """What the camera's motion does to the frame's points."""

    places: np.ndarray
    steps: np.ndarray
    """(2, n) what becomes of a step of one pixel in x, and in y."""
    variances: np.ndarray
    surprises: np.ndarray
    """The part of each point's shift that was measured and not foreseen."""


@dataclass
class _Account:
    """One explanation of this frame's motion: a turn, or none, and then what its filter predicts."""

    inertia: Inertia
    turn: Warp | None
    places: np.ndarray
    """(3, n) where it puts the frame's points, and their neighbours in x and in y."""
    terms: np.ndarray


class EgoMotion:
    """For each frame: `begin`; `vote` if the tracks do not land on detections; then `settle` with the matches.

    One filter takes the gyro's word and one ignores it. The gyro is trusted while its filter predicts better.
    Points are complex pixels, x + iy.
    """

    def __init__(self) -> None:
        self.measured: tuple[np.ndarray, np.ndarray] | None = None
        """(n, 2) pixels before and after the last frame's motion, from flow or else from matched boxes."""
        self._plain, self._with_gyro = Inertia(), Inertia()
        self._trust = Trust()
        self._centre, self._unit = 0j, 1.0
        self._chosen = self._account(self._plain, None, np.zeros(0))

    @property
    def gyro_problem(self) -> str | None:
        return self._trust.problem

    @property
    def trusts_gyro(self) -> bool:
        return self._trust.holds

    def begin(
        self, points: np.ndarray, dt: float, image_size: tuple[float, float], turn: Warp | None, flow: FlowPoints | None
    ) -> Moved:
        self._points, self._centre, self._unit = points, complex(*image_size) / 2, max(image_size) / 2
        self._turn = turn
        filters: list[tuple[Inertia, Warp | None]] = [(self._plain, None)]
        if turn is not None:
            filters.insert(0 if self.trusts_gyro else 1, (self._with_gyro, turn))
        for inertia, _ in filters:
            inertia.predict(dt)
        self._accounts = [self._account(inertia, warp, points) for inertia, warp in filters]
        self.measured = None
        if flow is not None:
            self.measured = flow.before, flow.after
            self._take_flow(flow)
        self._chosen = self._accounts[0]
        return self._move(*self._chosen.inertia.expect(jolt=False))

    def vote(self, voters: np.ndarray, variances: np.ndarray, detections: np.ndarray, odds: np.ndarray) -> Moved:
        """Let some of the points, by index, choose among detections. `odds` judge each pair by all but its place."""
        odds = odds * (2.0 / (len(detections) + 4))  # Over the density of detections that are other objects.
        ballot = consensus.Ballot(variances / self._unit**2, self._normalise(detections), odds)
        best = -np.inf
        for account, jolt in [(account, jolt) for jolt in (False, True) for account in self._accounts]:
            expected, prior = account.inertia.expect(jolt)
            terms, favoured = account.terms[0, voters], account is self._accounts[0]
            places = account.places[0, voters] + terms @ expected
            outcome = (consensus.search if jolt else consensus.refine)(ballot, places, terms, prior)
            merit = (
                outcome.log_evidence
                + jolt * LOG_CHANCE_OF_JOLT
                - (0 if favoured else min(abs(self._trust.log_odds), 8.0))
            )
            if merit > best or (favoured and not jolt):
                best, self._chosen = merit, account
                correction, covariance = expected + outcome.correction, outcome.covariance
            # A wide prior can settle on the wrong neighbours, with good support.
            if favoured and outcome.support > ENOUGH_SUPPORT and prior[0, 0] * len(detections) < 0.02:
                break
        return self._move(correction, covariance)

    def settle(self, matched: np.ndarray, after: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Learn where the points at `matched` went. Gives a last shift for all the points, and their variance."""
        has_flow = self.measured is not None
        if not has_flow and len(matched):
            self.measured = as_pixels(self._points[matched]), as_pixels(after)
        weights, after = self._unit**2 / variances, self._normalise(after)
        for account in self._accounts:
            boxes = field.Evidence.of(account.terms[0].take(matched, 0), after - account.places[0][matched], weights)
            correction, covariance = account.inertia.take_boxes(boxes)
            if account is self._chosen:
                shift = account.terms[0].dot((correction - self._correction) * self._unit)
                variance = field.variance(account.terms[0], covariance) * self._unit**2
        if self._turn is not None:
            said = self._normalise(as_complex(self._turn(as_pixels(np.array([self._centre])))))[0]
            shifts = (said, said + complex(*self._with_gyro.step[:2])) if has_flow or len(matched) >= 3 else None
            self._trust.weigh(self._with_gyro.log_likelihood - self._plain.log_likelihood, shifts)
        return shift, variance

    def drift(self, points: np.ndarray) -> np.ndarray:
        """(n, 2) pixels by which the camera's motion in the last frame moved the scene at these points."""
        places = self._predict(self._chosen.inertia, self._chosen.turn, points)[0]
        return as_pixels(places * self._unit + self._centre - points)

    def _move(self, correction: np.ndarray, covariance: np.ndarray) -> Moved:
        self._correction, account = correction, self._chosen
        surprises = account.terms.reshape(-1, field.SIZE).dot(correction * self._unit).reshape(3, -1)
        places = account.places * self._unit + surprises
        variances = field.variance(account.terms[0], covariance) * self._unit**2
        return Moved(places[0] + self._centre, places[1:] - places[0], variances, surprises[0])

    def _take_flow(self, flow: FlowPoints) -> None:
        before, after = as_complex(flow.before), self._normalise(as_complex(flow.after))
        floor, weights = (flow.error / self._unit) ** 2, np.ones(len(before))
        for account in self._accounts:
            places, terms = self._predict(account.inertia, account.turn, before)
            shifts = after - places
            if account is self._accounts[0]:
                for _ in range(2):
                    fit = field.Evidence.of(terms, shifts, weights / weights.sum())
                    fitted = np.linalg.solve(fit.information + 1e-5 * np.eye(field.SIZE), fit.pull)
                    misses = np.abs(shifts - terms @ fitted) ** 2
                    weights = 1 / (floor + np.sort(misses)[len(misses) // 2] + misses / 2)
                weights *= min(1.0, FLOW_POINTS_WORTH / len(before))
            account.inertia.take_flow(field.Evidence.of(terms, shifts, weights))

    def _account(self, inertia: Inertia, turn: Warp | None, points: np.ndarray) -> _Account:
        places, terms = self._predict(inertia, turn, (points + _STEPS).ravel())
        return _Account(inertia, turn, places.reshape(3, -1), terms.reshape(3, -1, field.SIZE))

    def _predict(self, inertia: Inertia, turn: Warp | None, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if turn is not None and len(points):
            points = as_complex(turn(as_pixels(points)))
        points = self._normalise(points)
        terms = field.basis(points)
        return points + terms.dot(inertia.step), terms

    def _normalise(self, points: np.ndarray) -> np.ndarray:
        return (points - self._centre) * (1 / self._unit)
