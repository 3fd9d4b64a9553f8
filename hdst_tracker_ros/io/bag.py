"""Bags as events, and events as a bag. It needs no ROS."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any

from rosbags.interfaces import Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.serde import SerdeError

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.events import SECOND, Event
from hdst_tracker_ros.io.files import whole_or_absent
from hdst_tracker_ros.io.messages import DETECTIONS, INPUTS, RAW, to_events
from hdst_tracker_ros.io.serialize import Serialized, serialize, typestore
from hdst_tracker_ros.io.storage import BagFile
from hdst_tracker_ros.io.storage.parts import bag_name, find_parts, is_bag
from hdst_tracker_ros.io.storage.records import Channel

TRUTH = "truth"
"""An input that is read only when its topic is named: true boxes, with their ids, as a Detection2DArray."""
_OUR_OUTPUTS = ("/tracked_detections", "/tracks/image", "/tracks/image/compressed")
_LOG = logging.getLogger(__name__)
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
            raise InputError(f"{self.path} is not a bag: expected a bag's folder, a .mcap, a .db3 or a .bag")
        self.name = bag_name(self.path)
        self.files = tuple(self.path.iterdir()) if self.path.is_dir() else (self.path,)
        parts, self._problems = find_parts(self.path)
        self._parts = list(map(BagFile.survey, parts))
        self._counts: Counter[Channel] = sum((part.index.counts for part in self._parts), Counter())
        for part in self._parts:
            if not part.is_whole:
                count = part.index.counts.total()
                self._problems.append(f"{part.path.name} is cut off or damaged; its first {count} messages are read.")
        if self._problems and not self._counts:
            raise InputError(f"{self.path} cannot be read as a bag: it is cut off before its first message, or not one")
        topics = topics or {}
        self.truth_topic = self._find((DETECTIONS,), topics[TRUTH]) if topics.get(TRUTH, NO_TOPIC) != NO_TOPIC else None
        chosen = {name: self._choose(name, topics.get(name)) for name in required}
        for name in required:
            if not chosen[name]:
                raise InputError(f"{self.path} has no {name} ({' or '.join(INPUTS[name])}); {self._contents()}")
        chosen |= {name: self._choose(name, topics.get(name)) for name in wanted}
        self.topics = {name: topic for name, topic in chosen.items() if topic}
        """The topic of each input that the bag has."""

    @property
    def is_cut_off(self) -> bool:
        """Whether it lacks its end, and nothing before."""
        return [part.is_whole for part in self._parts] == [True] * (len(self._parts) - 1) + [False]

    def rate(self, name: str) -> float | None:
        """An input's usual messages a second. Over ten at a time, since they may be recorded in bursts."""
        channels = {channel: one for channel, one in self._channels().items() if one == name}
        times = [message.arrival for message in islice(self._read(channels, lambda problem: None), 300)]
        if (apart := min(len(times) - 1, 10)) < 1:
            return None
        span = median(later - earlier for earlier, later in zip(times, times[apart:], strict=False))
        return apart * SECOND / span if span > 0 else None

    def types(self) -> dict[str, str]:
        """The message type of each input that the bag has."""
        return {name: channel.type for channel, name in self._channels().items()}

    def count(self, name: str) -> int:
        """How many messages an input has."""
        return sum(self._counts[channel] for channel, one in self._channels().items() if one == name)

    def messages(self, say: Callable[[str], object] = _LOG.warning) -> Iterator[Serialized]:
        """In the order of recording, with the time of recording as the arrival and the input's name as the topic.

        `say` is told of damage, past which nothing in that file is read.
        """
        for problem in self._problems:
            say(problem)
        return self._read(self._channels(), say)

    def truth_messages(self) -> Iterator[Serialized]:
        return self._read({Channel(self.truth_topic or "", DETECTIONS): TRUTH}, lambda problem: None)

    def events(self, say: Callable[[str], object] = _LOG.warning) -> Iterator[Event]:
        for name, kind, data, arrival in self.messages(say):
            try:
                events = to_events(kind, data if kind in RAW else typestore().deserialize_cdr(data, kind), arrival)
            except (InputError, SerdeError) as error:
                problem = f"a message on {self.topics[name]} that cannot be read: {error}"
                if all(part.is_whole for part in self._parts):
                    raise InputError(f"{self.path} has {problem}") from None
                say(f"The bag ends at {problem}.")  # A power loss can leave zeros inside the last messages.
                return
            yield from events

    def _channels(self) -> dict[Channel, str]:
        channels = {Channel(topic, kind): name for name, topic in self.topics.items() for kind in INPUTS[name]}
        return {channel: name for channel, name in channels.items() if self._counts[channel]}

    def _read(self, names: Mapping[Channel, str], say: Callable[[str], object]) -> Iterator[Serialized]:
        for part in self._parts:
            for channel, arrival, data in part.records(set(names), say):
                yield Serialized(names[channel], channel.type, data, arrival)

    def _topics_of(self, kinds: Collection[str]) -> list[str]:
        return sorted({topic for topic, kind in self._counts if kind in kinds})

    def _find(self, kinds: Collection[str], asked: str) -> str:
        for topic in self._topics_of(kinds):
            if topic.lstrip("/") == asked.lstrip("/"):
                return topic
        raise InputError(f"{self.path} has no {' or '.join(kinds)} on {asked}; {self._contents()}")

    def _choose(self, name: str, asked: str | None) -> str | None:
        if asked is not None:
            return None if asked == NO_TOPIC else self._find(INPUTS[name], asked)
        # /tf has the type of /tf_static, and a recorded flight has our own outputs in it.
        found = [topic for topic in self._topics_of(INPUTS[name]) if name != "tf_static" or topic.endswith(name)]
        found = [topic for topic in found if not topic.endswith(_OUR_OUTPUTS) and topic != self.truth_topic]
        if len(found) > 1:
            raise InputError(
                f"{self.path} has several topics for {name}: {', '.join(found)}; "
                f"choose with --topic {name}=TOPIC, or --topic {name}={NO_TOPIC}"
            )
        return found[0] if found else None

    def _contents(self) -> str:
        held = [f"{topic} ({count} {kind})" for (topic, kind), count in sorted(self._counts.items()) if count]
        return f"it holds {', '.join(held) or 'no messages'}"


def write_bag(
    path: Path | str, events: Iterable[Event], *, image_format: str = "raw", storage: str = "mcap"
) -> Counter[str]:
    """Write a new bag folder, with each event recorded at its arrival. Returns each topic's number of messages.

    `image_format` is raw, jpeg or png, and `storage` is mcap or sqlite3.
    """
    path = Path(path)
    if path.exists():
        raise InputError(f"{path} exists already; remove it or write somewhere else")
    counts: Counter[str] = Counter()
    with whole_or_absent(path) as scratch, recorder(scratch, storage) as record:
        for message in serialize(events, image_format):
            record(message)
            counts[f"/{message.topic}"] += 1
    return counts


@contextmanager
def recorder(folder: Path, storage: str = "mcap", compress: bool = False) -> Iterator[Callable[[Serialized], None]]:
    """A function that records one message in a new bag."""
    connections: dict[str, Any] = {}

    def record(message: Serialized) -> None:
        topic = f"/{message.topic}"
        if topic not in connections:
            qos = [_LATCHED] if topic == "/tf_static" else []
            connections[topic] = writer.add_connection(
                topic, message.type, typestore=typestore(), offered_qos_profiles=qos
            )
        writer.write(connections[topic], message.arrival, message.data)

    writer = Writer(folder, version=8, storage_plugin=StoragePlugin[storage.upper()])
    if compress:
        writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
    with writer:
        yield record
