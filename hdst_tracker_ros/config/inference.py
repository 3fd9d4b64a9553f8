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
        "auto is fp16 on TensorRT, else fp32. int8 is for TensorRT and int8_cpu for the CPU; both cost accuracy.",
        choices=("auto", "fp32", "fp16", "int8", "int8_cpu"),
    )
    engine_cache: str = parameter("~/.cache/hdst_tracker_ros", "The folder that keeps built TensorRT engines.")
