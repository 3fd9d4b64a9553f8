"""Box arithmetic. A box is x, y, w, h in pixels, with x, y its top-left corner."""

import numpy as np


def centres(boxes: np.ndarray) -> np.ndarray:
    return boxes[..., :2] + boxes[..., 2:] / 2


def from_centres(centre: np.ndarray, size: np.ndarray) -> np.ndarray:
    return np.concatenate([centre - size / 2, size], axis=-1)


def extent(boxes: np.ndarray) -> np.ndarray:
    """The width and height that reach to the farthest of (n, 4) boxes, to stand in for an unknown image size."""
    return (boxes[:, :2] + boxes[:, 2:]).max(axis=0, initial=1)


def intersection(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The area that boxes share. Leading axes broadcast."""
    low = np.maximum(a[..., :2], b[..., :2])
    high = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:])
    sides = np.maximum(high - low, 0)
    return sides[..., 0] * sides[..., 1]


def area(boxes: np.ndarray) -> np.ndarray:
    return boxes[..., 2] * boxes[..., 3]


def iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Intersection over union. Leading axes broadcast."""
    shared = intersection(a, b)
    return shared / np.maximum(area(a) + area(b) - shared, 1e-9)
