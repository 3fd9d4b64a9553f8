"""The tree of /tf_static."""

from __future__ import annotations

import numpy as np

from hdst_tracker_ros.events import PoseEvent
from hdst_tracker_ros.motion.poses import Pose

MOST_FRAMES = 4096
_IDENTITY = Pose(np.eye(3), np.zeros(3))


class StaticTransforms:
    """As in tf2, a frame has one parent, a later transform replaces an earlier one, and a leading slash is ignored."""

    def __init__(self) -> None:
        self._parents: dict[str, tuple[str, Pose]] = {}

    def add(self, event: PoseEvent) -> None:
        """Raises InputError for a transform that is not rigid."""
        child = event.child_frame_id.lstrip("/")
        if child in self._parents or len(self._parents) < MOST_FRAMES:
            self._parents[child] = event.frame_id.lstrip("/"), Pose.from_quaternion(event.rotation, event.translation)

    def find(self, target: str, source: str) -> Pose | None:
        """target_from_source, or None if no chain joins them. A frame without a name is joined to nothing."""
        above_target = self._ancestors(target)
        for frame, frame_from_source in self._ancestors(source).items():
            if frame in above_target:
                return above_target[frame].inverse() @ frame_from_source
        return None

    def _ancestors(self, start: str) -> dict[str, Pose]:
        """The start's pose in itself and in each frame above it."""
        found: dict[str, Pose] = {}
        frame, pose = start.lstrip("/"), _IDENTITY
        while frame and frame not in found:
            found[frame] = pose
            frame, parent_from_frame = self._parents.get(frame, ("", _IDENTITY))
            pose = parent_from_frame @ pose
        return found
