"""Pixels to rays and back. Rays are in the optical frame: x right, y down, z forward."""

from __future__ import annotations

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import ArrayLike

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.events import CameraInfoEvent

COEFFICIENTS = {"plumb_bob": 8, "rational_polynomial": 8, "equidistant": 4}
"""The most of each. plumb_bob has five, and more are read as rational_polynomial's."""
FARTHEST = 1e3
"""Focal lengths from the principal point at which a ray beside or behind a pinhole camera lands."""


class Camera:
    """The calibration of the image that the boxes are in. It never changes once built.

    `size` is that image's width and height, `matrix` its 3x3 intrinsics, and `focal` their mean focal length in
    pixels. Points in a plane are complex numbers inside, which halves the NumPy calls.
    """

    def __init__(
        self,
        size: tuple[int, int],
        matrix: ArrayLike,
        model: str = "plumb_bob",
        distortion: ArrayLike = (),
        R_rectified_from_camera: ArrayLike | None = None,
    ) -> None:
        self.size = (int(size[0]), int(size[1]))
        self.matrix = np.array(matrix, dtype=np.float64).reshape(3, 3)
        self.model = model
        self.distortion = np.array(distortion, dtype=np.float64).ravel()
        self._scale, self._centre = self.matrix.diagonal()[:2].copy(), self.matrix[:2, 2].copy()
        if min(self.size) <= 0:
            raise InputError(f"camera_info has the size {self.size[0]}x{self.size[1]}")
        if not (np.isfinite(self.matrix).all() and np.isfinite(self.distortion).all() and self._scale.min() > 0):
            raise InputError("camera_info needs finite coefficients and positive focal lengths")
        self.focal = float(self._scale.mean())
        self._fisheye = model == "equidistant"
        self._lens = None
        if self.distortion.any():
            corner = np.maximum(self._centre, np.subtract(self.size, self._centre)) / self._scale
            self._lens = _Lens(model, self.distortion, float(np.hypot(*corner)))
        self._R_rectified_from_camera = None
        if R_rectified_from_camera is not None:
            rotation = np.array(R_rectified_from_camera, dtype=np.float64).reshape(3, 3)
            if not np.allclose(rotation @ rotation.T, np.eye(3), atol=1e-3):
                raise InputError("camera_info's r is not a rotation")
            if not np.array_equal(rotation, np.eye(3)):
                self._R_rectified_from_camera = rotation

    @classmethod
    def pinhole(cls, size: tuple[int, int], focal: float) -> Camera:
        """An ideal camera that looks through the middle of its image."""
        return cls(size, np.array([[focal, 0, (size[0] - 1) / 2], [0, focal, (size[1] - 1) / 2], [0, 0, 1]]))

    @classmethod
    def from_event(
        cls, info: CameraInfoEvent, rectified: bool = False, image_size: tuple[int, int] | None = None
    ) -> Camera | None:
        """The camera that a CameraInfo describes, or None if it is uncalibrated.

        `rectified` says that the boxes are in the rectified image, which `p` and `r` describe. `image_size` is the size
        of the images as they arrive, which is taken for a resize of the region. Unusable fields raise InputError.
        """
        matrix = np.array(info.k, dtype=np.float64).reshape(3, 3)
        if matrix[0, 0] == 0:
            return None
        if rectified and np.any(info.p):
            matrix = np.array(info.p, dtype=np.float64).reshape(3, 4)[:, :3]
        offset, region = (info.roi[:2], info.roi[2:]) if min(info.roi[2:]) > 0 else ((0, 0), info.size)
        if min(region) <= 0:
            raise InputError(f"camera_info has the size {info.size[0]}x{info.size[1]}")
        scale = 1 / np.maximum(info.binning, 1)
        if image_size is not None and tuple(image_size) != info.image_size:
            scale = np.divide(image_size, region)
        # Pixel centres are at whole numbers, so the corner that a resize holds still is at -0.5.
        matrix[:2, 2] += 0.5 - np.asarray(offset)
        matrix[:2] *= scale[:, None]
        matrix[:2, 2] -= 0.5
        size = image_size or info.image_size
        if rectified:
            return cls(size, matrix, R_rectified_from_camera=info.r if np.any(info.r) else None)
        return cls(size, matrix, info.distortion_model, info.d)

    def rays(self, pixels: ArrayLike) -> np.ndarray:
        """(n, 3) unit vectors through (n, 2) pixels, which may lie outside the image."""
        plane = (np.asarray(pixels, dtype=np.float64).reshape(-1, 2) - self._centre) / self._scale
        points = np.ascontiguousarray(plane).view(np.complex128)[:, 0]
        if self._lens is not None:
            points = self._lens.undistort(points)
        radius = np.maximum(np.abs(points), 1e-12)
        rays = np.empty((len(points), 3))
        if self._fisheye:
            angle = np.minimum(radius, np.pi - 1e-3)
            rays[:, 2] = np.cos(angle)
            points = points * (np.sin(angle) / radius)
        else:
            rays[:, 2] = 1 / np.sqrt(1 + radius * radius)
            points = points * rays[:, 2]
        rays[:, 0], rays[:, 1] = points.real, points.imag
        return rays if self._R_rectified_from_camera is None else rays @ self._R_rectified_from_camera

    def pixels(self, rays: ArrayLike) -> np.ndarray:
        """(n, 2) pixels of (n, 3) rays of any length. A ray out of view lands outside the image, on its own side."""
        rays = np.asarray(rays, dtype=np.float64).reshape(-1, 3)
        if self._R_rectified_from_camera is not None:
            rays = rays @ self._R_rectified_from_camera.T
        # The nudge gives a side to the ray that points straight back.
        points = (rays[:, 0] + 1e-30) + 1j * rays[:, 1]
        radius = np.maximum(np.abs(points), 1e-40)
        if self._fisheye:
            points *= np.arctan2(radius, rays[:, 2]) / radius
        else:
            points /= np.maximum(rays[:, 2], radius / FARTHEST)
        if self._lens is not None:
            points = self._lens.distort(points)
        return points.view(np.float64).reshape(-1, 2) * self._scale + self._centre


class _Lens:
    """Distortion that stays one-to-one.

    A calibrated polynomial folds back somewhere outside the image, which would bring an object that has left the
    view into it again. So the radial part is a table that follows the polynomial while it can be believed, and then
    a straight line. The same table read backwards is the inverse.
    """

    def __init__(self, model: str, coefficients: np.ndarray, corner_radius: float) -> None:
        if model not in COEFFICIENTS:
            raise InputError(f"camera_info's distortion model '{model}' is not one of {', '.join(COEFFICIENTS)}")
        most = COEFFICIENTS[model]
        if coefficients[most:].any():
            raise InputError(f"{model} takes at most {most} distortion coefficients, not {len(coefficients)}")
        d = np.concatenate([coefficients, np.zeros(8)])
        if model == "equidistant":
            ideal = np.linspace(0, np.pi, 4096)
            real = ideal * polyval(ideal**2, [1, *d[:4]])
            self._tangential = 0j
        else:
            ideal = np.tan(np.linspace(0, np.radians(85), 4096))
            with np.errstate(divide="ignore", invalid="ignore"):
                real = ideal * polyval(ideal**2, [1, d[0], d[1], d[4]]) / polyval(ideal**2, [1, *d[5:8]])
            self._tangential = complex(d[3], d[2])
        believed = (np.diff(real) > 0.05 * np.diff(ideal)) & (real[:-1] < 1.1 * corner_radius)
        count = len(ideal) if believed.all() else int(believed.argmin()) + 1
        self._edge = max(float(ideal[count - 1]), 1e-12)
        self._ideal = np.append(ideal[:count], ideal[count - 1] + FARTHEST)
        self._real = np.append(real[:count], real[count - 1] + FARTHEST)

    def distort(self, ideal: np.ndarray) -> np.ndarray:
        real = _rescale(ideal, self._ideal, self._real)
        return real + self._decentring(ideal) if self._tangential else real

    def undistort(self, real: np.ndarray) -> np.ndarray:
        ideal = _rescale(real, self._real, self._ideal)
        for _ in range(3 if self._tangential else 0):
            ideal = _rescale(real - self._decentring(ideal), self._real, self._ideal)
        return ideal

    def _decentring(self, ideal: np.ndarray) -> np.ndarray:
        held = ideal * (self._edge / np.maximum(np.abs(ideal), self._edge))
        return held * (2 * self._tangential * held.conj() + self._tangential.conjugate() * held)


def _rescale(points: np.ndarray, radii: np.ndarray, new_radii: np.ndarray) -> np.ndarray:
    radius = np.maximum(np.abs(points), 1e-12)
    return points * (np.interp(radius, radii, new_radii) / radius)
