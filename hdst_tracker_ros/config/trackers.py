"""The parameters of the two trackers."""

from __future__ import annotations

from dataclasses import dataclass

from hdst_tracker_ros.config.declaration import Section, parameter


@dataclass(frozen=True)
class HdstConfig(Section):
    """The multi-object tracker's parameters."""

    model: str = parameter("", "A folder written by `hdst train`. Empty means the shipped weights.")
    min_score: float = parameter(
        0.1, "Ignore detections that score less. Lower crowds out good ones; higher loses hidden objects.", 0.0, 1.0
    )
    min_confidence: float = parameter(
        0.5, "Publish a track when it is at least this likely to be right. Higher hides more real objects.", 0.0, 1.0
    )
    min_new_confidence: float = parameter(
        0.8, "The same, for giving a track its id. Lower reports objects sooner, and more false ones.", 0.0, 1.0
    )
    min_new_score: float = parameter(
        0.25, "The mean score that a track needs for its id. Lower lets a lone, lasting false box through.", 0.0, 1.0
    )
    max_lost: float = parameter(
        5.0, "Seconds for which an unseen object may keep its id. Longer costs time and risks a wrong id.", 0.0, 60.0
    )
    max_predicted: float = parameter(
        1.0, "Seconds for which an unseen object's predicted box may be published. 0 publishes none.", 0.0, 60.0
    )
    max_objects: int = parameter(2000, "The most detections used in a frame; the best-scoring are kept.", 1, 20000)
    use_flow: bool = parameter(True, "Measure the camera's motion by optical flow when there are images.")
    use_appearance: bool = parameter(True, "Tell objects apart by their looks when there are images.")


@dataclass(frozen=True)
class AnchorFormerConfig(Section):
    """The single-object tracker's parameters."""

    target_model: str = parameter(
        "tiny", "nano, tiny or small, from fastest to widest window, or a folder written by `hdst train anchorformer`."
    )
    target_min_confidence: float = parameter(
        0.5, "Report tracking when the box is at least this likely to be right. Higher gives up sooner.", 0.0, 1.0
    )
    target_max_predicted: float = parameter(
        1.0, "Seconds for which an unseen target's predicted box is published before it is lost.", 0.0, 60.0
    )
    target_use_flow: bool = parameter(True, "Measure the camera's motion around the target by optical flow.")
