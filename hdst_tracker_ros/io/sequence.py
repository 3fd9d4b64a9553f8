"""Sequences on disk, in the MOTChallenge, VisDrone-MOT and UAVDT layouts."""

from __future__ import annotations

import configparser
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise, repeat
from pathlib import Path

import numpy as np

from hdst_tracker_ros.detections import Detections
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.events import SECOND, CameraInfoEvent, DetectionsEvent, Event, ImageEvent, nanoseconds
from hdst_tracker_ros.io.files import positive, read_text
from hdst_tracker_ros.io.frames import (
    USUAL_FRAME_RATE,
    count_and_rate,
    first_with_frames,
    frame_size,
    image_files,
    read_frames,
)
from hdst_tracker_ros.io.rows import NO_CLASS, as_detections, objects, read_rows

MOST_FRAMES = 10_000_000
VISDRONE_IGNORED_CATEGORIES = (0, 11)
_INFO, _DETECTIONS, _TRUTH = "seqinfo.ini", "det/det.txt", "gt/gt.txt"
_LABELS_APART = ("annotations/[!.]*.txt", "GT/[!.]*_gt.txt", "UAV-benchmark-MOTD*/GT/[!.]*_gt.txt")


@dataclass(frozen=True, eq=False)
class Sequence:
    name: str
    frame_rate: float
    length: int
    image_size: tuple[int, int] | None
    detections: np.ndarray | None
    """(n, 8): frame from 1, id, x, y, w, h, score, class; sorted by frame."""
    truth: np.ndarray | None
    """As `detections`, without ignored regions and rows flagged 0."""
    frames: Path | None = None
    """A video or a folder of images."""
    files: tuple[Path, ...] = ()
    """What it was read from, and no output may replace."""
    ignored: np.ndarray = field(default_factory=lambda: np.empty((0, 8)))
    """The labelled rows that `truth` leaves out, all flagged 0."""
    skipped: int = 0
    """How many of `frames` come before this sequence's first."""
    first_box: np.ndarray | None = None
    """The only label of a single-object test sequence."""

    def images(self) -> Iterator[np.ndarray] | None:
        """Exactly `length` BGR frames, or None when the sequence has no frames."""
        return None if self.frames is None else read_frames(self.frames, self.length, self.skipped)

    def detected(self, with_images: bool = True) -> Iterator[tuple[Detections, np.ndarray | None]]:
        """Each frame's detections, and its image if there is one."""
        if self.detections is None:
            raise InputError(f"{self.name} has no detections; put a detector's boxes in {_DETECTIONS}")
        found, images = map(as_detections, each_frame(self.detections, self.length)), self.images()
        if with_images and images is not None:
            return zip(found, images, strict=False)
        return zip(found, repeat(None))

    def events(self, with_images: bool = True) -> Iterator[Event]:
        """The sequence as an uncalibrated camera and a detector without delay would send it."""
        frames: Iterable[tuple[Detections | None, np.ndarray | None]]
        frames = zip(repeat(None), self.images() or ()) if self.detections is None else self.detected(with_images)
        if self.image_size is not None:
            yield CameraInfoEvent(
                stamp=SECOND, arrival=SECOND, frame_id="camera", size=self.image_size, k=np.zeros((3, 3))
            )
        for index, (detections, image) in enumerate(frames):
            stamp = SECOND + nanoseconds(index / self.frame_rate)  # A stamp of 0 would mean "not stamped".
            if image is not None:
                yield ImageEvent.from_pixels(image, stamp=stamp, arrival=stamp, frame_id="camera")
            if detections is not None:
                yield DetectionsEvent(stamp=stamp, arrival=stamp, frame_id="camera", detections=detections)


def by_frame(rows: np.ndarray, length: int) -> list[np.ndarray]:
    """Split rows that are sorted by frame into `length` arrays; the first holds frame 1."""
    return list(each_frame(rows, length))


def each_frame(rows: np.ndarray, length: int) -> Iterator[np.ndarray]:
    return (rows[start:stop] for start, stop in pairwise(np.searchsorted(rows[:, 0], np.arange(1, length + 2))))


def is_motchallenge(path: Path) -> bool:
    return any((path / name).is_file() for name in (_INFO, _DETECTIONS, _TRUTH))


def is_sequence(path: Path) -> bool:
    """Whether this is one MOTChallenge folder, or the root or one label file of a VisDrone-MOT or UAVDT set."""
    return is_motchallenge(path) or bool(label_files(path))


def label_files(path: Path) -> list[Path]:
    """Those of a set that keeps its labels apart from its frames."""
    if path.is_file():
        files = [path] if any(map(path.absolute().match, _LABELS_APART)) else []
    else:
        files = [file for pattern in _LABELS_APART for file in path.glob(pattern)]
    return sorted(file for file in files if not file.stem.endswith("_clean"))  # VisDrone's toolkit leaves those behind.


def find_sequences(path: Path | str, frame_rate: float = USUAL_FRAME_RATE) -> list[Sequence]:
    """The sequences at a path or one level below it. `frame_rate` is for those that do not state theirs."""
    path = Path(path)
    if labels := label_files(path):
        return [_labelled_apart(file, frame_rate) for file in labels]
    if not path.is_dir():
        raise InputError(f"{path} is not a folder" if path.exists() else f"{path} does not exist")
    if is_sequence(path):
        return [_motchallenge(path, frame_rate)]
    found = [one for child in sorted(path.iterdir()) if is_sequence(child) for one in find_sequences(child, frame_rate)]
    if not found:
        raise InputError(f"{path} holds no sequence: expected {_DETECTIONS}, {_TRUTH} or annotations/NAME.txt")
    return found


def _motchallenge(folder: Path, frame_rate: float) -> Sequence:
    files = (folder / _INFO, folder / _DETECTIONS, folder / _TRUTH)
    info = _read_info(files[0]) if files[0].exists() else {}
    detections, truth = (read_rows(file) if file.exists() else None for file in files[1:])
    frames = first_with_frames(folder / info.get("imdir", "img1"), folder / "video.mp4")
    last = max((int(rows[-1, 0]) for rows in (detections, truth) if rows is not None and len(rows)), default=0)

    def number(key: str) -> float | None:
        return positive(files[0], key, info[key.lower()]) if key.lower() in info else None

    stated = int(number("seqLength") or 0)
    count, video_rate = count_and_rate(frames, expected=stated) if frames else (0, None)
    width, height = (int(number(key) or 0) for key in ("imWidth", "imHeight"))
    return Sequence(
        name=folder.resolve().name,
        frame_rate=number("frameRate") or video_rate or frame_rate,
        length=_checked_length(folder, stated or count or last, last),
        image_size=(width, height) if width and height else frame_size(frames) if frames else None,
        detections=detections,
        truth=None if truth is None else objects(truth),
        ignored=np.empty((0, 8)) if truth is None else truth[truth[:, 6] == 0],
        frames=frames,
        files=(*files, frames) if frames else files,
    )


def _labelled_apart(labels: Path, frame_rate: float) -> Sequence:
    rows, root, name = read_rows(labels), labels.absolute().parent.parent, labels.stem
    if labels.absolute().parent.name == "GT":
        name = name.removesuffix("_gt")
        rows[:, 7] = NO_CLASS  # UAVDT says there whether the object is in view.
    folders = (root / "sequences", root / "UAV-benchmark-M", root.parent / "UAV-benchmark-M")
    frames = first_with_frames(*(folder / name for folder in folders))
    last = int(rows[-1, 0]) if len(rows) else 0
    rows[np.isin(rows[:, 7], VISDRONE_IGNORED_CATEGORIES), 6] = 0
    return Sequence(
        name=name,
        frame_rate=frame_rate,
        length=_checked_length(labels, len(image_files(frames)) if frames else last, last),
        image_size=frame_size(frames) if frames else None,
        detections=None,
        truth=objects(rows),
        ignored=rows[rows[:, 6] == 0],
        frames=frames,
        files=(labels,),
    )


def _read_info(path: Path) -> dict[str, str]:
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#", ";"))
    try:
        parser.read_string("\n".join(line.strip() for line in read_text(path).splitlines()))
        section = next(name for name in parser.sections() if name.strip().lower() == "sequence")
        return {key: value.strip("\"'") for key, value in parser.items(section)}
    except (configparser.Error, StopIteration) as error:
        raise InputError(f"{path} needs a [Sequence] section of key=value lines. {error}") from None


def _checked_length(path: Path, length: int, last_frame: int) -> int:
    if last_frame > length:
        raise InputError(f"{path} has boxes in frame {last_frame:.9g}, but only {length:.9g} frames")
    if not 0 < length <= MOST_FRAMES:
        raise InputError(f"{path} has {length:.9g} frames; a sequence has from 1 to {MOST_FRAMES}")
    return length
