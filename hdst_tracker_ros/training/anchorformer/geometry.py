"""Boxes as the networks hold them: centre, log width and log height. Leading axes broadcast."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from hdst_tracker_ros.anchorformer.window import LONGEST_SIDE


def _corners(boxes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    centre, logs = boxes.split(2, -1)
    half = logs.exp() / 2
    return centre - half, centre + half, logs.sum(-1).exp()


def _area(sides: Tensor) -> Tensor:
    return sides[..., 0] * sides[..., 1]


def overlap(a: Tensor, b: Tensor, generalised: bool = False) -> Tensor:
    """Intersection over union, or GIoU."""
    (low_a, high_a, area_a), (low_b, high_b, area_b) = _corners(a), _corners(b)
    shared = _area((torch.minimum(high_a, high_b) - torch.maximum(low_a, low_b)).relu())
    union = area_a + area_b - shared
    if not generalised:
        return shared / union
    return shared / union + union / _area(torch.maximum(high_a, high_b) - torch.minimum(low_a, low_b)) - 1


def moved(boxes: Tensor, change: Tensor) -> Tensor:
    """Boxes whose centres went by a share of their size, and whose log sizes grew."""
    (centre, logs), (step, growth) = boxes.split(2, -1), change.split(2, -1)
    return torch.cat([centre + step * logs.exp(), logs + growth], -1)


def seen_from(boxes: Tensor, windows: Tensor) -> Tensor:
    """Boxes in the units of windows, which are (..., 3) centre and log unit."""
    return torch.cat(
        [(boxes[..., :2] - windows[..., :2]) / windows[..., 2:].exp(), boxes[..., 2:] - windows[..., 2:]], -1
    )


def seen_outside(boxes: Tensor, windows: Tensor) -> Tensor:
    return torch.cat(
        [boxes[..., :2] * windows[..., 2:].exp() + windows[..., :2], boxes[..., 2:] + windows[..., 2:]], -1
    )


def length(vectors: Tensor) -> Tensor:
    """(..., 1), with a gradient at zero."""
    return ((vectors * vectors).sum(-1, keepdim=True) + 1e-4).sqrt()


def squash(values: Tensor) -> Tensor:
    """Like the identity near zero and the logarithm far from it."""
    return values.sign() * (values.abs() + 1).log()


def window_around(boxes: Tensor) -> Tensor:
    """Window.around, for a world that has no pixels."""
    logs = boxes[..., 2:]
    unit = torch.maximum(logs.mean(-1, keepdim=True), logs.amax(-1, keepdim=True) - math.log(LONGEST_SIDE))
    return torch.cat([boxes[..., :2], unit], -1)
