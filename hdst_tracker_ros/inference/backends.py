"""Starts a network on a back end and in a precision, and proves it against the plain file on the CPU."""

from __future__ import annotations

from functools import partial
from pathlib import Path

import onnxruntime

from hdst_tracker_ros.config import InferenceConfig
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.inference import cache, runtime, samples, tensorrt
from hdst_tracker_ros.inference.runtime import Run
from hdst_tracker_ros.inference.shapes import Shapes

PLAIN = ("cpu", "fp32")
"""The file as it is, which needs no proof."""


def choices(config: InferenceConfig) -> list[tuple[str, str]]:
    """The back ends and precisions to try, best first."""
    backends = [config.backend]
    if config.backend == "auto":
        backends = ["tensorrt"] * tensorrt.is_installed() + ["cuda"] * runtime.has_cuda() + ["cpu"]
    if config.precision != "auto":
        return [(backend, config.precision) for backend in backends]
    return [("tensorrt", "fp16")] * ("tensorrt" in backends) + [(backend, "fp32") for backend in backends]


def start(
    path: Path, plain: onnxruntime.InferenceSession, shapes: Shapes, backend: str, precision: str, engines: Path
) -> Run:
    """Raises whatever the back end raises."""
    if backend == "cuda" and not runtime.has_cuda():
        raise InputError("it needs onnxruntime-gpu in place of onnxruntime")
    platform = tensorrt.platform() if backend == "tensorrt" else None
    from hdst_tracker_ros.inference import precision as recipe  # These two need onnx, which is an extra.
    from hdst_tracker_ros.inference.parity import TOLERANCES, mismatch

    calls = samples.load(path)
    try:
        runtime.as_function(plain)(calls[0])
    except Exception as error:
        raise InputError(f"{samples.path_of(path)} is of another network; run `hdst export {path.parent}`") from error
    model = partial(recipe.converted, path, precision, calls)

    def proven(run: Run) -> Run:
        error, allowed = mismatch(run, path, calls), TOLERANCES[precision]
        if error > allowed:
            raise InputError(f"its outputs are {error:.1%} off those of fp32 on the CPU, and {allowed:.0%} is allowed")
        return run

    def start_engine(plan: bytes) -> Run:
        engine = tensorrt.Engine(plan, [tensor.name for tensor in plain.get_outputs()])
        engine(shapes.greatest(calls[0]))  # No device buffer grows after this.
        return proven(engine)

    if platform is None:
        provider = runtime.CUDA if backend == "cuda" else runtime.CPU
        return proven(runtime.as_function(runtime.open_session(model(), provider)))
    # Not by the converted graph, whose names ONNX Runtime 1.12 makes anew each time.
    sources = [path, samples.path_of(path), Path(recipe.__file__)]
    stored = cache.engine_path(engines, f"{path.stem}-{precision}", sources, platform, shapes.profile)
    return cache.cached(stored, lambda: tensorrt.build(model(), shapes.profile), start_engine)
