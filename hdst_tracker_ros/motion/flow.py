"""How the scene moved between two images, by sparse optical flow on a small copy."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import cv2
import numpy as np

Warp = Callable[[np.ndarray], np.ndarray]
"""Maps (n, 2) pixels of the earlier frame to the later one."""
Matches = tuple[np.ndarray, np.ndarray]
"""(n, 2) full-size pixels in the earlier frame and in the later one."""

FEWEST_POINTS = 10
WINDOW = (8, 8)
"""OpenCV's vector code takes eight pixels at a time."""
STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.03)
WEAKEST_CORNER = 3e-5
STILL = 0.3
"""Small pixels. A point that moved less may belong to an overlay."""
TOLERANCE = 1 / 160
"""How far a point may be from the scene's common motion and support it, as a share of the image's mean side."""
_PADDING = np.array([[-0.5], [1.5]])
CONVINCING, ACCEPTABLE = 0.55, 0.25
"""The shares of the points in view that must agree to end the search, and to give an answer at all."""


class Flow:
    """Matches points of the background between each image and the one before.

    `area` is the small image's size in pixels and `points` about the most that are followed; raising either costs
    time. `careful` matches every frame a second time, with its motion warped out, which is slower and more exact.
    `pixel` is the full-size pixels for each pixel of the small image.
    """

    def __init__(self, area: int = 320 * 180, points: int = 100, careful: bool = False) -> None:
        self._area, self._careful = area, careful
        self._cell = 2 * min(max(round(np.sqrt(area / points) / 2), 2), 16)
        self.pixel = 1.0
        self.reset()

    def reset(self) -> None:
        self._shape: tuple[int, ...] = ()
        self._scale = np.ones(2)
        self._grey = np.empty((0, 0), np.uint8)
        self._boxes = np.empty((0, 4))
        self._corners: np.ndarray | None = None
        self._overlay: np.ndarray = np.empty((0, 0))

    def update(self, image: np.ndarray, boxes: np.ndarray, guess: Warp | None = None) -> Matches | None:
        """Pixels of the last image and their places in this one, or None if the motion cannot be measured.

        `image` is BGR or grey uint8. `boxes` are its objects, (n, 4) x, y, w, h, which are kept out of the answer.
        `guess` maps pixels of the last image to where they are expected in this one, and may be wrong.
        """
        usable = image.dtype == np.uint8 and image.ndim >= 2 and image.shape[2:] in ((), (1,), (3,), (4,))
        if not usable or min(image.shape[:2]) < 32:
            self.reset()
            return None
        earlier, self._grey, earlier_boxes, self._boxes = self._grey, self._shrink(image), self._boxes, boxes
        if image.shape[:2] == self._shape:
            return self._match(earlier, earlier_boxes, guess)
        self._start(image.shape[:2])
        return None

    def _start(self, shape: tuple[int, ...]) -> None:
        """Take the first image of its size."""
        self._shape, self._corners = shape, None
        self._scale = np.divide(shape, self._grey.shape)[::-1]
        self._overlay = np.zeros(np.floor_divide(self._grey.shape, self._cell))
        self.pixel = float(self._scale.mean())

    def _match(self, earlier: np.ndarray, earlier_boxes: np.ndarray, guess: Warp | None) -> Matches | None:
        corners, free = self._corners, self._background(self._boxes)
        if corners is None:
            corners = self._find_corners(earlier, self._background(earlier_boxes))
        self._corners = self._find_corners(self._grey, free)
        if min(len(corners), len(self._corners)) < FEWEST_POINTS:
            return None

        best: _Attempt | None = None
        for start in self._starts(earlier, corners, guess):
            attempt = _Attempt(earlier, self._grey, corners, start, free)
            if attempt.homography is not None and (self._careful or attempt.share < CONVINCING):
                attempt = _Attempt(earlier, self._grey, corners, attempt.predict(), free, attempt.homography)
            if best is None or attempt.share > best.share:
                best = attempt
            if best.share >= CONVINCING:
                break
        if best is None or best.share < ACCEPTABLE:
            return None
        self._remember_overlay(corners[best.stuck])
        return self._to_full(corners[best.kept]), self._to_full(best.after[best.kept])

    def _to_full(self, small: np.ndarray) -> np.ndarray:
        return (small + 0.5) * self._scale - 0.5

    def _guessed(self, guess: Warp, before: np.ndarray) -> np.ndarray | None:
        """The small pixels that full-size ones are expected at, unless the guess makes no sense."""
        expected = (np.asarray(guess(before)) + 0.5) / self._scale - 0.5
        return expected if expected.shape == before.shape and np.abs(expected).max() < 1e6 else None

    def _factor(self, image: np.ndarray) -> float:
        return max(math.sqrt(image.shape[0] * image.shape[1] / self._area), 1)

    def _shrink(self, image: np.ndarray) -> np.ndarray:
        """Average at least four samples for each pixel, but read no more of a large image than that."""
        (height, width), factor = image.shape[:2], self._factor(image)
        size = (max(round(width / factor), 32), max(round(height / factor), 32))
        if factor > 4:
            image = cv2.resize(image, (2 * size[0], 2 * size[1]), interpolation=cv2.INTER_NEAREST)
        if image.ndim == 3 and image.shape[2] > 1:
            image = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        if factor >= 2:
            image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
        return cv2.resize(image, size)

    def _background(self, boxes: np.ndarray) -> np.ndarray:
        """At half the small size, 1 where a point may be: off the objects and the image's border."""
        free = np.zeros(np.floor_divide(self._grey.shape, 2), np.uint8)
        free[2:-2, 2:-2] = 1
        boxes = np.asarray(boxes, dtype=np.float64).reshape(-1, 2, 2) / (self._scale * 2)
        edges = (boxes.cumsum(axis=1) + _PADDING).reshape(-1, 4)
        edges = edges[np.isfinite(edges.sum(axis=1))]
        for left, top, right, bottom in edges.clip(0, max(free.shape)).astype(int).tolist():
            free[top:bottom, left:right] = 0
        return free

    def _find_corners(self, grey: np.ndarray, free: np.ndarray) -> np.ndarray:
        """The best corner of each cell of a grid, so that a region's vote goes by its area and not its contrast."""
        half = cv2.resize(grey, free.shape[::-1], interpolation=cv2.INTER_AREA)
        strength = cv2.cornerMinEigenVal(half, 3) * free
        (rows, columns), side = self._overlay.shape, self._cell // 2
        top, left = self._margin() // 2
        cells = strength[top : top + rows * side, left : left + columns * side].reshape(rows, side, columns, side)
        cells = cells.transpose(0, 2, 1, 3).reshape(rows, columns, -1)
        row, column = np.nonzero((cells.max(axis=2) > WEAKEST_CORNER) & (self._overlay < 1.5))
        y, x = np.divmod(cells[row, column].argmax(axis=1), side)
        return (np.column_stack([left + column * side + x, top + row * side + y]) * 2 + 0.5).astype(np.float32)

    def _margin(self) -> np.ndarray:
        """The small pixels above and to the left of the grid."""
        return np.mod(self._grey.shape, self._cell) // 4 * 2

    def _remember_overlay(self, stuck: np.ndarray) -> None:
        """Set aside the cells that twice stood still while the scene moved. They get another chance as it fades."""
        self._overlay *= 0.99
        row, column = ((stuck[:, ::-1] - self._margin()) // self._cell).astype(int).T
        self._overlay[row, column] += 1 + 2 * self._overlay[row, column]

    def _starts(self, earlier: np.ndarray, corners: np.ndarray, guess: Warp | None) -> Iterator[np.ndarray]:
        """Where to look for the corners, cheapest first."""
        if guess is not None and (expected := self._guessed(guess, self._to_full(corners))) is not None:
            yield expected
        yield corners
        tiny = [cv2.resize(grey, (96, 64), interpolation=cv2.INTER_AREA) for grey in (earlier, self._grey)]
        window = np.sqrt(cv2.createHanningWindow((96, 64), cv2.CV_32F))
        shift, _ = cv2.phaseCorrelate(*((grey - grey.mean()).astype(np.float32) * window for grey in tiny))
        yield corners + np.nan_to_num(shift) * np.divide(earlier.shape[::-1], (96, 64))


class _Attempt:
    """Lucas-Kanade from one starting point, and the motion that most of its matches share.

    `share` is the part of the visible points that support that motion, `kept` those to report, and `stuck` those
    that stood still against it. Given `warp`, a homography that is nearly right, the earlier image is warped by it
    first, which lets points be followed through a roll or a zoom.
    """

    def __init__(
        self,
        earlier: np.ndarray,
        later: np.ndarray,
        corners: np.ndarray,
        start: np.ndarray,
        free: np.ndarray,
        warp: np.ndarray | None = None,
    ) -> None:
        self._corners, self._free = corners, free
        self._tolerance = tolerance(later)
        self.share, self.homography = 0.0, None
        self.kept = self.stuck = np.zeros(len(corners), bool)
        start = start.astype(np.float32)
        origin, levels = corners, 4
        if warp is not None:
            earlier = cv2.warpPerspective(earlier, warp, later.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
            origin, levels = start.copy(), 1
        self.after, status, error = cv2.calcOpticalFlowPyrLK(
            earlier, later, origin, start, None, None, WINDOW, levels, STOP, cv2.OPTFLOW_USE_INITIAL_FLOW
        )
        self._best_first = np.argsort(error.ravel(), kind="stable")
        found = (status.ravel() == 1) & (error.ravel() < 30) & self._visible(self.after)
        moved = np.hypot(*(self.after - corners).T)
        self.homography = self._scene_motion(found, moved > STILL)
        if self.homography is None:
            return
        predicted = self.predict()
        miss, motion = np.hypot(*(self.after - predicted).T), np.hypot(*(predicted - corners).T)
        self.stuck = found & (moved <= STILL) & (motion > 3 * STILL)
        found &= ~self.stuck
        agree = found & (miss < self._tolerance)
        middle = (np.abs(corners / later.shape[::-1] - 0.5) < 0.33).all(axis=1)
        only_overlay = (agree & (moved <= STILL)).sum() > agree.sum() / 2 and (agree & middle).sum() < 4
        if not only_overlay and agree.sum() >= FEWEST_POINTS and _hull_area(corners[agree]) > 0.06 * later.size:
            visible = self._visible(predicted) & ~self.stuck
            self.share = agree.sum() / max(visible.sum(), len(corners) / 2)
            # Parallax and a lens's distortion grow with the motion, and are real.
            self.kept = found & (miss < self._tolerance + np.minimum(0.15 * motion, self._tolerance))

    def predict(self) -> np.ndarray:
        assert self.homography is not None
        return cv2.perspectiveTransform(self._corners[None], self.homography)[0]

    def _visible(self, points: np.ndarray) -> np.ndarray:
        last = np.subtract(self._free.shape[::-1], 1)
        x, y = np.fmin(np.fmax(points / 2, 0), last).astype(int).T
        return self._free[y, x] > 0

    def _scene_motion(self, found: np.ndarray, moving: np.ndarray) -> np.ndarray | None:
        """An overlay lies around a scene that moves, whereas a still scene lies around whatever moves in it."""
        still = found & ~moving
        if still.sum() >= 3:
            homography, inliers = self._fit(found & moving)
            if homography is not None and _hull_area(inliers) > 0.25 * 4 * self._free.size:
                hull = cv2.convexHull(inliers)
                within = sum(cv2.pointPolygonTest(hull, point, False) > 0 for point in self._corners[still].tolist())
                if within < 0.5 * len(inliers):
                    return homography
        return self._fit(found)[0]

    def _fit(self, chosen: np.ndarray) -> tuple[np.ndarray | None, np.ndarray]:
        chosen = self._best_first[chosen[self._best_first]]  # RHO tries the first points first.
        before = self._corners[chosen]
        if len(before) < FEWEST_POINTS:
            return None, before
        homography, mask = cv2.findHomography(before, self.after[chosen], cv2.RHO, self._tolerance, maxIters=300)
        if homography is None or not np.isfinite(homography).all() or mask.sum() < 7:
            return None, before
        return homography, before[mask.ravel() > 0]


def tolerance(grey: np.ndarray) -> float:
    return TOLERANCE * math.sqrt(grey.size)


def _hull_area(points: np.ndarray) -> float:
    return cv2.contourArea(cv2.convexHull(points))
