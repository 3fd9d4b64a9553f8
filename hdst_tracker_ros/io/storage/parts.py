"""Which files make up a bag. Only the files are believed: a recorder that loses power leaves no metadata, or old."""

from __future__ import annotations

import re
from itertools import pairwise
from pathlib import Path

import yaml

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.events import SECOND
from hdst_tracker_ros.io.files import in_numeric_order, read_text
from hdst_tracker_ros.io.storage import ENDINGS, BagFile

_METADATA = "metadata.yaml"
_SPLIT = 2 * SECOND
"""The parts of one recording follow each other this closely."""


def is_bag(path: Path) -> bool:
    """A folder without metadata is one bag if its files are numbered parts of one recording."""
    if not path.is_dir():
        return path.is_file() and path.name.endswith(ENDINGS)
    files = _files(path)
    if (path / _METADATA).is_file() and (files or _listed(path / _METADATA)):
        return True
    series = set(map(_series, files))
    if len(series) != 1 or not all(re.search(r"_\d+$", bag_name(file)) for file in files):
        return False
    if series == {path.resolve().name}:
        return True
    spans = (BagFile.survey(file).index for file in files)
    return len(files) > 1 and all(
        abs(b.start - a.end) < _SPLIT and b.end > a.end for a, b in pairwise(one for one in spans if one.counts)
    )


def bag_name(path: Path) -> str:
    if path.is_dir():
        return path.resolve().name
    return next((path.name.removesuffix(ending) for ending in ENDINGS if path.name.endswith(ending)), path.name)


def find_parts(path: Path) -> tuple[list[Path], list[str]]:
    """A bag's files in order, and what is amiss."""
    if not path.is_dir():
        return [path], []
    files, listed = _files(path), _listed(path / _METADATA)
    if not files:
        raise InputError(f"{path} has {_METADATA} but no .mcap or .db3 file")
    if listed is None:
        return files, [f"There is no usable {_METADATA}, so the bag is taken to be {', '.join(f.name for f in files)}."]
    series = set(map(_series, listed))
    files = [file for file in files if _series(file) in series] or files  # Else the files were renamed.
    missing = set(map(bag_name, listed)) - set(map(bag_name, files)) if len(files) < len(listed) else ()
    return files, [f"The part {name} is missing from the bag." for name in sorted(missing)]


def _files(folder: Path) -> list[Path]:
    """A part that was being compressed is there twice, and the plain one is the whole one."""
    files = {file for file in folder.glob("[!.]*") if file.name.endswith(ENDINGS) and file.is_file()}
    return in_numeric_order(file for file in files if file.with_suffix("") not in files)


def _series(file: Path) -> str:
    return re.sub(r"_\d+$", "", bag_name(file))


def _listed(metadata: Path) -> list[Path] | None:
    try:
        names = yaml.load(read_text(metadata), yaml.BaseLoader)["rosbag2_bagfile_information"]["relative_file_paths"]
        return [metadata.with_name(Path(name).name) for name in names] or None
    except (yaml.YAMLError, KeyError, TypeError, ValueError):
        return None
