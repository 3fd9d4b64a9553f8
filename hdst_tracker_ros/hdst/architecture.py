"""The choices that are fixed when a model is trained, and the folder that holds a model."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from hdst_tracker_ros.model_folder import MODELS, read_description

SHIPPED = MODELS / "hdst"


@dataclass(frozen=True)
class Architecture:
    mended: bool = True
    """Predicted places, relative features, the edge term and the learned follower. False is the paper's tracker."""
    hidden: int = 32
    output: int = 16
    layers: int = 2
    heads: int = 1
    neighbours: int = 4
    """The most nodes that one node hears from, in each relation."""
    temperature: float = 0.25
    sinkhorn_steps: int = 10
    look_size: int = 32
    """The length of an appearance embedding."""
    crop: tuple[int, int] = (24, 24)
    """The width and height of the appearance extractor's input."""
    adaptive_radius: bool = True
    """The paper's C1."""
    typed_nodes: bool = True
    """The paper's C2."""
    occlusion_gate: bool = True
    """The paper's C3."""

    @classmethod
    def load(cls, folder: Path) -> Architecture:
        return read_description(folder, "hdst", lambda fields: cls(**fields | {"crop": tuple(fields["crop"])}))


PRESETS = {
    "default": Architecture(),
    "paper": Architecture(
        mended=False,
        hidden=256,
        output=128,
        layers=3,
        heads=4,
        neighbours=8,
        temperature=0.07,
        sinkhorn_steps=20,
        look_size=128,
        crop=(64, 128),
    ),
}
