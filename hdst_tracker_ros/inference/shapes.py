"""The input shapes that an engine is built for."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import onnxruntime

from hdst_tracker_ros.inference.runtime import Inputs

Lengths = Mapping[str, tuple[int, int, int]]
"""The least, usual and greatest length, by the name of an axis that varies or of an input that holds lengths."""
LENGTHS = (1, 64, 2048)
"""For an axis that is not named there."""


class Shapes:
    def __init__(self, session: onnxruntime.InferenceSession, lengths: Lengths) -> None:
        self._varying: dict[str, list[tuple[int, ...]]] = {}
        self._held: dict[str, list[tuple[int, ...]]] = {}
        for tensor in session.get_inputs():
            if not all(isinstance(axis, int) for axis in tensor.shape):
                axes = [(axis,) * 3 if isinstance(axis, int) else lengths.get(axis, LENGTHS) for axis in tensor.shape]
                self._varying[tensor.name] = list(zip(*axes, strict=True))
            elif tensor.name in lengths:
                self._held[tensor.name] = [(length,) * tensor.shape[0] for length in lengths[tensor.name]]
        self.profile = self._varying | self._held
        """As TensorRT takes it: three shapes of each input that varies, and three values of each that holds lengths."""

    def admit(self, inputs: Inputs) -> bool:
        return all(
            low <= length <= high
            for name, (least, _, greatest) in self._varying.items()
            for low, length, high in zip(least, inputs[name].shape, greatest, strict=True)
        )

    def greatest(self, like: Inputs) -> Inputs:
        zeros = {name: np.zeros(shapes[-1], like[name].dtype) for name, shapes in self._varying.items()}
        return like | zeros | {name: np.array(values[-1], like[name].dtype) for name, values in self._held.items()}
