"""Every parameter, declared once. ROS declarations, `--params`, the YAML and the reference page come from here."""

from dataclasses import dataclass, field
from typing import Any


def parameter(default: Any, description: str, low: float | None = None, high: float | None = None) -> Any:
    return field(default=default, metadata={"description": description, "low": low, "high": high})


@dataclass(frozen=True)
class HdstConfig:
    """The multi-object tracker's parameters."""

    model: str = parameter("", "A folder written by `hdst train`. Empty means the shipped weights.")
    min_confidence: float = parameter(
        0.5, "Publish a track when it is at least this likely to be right. Higher hides more real objects.", 0.0, 1.0
    )
    max_lost: float = parameter(
        2.0, "Seconds for which an unseen object keeps its id. Longer costs time and risks a wrong id.", 0.0, 60.0
    )
    max_predicted: float = parameter(
        1.0, "Seconds for which an unseen object's predicted box may be published. 0 publishes none.", 0.0, 60.0
    )
    max_objects: int = parameter(2000, "The most detections used in a frame; the best-scoring are kept.", 1, 20000)
    use_flow: bool = parameter(True, "Measure the camera's motion by optical flow when there are images.")
    use_appearance: bool = parameter(True, "Tell objects apart by their looks when there are images.")
