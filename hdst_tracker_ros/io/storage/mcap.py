"""MCAP files. rosbags reads whole ones; one that was never closed has no index, and is walked record by record."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import BinaryIO
from zlib import crc32

from lz4.frame import LZ4FrameDecompressor
from rosbags.rosbag2 import Reader

from hdst_tracker_ros.io.storage.records import (
    LARGEST_RECORD,
    Channel,
    Index,
    Record,
    index_of,
    messages_of,
    read_at_most,
    zstd,
)

_MAGIC = b"\x89MCAP0\r\n"
_SCHEMA, _CHANNEL, _MESSAGE, _CHUNK = 3, 4, 5, 6
_DECOMPRESSORS = {"zstd": zstd.ZstdDecompressor, "lz4": LZ4FrameDecompressor}


def index(path: Path) -> Index:
    with Reader(path) as reader:
        return index_of(reader)


def read(path: Path, wanted: set[Channel]) -> Iterator[Record]:
    with Reader(path) as reader:
        for one, time, data in messages_of(reader, wanted):
            yield Channel(one.topic, one.msgtype), time, data


def scan(path: Path) -> Iterator[Record]:
    types, channels = {0: ""}, {}
    with path.open("rb") as file:
        for kind, body in _records(file) if file.read(len(_MAGIC)) == _MAGIC else ():
            key = int.from_bytes(body[:2], "little")
            if kind == _SCHEMA:
                types[key] = _string(body, 2)
            elif kind == _CHANNEL:
                channels[key] = Channel(_string(body, 4), types[int.from_bytes(body[2:4], "little")])
            elif kind == _MESSAGE:
                yield channels[key], struct.unpack_from("<Q", body, 6)[0], body[22:]


def _records(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """Each whole record, with chunks opened. The chunk that the cut runs through gives the records before the cut."""
    while len(head := file.read(9)) == 9 and head[0]:
        kind, length = struct.unpack("<BQ", head)
        body = read_at_most(file, length)
        if kind == _CHUNK:
            compression = _string(body, 28)
            inner = body[40 + len(compression) :]
            if compression:
                inner = _DECOMPRESSORS[compression]().decompress(inner, LARGEST_RECORD)
            if len(body) == length and struct.unpack_from("<I", body, 24)[0] not in (0, crc32(inner)):
                return
            yield from _records(BytesIO(inner))
        elif len(body) == length:
            yield kind, body


def _string(body: bytes, at: int) -> str:
    (length,) = struct.unpack_from("<I", body, at)
    return body[at + 4 : at + 4 + length].decode()
