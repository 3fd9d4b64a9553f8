"""The single-object tracker as users call it: an image and a box in, then images in and the target's track out."""

from __future__ import annotations

import cmath
import math
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from hdst_tracker_ros.anchorformer.architecture import folder_of
from hdst_tracker_ros.anchorformer.ego import Ego
from hdst_tracker_ros.anchorformer.lock import Lock
from hdst_tracker_ros.anchorformer.networks import Networks
from hdst_tracker_ros.anchorformer.pointing import box_at
from hdst_tracker_ros.anchorformer.target import SMALLEST_SIDE, Sighting
from hdst_tracker_ros.config import AnchorFormerConfig, InferenceConfig
from hdst_tracker_ros.detections import Detections
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.frames import check_time, size_of
from hdst_tracker_ros.motion.flow import Warp
from hdst_tracker_ros.tracks import Tracks

State = Literal["idle", "tracking", "predicted", "lost"]
_NO_BOXES = np.empty((0, 4))


class AnchorFormerTracker:
    """Follows one target. Call `select` once, and then `update` for each later frame."""

    def __init__(self, config: AnchorFormerConfig | None = None, inference: InferenceConfig | None = None) -> None:
        self.config = config or AnchorFormerConfig()
        self._networks = Networks(folder_of(self.config.target_model), inference or InferenceConfig())
        self._id = self._highest_id = 0
        self.reset()

    @property
    def box(self) -> np.ndarray | None:
        """The best guess as x, y, w, h, also while lost. None while idle."""
        return None if self._lock is None else self._lock.guess.box

    @property
    def ids(self) -> np.ndarray:
        """The target's id, or none while idle."""
        return np.array([] if self._lock is None else [self._id], np.int64)

    @property
    def motion(self) -> Ego:
        return self._ego

    def reset(self) -> None:
        """Let the target go, and forget the time. Ids go on counting."""
        self.state: State = "idle"
        self._lock: Lock | None = None
        self._ego = Ego(self.config.target_use_flow)

    def box_at(self, image: np.ndarray, point: ArrayLike) -> np.ndarray:
        """The x, y, w, h of the object at a pixel. The current target is not disturbed."""
        size, point = size_of(image), np.asarray(point, float)
        if point.shape != (2,) or not ((point >= 0) & (point < size)).all():
            raise InputError(
                f"the point must be an x and a y inside the {size[0]}x{size[1]} image, not {point.tolist()}"
            )
        return box_at(self._networks, image, *point.tolist())

    def select(
        self, image: np.ndarray, box: ArrayLike, *, time: float, id: int | None = None, label: int | str = 0
    ) -> Tracks:
        """Lock on to x, y, w, h. A refusal is an InputError, and keeps the current target.

        `time` may be before the last update's. `id` and `label` are what the track will carry.
        """
        check_time(time, None)
        sighting = Sighting.of(_in_image(box, size := size_of(image)))
        self._lock = Lock(self._networks, image, sighting)
        self._ego.start(image, sighting.box)
        self._id = self._highest_id + 1 if id is None else id
        self._highest_id, self._label = max(self._highest_id, self._id), np.array([label])
        self._born = self._time = self._tracked_at = time
        self.state, self._size = "tracking", size
        return self._report(sighting, 0j)

    def update(
        self,
        image: np.ndarray,
        *,
        time: float,
        turn: Warp | None = None,
        roll: float = 0.0,
        detections: ArrayLike | None = None,
    ) -> Tracks:
        """Track one frame. There is a row while the state is tracking (seen) or predicted (not seen), and else none.

        Args:
            image: BGR or grey uint8, of the size that the target was selected in.
            time: seconds on any clock, later than the last call's.
            turn: maps (n, 2) pixels of the last frame to this one, by a gyro's rotation.
            roll: the radians by which an upright thing at the target leans clockwise in this image.
            detections: (n, 4) x, y, w, h of a detector's recent boxes. A lost target is sought at them first.
        """
        size, lock = size_of(image), self._lock
        if lock is None:
            return Tracks.empty(time)
        check_time(time, self._time)
        if size != self._size:
            raise InputError(f"the image's size changed from {self._size} to {size}; select the target again")
        if not math.isfinite(roll):
            raise InputError(f"the roll must be finite, not {roll}")
        places = _NO_BOXES
        if detections is not None:
            found = Detections.from_arrays(detections)
            places = found.boxes[found.usable(size)]
        dt, self._time = time - self._time, time

        carried = self._ego.carry(image, lock.followed.belief.box, dt, turn)._replace(roll=cmath.rect(1, roll))
        if lock.step(image, carried, dt, places):
            self._ego.confirm(lock.followed.belief.centre - carried.before)

        target, least = lock.followed, self.config.target_min_confidence
        if not target.unseen and target.is_within(size) and target.belief.confidence >= least:
            self.state, self._tracked_at = "tracking", time
        elif time - self._tracked_at <= self.config.target_max_predicted and lock.expected.is_within(size):
            self.state, target = "predicted", lock.expected
        else:
            self.state = "lost"
            return Tracks.empty(time)
        return self._report(target.belief, carried.shift / dt)

    def _report(self, belief: Sighting, drift: complex) -> Tracks:
        own, in_image = np.array([belief.velocity, belief.velocity + drift]).view(float).reshape(2, 1, 2)
        return Tracks(
            time=self._time,
            ids=self.ids,
            classes=self._label.copy(),
            confidences=np.array([belief.confidence]),
            boxes=belief.box[None],
            velocities=own,
            image_velocities=in_image,
            uncertainties=np.array([belief.sigmas]),
            ages=np.array([self._time - self._born]),
            seen=np.array([self.state == "tracking"]),
            ended=np.empty(0, np.int64),
        )


def _in_image(box: ArrayLike, size: tuple[int, int]) -> np.ndarray:
    """The part of a box that is in the image."""
    box = np.asarray(box, float)
    if box.shape != (4,) or not math.isfinite(box.sum()):
        raise InputError(f"the box must be four finite numbers, x, y, w, h, not {box.tolist()}")
    if box[2:].min() < SMALLEST_SIDE:
        raise InputError(
            f"the box has no size: its sides are {box[2]:g} and {box[3]:g}, and {SMALLEST_SIDE:g} pixels are needed"
        )
    low, high = np.maximum(box[:2], 0), np.minimum(box[:2] + box[2:], size)
    if (high - low).min() < SMALLEST_SIDE - 1e-6:
        raise InputError(f"the box is outside the {size[0]}x{size[1]} image")
    return np.concatenate([low, high - low])
