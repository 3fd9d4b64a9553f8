"""The pixels of sensor_msgs images as BGR arrays, as cv_bridge gives them but without it (docs/ros.md says why)."""

from __future__ import annotations

import struct
from contextlib import suppress
from typing import Any

import cv2
import numpy as np

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.limits import check_image_size

# ROS names a Bayer pattern by its first two rows; OpenCV by the second and third pixels of its second row.
_BAYER = {
    "rggb": cv2.COLOR_BayerBG2BGR,
    "bggr": cv2.COLOR_BayerRG2BGR,
    "gbrg": cv2.COLOR_BayerGR2BGR,
    "grbg": cv2.COLOR_BayerGB2BGR,
}
_COLOURS = {
    "bgr": (3, None),
    "rgb": (3, cv2.COLOR_RGB2BGR),
    "bgra": (4, cv2.COLOR_BGRA2BGR),
    "rgba": (4, cv2.COLOR_RGBA2BGR),
    "mono": (1, cv2.COLOR_GRAY2BGR),
    **{f"bayer_{pattern}": (1, code) for pattern, code in _BAYER.items()},
}
ENCODINGS: dict[str, tuple[int, int, int | None]] = {
    **{f"{name}{8 * depth}": (depth, *layout) for name, layout in _COLOURS.items() for depth in (1, 2)},
    "8UC1": (1, *_COLOURS["mono"]),
    "8UC3": (1, *_COLOURS["bgr"]),
    "8UC4": (1, *_COLOURS["bgra"]),
    **dict.fromkeys(("yuv422", "uyvy"), (1, 2, cv2.COLOR_YUV2BGR_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), (1, 2, cv2.COLOR_YUV2BGR_YUY2)),
    "nv12": (1, 1, cv2.COLOR_YUV2BGR_NV12),
    "nv21": (1, 1, cv2.COLOR_YUV2BGR_NV21),
}
"""For each encoding: bytes a channel, channels, and OpenCV's conversion to BGR."""
_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
MOST_SEGMENTS = 4096


def decode_raw(message: Any) -> np.ndarray:
    """A sensor_msgs/Image. For bgr8 the result is a view of the message."""
    encoding, width, height, step = message.encoding, message.width, message.height, message.step
    if encoding not in ENCODINGS:
        raise InputError(f"the image encoding {encoding!r} is not supported; use one of {', '.join(ENCODINGS)}")
    check_image_size(width, height)
    depth, channels, conversion = ENCODINGS[encoding]
    rows = height * 3 // 2 if encoding.startswith("nv") else height
    data = np.frombuffer(message.data, np.uint8)
    described = f"a {width}x{height} {encoding} image"
    if not (width and height) or step < width * channels * depth or len(data) < rows * step:
        raise InputError(f"{described} cannot have a step of {step} and {len(data)} bytes")
    kind = np.dtype(f"{'>' if message.is_bigendian else '<'}u{depth}")
    pixels: np.ndarray = np.ndarray((rows, width, channels), kind, data, strides=(step, channels * depth, depth))
    if depth == 2:
        pixels = cv2.convertScaleAbs(pixels.astype(np.uint16), alpha=255 / 65535)
    try:
        return pixels if conversion is None else cv2.cvtColor(pixels, conversion)
    except cv2.error:
        raise InputError(f"{described} has a size that its encoding does not allow") from None


def decode_compressed(message: Any) -> np.ndarray:
    """A sensor_msgs/CompressedImage that holds a JPEG or a PNG."""
    data, pixels = np.frombuffer(message.data, np.uint8), None
    if size := compressed_size(message):
        check_image_size(*size)  # A few kilobytes can hold gigapixels.
        with suppress(cv2.error):
            pixels = cv2.imdecode(data, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
    if pixels is None:
        raise InputError(f"a compressed image of format {message.format!r} is damaged, or neither JPEG nor PNG")
    # image_transport writes "ENCODING; CODEC compressed ORDER", and leaves a Bayer mosaic as it is.
    source, _, codec = message.format.partition(";")
    if source.startswith("bayer_") and source[6:10] in _BAYER and "bgr" not in codec:
        return cv2.cvtColor(pixels[..., 0], _BAYER[source[6:10]])
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if "compressed rgb" in codec else pixels


def compressed_size(message: Any) -> tuple[int, int] | None:
    """The width and height that a JPEG or a PNG states, without decoding it."""
    data, at = memoryview(message.data), 2
    with suppress(struct.error):
        if data[:8] == b"\x89PNG\r\n\x1a\n":
            return struct.unpack_from(">II", data, 16)
        for _ in range(MOST_SEGMENTS if data[:2] == b"\xff\xd8" else 0):
            start, marker, length, _, height, width = struct.unpack_from(">BBHBHH", data, at)
            if start == 0xFF and marker in _FRAME_MARKERS:
                return width, height
            at += 2 + length if start == 0xFF and marker not in (0, 0xFF) else 1  # Cameras leave stray bytes.
    return None


def image_fields(pixels: np.ndarray) -> dict[str, Any]:
    """The fields of a sensor_msgs/Image for a BGR array, other than its header and data."""
    height, width = pixels.shape[:2]
    return {"height": height, "width": width, "encoding": "bgr8", "is_bigendian": 0, "step": 3 * width}
