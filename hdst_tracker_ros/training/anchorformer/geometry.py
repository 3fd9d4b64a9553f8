"""Boxes as the networks hold them: centre, log width and log height. Leading axes broadcast."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from hdst_tracker_ros.anchorformer.window import LONGEST_SIDE


def overlap(a: Tensor, b: Tensor, generalised: bool = False) -> Tensor:
    """Intersection over union, or GIoU."""
    return _overlap(_measured(a), _measured(b), generalised)


def overlaps_among(boxes: Tensor) -> Tensor:
    """(b, m, m) IoU of each of (b, m, 4) with each."""
    measured = _measured(boxes)
    return _overlap(measured[:, :, None], measured[:, None], False)


def _measured(boxes: Tensor) -> Tensor:
    """The far corner, the near corner negated, and the area."""
    centre, logs = boxes.split(2, -1)
    sides = logs.exp()
    half = sides / 2
    return torch.cat([half + centre, half - centre, sides.prod(-1, keepdim=True)], -1)


def _overlap(a: Tensor, b: Tensor, generalised: bool) -> Tensor:
    def area(corners: Tensor) -> Tensor:
        far, near, _ = corners.split(2, -1)
        return (far + near).relu().prod(-1)

    shared = area(torch.minimum(a, b))
    union = (a + b)[..., 4] - shared
    return shared / union + union / area(torch.maximum(a, b)) - 1 if generalised else shared / union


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
    return torch.linalg.vector_norm(vectors, dim=-1, keepdim=True)


def squash(values: Tensor) -> Tensor:
    """Like the identity near zero and the logarithm far from it."""
    return values.sign() * (values.abs() + 1).log()


def window_around(boxes: Tensor) -> Tensor:
    """Window.around, for a world that has no pixels."""
    logs = boxes[..., 2:]
    unit = torch.maximum(logs.mean(-1, keepdim=True), logs.amax(-1, keepdim=True) - math.log(LONGEST_SIDE))
    return torch.cat([boxes[..., :2], unit], -1)


def scaled(layer: nn.Linear, *parts: tuple[float, Tensor]) -> Tensor:
    """The layer on the parts side by side, each times its factor.

    The factors go on the weights, where an export works them out once. On a CPU these small networks cost by the
    number of their operations, and hardly by their size.
    """
    factors = [factor for factor, part in parts for _ in range(int(part.shape[-1]))]
    weight = layer.weight * layer.weight.new_tensor(factors)
    values = [part for _, part in parts]
    return functional.linear(torch.cat(values, -1) if len(values) > 1 else values[0], weight, layer.bias)
