"""Finds the camera's motion before any matching, as the one that brings most tracks onto a similar detection."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hdst_tracker_ros.motion import field

SEARCH_VOTERS = 16
SEARCH_CANDIDATES = 6
SEARCH_SEEDS = 20


@dataclass(frozen=True)
class Ballot:
    """Tracks that vote on the motion, and the detections that they may choose. Units are `field`'s."""

    variances: np.ndarray
    """(n,) of each voter's detection about its prediction, were the camera's motion known."""
    detections: np.ndarray
    """(m,) centres."""
    odds: np.ndarray
    """(n, m) that a voter is this detection rather than missing, for each unit of density at its place."""


@dataclass(frozen=True)
class Outcome:
    correction: np.ndarray
    covariance: np.ndarray
    support: float
    """The share of voters that found a detection."""
    log_evidence: float


def _density(offsets: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A Student t with four degrees of freedom, and the weight that it gives to each offset."""
    softness = variances / (variances + (offsets.real**2 + offsets.imag**2) / 4)
    return softness * softness * softness / (2 * np.pi * variances), softness


def refine(
    ballot: Ballot,
    voters: np.ndarray,
    terms: np.ndarray,
    prior: np.ndarray,
    start: Outcome | None = None,
    steps: int = 2,
) -> Outcome:
    """Expectation-maximisation from `start`, or from no correction to the voters' predicted places."""
    correction, covariance = (start.correction, start.covariance) if start else (np.zeros(field.SIZE), prior)
    precision = np.linalg.inv(prior)
    for step in range(steps + 1):
        variances = (ballot.variances + field.variance(terms, covariance))[:, None]
        density, softness = _density(ballot.detections - (voters + terms @ correction)[:, None], variances)
        density *= ballot.odds
        total = 1 + density.sum(axis=1)
        if step == steps:
            break
        votes = density * softness
        mass = votes.sum(axis=1) + 1e-12
        # A voter that is torn between two detections says less than one that has only one.
        weights = votes.max(axis=1) ** 2 / (mass * total * ballot.variances)
        evidence = field.Evidence.of(terms, votes @ ballot.detections / mass - voters, weights)
        covariance = np.linalg.inv(precision + evidence.information)
        correction = covariance @ evidence.pull
    penalty = correction @ precision @ correction - np.linalg.slogdet(covariance @ precision)[1]
    return Outcome(correction, covariance, 1 - float((1 / total).sum()) / len(total), np.log(total).sum() - penalty / 2)


def search(ballot: Ballot, voters: np.ndarray, terms: np.ndarray, prior: np.ndarray) -> Outcome:
    """For a jump past the nearest detections: try the shifts that one pair implies, and the turns that two do."""
    own = ballot.variances[:SEARCH_VOTERS, None]
    points, odds = voters[:SEARCH_VOTERS, None], ballot.odds[:SEARCH_VOTERS]
    plausible = odds * _density(ballot.detections - points, own + prior[0, 0])[0]
    choice = np.argsort(-plausible, axis=1)[:, :SEARCH_CANDIDATES]
    odds, plausible = np.take_along_axis(odds, choice, 1), np.take_along_axis(plausible, choice, 1)
    shifts = ballot.detections[choice] - points

    seeds = np.argsort(-(plausible / (plausible.sum(axis=1, keepdims=True) + 1e-12)).ravel())[:SEARCH_SEEDS]
    at, shift = points[seeds // choice.shape[1], 0], shifts.ravel()[seeds]
    a, b = np.triu_indices(len(seeds), 1)
    twist = (shift[a] - shift[b]) / (at[a] - at[b] + 1e-9)
    likely = twist.real**2 / prior[2, 2] + twist.imag**2 / prior[3, 3] < 9
    twist = np.concatenate([np.zeros(shifts.size), twist[likely]])
    slide = np.concatenate([shifts.ravel(), shift[a[likely]] - twist[shifts.size :] * at[a[likely]]])

    slack = 2 * own + prior[0, 0] / 100
    density = odds * _density(shifts - (slide[:, None, None] + twist[:, None, None] * points), slack)[0]
    guesses = np.zeros((len(slide), field.SIZE))
    guesses[:, :4] = np.stack([slide.real, slide.imag, twist.real, twist.imag], axis=1)
    merit = np.log1p(density.sum(axis=2)).sum(axis=1) - (guesses**2 / prior.diagonal()).sum(axis=1) / 2
    return refine(ballot, voters, terms, prior, Outcome(guesses[merit.argmax()], prior / 100, 0.0, 0.0), steps=3)
