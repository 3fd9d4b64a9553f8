"""One file of a bag, in any format and any state of repair, as topics and bytes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.io.storage import mcap, ros1, sqlite
from hdst_tracker_ros.io.storage.records import Channel, Index, Record, zstd

FORMATS = {".mcap": mcap, ".db3": sqlite, ".bag": ros1}
ENDINGS = (".mcap", ".db3", ".bag", ".mcap.zstd", ".db3.zstd", ".bag.active")
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


@dataclass
class BagFile:
    """A file is read by its index, in the order of time. Without a sound one it is scanned as far as it makes sense."""

    path: Path
    index: Index
    is_whole: bool = True

    @classmethod
    def survey(cls, path: Path) -> BagFile:
        with _unpacked(path) as plain:
            try:
                return cls(path, FORMATS[plain.suffix].index(plain))
            except Exception:  # Damage surfaces from sqlite, zstd, lz4 and struct as well as from rosbags.
                counts: Counter[Channel] = Counter()
                first = last = 0
                for channel, last, _ in _until_damage(FORMATS[plain.suffix].scan(plain)):
                    counts[channel] += 1
                    first = first or last
                return cls(path, Index(counts, first, last), is_whole=False)

    def records(self, wanted: set[Channel], say: Callable[[str], object]) -> Iterator[Record]:
        with _unpacked(self.path) as plain:
            form = FORMATS[plain.suffix]
            if self.is_whole:
                problem = f"{self.path.name} cannot be read to its end, and the rest is left out: "
                records = _until_damage(_inflated(form.read(plain, wanted)), lambda error: say(f"{problem}{error}"))
            else:
                records = _until_damage(_inflated(one for one in form.scan(plain) if one[0] in wanted))
            yield from records


def _until_damage(
    records: Iterator[Record], tell: Callable[[Exception], object] = lambda error: None
) -> Iterator[Record]:
    try:
        yield from records
    except Exception as error:
        tell(error)


def _inflated(records: Iterator[Record]) -> Iterator[Record]:
    """rosbag2 can compress each message. No ROS 2 message starts as zstd does."""
    for channel, time, data in records:
        yield channel, time, zstd.decompress(data) if data[:4] == _ZSTD_MAGIC else data


@contextmanager
def _unpacked(path: Path) -> Iterator[Path]:
    """The file under its format's suffix, with a compressed one unpacked to disk as far as it goes."""
    try:
        path.open("rb").close()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if path.suffix in FORMATS:
        yield path
        return
    with TemporaryDirectory() as scratch:
        plain = Path(scratch, path.stem)
        if path.suffix == ".active":
            plain.symlink_to(path.resolve())
        else:
            with zstd.open(path) as packed, plain.open("wb") as file, suppress(EOFError, zstd.ZstdError):
                while block := packed.read1(2**20):
                    file.write(block)
        yield plain
