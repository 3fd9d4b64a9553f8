"""The parameters that say where the networks run."""

from __future__ import annotations

from dataclasses import dataclass

from hdst_tracker_ros.config.declaration import Section, parameter


@dataclass(frozen=True)
class InferenceConfig(Section):
    """Where the networks run."""

    backend: str = parameter("auto", "Where the networks run.", choices=("auto", "cpu"))
