"""Objects from the library that move, turn and bend as smooth functions of time. Each scene of a batch has its own."""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
from torch import Tensor

from hdst_tracker_ros.training.anchorformer.library import Library


class Dice:
    """Draws (scenes, 1, size) numbers, which broadcast over (scenes, moments, size)."""

    def __init__(self, scenes: int, device: torch.device) -> None:
        self.scenes, self.device = scenes, device

    def uniform(self, low: float = 0.0, high: float = 1.0, size: int = 1) -> Tensor:
        return torch.empty(self.scenes, 1, size, device=self.device).uniform_(low, high)

    def spread(self, low: float, high: float, size: int = 1) -> Tensor:
        """Uniform in the logarithm."""
        return self.uniform(math.log(low), math.log(high), size).exp()

    def normal(self, size: int = 1) -> Tensor:
        return torch.randn(self.scenes, 1, size, device=self.device)

    def chance(self, probability: float | Tensor) -> Tensor:
        return self.uniform() < probability

    def pick(self, weights: Tensor) -> Tensor:
        return torch.multinomial(weights, self.scenes, replacement=True)[:, None, None]


class Wave:
    """A slow swing and a lesser quick one, about 1 high together."""

    def __init__(self, dice: Dice, size: int, quick: float = 0.35) -> None:
        self._speeds = torch.cat([dice.spread(0.1, 1.2, size), dice.spread(1.5, 9, size)], -1)
        self._phases, self._quick = dice.uniform(0, 2 * math.pi, 2 * size), quick

    def __call__(self, times: Tensor) -> Tensor:
        slow, quick = (self._speeds * times + self._phases).sin().chunk(2, -1)
        return slow + self._quick * quick


class Pose(NamedTuple):
    picture: Tensor
    """(scenes, moments) its row in the library."""
    box: Tensor
    """Centre and log size in the scene's world, where the object starts one unit across."""
    to_box: Tensor
    """(..., 2, 2) takes an offset from the centre to the picture's box, whose edges are at -1 and 1."""
    halves: Tensor
    """The half sides of the picture's box, in sizes."""
    bend: Tensor

    def placed(self, centre: Tensor, growth: Tensor) -> Pose:
        box = torch.cat([centre, self.box[..., 2:] + growth], -1)
        return self._replace(box=box, to_box=self.to_box / growth.exp()[..., None])


def _matrices(*entries: Tensor) -> Tensor:
    return torch.cat(entries, -1).unflatten(-1, (2, 2))


class Actor:
    """A video plays, to and fro, along its real path. A still is given a path, and bends more.

    Before time 0 it is turned and bent much further. A real target soon looks little like its first template, and a
    network that only meets near copies learns to match pixels rather than to find objects.
    """

    def __init__(self, library: Library, dice: Dice, who: Tensor, quarter: Tensor) -> None:
        self._library, self.who = library, who
        self._first, self._last, self._rate = library.first[who], library.frames[who] - 1, library.rate[who]
        self._start = (dice.uniform() * (self._last + 1)).floor().minimum(self._last)
        self._origin = library.boxes[(self._first + self._start.long())[..., 0]]
        self._rate = self._rate * torch.where(dice.chance(0.2), -1, 1)
        still = self._last == 0
        self._mirror = torch.where(dice.chance(0.5), -1.0, 1.0)
        self._angle, self._swing = quarter * (math.pi / 2), torch.where(dice.chance(0.22), 0.8, 0.1) * dice.uniform()
        self._liveliness = dice.uniform(0.3, 1.4) * torch.where(still, 1.0, 0.55)
        self._stretch = 0.1 * dice.normal()
        self._velocity = dice.normal(2) * dice.spread(0.15, 6) * (still | dice.chance(0.2))
        self._wander = dice.spread(0.1, 2.5) * (still | dice.chance(0.15))
        self._was_mirrored = dice.chance(0.35)
        self._was_turned = dice.normal() * torch.where(dice.chance(0.15), 1.5, 0.18)
        self._was_shaped = dice.normal(7).clamp(-1.6, 1.6) * dice.uniform(0.3, 1.1)
        self._shape, self._path = Wave(dice, 3, 0.08), Wave(dice, 3, 0.04)
        self._gait = Wave(dice, 5, 0.45)

    def pose(self, times: Tensor) -> Pose:
        """`times` are (scenes, moments, 1) seconds."""
        last = self._last.clamp(min=1e-3)
        frame = last - ((self._start + times * self._rate) % (2 * last) - last).abs()
        before, after, picture = (
            (self._first + whole.long().minimum(self._last))[..., 0] for whole in (frame, frame.ceil(), frame.round())
        )
        boxes = self._library.boxes
        box = torch.lerp(boxes[before], boxes[after], frame.frac()) - self._origin
        logs, (wander, zoom) = boxes[picture][..., 2:], self._path(times).split([2, 1], -1)
        halves = (logs - logs.mean(-1, keepdim=True)).exp() / 2

        early = times < 0
        swing, shape = torch.cat([self._shape(times), self._gait(times)], -1).split([1, 7], -1)
        stretch, shear, bend = (shape * self._liveliness + early * self._was_shaped).split([1, 1, 5], -1)
        angle = self._angle + self._swing * swing + early * self._was_turned
        wide = (self._stretch + 0.2 * stretch).exp()
        mirror = torch.where(early & self._was_mirrored, -self._mirror, self._mirror)
        rotation = _matrices(angle.cos(), -angle.sin(), angle.sin(), angle.cos())
        size = (box[..., 2:].mean(-1, keepdim=True) + 0.4 * zoom * self._liveliness).exp()
        skew = _matrices(mirror * wide, 0.1 * shear, torch.zeros_like(wide), 1 / wide)
        spokes = rotation @ skew * (halves * size)[..., None, :]
        # Most objects are something between the rectangle of their box and the ellipse within it.
        sides = 2 * spokes.abs().pow(1.7).sum(-1).pow(1 / 1.7)
        a, b, c, d = spokes.flatten(-2).split(1, -1)

        travel = box[..., :2] / self._origin[..., 2:].mean(-1, keepdim=True).exp()
        across, down = travel[..., :1] * self._mirror, travel[..., 1:]
        cos, sin = self._angle.cos(), self._angle.sin()
        centre = torch.cat([cos * across - sin * down, sin * across + cos * down], -1)
        centre = centre + self._velocity * times + self._wander * wander
        inverse = _matrices(d, -b, -c, a) / (a * d - b * c)[..., None]
        return Pose(picture, torch.cat([centre, sides.log()], -1), inverse, halves, bend.clamp(-1.9, 1.9))
