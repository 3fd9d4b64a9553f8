"""Reading a user's text file, and writing a result so that it is whole or absent."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from hdst_tracker_ros.errors import InputError

LARGEST_TEXT = 2 * 10**9
"""Bytes."""
_LONGEST_LINE = 100_000


def read_text(path: Path) -> str:
    return "".join(read_lines(path))


def read_lines(path: Path) -> Iterator[str]:
    """With their ends. A line that is longer than any of ours comes in pieces."""
    try:
        if (size := path.stat().st_size) > LARGEST_TEXT:
            raise InputError(f"{path} has {size / 1e9:.1f} GB, past the limit of {LARGEST_TEXT / 1e9:g} GB of text")
        with path.open(encoding="utf-8-sig") as file:
            yield from iter(lambda: file.readline(_LONGEST_LINE), "")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def search(path: Path, fits: Callable[[Path], bool], depth: int = 3) -> Iterator[Path]:
    """The path if it fits, else what fits in it, down to `depth` levels and leaving out what is hidden."""
    if fits(path):
        yield path
    elif depth and path.is_dir():
        for child in sorted(path.glob("[!.]*")):
            yield from search(child, fits, depth - 1)


def in_numeric_order(paths: Iterable[Path]) -> list[Path]:
    """By the numbers in their names, so that 2 comes before 10."""
    return sorted(paths, key=lambda path: ([int(number) for number in re.findall(r"\d+", path.stem)], path.name))


def positive(path: Path, key: str, text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise InputError(f"{path}: {key} must be a positive number, not {text[:60]!r}")


def check_outputs(paths: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse to replace a folder, or an input under any of its names."""
    taken = {_identity(source) for source in inputs if source.exists()}
    for path in filter(Path.exists, paths):
        if _identity(path) in taken:
            raise InputError(f"{path} is an input and would be overwritten; write somewhere else")
        if path.is_dir():
            raise InputError(f"{path} is a folder that exists already; remove it or write somewhere else")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


@contextmanager
def whole_or_absent(path: Path, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a scratch path of the same name, and move it to `path` once the block has ended without an error."""
    check_outputs([path], inputs)
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=".unfinished-") as scratch:
        yield Path(scratch, path.name)
        Path(scratch, path.name).replace(path)
