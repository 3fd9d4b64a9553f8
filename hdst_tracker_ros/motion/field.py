"""A small motion of the whole image, linear in eight numbers: what a moving camera does to flat ground.

Points are complex, x + iy, from the image's centre in units of half its longer side.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

SIZE = 8
USUAL = np.array([1.0, 1.0, 0.3, 0.5, 0.12, 0.12, 0.25, 0.25])
"""How large each term tends to be: shift in x and y, zoom, roll, two shears, two tilts."""

_FROM_MONOMIALS = np.array(
    [[1, 1j, 0, 0, 0, 0, 0, 0], [0, 0, 1, 1j, 1, 1j, 0, 0], [0, 0, 1j, -1, -1j, 1, 0, 0]], dtype=complex
)


def basis(points: np.ndarray) -> np.ndarray:
    """(n, 8): how far each term moves each point."""
    xy = points.view(float).reshape(-1, 2).clip(-2, 2)
    terms = xy @ _FROM_MONOMIALS[1:] + _FROM_MONOMIALS[0]
    terms[:, 6:] = terms[:, 2:3] * xy
    return terms


def variance(terms: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """The variance along one axis that an uncertain field gives to the points with this basis."""
    return ((terms @ covariance) * terms.conj()).real.sum(axis=1) / 2


@dataclass(frozen=True)
class Evidence:
    """What measured shifts say about a field f, as a cost: f.information.f - 2 f.pull + misfit."""

    information: np.ndarray
    pull: np.ndarray
    misfit: float

    @classmethod
    def of(cls, terms: np.ndarray, shifts: np.ndarray, weights: np.ndarray) -> Evidence:
        """`weights` are the inverse variances of the shifts along one axis."""
        joined = np.concatenate([terms, shifts[:, None]], axis=1)
        products = ((joined.conj().T * weights) @ joined).real
        return cls(products[:SIZE, :SIZE], products[:SIZE, SIZE], products[SIZE, SIZE])
