"""ONNX Runtime, on the CPU or through CUDA."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime

from hdst_tracker_ros.errors import InputError

Inputs = dict[str, np.ndarray]
Run = Callable[[Inputs], list[np.ndarray]]
"""A network on some back end. The outputs are in the graph's order, and the caller's to keep."""

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


def open_session(model: Path | bytes, provider: str = CPU, folded: Path | None = None) -> onnxruntime.InferenceSession:
    """With `folded`, also write the graph there in standard operators, with its constants worked out."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # The networks are too small to share out, and the detector needs the cores.
    options.log_severity_level = 3
    options.enable_cpu_mem_arena = False  # Fixed shapes take one planned block a call, and an arena only holds more.
    if folded is not None:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(folded)
    # By default cuDNN times every algorithm for each new shape.
    settings = {"cudnn_conv_algo_search": "HEURISTIC"} if provider == CUDA else {}
    source = model if isinstance(model, bytes) else str(model)
    # That fusion makes three operations of two, and these networks cost by the operation.
    start = partial(onnxruntime.InferenceSession, source, options, [provider], [settings])
    session = start(disabled_optimizers=["MatMulAddFusion"])
    if not all(isinstance(axis, int) for tensor in session.get_inputs() for axis in tensor.shape):
        options.enable_mem_pattern = False  # It plans for each new shape, and nearly every frame has one.
        options.enable_cpu_mem_arena = True
        session = start()
    if provider not in session.get_providers():  # ONNX Runtime has moved to the CPU by itself.
        raise InputError(f"ONNX Runtime could not start its {provider}; it needs a GPU, and its own CUDA and cuDNN")
    session.disable_fallback()
    return session


def as_function(session: onnxruntime.InferenceSession) -> Run:
    return partial(session.run, [tensor.name for tensor in session.get_outputs()])


def has_cuda() -> bool:
    return CUDA in onnxruntime.get_available_providers()
