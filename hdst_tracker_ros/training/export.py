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
    module: nn.Module,
    inputs: dict[str, Tensor],
    axes: dict[str, dict[int, str]],
    outputs: list[str],
    path: Path,
    compact: bool = False,
) -> None:
    """`axes` names the inputs' axes that vary. Outputs past those named are left out.

    `compact` stores the larger weights in half precision, which runtimes widen again as they load them.
    """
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
    if compact:
        _store_halves(model.graph)
    with whole_or_absent(path) as scratch:
        onnx.save(model, scratch)


def _store_halves(graph: onnx.GraphProto) -> None:
    for weight in graph.initializer:
        name, values = weight.name, onnx.numpy_helper.to_array(weight)
        if values.dtype == "float32" and values.size >= 512:
            weight.CopyFrom(onnx.numpy_helper.from_array(values.astype("float16"), f"{name}.half"))
            graph.node.insert(0, onnx.helper.make_node("Cast", [weight.name], [name], to=onnx.TensorProto.FLOAT))
