"""What a detector saw in one frame."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hdst_tracker_ros.errors import InputError

SMALLEST_SIDE = 1e-2
LARGEST_COORDINATE = 1e6


@dataclass(frozen=True)
class Detections:
    boxes: np.ndarray
    """(n, 4) x, y, w, h in pixels."""
    scores: np.ndarray
    """(n,) from 0 to 1."""
    classes: np.ndarray
    """(n,) integers or strings."""

    @classmethod
    def from_arrays(
        cls, boxes: ArrayLike, scores: ArrayLike | None = None, classes: ArrayLike | None = None
    ) -> Detections:
        """Check the shapes. Missing scores are 1 and missing classes are 0."""
        boxes = _numbers("boxes", boxes)
        if boxes.size == 0:
            boxes = boxes.reshape(0, 4)
        if boxes.ndim != 2 or boxes.shape[1] != 4:
            raise InputError(f"boxes must have shape (n, 4) as x, y, w, h, not {boxes.shape}")
        count = len(boxes)
        scores = np.ones(count) if scores is None else _numbers("scores", scores)
        classes = np.zeros(count, dtype=np.int64) if classes is None else np.asarray(classes)
        for name, values in (("scores", scores), ("classes", classes)):
            if values.shape != (count,):
                raise InputError(f"{name} must have shape ({count},), one for each box, not {values.shape}")
        return cls(boxes, scores, classes)

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, index: np.ndarray | slice) -> Detections:
        return Detections(self.boxes[index], self.scores[index], self.classes[index])

    def usable(self, image_size: tuple[int, int] | None = None) -> np.ndarray:
        """Which boxes are finite, have a size, and touch an image of this width and height."""
        corner, sides = self.boxes[:, :2], self.boxes[:, 2:]
        good = (sides >= SMALLEST_SIDE) & (sides < LARGEST_COORDINATE) & (np.abs(corner) < LARGEST_COORDINATE)
        if image_size is not None:
            good &= (corner > -sides) & (corner < image_size)
        return good[:, 0] & good[:, 1] & np.isfinite(self.scores)


def _numbers(name: str, values: ArrayLike) -> np.ndarray:
    try:
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from None
