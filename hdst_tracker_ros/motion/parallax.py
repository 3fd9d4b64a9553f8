"""The rotation between two views of a scene that may be near or far, flat or deep.

A camera that also travels shifts each point along its epipolar line, by an amount that depends on its depth. Only
the shift across that line tells of rotation. The direction of travel is unknown, and over flat or distant ground
several directions fit, so many are tried and their disagreement becomes part of the answer's uncertainty.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

TIE = 0.3
"""Two motions whose costs differ by less than this for each point are equally good, and the smaller turn wins."""


class Fit(NamedTuple):
    rotation: np.ndarray
    """(3,) a rotation vector."""
    information: np.ndarray
    """(3, 3) the inverse of its covariance, which may be singular."""
    noise: float
    """The error of one point that the fit left."""
    parallax: float
    """The usual shift that it puts down to travel."""


def _spiral(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spread points of the unit disc, as (count, 2) coordinates and their squared radii."""
    squared = (np.arange(count) + 0.5) / count
    angle = np.arange(count) * np.pi * (3 - np.sqrt(5))
    return np.sqrt(squared)[:, None] * np.column_stack([np.cos(angle), np.sin(angle)]), squared


_DISC, _SQUARED = _spiral(48)
_HEMISPHERE = np.column_stack([_DISC * np.sqrt(2 - _SQUARED)[:, None], 1 - _SQUARED])
_NEARBY = np.vstack([[0, 0], _spiral(15)[0]])


def small_rotation(rays: np.ndarray, shifts: np.ndarray, noise: float, expected: float) -> Fit:
    """The rotation that best explains (n, 3) `shifts` of ten or more unit `rays`. Rates of shift give a turn rate.

    It is good for a few degrees, so take out a first guess. `noise` is the least error of a shift. `expected` is the
    likely size of the answer, which only chooses between equal fits.
    """
    views = _Views(rays, shifts, noise, expected)
    coarse = views.fit(_HEMISPHERE, np.zeros(3))
    best = coarse.costs(coarse.noise.min()).argmin()
    first = views.refine(coarse.directions[best], coarse.rotations[best])
    second = views.refine(*views.twin(first))
    noise = float(min(first.noise.min(), second.noise.min()))

    costs = [trial.costs(noise) for trial in (first, second)]
    bests = [(trial, cost.argmin()) for trial, cost in zip((first, second), costs, strict=True)]
    if abs(costs[0].min() - costs[1].min()) < TIE * len(rays):
        trial, best = min(bests, key=lambda pair: np.linalg.norm(pair[0].rotations[pair[1]]))
    else:
        trial, best = bests[int(costs[1].min() < costs[0].min())]
    rotation, information = trial.rotations[best], trial.information[best]

    # Neighbouring points share their errors, so the likelihood is tempered.
    cost = np.concatenate([*costs, coarse.costs(noise)])
    weights = np.exp((cost.min() - cost) / 4)
    offsets = np.concatenate([first.rotations, second.rotations, coarse.rotations]) - rotation
    spread = (offsets.T * weights) @ offsets / weights.sum()
    information = np.linalg.solve(np.eye(3) + information @ spread, information)
    return Fit(rotation, information, noise, float(np.median(np.abs(trial.along[best]))))


class _Trial(NamedTuple):
    """The best rotation for each of k directions of travel, and what it leaves of the n shifts."""

    directions: np.ndarray
    rotations: np.ndarray
    information: np.ndarray
    noise: np.ndarray
    across: np.ndarray
    along: np.ndarray
    improbability: np.ndarray

    def costs(self, noise: float) -> np.ndarray:
        # The scene is in front of the camera, so every point moves the same way along its line.
        along = _penalty(self.along / noise)
        backward = np.minimum((along * (self.along > 0)).sum(axis=1), (along * (self.along < 0)).sum(axis=1))
        return _penalty(self.across / noise).sum(axis=1) + backward + self.improbability


class _Views:
    def __init__(self, rays: np.ndarray, shifts: np.ndarray, noise: float, expected: float) -> None:
        self._rays, self._shifts, self._noise, self._expected = rays, shifts, noise, expected
        self._swirl = np.cross(rays, shifts)
        self._outward = (rays * shifts).sum(axis=1)

    def refine(self, travel: np.ndarray, rotation: np.ndarray) -> _Trial:
        for reach in (0.3, 0.08):
            directions = travel + reach * _NEARBY @ np.linalg.svd(travel[None])[2][1:]
            trial = self.fit(directions / np.linalg.norm(directions, axis=1, keepdims=True), rotation)
            best = trial.costs(trial.noise.min()).argmin()
            travel, rotation = trial.directions[best], trial.rotations[best]
        return trial

    def twin(self, trial: _Trial) -> tuple[np.ndarray, np.ndarray]:
        """Over flat ground a second motion fits equally: its direction of travel and the ground's normal swap."""
        best = trial.costs(trial.noise.min()).argmin()
        travel, along = trial.directions[best], trial.along[best]
        terms = self._rays * np.sqrt(np.maximum(1 - (self._rays @ travel) ** 2, 0))[:, None]
        weights = 1 / (1 + (trial.across[best] / trial.noise[best]) ** 2 / 4)
        normal = np.linalg.lstsq(terms * weights[:, None], along * weights, rcond=None)[0] + 1e-12
        return normal / np.linalg.norm(normal), trial.rotations[best] + np.cross(normal, travel)

    def fit(self, directions: np.ndarray, start: np.ndarray) -> _Trial:
        rays, middle = self._rays, len(self._rays) // 2
        cosine = directions @ rays.T
        inverse_sine = 1 / np.sqrt(np.maximum(1 - cosine * cosine, 1e-4))
        # A rotation moves a point across its epipolar line by its component along that line.
        lines = (directions[:, :, None] - cosine[:, None] * rays.T) * inverse_sine[:, None]
        across = directions @ self._swirl.T * inverse_sine
        error = across - start @ lines
        for _ in range(4):
            squared = error * error
            variance = np.maximum(np.partition(squared, middle, axis=1)[:, middle] * 2.5, self._noise**2)
            weighted = lines * (1 / (variance[:, None] + squared / 4))[:, None]
            information = weighted @ lines.transpose(0, 2, 1)
            regular = information + np.eye(3) / self._expected**2
            rotations = np.linalg.solve(regular, weighted @ across[..., None])[..., 0]
            error = across - (rotations[:, None] @ lines)[:, 0]
        along = directions @ self._shifts.T - cosine * self._outward - np.cross(directions, rotations) @ rays.T
        improbability = (rotations**2).sum(axis=1) / self._expected**2 / 2
        return _Trial(directions, rotations, information, np.sqrt(variance), error, along * inverse_sine, improbability)


def _penalty(error: np.ndarray) -> np.ndarray:
    """Cauchy's: half the square for small errors, and little more for an object that moves by itself."""
    return 2 * np.log1p(error * error / 4)
