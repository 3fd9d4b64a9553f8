"""sensor_msgs' images and Imu straight from their bytes. An image's pixels stay where they are."""

from __future__ import annotations

import struct
from types import SimpleNamespace
from typing import Any

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.events import SECOND

_ORDERS = {b"\x00\x00": ">", b"\x00\x01": "<"}


class _Reader:
    """CDR aligns each number to its own size, counting from after a four-byte preamble that gives the byte order."""

    def __init__(self, data: bytes) -> None:
        self._order, self._body, self._at = _ORDERS[bytes(data[:2])], memoryview(data)[4:], 0

    def numbers(self, code: str, count: int = 1) -> tuple[Any, ...]:
        size = struct.calcsize(code)
        start = self._at + -self._at % size
        self._at = start + size * count
        return struct.unpack_from(f"{self._order}{count}{code}", self._body, start)

    def octets(self) -> memoryview:
        (length,) = self.numbers("I")
        self._at += length
        if self._at > len(self._body):
            raise struct.error
        return self._body[self._at - length : self._at]

    def text(self) -> str:
        return str(self.octets()[:-1], "utf-8", "replace")

    def header(self) -> SimpleNamespace:
        stamp = SimpleNamespace(sec=self.numbers("i")[0], nanosec=self.numbers("I")[0])
        return SimpleNamespace(stamp=stamp, frame_id=self.text())

    def image(self) -> dict[str, Any]:
        (height, width), encoding = self.numbers("I", 2), self.text()
        layout = {"is_bigendian": self.numbers("B")[0], "step": self.numbers("I")[0]}
        return {"height": height, "width": width, "encoding": encoding, **layout, "data": self.octets()}

    def compressed_image(self) -> dict[str, Any]:
        return {"format": self.text(), "data": self.octets()}

    def imu(self) -> dict[str, Any]:
        values = self.numbers("d", 37)
        return {
            "angular_velocity": SimpleNamespace(x=values[13], y=values[14], z=values[15]),
            "angular_velocity_covariance": values[16:25],
            "linear_acceleration": SimpleNamespace(x=values[25], y=values[26], z=values[27]),
            "linear_acceleration_covariance": values[28:],
        }


BODIES = {
    "sensor_msgs/msg/Image": _Reader.image,
    "sensor_msgs/msg/CompressedImage": _Reader.compressed_image,
    "sensor_msgs/msg/Imu": _Reader.imu,
}


def unpack_sensor(message_type: str, data: bytes) -> SimpleNamespace:
    """The fields that we read, under the names that rclpy gives them."""
    try:
        reader = _Reader(data)
        return SimpleNamespace(header=reader.header(), **BODIES[message_type](reader))
    except (struct.error, KeyError):
        raise InputError(f"a message is cut short, or not a {message_type}") from None


def peek_stamp(data: bytes) -> int | None:
    """Of any message that starts with a header, or None."""
    try:
        stamp = _Reader(data).header().stamp
    except (struct.error, KeyError):
        return None
    return stamp.sec * SECOND + stamp.nanosec
