"""Labelled still images, in COCO's format."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.io.files import read_text

LABELS = "instances.json"
SMALLEST = 8.0
"""Pixels. A thinner box shows too little to learn from."""


@dataclass
class Still:
    path: Path
    kinds: list[str] = field(default_factory=list)
    boxes: list[np.ndarray] = field(default_factory=list)
    outlines: list[list[np.ndarray]] = field(default_factory=list)
    """Each object's (n, 2) polygons, if it has any."""

    def image(self) -> np.ndarray:
        if (image := cv2.imread(str(self.path))) is None:
            raise InputError(f"{self.path} is missing, or not an image that OpenCV can read")
        return image


def find_stills(path: Path) -> list[Still]:
    """Those of each LABELS file in a folder or its subfolders. Its file names start from its own folder."""
    return [still for file in sorted([*path.glob(LABELS), *path.glob(f"*/{LABELS}")]) for still in _read(file)]


def _read(file: Path) -> list[Still]:
    text = read_text(file)
    try:
        labels = json.loads(text)
        stills = {image["id"]: Still(file.parent / image["file_name"]) for image in labels["images"]}
        for one in labels["annotations"]:
            box, outline = np.array(one["bbox"], float).reshape(4), one.get("segmentation")
            if not one.get("iscrowd") and np.isfinite(box).all() and box[2:].min() >= SMALLEST:
                still = stills[one["image_id"]]
                still.kinds.append(f"{file.parent.name} {one['category_id']}")
                still.boxes.append(box)
                still.outlines.append([np.reshape(p, (-1, 2)) for p in outline] if isinstance(outline, list) else [])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{file} is not a COCO label file: {error!r}") from None
    return [still for still in stills.values() if still.boxes]
