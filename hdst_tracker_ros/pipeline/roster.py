"""One set of ids for both trackers, so that an object has one id and an id one object."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from hdst_tracker_ros.boxes import iou
from hdst_tracker_ros.pipeline.health import Health
from hdst_tracker_ros.pipeline.selection import SAME_OBJECT
from hdst_tracker_ros.tracks import Tracks

APART = 0.05
"""The overlap under which the two trackers are on different objects."""


class Roster:
    """An id lives while HDST-GNN's track or the target holds it. Until a target takes a new one, ids are HDST-GNN's."""

    def __init__(self, health: Health) -> None:
        self.target = 0
        """The target's id, or 0."""
        self._health = health
        self._names: dict[int, int] = {}
        self._highest = 0
        self._ended: list[int] = []

    @property
    def ids(self) -> set[int]:
        return {*self._names.values(), self.target} - {0}

    def id_for(self, track_id: int | None) -> int:
        """The id for a target that was chosen as this track. One that has ended does not return."""
        return track_id if track_id is not None and track_id in self.ids else self._highest + 1

    def hand_over(self, target: int) -> None:
        """Another id, or 0, is now the target's."""
        before, self.target, self._highest = self.target, target, max(self._highest, target)
        if before and before not in self.ids:
            self._ended.append(before)

    def end(self, hdst_ids: np.ndarray) -> None:
        names = (self._names.pop(one, self.target) for one in hdst_ids.tolist())
        self._ended += [name for name in names if name != self.target]

    def take_ended(self) -> np.ndarray:
        ended, self._ended = self._ended, []
        return np.array(ended, np.int64)

    def merge(self, tracks: Tracks, target: Tracks | None) -> Tracks:
        """HDST-GNN's tracks and the target's row, if it has one at their time, under their public ids."""
        self.end(tracks.ended)
        own = tracks.ids.tolist()
        self._names.update({one: self._new_id() for one in own if one not in self._names})
        tracks = replace(tracks, ids=np.array([self._names[one] for one in own], np.int64))
        if not target:
            return tracks
        twin, overlaps = tracks.ids == self.target, iou(tracks.boxes, target.boxes)
        if (twin & tracks.seen).any():
            if not target.seen[0]:
                return tracks
            if overlaps[twin][0] < APART:
                self._health.warn("The trackers parted ways, so the target kept the id and the track got a new one.")
                tracks.ids[twin] = self._names[own[twin.argmax()]] = self._new_id()
                twin[:] = False
        if target.seen[0] and not (twin & tracks.seen).any() and overlaps.max(initial=0) >= SAME_OBJECT:
            twin[overlaps.argmax()] = True  # HDST-GNN has found the target again, as a new object.
        return tracks[~twin] + target

    def _new_id(self) -> int:
        self._highest += 1
        return self._highest
