"""A small motion of the whole image, linear in eight numbers: what a moving camera does to flat ground.

Points are complex, x + iy, from the image's centre in units of half its longer side.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

SIZE = 8
USUAL = np.array([1.0, 1.0, 0.3, 0.5, 0.12, 0.12, 0.25, 0.25])
"""How large each term tends to be: shift in x and y, zoom, roll, two shears, two tilts."""

# The terms as sums of 1, x, y, xx, xy and yy, with the real and imaginary parts side by side.
_FROM_MONOMIALS = np.array(
    [
        [1, 1j, 0, 0, 0, 0, 0, 0],
        [0, 0, 1, 1j, 1, 1j, 0, 0],
        [0, 0, 1j, -1, -1j, 1, 0, 0],
        [0, 0, 0, 0, 0, 0, 1, 0],
        [0, 0, 0, 0, 0, 0, 1j, 1],
        [0, 0, 0, 0, 0, 0, 0, 1j],
    ]
).view(float)
_FARTHEST = 2.0
_HALVES = np.full(2 * SIZE, 0.5)


def as_complex(pixels: np.ndarray) -> np.ndarray:
    """From (n, 2) x, y to (n,) x + iy."""
    return np.ascontiguousarray(pixels, dtype=float).view(complex)[:, 0]


def as_pixels(points: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(points).view(float).reshape(-1, 2)


def basis(points: np.ndarray) -> np.ndarray:
    """(n, 8): how far each term moves each point."""
    monomials = np.empty((6, len(points)))
    monomials[0], monomials[1], monomials[2] = 1, points.real, points.imag
    near = monomials[1:3]
    np.minimum(np.maximum(near, -_FARTHEST), _FARTHEST, out=near)
    monomials[3:5] = near * near[0]
    monomials[5] = near[1] * near[1]
    return monomials.T.dot(_FROM_MONOMIALS).view(complex)


def variance(terms: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """The variance along one axis that an uncertain field gives to the points with this basis."""
    return (terms.dot(covariance).view(float) * terms.view(float)).dot(_HALVES)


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
        products = (joined.conj().T * weights).dot(joined).real.copy()
        return cls(products[:SIZE, :SIZE], products[:SIZE, SIZE], products[SIZE, SIZE])
