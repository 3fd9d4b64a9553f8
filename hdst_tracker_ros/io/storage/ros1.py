"""ROS 1 bags, with their messages turned into ROS 2's."""

from __future__ import annotations

import bz2
from collections.abc import Iterator
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

from lz4.frame import LZ4FrameDecompressor
from rosbags.rosbag1 import Reader
from rosbags.rosbag1.reader import Header, RecordType, read_uint32
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.msg import normalize_msgtype
from rosbags.typesys.store import Typestore

from hdst_tracker_ros.io.messages import DETECTIONS, INPUTS
from hdst_tracker_ros.io.serialize import typestore
from hdst_tracker_ros.io.storage.records import (
    LARGEST_RECORD,
    Channel,
    Index,
    Record,
    index_of,
    messages_of,
    read_at_most,
)

_MAGIC = b"#ROSBAG V2.0\n"
_DECOMPRESSORS = {"bz2": bz2.BZ2Decompressor, "lz4": LZ4FrameDecompressor}


def index(path: Path) -> Index:
    with Reader(path) as reader:
        return index_of(reader)


def read(path: Path, wanted: set[Channel]) -> Iterator[Record]:
    with Reader(path) as reader:
        for one, time, data in messages_of(reader, wanted):
            yield Channel(one.topic, one.msgtype), time, _as_ros2(one.msgtype, one.msgdef.data, data)


def scan(path: Path) -> Iterator[Record]:
    connections = {}
    with path.open("rb") as file:
        for header, data in _records(file) if file.read(len(_MAGIC)) == _MAGIC else ():
            if header.get_uint8("op") == RecordType.CONNECTION:
                fields = Header.read(BytesIO(len(data).to_bytes(4, "little") + data))
                channel = Channel(header.get_string("topic"), normalize_msgtype(fields.get_string("type")))
                connections[header.get_uint32("conn")] = channel, fields.get_string("message_definition")
            elif header.get_uint8("op") == RecordType.MSGDATA:
                channel, definition = connections[header.get_uint32("conn")]
                yield channel, header.get_time("time"), _as_ros2(channel.type, definition, data)


def _records(file: BinaryIO) -> Iterator[tuple[Header, bytes]]:
    """Each whole record, with chunks opened."""
    while file.read(1):
        file.seek(-1, 1)
        header, length = Header.read(file), read_uint32(file)
        if header.get_uint8("op") == RecordType.CHUNK:
            # The recorder fills in the length when a chunk is full.
            data = read_at_most(file, length or LARGEST_RECORD)
            if (compression := header.get_string("compression")) != "none":
                data = _DECOMPRESSORS[compression]().decompress(data, LARGEST_RECORD)
            yield from _records(BytesIO(data))
        elif len(data := read_at_most(file, length)) == length:
            yield header, data


def _as_ros2(kind: str, definition: str, data: bytes) -> bytes:
    if kind == DETECTIONS:
        message = _detections(_store(definition).deserialize_ros1(data, kind))
        return bytes(typestore().serialize_cdr(message, kind))
    return bytes(typestore().ros1_to_cdr(data, kind)) if any(kind in kinds for kinds in INPUTS.values()) else data


@lru_cache(8)
def _store(definition: str) -> Typestore:
    store = get_typestore(Stores.EMPTY)
    store.register(get_types_from_msg(definition, DETECTIONS))
    return store


def _detections(old: Any) -> Any:
    """ROS 1 has the class and score one level higher, as a number or as text, and a flat centre."""

    def new(name: str, *values: Any) -> Any:
        return typestore().types[f"vision_msgs/msg/{name}"](*values)

    def detection(one: Any) -> Any:
        results = [
            new("ObjectHypothesisWithPose", new("ObjectHypothesis", str(result.id), result.score), result.pose)
            for result in one.results
        ]
        centre = new("Pose2D", new("Point2D", one.bbox.center.x, one.bbox.center.y), one.bbox.center.theta)
        box = new("BoundingBox2D", centre, one.bbox.size_x, one.bbox.size_y)
        return new("Detection2D", one.header, results, box, getattr(one, "tracking_id", ""))

    return new("Detection2DArray", old.header, list(map(detection, old.detections)))
