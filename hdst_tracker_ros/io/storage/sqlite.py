"""rosbag2's sqlite3 files. rosbags refuses one that is cut short, and overlooks what is still in a write-ahead log."""

from __future__ import annotations

import shutil
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from hdst_tracker_ros.io.storage.records import Channel, Index, Record


def index(path: Path) -> Index:
    with _open(path) as database:
        if path.stat().st_size % database.execute("PRAGMA page_size").fetchone()[0]:
            raise EOFError("the last page is cut short, and SQLite would read its end as zeros")
        channels = _channels(database)
        counts: Counter[Channel] = Counter()
        for key, count in database.execute("SELECT topic_id, count(*) FROM messages GROUP BY topic_id"):
            counts[channels[key]] += count
        start, end = database.execute("SELECT min(timestamp), max(timestamp) FROM messages").fetchone()
        return Index(counts, start or 0, end or 0)


def read(path: Path, wanted: set[Channel]) -> Iterator[Record]:
    with _open(path) as database:
        channels = {key: channel for key, channel in _channels(database).items() if channel in wanted}
        among = ",".join("?" * len(channels))
        query = f"SELECT topic_id, timestamp, data FROM messages WHERE topic_id IN ({among}) ORDER BY timestamp"
        for key, time, data in database.execute(query, list(channels)):
            yield channels[key], time, data


def scan(path: Path) -> Iterator[Record]:
    with _open(path) as database:
        database.execute("PRAGMA writable_schema = ON")  # Lets SQLite open a file that is shorter than its header says.
        channels = _channels(database)
        for key, time, data in database.execute("SELECT topic_id, timestamp, data FROM messages"):
            yield channels[key], time, data


def _channels(database: sqlite3.Connection) -> dict[int, Channel]:
    return {key: Channel(topic, kind) for key, topic, kind in database.execute("SELECT id, name, type FROM topics")}


@contextmanager
def _open(path: Path) -> Iterator[sqlite3.Connection]:
    """Never writes beside the bag. Replaying a write-ahead log does write, so that happens in a copy."""
    with ExitStack() as stack:
        address, log = f"{path.resolve().as_uri()}?immutable=1", Path(f"{path}-wal")
        if log.exists() and log.stat().st_size:
            scratch = Path(stack.enter_context(TemporaryDirectory()))
            for file in (path, log):
                shutil.copyfile(file, scratch / file.name)
            address = (scratch / path.name).as_uri()
        yield stack.enter_context(closing(sqlite3.connect(address, uri=True)))
