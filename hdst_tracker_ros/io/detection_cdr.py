"""vision_msgs/Detection2DArray straight from and to its bytes.

rclpy builds a dozen objects and a 6x6 covariance for each detection, which costs more than tracking it.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence

import numpy as np

from hdst_tracker_ros.boxes import centres, from_centres
from hdst_tracker_ros.detections import Detections
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.events import SECOND, DetectionsEvent, split_stamp
from hdst_tracker_ros.limits import LONGEST_NAME, check_detection_count

# CDR aligns each number to its own size, counting from the end of a four-byte preamble that gives the byte order.
_PREAMBLE = b"\x00\x01\x00\x00"
_IDENTITY_POSE = struct.pack("<43d", *[0] * 6, 1, *[0] * 36)  # Position, orientation, covariance.
SMALLEST_DETECTION = 60
_READERS = {
    preamble: tuple(struct.Struct(order + layout).unpack_from for layout in ("iII", "I", "d", "5d"))
    for preamble, order in ((b"\x00\x00", ">"), (b"\x00\x01", "<"))
}


def unpack_detections(data: bytes, arrival: int) -> DetectionsEvent:
    """Each detection takes its best hypothesis, or with none a score of 1; a rotated box becomes its upright hull."""
    try:
        stamp, frame_id, geometry, scores, labels = _walk(bytes(data))
    except (struct.error, KeyError):
        raise InputError("a detections message is cut short, or not the Detection2DArray of vision_msgs 4") from None
    x_y_theta_w_h = np.array(geometry).reshape(-1, 5)
    theta, size = x_y_theta_w_h[:, 2:3], x_y_theta_w_h[:, 3:]
    with np.errstate(all="ignore"):
        hull = np.abs(np.cos(theta)) * size + np.abs(np.sin(theta)) * size[:, ::-1]
        boxes = from_centres(x_y_theta_w_h[:, :2], np.where(size > 0, hull, size))
    classes = np.array([label[:LONGEST_NAME].decode(errors="replace") for label in labels], dtype=str)
    detections = Detections(boxes, np.array(scores, dtype=np.float64), classes)
    return DetectionsEvent(stamp=stamp, arrival=arrival, frame_id=frame_id, detections=detections)


def _walk(data: bytes) -> tuple[int, str, list[tuple[float, ...]], list[float], list[bytes]]:
    header, count, score_at, box_at = _READERS[data[:2]]
    body = data[4:]
    seconds, fraction, length = header(body, 0)
    stamp, frame_id = seconds * SECOND + fraction, body[12 : 11 + length]
    at = (12 + length + 3) & -4
    (detections,) = count(body, at)
    at += 4
    if SMALLEST_DETECTION * detections <= len(body):  # Otherwise it is damaged, and not large.
        check_detection_count(detections)
    geometry, scores, labels = [], [], []
    for _ in range(detections):
        at = (at + 3) & -4
        seconds, fraction, length = header(body, at)
        if not stamp:  # Some detectors fill in only the headers of the detections.
            stamp, frame_id = seconds * SECOND + fraction, frame_id or body[at + 12 : at + 11 + length]
        at = (at + 12 + length + 3) & -4
        (results,) = count(body, at)
        at += 4
        best, label = math.nan if results else 1.0, b""
        for _ in range(results):
            (length,) = count(body, at)
            start, at = at + 4, (at + 4 + length + 7) & -8
            (score,) = score_at(body, at)
            if score > best or math.isnan(best):
                best, label = score, body[start : start + length - 1]
            at += 8 + len(_IDENTITY_POSE)
        at = (at + 7) & -8
        geometry.append(box_at(body, at))
        scores.append(best)
        labels.append(label)
        at += 44 + count(body, at + 40)[0]
    if not 0 <= len(body) - at < 8:
        raise struct.error("the message and its fields differ in length")
    return stamp, frame_id[:LONGEST_NAME].decode(errors="replace"), geometry, scores, labels


def pack_detections(stamp: int, frame_id: str, detections: Detections, ids: Sequence[int] | None = None) -> bytes:
    """One hypothesis for each detection, and the array's header on all of them."""
    header = struct.pack("<iI", *split_stamp(stamp)) + _string(frame_id)
    header += bytes(-len(header) % 4)
    one_result = header + struct.pack("<I", 1)
    labels = detections.classes.tolist()
    starts = {label: one_result + _string(str(label)) for label in set(labels)}
    geometry = np.column_stack([centres(detections.boxes), np.zeros(len(labels)), detections.boxes[:, 2:]]).tolist()
    names = [""] * len(labels) if ids is None else map(str, ids)

    body = bytearray(header + struct.pack("<I", len(labels)))
    for label, score, box, name in zip(labels, detections.scores.tolist(), geometry, names, strict=True):
        body += bytes(-len(body) % 4) + starts[label]
        body += bytes(-len(body) % 8) + struct.pack("<d344s5d", score, _IDENTITY_POSE, *box) + _string(name)
    return _PREAMBLE + body


def _string(text: str) -> bytes:
    encoded = text.encode()
    return struct.pack("<I", len(encoded) + 1) + encoded + b"\x00"
