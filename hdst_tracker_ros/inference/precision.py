"""Writes the precision into an ONNX graph, which is the only place where TensorRT 11 takes it.

Only matrix products and convolutions change. Sums, norms and softmax stay in 32 bits, where they cannot overflow, and
so do the inputs and outputs.
"""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper

from hdst_tracker_ros.inference.runtime import Inputs, open_session

PRODUCTS = {"Conv", "Gemm", "MatMul"}
ACTIVATIONS = {"Relu", "Erf", "HardSwish", "HardSigmoid", "LeakyRelu"}
WITHIN_A_LAYER = {"Add", "Mul", "Div", "Reshape", "Flatten"}
"""What may stand between a product and its activation: a bias, the parts of GELU, or a change of shape."""
HEADROOM = 1.5
"""INT8 reaches this far past the largest value in the samples."""


def converted(path: Path, precision: str, calls: list[Inputs]) -> bytes:
    """fp16 puts every product in half precision. int8 also quantises those of heads and MLPs, calibrated on `calls`."""
    with TemporaryDirectory() as scratch:
        open_session(path, folded=Path(scratch, path.name))
        model = onnx.load(Path(scratch, path.name))
    standard = [opset for opset in model.opset_import if not opset.domain]  # ONNX Runtime lists its own as well.
    model = helper.make_model(model.graph, opset_imports=standard, ir_version=model.ir_version)
    if precision != "fp32":
        rewriter = _Rewriter(model.graph)
        layers = rewriter.perceptron_layers() if precision == "int8" else {}
        rewriter.rewrite(_peaks(model, layers, calls))
    return model.SerializeToString()


def _peaks(model: onnx.ModelProto, layers: dict[str, str], calls: list[Inputs]) -> dict[str, float]:
    """The largest magnitude that goes into each layer."""
    if not layers:
        return {}
    probe = onnx.load_from_string(model.SerializeToString())
    del probe.graph.output[:]
    names = sorted(set(layers.values()))
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = open_session(probe.SerializeToString())
    peaks = np.max([[np.abs(one).max(initial=1e-3) for one in session.run(names, call)] for call in calls], axis=0)
    return {layer: float(peaks[names.index(name)]) for layer, name in layers.items()}


class _Rewriter:
    """A layer goes by the name of its output."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph = graph
        self._weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        self._nodes: list[NodeProto] = []

    def perceptron_layers(self) -> dict[str, str]:
        """The input of each weighted product next to an activation, which leaves out attention.

        A convolution counts only in a module with "head" in its name: the others are a backbone's.
        """
        before, after = defaultdict(list), defaultdict(list)
        makers = {name: node for node in self._graph.node for name in node.output}
        for node in self._graph.node:
            for maker in (makers[name] for name in node.input if name in makers):
                before[node.output[0]].append(maker)
                after[maker.output[0]].append(node)

        def meets_activation(node: NodeProto, links: dict[str, list[NodeProto]], steps: int = 4) -> bool:
            return any(
                other.op_type in ACTIVATIONS
                or (other.op_type in WITHIN_A_LAYER and steps and meets_activation(other, links, steps - 1))
                for other in links[node.output[0]]
            )

        return {
            node.output[0]: node.input[0]
            for node in self._graph.node
            if node.op_type in PRODUCTS
            and (node.op_type != "Conv" or "head" in node.name)
            and node.input[1] in self._weights
            and (meets_activation(node, before) or meets_activation(node, after))
        }

    def rewrite(self, peaks: dict[str, float]) -> None:
        """Quantise the layers in `peaks`, and halve the other products."""
        for node in self._graph.node:
            if node.output[0] in peaks:
                self._quantise(node, peaks[node.output[0]])
            elif node.op_type in PRODUCTS:
                self._halve(node)
            else:
                self._nodes.append(node)
        used = {name for node in self._nodes for name in node.input}
        tensors = [numpy_helper.from_array(array, name) for name, array in self._weights.items() if name in used]
        graph = self._graph
        graph.CopyFrom(helper.make_graph(self._nodes, graph.name, graph.input, graph.output, tensors))

    def _halve(self, node: NodeProto) -> None:
        output = node.output[0]
        for index, name in enumerate(node.input):
            node.input[index] = half = f"{output}/half{index}"
            if name in self._weights:
                self._weights[half] = self._weights[name].astype(np.float16)
            else:
                self._nodes.append(helper.make_node("Cast", [name], [half], to=TensorProto.FLOAT16))
        node.output[0] = f"{output}/half"
        self._nodes += [node, helper.make_node("Cast", [node.output[0]], [output], to=TensorProto.FLOAT)]

    def _quantise(self, node: NodeProto, peak: float) -> None:
        """Symmetric, as TensorRT requires: one scale for the input, and one for each output channel of the weights."""
        weights = self._weights[node.input[1]]
        transposed = any(attribute.name == "transB" and attribute.i for attribute in node.attribute)
        axis = 0 if node.op_type == "Conv" or transposed else weights.ndim - 1
        channels = np.abs(np.moveaxis(weights, axis, 0)).reshape(weights.shape[axis], -1).max(axis=1, initial=1e-6)
        for index, reach in enumerate((np.array(peak * HEADROOM), channels)):
            scale, zero, whole, rounded = (f"{node.output[0]}/{part}{index}" for part in ("scale", "zero", "q", "dq"))
            self._weights[scale] = np.asarray(reach / 127, dtype=np.float32)
            self._weights[zero] = np.zeros(reach.shape, dtype=np.int8)
            along = axis if index else None
            self._nodes += [
                helper.make_node("QuantizeLinear", [node.input[index], scale, zero], [whole], axis=along),
                helper.make_node("DequantizeLinear", [whole, scale, zero], [rounded], axis=along),
            ]
            node.input[index] = rounded
        self._nodes.append(node)
