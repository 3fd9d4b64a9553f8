"""Single-object sequences on disk: a video, or the OTB, UAV123, LaSOT, GOT-10k and VisDrone-SOT layouts."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.io.files import positive, read_text, search
from hdst_tracker_ros.io.frames import (
    USUAL_FRAME_RATE,
    count_and_rate,
    first_with_frames,
    is_image_folder,
    is_video,
    read_frames,
)
from hdst_tracker_ros.io.target_rows import read_boxes

_ABSENCE_FILES = ("absence.label", "full_occlusion.txt", "out_of_view.txt")
_LABELS = re.compile(r"groundtruth(_rect)?(\.\d+)?\.txt", re.IGNORECASE)
# The OTB sequences that hold more frames than boxes, by name and count of boxes: the frames before the first box.
_OTB_PARTLY_LABELLED = {
    ("David", 471): 299,
    ("Diving", 215): 0,
    ("Football1", 74): 0,
    ("Freeman3", 460): 0,
    ("Freeman4", 283): 0,
}
# A part of a UAV123 video starts on the last frame of the part before, but for these, which start later (at 30 Hz).
_UAV123_GAPS = {"bird1_2": 522, "bird1_3": 96, "uav1_3": 96}


@dataclass(frozen=True, eq=False)
class TargetSequence:
    name: str
    frame_rate: float
    length: int
    truth: np.ndarray | None
    """(length, 4): x, y, w, h in each frame, NaN where the target is absent."""
    frames: Path
    """A video or a folder of images."""
    skipped: int = 0
    """How many frames there come before this sequence's first."""
    first_box: np.ndarray | None = None
    """The only label of a test sequence, whose `truth` is None."""
    files: tuple[Path, ...] = ()
    """What it was read from, and no output may replace."""

    def images(self) -> Iterator[np.ndarray]:
        """Exactly `length` BGR frames."""
        return read_frames(self.frames, self.length, self.skipped)


def find_target_sequences(path: Path | str, frame_rate: float = USUAL_FRAME_RATE) -> list[TargetSequence]:
    """The sequences at a path, or up to three levels below. `frame_rate` is for those that do not state theirs."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if not (places := list(search(path, is_target_sequence)) or [path] * is_image_folder(path)):
        raise InputError(f"{path} holds no single-object sequence: expected a video, or a folder of images")
    return [sequence for place in places for sequence in _open(place, frame_rate)]


def is_target_sequence(path: Path) -> bool:
    """Whether this is a video, one sequence's folder, or the root of a set that keeps its labels apart."""
    return is_video(path) or (path.is_dir() and bool(_labels_and_frames(path) or _labels(path) or _frames(path)))


def _open(path: Path, frame_rate: float) -> list[TargetSequence]:
    if path.is_file():
        return [_labelled(path.stem, path, None, frame_rate)]
    if pairs := _labels_and_frames(path):
        return [sequence for labels, frames in pairs for sequence in _set_apart(labels, frames, frame_rate)]
    if (frames := _frames(path) or first_with_frames(path)) is None:
        raise InputError(f"{path} has labels but no frames: expected video.mp4, img/ or images")
    name, labels, frame_rate = path.resolve().name, _labels(path), _stated_rate(path) or frame_rate
    labels = [file for file in labels if len(labels) == 1 or read_text(file).strip()]  # OTB's Human4 has an empty one.
    if len(labels) < 2:
        return [_labelled(name, frames, labels[0] if labels else None, frame_rate)]
    return [_labelled(f"{name}.{n}", frames, file, frame_rate) for n, file in enumerate(labels, 1)]


def _labels(folder: Path) -> list[Path]:
    return sorted(file for file in folder.iterdir() if _LABELS.fullmatch(file.name))


def _frames(folder: Path) -> Path | None:
    return first_with_frames(folder / "video.mp4", folder / "img", folder / "img1")


def _labelled(name: str, frames: Path, labels: Path | None, frame_rate: float) -> TargetSequence:
    truth = None if labels is None else read_boxes(labels)
    count, own_rate = count_and_rate(frames, expected=None if truth is None else len(truth))
    frame_rate = own_rate or frame_rate
    if not count:
        raise InputError(f"{frames} has no frames that OpenCV can read")
    if labels is None or truth is None:
        return TargetSequence(name, frame_rate, count, None, frames, files=(frames,))
    if len(truth) == 1 and count > 1:
        return TargetSequence(name, frame_rate, count, None, frames, first_box=truth[0], files=(frames, labels))
    skipped = _OTB_PARTLY_LABELLED.get((name, len(truth))) if len(truth) < count else None
    if len(truth) != count and skipped is None:
        raise InputError(f"{labels} has {len(truth)} boxes, but {frames} has {count} frames")
    for flags in filter(Path.exists, (labels.with_name(file) for file in _ABSENCE_FILES)):
        truth[_read_flags(flags, len(truth))] = np.nan
    return TargetSequence(name, frame_rate, len(truth), truth, frames, skipped or 0, files=(frames, labels))


def _labels_and_frames(path: Path) -> list[tuple[Path, Path]]:
    """For sets that keep labels apart: each folder of label files, and the folder of their frame folders."""
    if path.parent.name == "anno":  # UAV20L labels the frames of UAV123.
        frames = path.parent.parent / "data_seq"
        return [(path, frames / path.name if (frames / path.name).is_dir() else frames / "UAV123")]
    pairs = [(path / "anno", path / "data_seq"), (path / "annotations", path / "sequences")]
    pairs += [(labels, path / "data_seq" / labels.name) for labels in sorted(path.glob("anno/*"))]
    return [(labels, frames) for labels, frames in pairs if frames.is_dir() and any(labels.glob("[!.]*.txt"))]


def _set_apart(labels: Path, frames: Path, frame_rate: float) -> Iterator[TargetSequence]:
    thinned = 3 if labels.name.endswith("_10fps") else 1
    frame_rate = _stated_rate(labels) or (10.0 if thinned == 3 else frame_rate)
    parts: dict[str, dict[int, Path]] = defaultdict(dict)
    for file in sorted(set(labels.glob("[!.]*.txt")) - {labels / "fps.txt"}):
        name = file.stem.removesuffix("_gt")
        video, _, part = name.rpartition("_")
        if (frames / name).is_dir():
            yield _labelled(name, frames / name, file, frame_rate)
        elif video and part.isdecimal() and (frames / video).is_dir():
            parts[video][int(part)] = file
        else:
            raise InputError(f"{file} has no frames: expected the folder {frames / name}")
    for video, files in parts.items():
        yield from _parts([files[part] for part in sorted(files)], frames / video, frame_rate, thinned)


def _parts(labels: list[Path], frames: Path, frame_rate: float, thinned: int) -> list[TargetSequence]:
    found, end = [], 1
    for file in labels:
        truth, skipped = read_boxes(file), end - 1 + _UAV123_GAPS.get(file.stem, 0) // thinned
        found.append(TargetSequence(file.stem, frame_rate, len(truth), truth, frames, skipped, files=(frames, file)))
        end = skipped + len(truth)
    if end != (count := count_and_rate(frames)[0]):
        names = ", ".join(file.name for file in labels)
        raise InputError(f"{names} in {labels[0].parent} span {end} frames, but {frames} has {count}")
    return found


def _read_flags(path: Path, length: int) -> np.ndarray:
    flags = re.findall(r"[^,;\s]+", read_text(path))
    if len(flags) != length or not set(flags) <= {"0", "1"}:
        raise InputError(f"{path} must hold a 0 or a 1 for each of {length} frames, and has {len(flags)} values")
    return np.array(flags) == "1"


def _stated_rate(folder: Path) -> float | None:
    meta, plain = folder / "meta_info.ini", folder / "fps.txt"
    if meta.exists() and (rate := re.search(r"(?im)^\s*anno_fps\s*[:=](.*?)(hz)?\s*$", read_text(meta))):
        return positive(meta, "anno_fps", rate[1].strip())
    return positive(plain, "the frame rate", read_text(plain).strip()) if plain.exists() else None
