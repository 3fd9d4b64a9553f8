"""NanoTrack v3, the single-object peer, from its published ONNX files. OpenCV's TrackerNano cannot load them."""

from __future__ import annotations

from copy import deepcopy
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime
from google.protobuf.message import DecodeError

from hdst_tracker_ros.errors import InputError

SEARCH, TEMPLATE, CELLS, STRIDE, CHANNELS = 255, 127, 15, 16, 96
PENALTY, WINDOW_WEIGHT, SIZE_RATE = 0.138, 0.455, 0.348
"""As in its configuration."""
_WINDOW = np.hanning(CELLS) * np.hanning(CELLS)[:, None]


class NanoTrack:
    def __init__(self, folder: Path, box: np.ndarray) -> None:
        backbone = _find(folder, "backbone")
        self._backbones = {SEARCH: _open(backbone), TEMPLATE: _open(_of_any_size(backbone))}
        self._head = _open(_find(folder, "head"))
        self._centre, self._size = box[:2] + box[2:] / 2, box[2:].astype(float)
        self._template: np.ndarray | None = None

    def update(self, image: np.ndarray) -> np.ndarray:
        """The first image is the one that the box was given in."""
        pixel = float(_extent(self._size)) / TEMPLATE
        if self._template is None:
            self._grey = cv2.mean(image)
            self._template = self._features(image, pixel, TEMPLATE)
        else:
            self._follow(image, pixel)
        return np.concatenate([self._centre - self._size / 2, self._size])

    def _follow(self, image: np.ndarray, pixel: float) -> None:
        names = (tensor.name for tensor in self._head.get_inputs())
        inputs = dict(zip(names, (self._template, self._features(image, pixel, SEARCH)), strict=True))
        (background, target), (left, top, right, bottom) = (output[0] for output in self._head.run(None, inputs))
        sizes = np.array([left + right, top + bottom]) * pixel
        changes = _extent(sizes) / _extent(self._size), sizes[0] * self._size[1] / (sizes[1] * self._size[0])
        strain = np.prod([np.maximum(change, 1 / change) for change in changes], axis=0)
        scores = np.exp(PENALTY * (1 - strain)) / (1 + np.exp(background - target))
        row, column = best = divmod(int((scores + WINDOW_WEIGHT * (_WINDOW - scores)).argmax()), CELLS)
        skew = np.array([right[best] - left[best], bottom[best] - top[best]]) / 2
        self._centre += ((np.array([column, row]) - CELLS // 2) * STRIDE + skew) * pixel
        self._size += SIZE_RATE * scores[best] * (sizes[:, row, column] - self._size)
        self._centre, self._size = self._centre.clip(0, image.shape[1::-1]), self._size.clip(10, image.shape[1::-1])

    def _features(self, image: np.ndarray, pixel: float, side: int) -> np.ndarray:
        x, y = self._centre - 0.5 - pixel * (side // 2)
        view, flags = np.array([[pixel, 0, x], [0, pixel, y]]), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        crop = cv2.warpAffine(image, view, (side, side), flags=flags, borderValue=self._grey)
        planes = np.ascontiguousarray(crop.transpose(2, 0, 1)[None], np.float32)
        backbone = self._backbones[side]
        return backbone.run(None, {backbone.get_inputs()[0].name: planes})[0]


def _extent(size: np.ndarray) -> np.ndarray:
    """The side of a square as large as the box with its margin."""
    return np.sqrt(np.prod(size + size.mean(axis=0), axis=0))


def _find(folder: Path, part: str) -> onnx.ModelProto:
    """Earlier versions may lie in the same folder, and have fewer channels."""
    for path in sorted(folder.glob(f"*{part}*.onnx")):
        try:
            model = onnx.load(path)
        except DecodeError as error:
            raise InputError(f"{path} is not an ONNX file") from error
        shapes = (tensor.type.tensor_type.shape for tensor in (*model.graph.input, *model.graph.output))
        if any(axis.dim_value == CHANNELS for shape in shapes for axis in shape.dim):
            return model
    raise InputError(f"{folder} has no *{part}*.onnx of NanoTrack v3")


def _of_any_size(backbone: onnx.ModelProto) -> onnx.ModelProto:
    """It is published at the search's size alone."""
    model = deepcopy(backbone)
    for tensor in (*model.graph.input, *model.graph.output, *model.graph.value_info):
        tensor.type.tensor_type.ClearField("shape")
    return model


def _open(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    """With ONNX Runtime's defaults, but for the threads."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
