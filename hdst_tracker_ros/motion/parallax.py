"""The rotation between two views of a scene that may be near or far, flat or deep.

A camera that also travels shifts each point along its epipolar line, by an amount that depends on its depth. Only
the shift across that line tells of rotation. The direction of travel is unknown, and over flat or distant ground
several directions fit, so many are tried and their disagreement becomes part of the answer's uncertainty.
"""

from __future__ import annotations

import numpy as np

FEWEST_POINTS = 8


def _spiral(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spread points of the unit disc, as (count, 2) coordinates and their squared radii."""
    squared = (np.arange(count) + 0.5) / count
    angle = np.arange(count) * np.pi * (3 - np.sqrt(5))
    return np.sqrt(squared)[:, None] * np.column_stack([np.cos(angle), np.sin(angle)]), squared


_DISC, _SQUARED = _spiral(48)
_HEMISPHERE = np.column_stack([_DISC * np.sqrt(2 - _SQUARED)[:, None], 1 - _SQUARED])
_NEARBY = np.vstack([[0, 0], _spiral(15)[0]])


def small_rotation(
    before: np.ndarray, after: np.ndarray, noise: float, expected: float
) -> tuple[np.ndarray, np.ndarray]:
    """The rotation vector that turns the (n, 3) unit rays `before` toward `after`, and its information matrix.

    It is good for a few degrees, so take out a first guess. `noise` is the error of a ray and `expected` the likely
    size of the answer, both in radians; the latter only chooses between equal fits. Needs FEWEST_POINTS rays.
    """
    views = _Views(before, after, noise, expected)
    coarse, coarse_costs, _ = views.fit(_HEMISPHERE, np.zeros(3))
    travel, rotation = _HEMISPHERE[coarse_costs.argmin()], coarse[coarse_costs.argmin()]
    tried, costs = [coarse], [coarse_costs]
    for reach in (0.3, 0.08):
        directions = travel + reach * _NEARBY @ np.linalg.svd(travel[None])[2][1:]
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        rotations, fine_costs, informations = views.fit(directions, rotation)
        best = fine_costs.argmin()
        travel, rotation, information = directions[best], rotations[best], informations[best]
        tried.append(rotations)
        costs.append(fine_costs)

    cost = np.concatenate(costs)
    # Neighbouring points share their errors, so the likelihood is tempered.
    weights = np.exp((cost.min() - cost) / 4)
    offsets = np.concatenate(tried) - rotation
    spread = (offsets.T * weights) @ offsets / weights.sum()
    return rotation, np.linalg.solve(np.eye(3) + information @ spread, information)


class _Views:
    def __init__(self, before: np.ndarray, after: np.ndarray, noise: float, expected: float) -> None:
        self._rays, self._noise, self._prior = before, noise, np.eye(3) * (noise / expected) ** 2
        self._shift = (after - before) / noise
        self._swirl = np.cross(before, self._shift)
        self._outward = (before * self._shift).sum(axis=1)

    def fit(self, directions: np.ndarray, start: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each of (k, 3) directions of travel: the best rotation, its cost, and its information matrix."""
        rays = self._rays
        cosine = directions @ rays.T
        inverse_sine = 1 / np.sqrt(np.maximum(1 - cosine * cosine, 1e-4))
        # A rotation moves a point across its epipolar line by its component along that line.
        lines = (directions[:, :, None] - cosine[:, None] * rays.T) * inverse_sine[:, None]
        across = directions @ self._swirl.T * inverse_sine
        error = across - (start / self._noise) @ lines
        for _ in range(3):
            squared = error * error
            scale = np.maximum(np.partition(squared, len(rays) // 2, axis=1)[:, len(rays) // 2, None] * 2.2, 1)
            weighted = lines * (1 / (scale + squared / 4))[:, None]
            information = weighted @ lines.transpose(0, 2, 1)
            rotations = np.linalg.solve(information + self._prior, weighted @ across[..., None])[..., 0]
            error = across - (rotations[:, None] @ lines)[:, 0]

        # The scene is in front of the camera, so every point moves the same way along its line.
        moved = directions @ self._shift.T - cosine * self._outward - np.cross(directions, rotations) @ rays.T
        along = _penalty(moved * inverse_sine / 2)
        backward = np.minimum((along * (moved > 0)).sum(axis=1), (along * (moved < 0)).sum(axis=1))
        costs = _penalty(error).sum(axis=1) + backward + (rotations**2).sum(axis=1) * self._prior[0, 0] / 2
        return rotations * self._noise, costs, information / self._noise**2


def _penalty(error: np.ndarray) -> np.ndarray:
    """Cauchy's: half the square for small errors, and little more for an object that moves by itself."""
    return 2 * np.log1p(error * error / 4)
