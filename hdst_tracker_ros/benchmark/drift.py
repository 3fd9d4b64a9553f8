"""Work of any size that is quick to make: squares that drift over textured ground."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from hdst_tracker_ros.detections import Detections
from hdst_tracker_ros.events import Event
from hdst_tracker_ros.io.rows import as_detections
from hdst_tracker_ros.io.sequence import by_frame
from hdst_tracker_ros.motion.camera import Camera
from hdst_tracker_ros.simulation.attitude import generated_rotations
from hdst_tracker_ros.simulation.flight import Flight
from hdst_tracker_ros.simulation.imu import Imu

SIDE, MARGIN, VIGOUR = 30, 0.06, 0.3
"""A square's pixels; the share of each side that the squares keep clear of; and how much the camera sways."""


@dataclass(frozen=True)
class Drift:
    """It is read as a `Sequence` is. With images the camera also sways, and has a calibration and a gyro."""

    objects: int
    image_size: tuple[int, int]
    length: int
    has_images: bool
    frame_rate = 30.0

    @property
    def first_box(self) -> np.ndarray:
        return self._rows[0, 2:6]

    def detected(self) -> Iterator[tuple[Detections, np.ndarray | None]]:
        found = map(as_detections, by_frame(self._rows, self.length))
        return zip(found, self.images() if self.has_images else [None] * self.length, strict=True)

    def events(self) -> Iterator[Event]:
        flight = Flight(
            self._camera, self.frame_rate, self._times, self._rows, self._rows, self._sway, Imu(), self.images
        )
        return flight.events(with_images=self.has_images, with_imu=self.has_images)

    def images(self) -> Iterator[np.ndarray]:
        rng = np.random.default_rng(1)
        coarse, fine = (_texture(rng, self.image_size, cell) for cell in (self.image_size[1] // 30, 4))
        ground = cv2.addWeighted(coarse, 0.5, fine, 0.15, 20)
        squares = [_texture(rng, (SIDE, SIDE), 8) for _ in range(self.objects)]
        for view, corners in zip(self._views, (self._centres - SIDE / 2).round().astype(int), strict=True):
            scene = ground.copy()
            for square, (x, y) in zip(squares[::-1], corners[::-1].tolist(), strict=True):  # The first is never hidden.
                scene[y : y + SIDE, x : x + SIDE] = square
            yield cv2.warpPerspective(scene, view, self.image_size, borderMode=cv2.BORDER_REFLECT)

    @property
    def _times(self) -> np.ndarray:
        return np.arange(self.length) / self.frame_rate

    @property
    def _camera(self) -> Camera:
        return Camera.pinhole(self.image_size, 0.7 * self.image_size[0])

    def _sway(self, times: np.ndarray) -> np.ndarray:
        return generated_rotations(times, vigour=VIGOUR * self.has_images)

    @property
    def _views(self) -> np.ndarray:
        """Each frame's homography from the camera at rest."""
        return self._camera.matrix @ self._sway(self._times).transpose(0, 2, 1) @ np.linalg.inv(self._camera.matrix)

    @property
    def _centres(self) -> np.ndarray:
        """(frames, objects, 2) as the camera at rest sees them. They bounce off the margins."""
        rng, size = np.random.default_rng(0), np.array(self.image_size)
        start, speed = rng.random((self.objects, 2)), rng.normal(0, 15, (self.objects, 2)) / size
        places = 1 - np.abs((start + speed * self._times[:, None, None]) % 2 - 1)
        margin = MARGIN * (2 if self.has_images else 1)  # Room to sway.
        return (margin + places * (1 - 2 * margin)) * size

    @cached_property
    def _rows(self) -> np.ndarray:
        seen = [
            cv2.perspectiveTransform(at[None], view)[0] for at, view in zip(self._centres, self._views, strict=True)
        ]
        rows = np.tile([0, -1, 0, 0, SIDE, SIDE, 0.9, 0], (self.length * self.objects, 1))
        rows[:, 0] = np.arange(1, self.length + 1).repeat(self.objects)
        rows[:, 2:4] = np.concatenate(seen) - SIDE / 2 + np.random.default_rng(2).normal(0, 0.5, (len(rows), 2))
        return rows


def _texture(rng: np.random.Generator, size: tuple[int, int], cell: int) -> np.ndarray:
    return cv2.resize(rng.integers(0, 256, (size[1] // cell, size[0] // cell, 3), np.uint8), size)
