"""What light, lens and sensor do to a training scene."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from hdst_tracker_ros.training.anchorformer.actors import Dice, Wave


def recolouring(dice: Dice, strength: Tensor) -> Tensor:
    """(scenes, 1, 3, 4) maps of BGR and 1. At strength 1 an object wears plainly different colours."""
    change = functional.normalize(dice.normal(12), dim=-1).unflatten(-1, (3, 4)) * 0.75
    mix, offset = change.split([3, 1], -1)
    change = torch.cat([mix, 90 * offset - 110 * mix.sum(-1, keepdim=True)], -1)
    return torch.eye(3, 4, device=dice.device) + strength[..., None] * change


class Optics:
    def __init__(self, dice: Dice) -> None:
        eye = torch.eye(3, device=dice.device)
        order = torch.where(dice.chance(0.3), dice.uniform(size=3).argsort(), torch.arange(3, device=dice.device))
        saturation = (dice.uniform(0.5, 1.4) * dice.chance(0.95))[..., None]
        self._mix = (1 / 3 + saturation * (eye[order] - 1 / 3)) * dice.spread(0.65, 1.25)[..., None]
        self._level = 110 * (1 - self._mix.sum(-1)) + 14 * dice.normal() + 4 * dice.normal(3)
        self._wave, self._flicker = Wave(dice, 6), dice.uniform(0.1, 1)
        self._softness = dice.uniform(0.3, 1.9) * dice.chance(0.45)
        # A target that nears or recedes is far sharper at one end of its track than at the other.
        self._distant, self._distant_first = dice.uniform(1, 3.2) * dice.chance(0.35), dice.chance(0.6)
        self._noise = dice.spread(0.3, 5)

    def __call__(self, canvas: Tensor, times: Tensor) -> Tensor:
        """From (scenes * moments, 3, side, side) to the backbone's layout."""
        wave = self._wave(times)
        gain, tint, level, focus = wave.split([1, 3, 1, 1], -1)
        gains = (self._flicker * (0.2 * gain + 0.05 * tint) * (1 + (times < 0))).exp()
        mix = (self._mix * gains[..., None]).flatten(0, 1)
        level = (self._level * gains + 12 * self._flicker * level).flatten(0, 1)
        smear = 2.5 * torch.rand_like(wave[..., :2]) * (torch.rand_like(wave[..., :2]) < 0.08)
        sigmas = (self._softness * (0.45 * focus).exp() + smear + 0.1).maximum(
            self._distant * ((times < 0) == self._distant_first)
        )
        sigmas = sigmas.flatten(0, 1)
        pixels = torch.arange(canvas.shape[-1], device=canvas.device, dtype=canvas.dtype)
        across, down = (
            (-0.5 * (pixels[:, None] - pixels).square() / sigmas[..., None, None].square()).softmax(-1).split(1, 1)
        )
        canvas = down @ canvas @ across.transpose(-1, -2)
        canvas = torch.baddbmm(level[:, None], canvas.flatten(2).transpose(1, 2), mix.transpose(1, 2))
        noise = torch.randn_like(canvas[..., :1]) * self._noise.expand_as(times).reshape(-1, 1, 1)
        return canvas.add_(noise).clamp_(0, 255).unflatten(1, (len(pixels), len(pixels)))
