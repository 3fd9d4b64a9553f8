"""One progress bar for work in many processes, on any machines that share a folder. A frame is a byte in a file."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Thread

from tqdm import tqdm


@contextmanager
def progress_bar(folder: Path, frames: int) -> Iterator[None]:
    """Shows what each `counter` in this folder has counted, on a terminal."""
    finished = Event()

    def show() -> None:
        with tqdm(total=frames, unit="frame", leave=False, disable=None) as bar:
            while not finished.wait(0.5):
                bar.update(sum(file.stat().st_size for file in folder.glob("*.progress")) - bar.n)

    thread = Thread(target=show)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()


@contextmanager
def counter(path: Path) -> Iterator[Callable[[], object]]:
    with path.with_suffix(".progress").open("wb", buffering=10) as file:
        yield lambda: file.write(b".")
