"""ROS 2 bags (MCAP and sqlite3) as events, and events as a bag. It needs no ROS."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rosbags.interfaces import Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import Reader, StoragePlugin, Writer
from rosbags.serde import SerdeError

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.events import Event
from hdst_tracker_ros.io.files import whole_or_absent
from hdst_tracker_ros.io.messages import DETECTIONS, INPUTS, to_events
from hdst_tracker_ros.io.serialize import Serialized, serialize, typestore

STORAGE_SUFFIXES = (".mcap", ".db3")
NO_TOPIC = "none"
_LATCHED = Qos(
    history=QosHistory.KEEP_LAST,
    depth=1,
    reliability=QosReliability.RELIABLE,
    durability=QosDurability.TRANSIENT_LOCAL,
    deadline=QosTime(0, 0),
    lifespan=QosTime(0, 0),
    liveliness=QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=QosTime(0, 0),
    avoid_ros_namespace_conventions=False,
)


def is_bag(path: Path) -> bool:
    return (path / "metadata.yaml").is_file() or (path.is_file() and path.suffix in (*STORAGE_SUFFIXES, ".bag"))


class Bag:
    """A bag's folder, or one of its files, with a topic chosen for each of the inputs that are wanted.

    An input takes the bag's only topic of its type. `topics` settles the others, as in {"image": "/front/image"};
    the topic "none" leaves an input out.
    """

    def __init__(
        self,
        path: Path | str,
        topics: Mapping[str, str] | None = None,
        *,
        wanted: Collection[str] = tuple(INPUTS),
        required: Collection[str] = (),
    ) -> None:
        self.path = Path(path)
        if not self.path.exists():
            raise InputError(f"{self.path} does not exist")
        if not is_bag(self.path):
            raise InputError(f"{self.path} is not a bag: expected a folder with metadata.yaml, a .mcap or a .db3")
        if self.path.suffix == ".bag" and self.path.is_file():
            raise InputError(f"{self.path} is a ROS 1 bag; only ROS 2 bags are read")
        self.name = self.path.resolve().name if self.path.is_dir() else self.path.stem
        self.files = tuple(self.path.iterdir()) if self.path.is_dir() else (self.path,)
        self._counts: Counter[tuple[str, str]] = Counter()
        with self._open() as reader:
            for connection in reader.connections:
                self._counts[connection.topic, connection.msgtype] += connection.msgcount
        chosen = {name: self._choose(name, (topics or {}).get(name)) for name in (*required, *wanted)}
        for name in required:
            if not chosen[name]:
                raise InputError(f"{self.path} has no {name} ({' or '.join(INPUTS[name])}); {self._contents()}")
        self.topics = {name: topic for name, topic in chosen.items() if topic}
        """The topic of each input that the bag has."""

    def types(self) -> dict[str, str]:
        """The message type of each input that the bag has."""
        return {name: kind for name, topic in self.topics.items() for kind in INPUTS[name] if self._counts[topic, kind]}

    def count(self, name: str) -> int:
        """How many messages an input has."""
        return sum(self._counts[self.topics.get(name, ""), message_type] for message_type in INPUTS[name])

    def messages(self) -> Iterator[Serialized]:
        """In the order of recording, with the time of recording as the arrival and the input's name as the topic."""
        read = 0
        names = {(topic, kind): name for name, topic in self.topics.items() for kind in INPUTS[name]}
        with self._open() as reader:
            connections = [one for one in reader.connections if (one.topic, one.msgtype) in names]
            for connection, arrival, data in reader.messages(connections) if connections else ():
                yield Serialized(names[connection.topic, connection.msgtype], connection.msgtype, data, arrival)
                read += 1
        if read < (listed := sum(map(self.count, self.topics))):
            raise InputError(
                f"{self.path} lists {listed} messages on these topics, but {read} could be read; "
                "run `ros2 bag reindex` on it, or name its .mcap or .db3 file"
            )

    def events(self) -> Iterator[Event]:
        for name, kind, data, arrival in self.messages():
            try:
                yield from to_events(
                    kind, data if kind == DETECTIONS else typestore().deserialize_cdr(data, kind), arrival
                )
            except (InputError, SerdeError) as error:
                raise InputError(
                    f"{self.path} has a message on {self.topics[name]} that cannot be read: {error}"
                ) from None

    def _choose(self, name: str, asked: str | None) -> str | None:
        if asked == NO_TOPIC:
            return None
        found = sorted({topic for (topic, kind), count in self._counts.items() if count and kind in INPUTS[name]})
        if asked is not None:
            if match := [topic for topic in found if topic.lstrip("/") == asked.lstrip("/")]:
                return match[0]
            raise InputError(f"{self.path} has no {' or '.join(INPUTS[name])} on {asked}; {self._contents()}")
        # /tf has the type of /tf_static, and a recorded flight has our own outputs in it.
        if name == "tf_static":
            found = [topic for topic in found if topic.endswith("tf_static")]
        found = [topic for topic in found if not topic.endswith(("/tracked_detections", "/tracks/image"))]
        if len(found) > 1:
            raise InputError(
                f"{self.path} has several topics for {name}: {', '.join(found)}; "
                f"choose with --topic {name}=TOPIC, or --topic {name}={NO_TOPIC}"
            )
        return found[0] if found else None

    def _contents(self) -> str:
        held = [f"{topic} ({count} {kind})" for (topic, kind), count in sorted(self._counts.items()) if count]
        return f"it holds {', '.join(held) or 'no messages'}"

    @contextmanager
    def _open(self) -> Iterator[Reader]:
        try:
            with Reader(self.path) as reader:
                yield reader
        except Exception as error:  # Damage surfaces from sqlite, zstd, lz4 and struct as well as from rosbags.
            raise InputError(f"{self.path} cannot be read as a bag: {error}") from error


def write_bag(
    path: Path | str, events: Iterable[Event], *, image_format: str = "raw", storage: str = "mcap"
) -> Counter[str]:
    """Write a new bag folder, with each event recorded at its arrival. Returns each topic's number of messages.

    `image_format` is raw, jpeg or png, and `storage` is mcap or sqlite3.
    """
    path = Path(path)
    if path.exists():
        raise InputError(f"{path} exists already; remove it or write somewhere else")
    connections: dict[str, Any] = {}
    counts: Counter[str] = Counter()
    plugin = StoragePlugin[storage.upper()]
    with whole_or_absent(path) as scratch, Writer(scratch, version=8, storage_plugin=plugin) as writer:
        for message in serialize(events, image_format):
            topic = f"/{message.topic}"
            if topic not in connections:
                qos = [_LATCHED] if topic == "/tf_static" else []
                connections[topic] = writer.add_connection(
                    topic, message.type, typestore=typestore(), offered_qos_profiles=qos
                )
            writer.write(connections[topic], message.arrival, message.data)
            counts[topic] += 1
    return counts
