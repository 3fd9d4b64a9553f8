"""What a replay notes of its inputs and of its own work."""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.events import CameraInfoEvent, DetectionsEvent, Event, ImageEvent, ImuEvent, OdometryEvent
from hdst_tracker_ros.pipeline import Result

_INPUTS = {ImageEvent: "image", DetectionsEvent: "detections", ImuEvent: "imu", OdometryEvent: "odometry"}


class Logbook:
    """Unless `detailed`, it holds nothing that grows with the recording. Times are nanoseconds of arrival."""

    def __init__(self, detailed: bool) -> None:
        self.now = 0
        self.image_size: tuple[int, int] | None = None
        self._detailed, self._has_seen_image = detailed, False
        self._inputs: dict[str, array[int]] = defaultdict(lambda: array("q"))
        self._stages: dict[str, array[float]] = defaultdict(lambda: array("d"))
        self._work, self._shifts = array("d"), array("d")

    def watch(self, events: Iterable[Event]) -> Iterator[Event]:
        for event in events:
            self.now = event.arrival
            if isinstance(event, CameraInfoEvent) and not self._has_seen_image and all(event.image_size):
                self.image_size = event.image_size
            elif isinstance(event, ImageEvent) and not self._has_seen_image:
                self._has_seen_image = True
                with suppress(InputError):
                    self.image_size = event.size or event.decode().shape[1::-1]
            if self._detailed and (name := _INPUTS.get(type(event))):
                self._inputs[name].extend((event.arrival, event.stamp))
            yield event

    def add(self, result: Result) -> None:
        if not self._detailed:
            return
        for stage, seconds in result.timings.items():
            self._stages[stage].append(seconds)
        self._work.extend((self.now, sum(result.timings.values())))
        if result.witness:
            self._shifts.extend((self.now, *np.ravel(result.witness.shifts())))

    def inputs(self) -> dict[str, np.ndarray]:
        """For each input, (n, 2): the arrival and the stamp of each message."""
        return {name: np.reshape(self._inputs[name], (-1, 2)) for name in _INPUTS.values() if name in self._inputs}

    def stages(self) -> dict[str, np.ndarray]:
        """For each stage, its seconds in each frame where it ran."""
        return {stage: np.array(seconds) for stage, seconds in self._stages.items()}

    def work(self) -> np.ndarray:
        """(n, 2): the time, and the seconds of all stages."""
        return np.reshape(self._work, (-1, 2))

    def shifts(self) -> np.ndarray:
        """(n, 5): the time, the image's movement in x and y by the gyro, and as it was seen."""
        return np.reshape(self._shifts, (-1, 5))
