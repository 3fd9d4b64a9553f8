"""Reading a user's text file, and writing a result so that it is whole or absent."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from hdst_tracker_ros.errors import InputError


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def positive(path: Path, key: str, text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise InputError(f"{path}: {key} must be a positive number, not {text[:60]!r}")


@contextmanager
def whole_or_absent(path: Path, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a scratch path of the same name, and move it to `path` once the block has ended without an error."""
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise InputError(f"{path} is an input and would be overwritten; write somewhere else")
    if path.is_dir():
        raise InputError(f"{path} is a folder that exists already; remove it or write somewhere else")
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=".unfinished-") as scratch:
        yield Path(scratch, path.name)
        Path(scratch, path.name).replace(path)
