"""Every labelled object as square chips of one size, which the device can turn into windows."""

from __future__ import annotations

import math
import zlib
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from hdst_tracker_ros.anchorformer.ego import Ego
from hdst_tracker_ros.anchorformer.window import Window
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.io.target_sequence import TargetSequence, find_target_sequences
from hdst_tracker_ros.training.anchorformer.stills import Still, find_stills

CHIP, CHIP_SPAN = 288, 6.4
"""A chip's side in pixels, and in sizes of the object at its centre."""
SPRITE, SPRITE_SPAN = 64, 1.25
"""A sprite is the object's box, stretched square, with a margin and an alpha channel."""
FASTEST = 15.0
"""Frames a second. Faster videos are thinned to about this."""
VIDEO_SHARE = 0.47
HELD_OUT = 7
"""One video in this many is kept from the backbone, so that the temporal modules meet its real mistakes."""

_REACH = np.abs(np.linspace(-SPRITE_SPAN, SPRITE_SPAN, SPRITE))
_ROUNDED = (255 * np.clip(5.5 - 5 * (_REACH[:, None] ** 3 + _REACH**3) ** (1 / 3), 0, 1)).astype(np.uint8)


class Library(NamedTuple):
    chips: Tensor
    sprites: Tensor
    boxes: Tensor
    """One row for each picture: channels first, and centre and log size in a world that the camera does not move."""
    first: Tensor
    frames: Tensor
    rate: Tensor
    weight: Tensor
    masked: Tensor
    held_out: Tensor
    """One row for each object. Neighbours are of one kind and shape, so they look alike."""

    def to(self, device: torch.device) -> Library:
        return Library(*(part.to(device) for part in self))


@dataclass
class _Object:
    kind: str
    """Empty for a video."""
    rate: float = 0.0
    masked: bool = False
    held_out: bool = False
    chips: list[np.ndarray] = field(default_factory=list)
    sprites: list[np.ndarray] = field(default_factory=list)
    boxes: list[tuple[float, ...]] = field(default_factory=list)

    def add(self, image: np.ndarray, box: np.ndarray, place: complex = 0j, outline: Iterable[np.ndarray] = ()) -> None:
        x, y, w, h = box.tolist()
        size = math.sqrt(w * h)
        chip = Window(complex(x + w / 2, y + h / 2), size).cut(image, CHIP, CHIP_SPAN)
        step = np.array([w, h]) / size * (SPRITE_SPAN / SPRITE) * (CHIP / CHIP_SPAN)
        source = np.column_stack([np.diag(step), (CHIP - 1) / 2 - step * (SPRITE - 1) / 2])
        sprite = cv2.warpAffine(chip, source, (SPRITE, SPRITE), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        alpha = _ROUNDED
        if polygons := [(((p - (x, y)) / (w, h) - 0.5) / SPRITE_SPAN + 0.5) * SPRITE - 0.5 for p in outline]:
            alpha = np.zeros_like(_ROUNDED)
            cv2.fillPoly(alpha, [(16 * p).astype(np.int32) for p in polygons], (255,), cv2.LINE_AA, 4)
            self.masked = True
        self.chips.append(chip)
        self.sprites.append(np.dstack([sprite, alpha]))
        self.boxes.append((place.real, place.imag, math.log(w), math.log(h)))


def gather(paths: list[Path], most: int, seed: int) -> Library:
    """Read videos and COCO stills, and keep about `most` pictures, drawn evenly from all of them."""
    stills = {path: find_stills(path) for path in paths}
    videos = [one for path in paths if not stills[path] for one in find_target_sequences(path) if _usable(one).any()]
    pictures = [one for found in stills.values() for one in found]
    if not videos and not pictures:
        raise InputError(f"there is no true box in {', '.join(map(str, paths))}")
    rng = np.random.default_rng(seed)
    wanted = sum(_usable(one)[:: _step(one)].sum() for one in videos) + sum(len(one.boxes) for one in pictures)
    share = min(most / wanted, 1.0)
    jobs: list[Callable[[], list[_Object]]] = [partial(_film, one, share, rng.random()) for one in videos]
    jobs += [partial(_cut_out, pictures[i]) for i in rng.permutation(len(pictures))[: math.ceil(share * len(pictures))]]
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        done = tqdm(pool.map(lambda job: job(), jobs), "reading", len(jobs), disable=None)
        objects = [one for found in done for one in found]
    if len(objects) < 2:
        raise InputError("training needs at least two labelled objects, so that each has another to be told from")
    return _shelve(sorted(objects, key=lambda one: (one.kind, one.boxes[0][2] - one.boxes[0][3])))


def _usable(video: TargetSequence) -> np.ndarray:
    return np.zeros(0, bool) if video.truth is None else video.truth[:, 2:].min(axis=1) >= 2


def _step(video: TargetSequence) -> int:
    return max(round(video.frame_rate / FASTEST), 1)


def _film(video: TargetSequence, share: float, where: float) -> list[_Object]:
    """One run of the video's frames."""
    assert video.truth is not None
    frames = np.flatnonzero(_usable(video))[:: _step(video)]
    count = math.ceil(share * len(frames))
    kept = set(frames[int(where * (len(frames) - count)) :][:count].tolist())
    film = _Object("", video.frame_rate / _step(video), held_out=zlib.crc32(video.name.encode()) % HELD_OUT == 0)
    ego, place, last = Ego(), 0j, None
    for frame, image in zip(range(max(kept) + 1), video.images(), strict=False):
        if frame in kept:
            box = video.truth[frame]
            if last is None:
                ego.start(image, box)
            else:
                place += complex(*(box[:2] + box[2:] / 2)) - ego.carry(image, last, 1 / film.rate, None).place
            film.add(image, last := box, place)
    return [film]


def _cut_out(still: Still) -> list[_Object]:
    image, objects = still.image(), [_Object(kind) for kind in still.kinds]
    for one, box, outline in zip(objects, still.boxes, still.outlines, strict=True):
        one.add(image, box, outline=outline)
    return objects


def _shelve(objects: list[_Object]) -> Library:
    """Long videos and common kinds are drawn more often, but far less than in proportion."""
    count = torch.tensor([len(one.boxes) for one in objects])
    kinds, is_video = Counter(one.kind for one in objects), torch.tensor([not one.kind for one in objects])
    weight = torch.where(is_video, count**0.6, torch.tensor([kinds[one.kind] ** -0.35 for one in objects]))
    weight *= torch.where(is_video, VIDEO_SHARE / weight[is_video].sum(), (1 - VIDEO_SHARE) / weight[~is_video].sum())
    first = count.cumsum(0) - count
    chips = torch.empty(int(count.sum()), CHIP, CHIP, 3, dtype=torch.uint8)
    for one, start in zip(objects, first.tolist(), strict=True):
        np.stack(one.chips, out=chips[start : start + len(one.chips)].numpy())
        one.chips.clear()
    return Library(
        chips.permute(0, 3, 1, 2),
        torch.from_numpy(np.stack([sprite for one in objects for sprite in one.sprites])).permute(0, 3, 1, 2),
        torch.tensor([box for one in objects for box in one.boxes]),
        first,
        count,
        torch.tensor([one.rate for one in objects]),
        weight,
        torch.tensor([one.masked for one in objects]),
        torch.tensor([one.held_out for one in objects]),
    )
