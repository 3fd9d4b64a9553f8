"""All that we ask of TensorRT, 10.3 or later, through NVIDIA's Polygraphy."""

from __future__ import annotations

import ctypes
import weakref
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.inference.runtime import Inputs

OLDEST = (10, 3)


def is_installed() -> bool:
    return find_spec("tensorrt") is not None


def platform() -> str:
    """What an engine is built for."""
    import_module("polygraphy")  # JetPack has TensorRT without it, and then need not pay the memory of loading that.
    version = import_module("tensorrt").__version__
    if tuple(map(int, version.split(".")[:2])) < OLDEST:
        raise InputError(f"TensorRT {version} is older than {OLDEST[0]}.{OLDEST[1]}")
    return f"TensorRT {version} on {gpu_name()}"


def gpu_name() -> str:
    """Of the first visible GPU, with its compute capability. Neither TensorRT nor Polygraphy tells it."""
    driver, name = ctypes.CDLL("libcuda.so.1"), ctypes.create_string_buffer(256)
    device, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    if status := (
        driver.cuInit(0)
        or driver.cuDeviceGet(ctypes.byref(device), 0)
        or driver.cuDeviceGetName(name, len(name), device)
        or driver.cuDeviceComputeCapability(ctypes.byref(major), ctypes.byref(minor), device)
    ):
        raise InputError(f"CUDA finds no GPU (error {status})")
    return f"{name.value.decode()} ({major.value}.{minor.value})"


def build(model: bytes, profile: dict[str, list[tuple[int, ...]]]) -> bytes:
    """Strong typing takes each layer's precision from the graph. In TensorRT 11 there is no other way."""
    from polygraphy.backend import trt
    from polygraphy.logger import G_LOGGER

    G_LOGGER.module_severity, G_LOGGER.use_python_logging_system = G_LOGGER.WARNING, True
    shapes = trt.Profile()
    for name, (least, usual, greatest) in profile.items():
        shapes.add(name, least, usual, greatest)
    network = trt.network_from_onnx_bytes(model, strongly_typed=True)
    return bytes(trt.engine_bytes_from_network(network, trt.CreateConfig(profiles=[shapes])))


class Engine:
    """Polygraphy copies and computes on one stream, waits once a call, and keeps its device buffers."""

    def __init__(self, plan: bytes, outputs: list[str]) -> None:
        from polygraphy.backend import trt

        self._outputs, self._runner = outputs, trt.TrtRunner(trt.engine_from_bytes(plan))
        self._runner.activate()
        weakref.finalize(self, _release, self._runner)

    def __call__(self, inputs: Inputs) -> list[np.ndarray]:
        found = self._runner.infer(inputs, check_inputs=False)
        return [found[name].copy() for name in self._outputs]  # The runner's next call overwrites its arrays.


def _release(runner: Any) -> None:
    for buffer in runner.output_allocator.buffers.values():  # Deactivating frees only the inputs' buffers.
        buffer.free()
    runner.deactivate()
