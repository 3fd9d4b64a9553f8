"""Every parameter, declared once. ROS declarations, `--params`, the YAML and the reference page come from here."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

from hdst_tracker_ros.config.declaration import Section
from hdst_tracker_ros.config.inference import InferenceConfig
from hdst_tracker_ros.config.pipeline import InputConfig, MotionConfig, NodeConfig, PipelineConfig
from hdst_tracker_ros.config.trackers import AnchorFormerConfig, HdstConfig
from hdst_tracker_ros.errors import InputError

SECTIONS: dict[str, type[Section]] = {
    "pipeline": PipelineConfig,
    "hdst": HdstConfig,
    "anchorformer": AnchorFormerConfig,
    "inference": InferenceConfig,
    "input": InputConfig,
    "motion": MotionConfig,
    "node": NodeConfig,
}
PARAMETERS = {name: one for section in SECTIONS.values() for name, one in section.declared().items()}


def likely_meant(name: str) -> str | None:
    """The parameter of which this name looks like a misspelling."""
    return next(iter(get_close_matches(name, PARAMETERS, n=1, cutoff=0.8)), None)


@dataclass(frozen=True)
class Config:
    """All of the parameters. Outside Python their names are flat."""

    hdst: HdstConfig = field(default_factory=HdstConfig)
    input: InputConfig = field(default_factory=InputConfig)
    motion: MotionConfig = field(default_factory=MotionConfig)
    node: NodeConfig = field(default_factory=NodeConfig)
    anchorformer: AnchorFormerConfig = field(default_factory=AnchorFormerConfig)
    inference: InferenceConfig = field(default_factory=InferenceConfig)
    pipeline: PipelineConfig = field(default_factory=PipelineConfig)

    @classmethod
    def from_values(cls, values: Mapping[str, Any]) -> Config:
        for name in values:
            if name not in PARAMETERS:
                hint = f"did you mean {meant}?" if (meant := likely_meant(name)) else "`hdst parameters` lists them"
                raise InputError(f"there is no parameter {name}; {hint}")
        sections: dict[str, Any] = {
            key: section(**{name: values[name] for name in section.declared() if name in values})
            for key, section in SECTIONS.items()
        }
        return cls(**sections)

    def values(self) -> dict[str, Any]:
        return {name: value for key in SECTIONS for name, value in vars(getattr(self, key)).items()}
