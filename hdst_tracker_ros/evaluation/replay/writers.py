"""The files that results are written to as they come. Each writer is a context that gives a function of a result."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from hdst_tracker_ros.drawing import Painter
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.evaluation.replay.logbook import Logbook
from hdst_tracker_ros.events import SECOND
from hdst_tracker_ros.io.bag import recorder
from hdst_tracker_ros.io.frames import VideoWriter
from hdst_tracker_ros.io.outputs import OUTPUTS
from hdst_tracker_ros.io.rows import class_number, format_rows, track_rows
from hdst_tracker_ros.io.serialize import ResultWriter
from hdst_tracker_ros.io.target_rows import format_box
from hdst_tracker_ros.limits import check_image_size
from hdst_tracker_ros.pipeline import Result, Target

Write = Callable[[Result], None]
BLANK_SIZE, BLANK_GREY = (1920, 1080), 60


@contextmanager
def track_file(path: Path, class_file: Path) -> Iterator[Write]:
    """MOTChallenge rows, and where classes are names, the number that stands for each."""
    labels: set[str] = set()

    def write(result: Result) -> None:
        if result.frame is not None:
            file.write(format_rows(track_rows(result.frame, result.tracks)))
            labels.update(map(str, result.tracks.classes.tolist()))

    with path.open("w") as file:
        yield write
    if names := {number: name for name in sorted(labels) if name and (number := str(class_number(name))) != name}:
        class_file.write_text(json.dumps(names, indent=2) + "\n")


@contextmanager
def target_files(boxes: Path | None, states: Path, length: int) -> Iterator[Write]:
    """A line for each of `length` images. One that came too late to be tracked keeps the box of the one before."""
    written, box = 0, format_box(None)

    def skip_to(image: int) -> None:
        while written < image:
            add(",dropped,0.000")

    def add(status: str) -> None:
        nonlocal written
        written += 1
        file.write(f"{written},{status},{box}\n")

    def write(result: Result) -> None:
        nonlocal box
        if (target := result.target) and (target.image_number or 0) > written:
            skip_to((target.image_number or 0) - 1)
            box, (seconds, fraction) = format_box(target.box), divmod(result.stamp, SECOND)
            add(f"{seconds}.{fraction:09},{target.state},{result.tracks.confidences.sum():.3f}")

    with states.open("w") as file:
        file.write("frame,stamp,state,confidence,x,y,w,h\n")
        yield write
        skip_to(length)
    if boxes:
        with states.open() as lines, boxes.open("w") as file:
            next(lines)
            file.writelines(line.split(",", 4)[4] for line in lines)


@contextmanager
def video_file(path: Path, frame_rate: float, logbook: Logbook) -> Iterator[Write]:
    """A frame without an image is drawn on grey."""
    painter = Painter()
    target: Target | None = None

    def write(result: Result) -> None:
        nonlocal target
        target = result.target or target
        if result.frame is None:
            return
        pixels = None
        with suppress(InputError):
            pixels = result.image.decode() if result.image else None
        if pixels is None:
            width, height = logbook.image_size or BLANK_SIZE
            check_image_size(width, height)
            pixels = np.full((height, width, 3), BLANK_GREY, np.uint8)
        video.write(painter.draw(pixels, result.tracks, target))

    with closing(VideoWriter(path, round(float(np.clip(frame_rate, 1, 240)), 2))) as video:
        yield write


@contextmanager
def bag_file(path: Path, with_images: bool, logbook: Logbook) -> Iterator[Write]:
    """One MCAP file of the node's topics. Each message is recorded when the input that completed it was."""
    messages = ResultWriter([topic for topic in OUTPUTS if with_images or topic != "tracks/image"])

    def write(result: Result) -> None:
        for message in messages(result, logbook.now):
            record(message)

    with TemporaryDirectory(dir=path.parent) as scratch:
        with recorder(Path(scratch, "bag"), compress=True) as record:
            yield write
        Path(scratch, "bag", "bag.mcap").replace(path)
