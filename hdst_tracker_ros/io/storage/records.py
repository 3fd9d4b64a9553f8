"""What every storage format is read as."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd  # noqa: F401

LARGEST_RECORD = 2**29
"""Bytes. A length beyond this is damage, and must not be allocated."""


class Channel(NamedTuple):
    topic: str
    type: str


Record = tuple[Channel, int, bytes]
"""A message's channel, its time of recording, and its ROS 2 bytes."""


class Index(NamedTuple):
    counts: Counter[Channel]
    start: int
    end: int


def read_at_most(file: BinaryIO, length: int) -> bytes:
    if length > LARGEST_RECORD:
        raise ValueError("a record is too long")
    return file.read(length)


def index_of(reader: Any) -> Index:
    """From an open reader of rosbags'."""
    counts: Counter[Channel] = Counter()
    for one in reader.connections:
        counts[Channel(one.topic, one.msgtype)] += one.msgcount
    return Index(counts, reader.start_time, reader.end_time)


def messages_of(reader: Any, wanted: set[Channel]) -> Iterator[tuple[Any, int, bytes]]:
    connections = [one for one in reader.connections if (one.topic, one.msgtype) in wanted]
    return reader.messages(connections) if connections else iter(())
