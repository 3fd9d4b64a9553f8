"""Appearance embeddings of boxes in an image."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np

from hdst_tracker_ros.config import InferenceConfig
from hdst_tracker_ros.inference.network import Network


def crops(image: np.ndarray, boxes: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """(n, height, width, 3) BGR crops, sampled together in one pass."""
    width, height = size
    boxes = boxes.astype(np.float32)
    x = boxes[:, :1] + boxes[:, 2:3] * ((np.arange(width, dtype=np.float32) + 0.5) / width) - 0.5
    y = boxes[:, 1:2] + boxes[:, 3:] * ((np.arange(height, dtype=np.float32) + 0.5) / height) - 0.5
    # One row of the map for each crop, as remap takes at most 32,767 rows.
    x_map, y_map = np.tile(x, height), y.repeat(width, axis=1)
    sampled = cv2.remap(image, x_map, y_map, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    if image.ndim == 2:
        sampled = cv2.cvtColor(sampled, cv2.COLOR_GRAY2BGR)
    return sampled.reshape(len(boxes), height, width, 3)


class Looks:
    def __init__(self, folder: Path, crop: tuple[int, int], inference: InferenceConfig | None = None) -> None:
        self._network, self.crop = Network(folder / "looks.onnx", inference), crop

    def __call__(self, image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """(n, d) unit vectors for one box or more."""
        return self.embed(crops(image, boxes, self.crop))

    def embed(self, pictures: np.ndarray) -> np.ndarray:
        return self._network(crops=pictures.astype(np.float32))[0]
