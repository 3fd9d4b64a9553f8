"""Writes torch networks as ONNX that ONNX Runtime 1.12 and TensorRT can read."""

from __future__ import annotations

import io
import warnings
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from hdst_tracker_ros.io.files import whole_or_absent

OPSET, IR_VERSION = 17, 8


def export(
    module: nn.Module, inputs: dict[str, Tensor], axes: dict[str, dict[int, str]], outputs: list[str], path: Path
) -> None:
    """`axes` names the inputs' axes that vary. Outputs past those named are left out."""
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The tracing exporter is deprecated, but the newer one starts at opset 18.
        torch.onnx.export(
            module,
            tuple(inputs.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes=axes,
            opset_version=OPSET,
            dynamo=False,
        )
    model = onnx.load_from_string(buffer.getvalue())
    del model.graph.output[len(outputs) :]
    model.ir_version = IR_VERSION
    with whole_or_absent(path) as scratch:
        onnx.save(model, scratch)
