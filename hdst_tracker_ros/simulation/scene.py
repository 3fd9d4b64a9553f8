"""The town and its traffic as a pinhole camera sees them: the picture, and the true boxes."""

from __future__ import annotations

import cv2
import numpy as np

from hdst_tracker_ros.motion.camera import Camera
from hdst_tracker_ros.simulation.figures import CLASSES
from hdst_tracker_ros.simulation.solids import Solid, fixed_point, paint
from hdst_tracker_ros.simulation.town import CROWN_HEIGHT, SIDE, TEXELS, Town
from hdst_tracker_ros.simulation.traffic import populate

HAZE = (222, 210, 196)
NEAREST = 3.0
"""Metres in front of the camera. Anything with a nearer corner is not drawn."""
FORGOTTEN = 10.0
"""Seconds out of view after which an object returns under a new id."""
_SAMPLES = np.array([(x, y) for x in (0.2, 0.5, 0.8) for y in (0.2, 0.5, 0.8)])


class Scene:
    """Poses are the optical frame's in a world whose ground is z = 0: R_world_from_camera, and the eye in metres."""

    def __init__(self, camera: Camera, seed: int, objects: int) -> None:
        self.camera, self.town, self.movers = camera, Town(seed), populate(seed, objects)

    def truth(
        self, times: np.ndarray, rotations: np.ndarray, eyes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Every object whose centre is in view: (n, 8) rows, the (n,) share not hidden, and (n, 3) where it stands."""
        found, next_id = [np.empty((0, 11))], 1
        for mover in self.movers:
            positions, headings = mover.path(times)
            corners = np.unique(mover.solid.faces.reshape(-1, 3), axis=0)
            flat = (corners[:, 0] + 1j * corners[:, 1]) * np.exp(1j * headings)[:, None]
            world = np.stack([flat.real, flat.imag, np.broadcast_to(corners[:, 2], flat.shape)], axis=2)
            world[..., :2] += positions[:, None]
            pixels, depths = self._project(world, rotations, eyes[:, None])
            low, high = pixels.min(axis=1) + 0.5, pixels.max(axis=1) + 0.5
            inside = ((low + high > 0) & ((low + high) / 2 < self.camera.size)).all(axis=1)
            frames = np.flatnonzero(inside & (depths.min(axis=1) > NEAREST))
            if not len(frames):
                continue
            new = (np.diff(times[frames]) > FORGOTTEN) | (np.abs(np.diff(positions[frames, 0])) > SIDE / 2)
            rows = np.zeros((len(frames), 11))
            rows[:, 0], rows[:, 1] = frames + 1, next_id + np.concatenate([[0], np.cumsum(new)])
            rows[:, 2:4], rows[:, 4:6] = low[frames], (high - low)[frames]
            rows[:, 6:8], rows[:, 8:10] = (1, CLASSES[mover.kind]), positions[frames]
            found.append(rows)
            next_id = int(rows[-1, 1]) + 1
        rows = np.concatenate(found)
        rows = rows[np.argsort(rows[:, 0], kind="stable")]
        frames_rows = np.split(rows, np.searchsorted(rows[:, 0], np.arange(2, len(times) + 1)))
        shown = [self._shown(part[:, 2:6], *pose) for part, *pose in zip(frames_rows, rotations, eyes, strict=True)]
        return rows[:, :8], np.concatenate(shown), rows[:, 8:]

    def render(self, time: float, rotation: np.ndarray, eye: np.ndarray) -> np.ndarray:
        """A sharp BGR image."""
        image = self._ground(rotation, eye)
        paths = [mover.path(np.array([time])) for mover in self.movers]
        solids = [mover.solid.placed(at[0], to[0]) for mover, (at, to) in zip(self.movers, paths, strict=True)]
        movers = self._in_view(solids, rotation, eye)
        shade = image.copy()
        for solid, _ in movers:
            outline = cv2.convexHull(fixed_point(self._project(solid.shadow(), rotation, eye)[0]))
            cv2.fillConvexPoly(shade, outline, (20, 14, 10), cv2.LINE_AA, 4)
        image = cv2.addWeighted(image, 0.6, shade, 0.4, 0)
        for solid, pixels in movers + self._in_view(self.town.structures, rotation, eye):
            paint(image, solid, pixels, eye - solid.faces[:, 0])
        for index, centre, radius in zip(*self._trees(rotation, eye), strict=True):
            _paste(image, self.town.crowns[index % len(self.town.crowns)], centre, radius)
        return image

    def _project(self, world: np.ndarray, rotation: np.ndarray, eye: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scaled = (world - eye) @ (rotation @ self.camera.matrix.T)
        return scaled[..., :2] / np.maximum(scaled[..., 2:], NEAREST), scaled[..., 2]

    def _in_view(self, solids: list[Solid], rotation: np.ndarray, eye: np.ndarray) -> list[tuple[Solid, np.ndarray]]:
        """Those that touch the image, farthest first, with their corners' pixels."""
        if not solids:
            return []
        starts = np.cumsum([0] + [len(solid.faces) for solid in solids])
        pixels, depths = self._project(np.concatenate([s.faces for s in solids]).reshape(-1, 3), rotation, eye)
        low, high, nearest = (
            extreme.reduceat(values, 4 * starts[:-1])
            for extreme, values in ((np.minimum, pixels), (np.maximum, pixels), (np.minimum, depths))
        )
        touching = ((high > 0) & (low < self.camera.size)).all(axis=1) & (nearest > NEAREST)
        faces = pixels.reshape(-1, 4, 2)
        return [(solids[i], faces[starts[i] : starts[i + 1]]) for i in np.argsort(-nearest) if touching[i]]

    def _trees(self, rotation: np.ndarray, eye: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The indices, centres and radii in pixels of the crowns in view."""
        trees = self.town.trees
        centres, depths = self._project(np.insert(trees[:, :2], 2, CROWN_HEIGHT, axis=1), rotation, eye)
        radii = self.camera.focal * trees[:, 2] / np.maximum(depths, NEAREST)
        touching = ((centres > -radii[:, None]) & (centres - radii[:, None] < self.camera.size)).all(axis=1)
        chosen = np.flatnonzero(touching & (depths > NEAREST))
        return chosen, centres[chosen], radii[chosen]

    def _shown(self, boxes: np.ndarray, rotation: np.ndarray, eye: np.ndarray) -> np.ndarray:
        points = (boxes[:, None, :2] + boxes[:, None, 2:] * _SAMPLES).reshape(-1, 2)
        _, centres, radii = self._trees(rotation, eye)
        hidden = (np.linalg.norm(points[:, None] - centres, axis=2) < 0.88 * radii).any(axis=1)
        for _, pixels in self._in_view(self.town.structures, rotation, eye):
            hull = cv2.convexHull(pixels.reshape(-1, 2).astype(np.float32))[:, 0]
            edges, offsets = np.roll(hull, -1, axis=0) - hull, points[:, None] - hull
            hidden |= (edges[:, 0] * offsets[..., 1] >= edges[:, 1] * offsets[..., 0]).all(axis=1)
        return 1 - hidden.reshape(-1, len(_SAMPLES)).mean(axis=1)

    def _ground(self, rotation: np.ndarray, eye: np.ndarray) -> np.ndarray:
        world_from_pixel = rotation @ np.linalg.inv(self.camera.matrix)
        metres_from_ray = np.array([[-eye[2], 0, eye[0]], [0, -eye[2], eye[1]], [0, 0, 1]])
        texels_from_metres = np.array([[TEXELS / SIDE, 0, TEXELS / 2], [0, TEXELS / SIDE, TEXELS / 2], [0, 0, 1]])
        homography = texels_from_metres @ metres_from_ray @ world_from_pixel
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        image = cv2.warpPerspective(self.town.ground, homography, self.camera.size, None, flags, cv2.BORDER_WRAP)

        # Haze hides the horizon, and the ground's mirror image above it.
        x, y = np.meshgrid(*((np.arange(32) + 0.5) * side / 32 for side in self.camera.size))
        rays = self.camera.rays(np.column_stack([x.ravel(), y.ravel()]))
        haze = np.interp(-rays @ rotation[2], (0.1, 0.3), (1, 0)).reshape(32, 32).astype(np.float32)
        if not haze.any():
            return image
        haze = cv2.resize(haze, self.camera.size)
        return cv2.blendLinear(image, np.full_like(image, HAZE), 1 - haze, haze)


def _paste(image: np.ndarray, sprite: np.ndarray, centre: np.ndarray, radius: float) -> None:
    left, top = np.maximum(centre - radius, 0).astype(int)
    right, bottom = np.ceil(centre + radius).astype(int)
    region = image[top:bottom, left:right]
    if not region.size:
        return
    scale = 2 * radius / len(sprite)
    placing = np.array([[scale, 0, centre[0] - radius - left], [0, scale, centre[1] - radius - top]])
    placed = cv2.warpAffine(sprite, placing, region.shape[1::-1])
    behind = cv2.multiply(region, cv2.cvtColor(255 - placed[..., 3], cv2.COLOR_GRAY2BGR), scale=1 / 255)
    region[:] = cv2.add(behind, cv2.cvtColor(placed, cv2.COLOR_BGRA2BGR))
