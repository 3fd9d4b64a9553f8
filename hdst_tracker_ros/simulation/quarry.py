"""A flight for both trackers: half way through, the detector stops finding one object."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hdst_tracker_ros.boxes import area, iou
from hdst_tracker_ros.simulation.flight import Flight

CHOSEN_AFTER = 0.3
"""Seconds for which an object is tracked before it is made the target."""


class Quarry(NamedTuple):
    boxes: np.ndarray
    """(frames, 4), zeros where it is out of view."""
    last_detected: int
    """The frame, from 1."""


def with_quarry(flight: Flight) -> tuple[Flight, Quarry | None]:
    """The quarry is the object that travels furthest among those that are longest in plain view."""
    truth, frames = flight.truth, len(flight.times)
    if not len(truth) or flight.shown is None or flight.ground_points is None:
        return flight, None
    places, shown = flight.ground_points, flight.shown

    def merit(rows: np.ndarray) -> float:
        travel = float(np.linalg.norm(places[rows][-1] - places[rows][0]))
        return (shown[rows].sum() / frames) ** 8 * np.sqrt(area(truth[rows, 2:6]).mean()) * (1 + min(travel, 20))

    own = truth[max((truth[:, 1] == one for one in np.unique(truth[:, 1])), key=merit)]
    boxes = np.zeros((frames, 4))
    boxes[own[:, 0].astype(int) - 1] = own[:, 2:6]
    found, half = flight.detections, frames // 2
    missed = (found[:, 0] > half) & (iou(found[:, 2:6], boxes[found[:, 0].astype(int) - 1]) > 0.3)
    return replace(flight, detections=found[~missed]), Quarry(boxes, half)
