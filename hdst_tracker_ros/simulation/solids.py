"""Flat-shaded blocks, which everything that stands on the simulated ground is made of. Metres, z up."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

Colour = Sequence[float] | np.ndarray
"""Blue, green and red, from 0 to 255."""

TO_SUN = np.array([-0.35, -0.4, 0.85])
_SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2
_FACES = np.array([[0, 1, 5, 4], [1, 2, 6, 5], [2, 3, 7, 6], [3, 0, 4, 7], [4, 5, 6, 7]])


@dataclass(frozen=True)
class Solid:
    """Quadrilaterals in the order to paint them, which is from the ground up, since the camera is above."""

    faces: np.ndarray
    """(n, 4, 3) corners, anticlockwise from outside."""
    colours: np.ndarray
    """(n, 3)."""
    normals: np.ndarray
    """(n, 3)."""

    @classmethod
    def join(cls, parts: Sequence[Solid]) -> Solid:
        return cls(*(np.concatenate([getattr(p, name) for p in parts]) for name in ("faces", "colours", "normals")))

    def placed(self, position: np.ndarray, heading: float) -> Solid:
        cosine, sine = np.cos(heading), np.sin(heading)
        turn = np.array([[cosine, sine, 0], [-sine, cosine, 0], [0, 0, 1]])
        return Solid(self.faces @ turn + (position[0], position[1], 0), self.colours, self.normals @ turn)

    def shadow(self) -> np.ndarray:
        """(4 n, 3) its corners, cast on the ground."""
        corners = self.faces.reshape(-1, 3)
        return corners - corners[:, 2:] / TO_SUN[2] * TO_SUN


def block(
    centre: tuple[float, float],
    size: tuple[float, float],
    heights: tuple[float, float],
    colour: Colour,
    top: Colour | None = None,
    top_size: tuple[float, float] | None = None,
) -> Solid:
    """A box between two heights. A smaller `top_size` slopes its sides, and `top` colours its upper face."""
    corners = np.empty((8, 3))
    corners[:4, :2], corners[4:, :2] = _SQUARE * size + centre, _SQUARE * (top_size or size) + centre
    corners[:4, 2], corners[4:, 2] = heights
    faces = corners[_FACES]
    normals = np.cross(faces[:, 1] - faces[:, 0], faces[:, 3] - faces[:, 0])
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-9)
    return Solid(faces, np.array([*[colour] * 4, colour if top is None else top], dtype=np.float64), normals)


def paint(image: np.ndarray, solid: Solid, pixels: np.ndarray, towards_eye: np.ndarray, smooth: bool = True) -> None:
    """Fill the faces that the eye can see. `pixels` are the corners in the image, (n, 4, 2)."""
    facing = (solid.normals * towards_eye).sum(axis=1) > 0
    light = 0.62 + 0.45 * np.maximum(solid.normals[facing] @ TO_SUN, 0)
    colours = np.minimum(solid.colours[facing] * light[:, None], 255).tolist()
    line = cv2.LINE_AA if smooth else cv2.LINE_8
    for polygon, colour in zip(fixed_point(pixels[facing]), colours, strict=True):
        cv2.fillConvexPoly(image, polygon, (*colour, 255), line, 4)


def fixed_point(pixels: np.ndarray) -> np.ndarray:
    """Pixels as OpenCV's drawing functions take them with a shift of 4."""
    return np.rint(pixels * 16).astype(np.int32)
