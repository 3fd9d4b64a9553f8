"""How far a network on some back end is from its plain file on the CPU."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import onnx

from hdst_tracker_ros.inference import runtime
from hdst_tracker_ros.inference.runtime import Inputs, Run

TOLERANCES = {"fp32": 0.01, "fp16": 0.01, "int8": 0.15}
"""The most `mismatch` allowed. On a GPU, ONNX Runtime multiplies fp32 with the ten bits of TF32."""
CHOOSING = {"ArgMax", "ArgMin", "TopK"}


def mismatch(run: Run, path: Path, calls: list[Inputs]) -> float:
    """The worst output's error as a share of its size. Infinite for a NaN or a wrong shape."""
    plain = runtime.as_function(runtime.open_session(path))
    chooses = any(node.op_type in CHOOSING for node in onnx.load(path).graph.node)
    found, expected = [run(call) for call in calls], [plain(call) for call in calls]  # A later call may change none.
    worst = 0.0
    for ours, theirs in zip(zip(*found, strict=True), zip(*expected, strict=True), strict=True):
        pairs = [(one.astype(float), other.astype(float)) for one, other in zip(ours, theirs, strict=True)]
        if not all(one.shape == other.shape and np.isfinite(one).all() for one, other in pairs):
            return np.inf
        worst = max(worst, _in_any_order(pairs) if chooses else _in_order(pairs))
    return worst


def _in_order(pairs: list[tuple[np.ndarray, np.ndarray]]) -> float:
    error, size = np.sum([(np.square(one - other).sum(), np.square(other).sum()) for one, other in pairs], axis=0)
    return float(np.sqrt(error / (size + 1e-12)))


def _in_any_order(pairs: list[tuple[np.ndarray, np.ndarray]]) -> float:
    """Rounding reorders near-ties among anchors, and may swap the last. So this is the median, over the expected rows,
    of the distance to the nearest row that was found. Rows run along the second axis of three or more."""
    distances, sizes = [], []
    for pair in pairs:
        one, other = (array.reshape(array.shape[1] if array.ndim > 2 else 1, -1) for array in pair)
        lengths = np.linalg.norm(other, axis=1)
        nearest = np.linalg.norm(other[:, None] - one, axis=2).min(axis=1)
        counts = (lengths > 0) | (nearest > 0)  # Empty slots of a memory would agree in any engine.
        distances += nearest[counts].tolist()
        sizes += lengths[counts].tolist()
    return float(np.median(distances) / (np.mean(sizes) + 1e-6)) if sizes else 0.0
