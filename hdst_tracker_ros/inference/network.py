"""An ONNX file as a function from arrays to arrays."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import onnxruntime

from hdst_tracker_ros.config import InferenceConfig
from hdst_tracker_ros.errors import InputError


class Network:
    def __init__(self, path: Path, inference: InferenceConfig | None = None) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # The networks are too small to share out, and the detector needs the cores.
        options.log_severity_level = 3
        options.enable_mem_pattern = False  # It plans for each new shape, and nearly every frame has one.
        try:
            self._session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no base class.
            raise InputError(f"cannot load the network {path}: {str(error).splitlines()[0]}") from error
        self._inputs = [tensor.name for tensor in self._session.get_inputs()]
        self._outputs = [tensor.name for tensor in self._session.get_outputs()]

    def __call__(self, **inputs: np.ndarray) -> list[np.ndarray]:
        """Inputs that this network has no use for are ignored."""
        return self._session.run(self._outputs, {name: inputs[name] for name in self._inputs})
