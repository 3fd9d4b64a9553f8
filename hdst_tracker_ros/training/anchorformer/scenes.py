"""Training scenes, rendered on the device: a target among lookalikes and occluders, which may also leave."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from hdst_tracker_ros.anchorformer.architecture import Architecture
from hdst_tracker_ros.anchorformer.window import GREY
from hdst_tracker_ros.training.anchorformer.actors import Actor, Dice, Pose, Wave
from hdst_tracker_ros.training.anchorformer.geometry import seen_from
from hdst_tracker_ros.training.anchorformer.library import CHIP_SPAN, SPRITE_SPAN, Library
from hdst_tracker_ros.training.anchorformer.optics import Optics, recolouring

LATTICE = 25
"""Warps are worked out at this many points across a window, and interpolated."""


class Views(NamedTuple):
    pixels: Tensor
    """(scenes * moments, side, side, 3) BGR from 0 to 255."""
    boxes: Tensor
    """(scenes, moments, 3, 4) the target and its two lookalikes, in each window's units."""
    present: Tensor
    """(scenes, moments) 1 where enough of the target shows, falling to 0 where it is hidden or away."""


def _size(box: Tensor) -> Tensor:
    return box[..., 2:].mean(-1, keepdim=True)


class _Passer:
    """An object that passes the target at some moment, or keeps it company."""

    def __init__(self, actor: Actor, dice: Dice, seconds: Tensor, shown: Tensor, growth: Tensor, miss: float) -> None:
        self._actor, self.shown, self._growth, self._wave = actor, shown, growth, Wave(dice, 2, 0.1)
        self._when, self._miss = dice.uniform(0.15, 1) * seconds, dice.normal(2) * dice.uniform(0, miss)
        self._velocity = functional.normalize(dice.normal(2), dim=-1) * dice.spread(1.2, 10) / seconds * growth.exp()
        self._was_there = dice.chance(0.12)
        self._was_at = functional.normalize(dice.normal(2), dim=-1) * dice.uniform(0.25, 0.7) * (1 + growth.exp())

    def shown_at(self, times: Tensor) -> Tensor:
        return (self.shown & (times > 0)) | (self._was_there & (times < 0))

    def pose(self, times: Tensor, target: Pose) -> Pose:
        offset = self._miss + self._velocity * (times - self._when) + 0.3 * (self._wave(times) - self._wave(self._when))
        offset = torch.where(times < 0, self._was_at, offset)
        pose, size = self._actor.pose(times), _size(target.box)
        return pose.placed(target.box[..., :2] + offset * size.exp(), size + self._growth - _size(pose.box))


class _Guise:
    """Another object of the target's kind, in the target's colours, which the target fades into.

    It stands in for the change of viewpoint that a still cannot show.
    """

    def __init__(self, library: Library, dice: Dice, who: Tensor, other: Tensor) -> None:
        self._picture, own = (_any_picture(library, dice, one) for one in (other, who))
        colours, alpha = library.sprites[torch.cat([own, self._picture], 1)].float().flatten(3).split([3, 1], 2)
        ours, theirs = ((colours * alpha).sum(-1, True) / (alpha.sum(-1, True) + 1)).split(1, 1)
        self.tint = torch.cat([torch.eye(3, device=dice.device).expand(dice.scenes, 1, 3, 3), ours - theirs], -1)
        still = library.frames[who] == 1
        self._at_first = dice.chance(0.08 + 0.25 * still) * dice.uniform(0.5, 1.4).clamp(max=1)
        self._later, self._wave = dice.chance(0.05 + 0.2 * still) * dice.uniform(0.4, 1), Wave(dice, 1)

    def pose(self, target: Pose) -> Pose:
        return target._replace(picture=self._picture.expand_as(target.picture))

    def share(self, times: Tensor) -> Tensor:
        return torch.where(times < 0, self._at_first, self._later * (0.4 + self._wave(2 * times)).clamp(0, 1))


def _any_picture(library: Library, dice: Dice, who: Tensor) -> Tensor:
    return (library.first[who] + (dice.uniform() * (library.frames[who] - 1)).long())[..., 0]


class Scenes:
    """Each lasts about `seconds` from time 0. `likeness` is how close a copy of the target may come to it, up to 1."""

    def __init__(self, library: Library, dice: Dice, weights: Tensor, seconds: Tensor, likeness: float) -> None:
        self._library, objects = library, len(weights)
        who = dice.pick(weights)

        def kin() -> Tensor:
            return (who + (dice.uniform(1, min(objects, 12)).long() * torch.where(dice.chance(0.5), -1, 1))) % objects

        def stranger(weights: Tensor) -> Tensor:
            other = dice.pick(weights)
            return torch.where(other == who, (who + 1) % objects, other)

        quarter = dice.uniform(1, 4).floor() * dice.chance(0.12)
        self.target = Actor(library, dice, who, quarter)
        self._pasted = dice.chance(torch.where(library.masked[who], 0.6, 0.09))
        scenery = torch.where(dice.chance(0.2), kin(), stranger(library.weight * (1 + 4 * (library.frames > 1))))
        self._scenery = _any_picture(library, dice, scenery)
        self._filled = dice.chance(0.8) & (library.frames[who] == 1)
        self._scenery_offset = functional.normalize(dice.normal(2), dim=-1) * dice.uniform(1.2, 3.2)

        self._guise = _Guise(library, dice, who, kin())
        self._lookalikes, self._tints = [], []
        for often in (0.3, 0.27):
            copy = dice.chance(0.4)
            actor = Actor(library, dice, torch.where(copy, who, kin()), quarter)
            self._lookalikes.append(_Passer(actor, dice, seconds, dice.chance(often), 0.12 * dice.normal(), 1.3))
            self._tints.append(recolouring(dice, copy * dice.uniform(1 - likeness, 1.4 - 0.4 * likeness)))
        occluder = Actor(library, dice, stranger(library.weight), dice.uniform(0, 4).floor())
        self._occluder = _Passer(occluder, dice, seconds, dice.chance(0.33), dice.uniform(-0.3, 1.2), 0.7)
        self._lacy = dice.chance(0.35)
        self._leaves = dice.uniform(0.1, 0.8) * seconds + 1e6 * dice.chance(0.75)
        self._returns = self._leaves + dice.uniform(0.1, 0.5) * seconds
        self._leap = dice.normal(2) * dice.spread(0.2, 6)
        self._optics = Optics(dice)
        self.earlier = -dice.spread(0.5, 30) * dice.chance(0.87)
        """When the first template is taken."""

    def pose(self, times: Tensor) -> Pose:
        """The target's, at (scenes, moments, 1) seconds."""
        pose = self.target.pose(times)
        away = ((times - self._leaves) / (self._returns - self._leaves).clamp(min=0.1)).clamp(0, 1)
        return pose._replace(box=pose.box + functional.pad(away * self._leap, (0, 2)))

    def render(self, times: Tensor, target: Pose, windows: Tensor, architecture: Architecture) -> Views:
        """`windows` are (scenes, moments, 3) centre and log unit."""
        library, side, span = self._library, architecture.window, architecture.span
        places = torch.linspace(-1, 1, LATTICE, device=times.device) * (span / 2 * (1 - 1 / side))
        lattice = torch.stack(torch.meshgrid(places, places, indexing="xy"), -1).flatten(0, 1)
        world = windows[..., None, :2] + windows[..., None, 2:].exp() * lattice

        def sample(pictures: Tensor, points: Tensor, padding: str) -> Tensor:
            grid = points.flatten(0, 1).transpose(1, 2).unflatten(2, (LATTICE, LATTICE)).contiguous()
            grid = functional.interpolate(grid, size=side, mode="bilinear", align_corners=True).permute(0, 2, 3, 1)
            return functional.grid_sample(pictures, grid, padding_mode=padding, align_corners=False)

        def paste(
            canvas: Tensor, pose: Pose, shown: Tensor, tint: Tensor | None = None, lacy: Tensor | None = None
        ) -> Tensor:
            sprites = library.sprites[pose.picture].float()
            colours, alpha = sprites.split([3, 1], 2)
            if lacy is not None:  # Only its darker half, like branches.
                grey = colours.mean(2, keepdim=True)
                alpha = alpha * (1 - lacy[..., None, None] * (0.2 * (grey - grey.mean((3, 4), keepdim=True))).sigmoid())
            if tint is not None:
                colours = (tint[..., :3] @ colours.flatten(3) + tint[..., 3:]).clamp(0, 255).view(colours.shape)
            sprites = torch.cat([colours, alpha * (shown / 255)[..., None, None]], 2).flatten(0, 1)
            colours, alpha = sample(sprites, _in_box(world, pose) / SPRITE_SPAN, "zeros").split([3, 1], 1)
            canvas.lerp_(colours, alpha)
            return alpha

        size = _size(target.box).exp()
        far = ((windows[..., :2] - target.box[..., :2]) / size).abs().amax(-1, keepdim=True) > CHIP_SPAN / 2 - 0.2
        gone = (times > self._leaves) & (times < self._returns)
        elsewhere = far | gone | self._pasted
        scenery = (world - target.box[..., None, :2]) / size[..., None]
        scenery = scenery + (target.box[..., :2] + self._scenery_offset)[..., None, :]
        own = _in_box(world, target) * target.halves[..., None, :]
        scenery, own = (
            sample(library.chips[pictures.flatten()].float(), points / (CHIP_SPAN / 2), "reflection")
            for pictures, points in ((self._scenery.expand_as(target.picture), scenery), (target.picture, own))
        )
        # A still seldom fills a window. Scenery takes the place of the grey around it.
        empty = ((own - GREY[0]).abs().amax(1, keepdim=True) < 0.01) & self._filled.expand_as(times).reshape(
            -1, 1, 1, 1
        )
        canvas = torch.where(empty | elsewhere.reshape(-1, 1, 1, 1), scenery, own)

        behind, before = (one.pose(times, target) for one in self._lookalikes)
        hidden = paste(canvas, behind, self._lookalikes[0].shown_at(times), self._tints[0])
        clear = 1 - hidden * (~self._pasted).expand_as(times).reshape(-1, 1, 1, 1)
        guise = self._guise.share(times)
        paste(canvas, target, (self._pasted & ~gone) * (1 - guise**3))
        paste(canvas, self._guise.pose(target), guise * ~(gone | far), self._guise.tint)
        clear = clear * (1 - paste(canvas, before, self._lookalikes[1].shown_at(times), self._tints[1]))
        clear = clear * (
            1 - paste(canvas, self._occluder.pose(times, target), self._occluder.shown_at(times), lacy=self._lacy)
        )

        box = seen_from(target.box, windows)
        body = box[..., None, :2] + box[..., None, 2:].exp() * lattice[::13] * (0.7 / span)
        showing = functional.grid_sample(clear, body.flatten(0, 1)[:, None] * (2 / span), align_corners=False)
        present = ((showing.mean((1, 2, 3)).view(times.shape) - 0.15) / 0.3).clamp(0, 1) * ~(gone | far)
        others = [
            seen_from(pose.box, windows) + functional.pad(100.0 * ~one.shown, (0, 3))
            for pose, one in zip((behind, before), self._lookalikes, strict=True)
        ]
        return Views(self._optics(canvas, times), torch.stack([box, *others], 2), present[..., 0])


def _in_box(world: Tensor, pose: Pose) -> Tensor:
    """Where points of the world lie in the picture's box. Bending moves its inside and leaves its edges."""
    points = (world - pose.box[..., None, :2]) @ pose.to_box.transpose(-1, -2)
    push, twist, pinch = pose.bend[..., None, :].split([2, 2, 1], -1)
    other = points.flip(-1)
    free = (1 - points.square()).relu() * (1 - other.square() / 4).relu()
    return points + free * (0.16 * push + 0.16 * twist * other + 0.15 * pinch * points)
