"""Optical flow in half the time, for a tracker that needs the motion at only one place."""

from __future__ import annotations

import cv2
import numpy as np

from hdst_tracker_ros.motion.flow import STOP, WEAKEST_CORNER, WINDOW, Flow, Matches, Warp, tolerance

ENOUGH, PLAIN = 12, 0.5
"""How many of the grid's points must agree, and their share of those that have texture."""
_GRID = np.stack(np.meshgrid(np.linspace(0.1, 0.9, 7), np.linspace(0.17, 0.83, 5)), -1).reshape(-1, 2)


class HastyFlow(Flow):
    """It tries a fixed grid of points, which is enough in most frames, before it looks for corners."""

    def _start(self, shape: tuple[int, ...]) -> None:
        super()._start(shape)
        grid = _GRID * self._grey.shape[::-1]
        self._grid = self._to_full(grid), grid.astype(np.float32)

    def _match(self, earlier: np.ndarray, earlier_boxes: np.ndarray, guess: Warp | None) -> Matches | None:
        if matches := self._on_grid(earlier, earlier_boxes, guess):
            self._corners = None
        return matches or super()._match(earlier, earlier_boxes, guess)

    def _on_grid(self, earlier: np.ndarray, boxes: np.ndarray, guess: Warp | None) -> Matches | None:
        before, origin = self._grid
        for x, y, w, h in boxes.tolist():
            clear = np.abs(before - (x + w / 2, y + h / 2)) > (w / 2 + 2 * self.pixel, h / 2 + 2 * self.pixel)
            clear = (clear[:, 0] | clear[:, 1]).nonzero()[0]
            before, origin = before.take(clear, 0), origin.take(clear, 0)
        if len(origin) < ENOUGH or (start := origin if guess is None else self._guessed(guess, before)) is None:
            return None
        flags = cv2.OPTFLOW_USE_INITIAL_FLOW
        after, status, _ = cv2.calcOpticalFlowPyrLK(
            earlier, self._grey, origin, start.astype(np.float32), None, None, WINDOW, 2, STOP, flags, WEAKEST_CORNER
        )
        if len(found := status.nonzero()[0]) < ENOUGH:
            return None
        pairs = origin.take(found, 0), after.take(found, 0)
        homography, mask = cv2.findHomography(*pairs, cv2.RHO, tolerance(earlier), maxIters=50)
        if homography is None or len(kept := found[mask.nonzero()[0]]) < max(PLAIN * len(found), ENOUGH):
            return None
        return before.take(kept, 0), self._to_full(after.take(kept, 0))

    def _shrink(self, image: np.ndarray) -> np.ndarray:
        """Of a large image, only the green of every few pixels."""
        factor = self._factor(image)
        if factor <= 4 or min(image.shape[:2]) <= 40.5 * factor:
            return super()._shrink(image)
        coarse = np.atleast_3d(image)[:: round(factor / 2), :: round(factor / 2)]
        return cv2.resize(coarse[..., coarse.shape[2] // 2], None, fx=0.5, fy=0.5)
