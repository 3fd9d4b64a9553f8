"""The camera's images as both trackers take them: decoded once, and of a known size."""

from __future__ import annotations

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.events import ImageEvent
from hdst_tracker_ros.pipeline.health import Health
from hdst_tracker_ros.pipeline.rig import Rig


class View:
    def __init__(self, rig: Rig, health: Health) -> None:
        self.newest: ImageEvent | None = None
        self._rig, self._health = rig, health
        self._size: tuple[int, int] | None = None

    def decoded(self, image: ImageEvent) -> ImageEvent | None:
        """The same event, with a `decode` that costs nothing and cannot fail. None if it is unreadable."""
        try:
            pixels = image.decode()
        except InputError as error:
            self._health.warn(f"Going on without the image: {error}.", "unreadable images")
            return None
        return ImageEvent.from_pixels(pixels, stamp=image.stamp, arrival=image.arrival, frame_id=image.frame_id)

    def size(self, image: ImageEvent | None = None) -> tuple[int, int] | None:
        """That of this image, else of an earlier one, else of the newest, else camera_info's."""
        if self._size is None and (image := image or self.newest) and image.size is None:
            image = self.decoded(image)
        if image and image.size and all(image.size):
            self._size = image.size
        info = self._rig.info
        return self._size or (info.image_size if info and all(info.image_size) else None)
