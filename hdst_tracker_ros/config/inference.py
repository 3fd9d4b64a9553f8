"""The parameters that say where the networks run."""

from __future__ import annotations

from dataclasses import dataclass

from hdst_tracker_ros.config.declaration import Section, parameter


@dataclass(frozen=True)
class InferenceConfig(Section):
    """Where the networks run."""

    backend: str = parameter(
        "auto",
        "Where the networks run. auto takes the first of the others that works; a named one must work.",
        choices=("auto", "tensorrt", "cuda", "cpu"),
    )
    precision: str = parameter(
        "auto",
        "Of the matrix products. auto is fp16 on TensorRT where that matches the CPU, else fp32. int8 costs accuracy.",
        choices=("auto", "fp32", "fp16", "int8"),
    )
    engine_cache: str = parameter("~/.cache/hdst_tracker_ros", "The folder that keeps built TensorRT engines.")
