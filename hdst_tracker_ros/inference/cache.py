"""Keeps built engines on disk, as building one can take minutes."""

from __future__ import annotations

import logging
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from hdst_tracker_ros.inference.runtime import Run

_LOG = logging.getLogger(__name__)
_DIGEST = sha256().digest_size


def engine_path(folder: Path, label: str, sources: list[Path], *conditions: object) -> Path:
    """Any change of the files that it is made from, or of the conditions, gives another path."""
    key = sha256(b"".join(source.read_bytes() for source in sources) + repr(conditions).encode())
    return folder / f"{label}-{key.hexdigest()[:24]}.engine"


def cached(path: Path, build: Callable[[], bytes], start: Callable[[bytes], Run]) -> Run:
    """Start the stored engine, or else a new one. `start` raises for a bad engine, and such a one is never stored."""
    if path.exists():
        try:
            stored = path.read_bytes()
            if sha256(stored[_DIGEST:]).digest() != stored[:_DIGEST]:  # TensorRT may crash on a damaged plan.
                raise ValueError("it is damaged")
            return start(stored[_DIGEST:])
        except Exception as error:  # Whatever is wrong with it, a new one is the cure.
            _LOG.warning("cannot use %s: %s", path, error)
    _LOG.warning("building %s, which can take minutes; `hdst export` does this ahead of a flight", path)
    plan = build()
    run = start(plan)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent) as scratch:
            Path(scratch, path.name).write_bytes(sha256(plan).digest() + plan)
            Path(scratch, path.name).replace(path)
    except OSError as error:
        _LOG.warning("cannot keep the engine, so the next start builds it again (see engine_cache): %s", error)
    return run
