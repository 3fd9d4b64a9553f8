"""The first stage's lessons: a few windows on each scene, which serve as each other's templates."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from hdst_tracker_ros.anchorformer.architecture import Architecture
from hdst_tracker_ros.training.anchorformer.actors import Dice
from hdst_tracker_ros.training.anchorformer.backbone import Backbone, Cells
from hdst_tracker_ros.training.anchorformer.detection_loss import detection_losses, look_loss, mean, on_target
from hdst_tracker_ros.training.anchorformer.geometry import moved, overlap, window_around
from hdst_tracker_ros.training.anchorformer.library import Library
from hdst_tracker_ros.training.anchorformer.scenes import Scenes, Views

MOMENTS = 4
"""The first gives the first template, and the others are searched."""
POINTED = 0.06
"""The share of windows that have no template, and ask for the object at their centre."""
STRAYED = 0.12
TAUGHT = 3
"""Anchors that are replaced by boxes near the truth, since the first stage errs less on data that it has fitted."""


def fast_maths(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda")


def draw_views(
    library: Library, weights: Tensor, count: int, architecture: Architecture
) -> tuple[Scenes, Views, Tensor]:
    """Also gives which windows are pointed at."""
    dice = Dice(count, weights.device)
    seconds = dice.spread(0.2, 4)
    scenes = Scenes(library, dice, weights, seconds, likeness=0.1)
    times = torch.cat([scenes.earlier, (seconds * dice.uniform(0.02, 1, MOMENTS - 1)).transpose(1, 2)], 1)
    pose, searched = scenes.pose(times), times > 0
    chance, scale = torch.rand_like(times), torch.randn_like(times)
    pointed = searched & (chance < POINTED)
    growth = scale * torch.where(pointed, 0.4, torch.where(searched, 0.2, 0.05)) + 0.35 * (chance > 0.9)
    shift = 2 * torch.rand_like(pose.box[..., :2]) - 1
    window = window_around(pose.box)
    unit = window[..., 2:] + growth.clamp(-0.9, 0.9)
    far = (
        torch.where(searched, torch.where(torch.rand_like(times) < 0.55, 0.4 * architecture.span, 0.5), 0.15)
        * unit.exp()
    )
    centre = window[..., :2] + shift * torch.where(pointed, 0.3 * pose.box[..., 2:].exp(), far)
    return scenes, scenes.render(times, pose, torch.cat([centre, unit], -1), architecture), pointed[:, 1:]


def jittered(boxes: Tensor, amount: float | Tensor) -> Tensor:
    return moved(boxes, torch.randn_like(boxes) * torch.rand_like(boxes[..., :1]) * amount)


def as_selected(boxes: Tensor) -> Tensor:
    """Some first boxes are careless, or hold only the part of the target that shows."""
    return jittered(boxes, torch.where(torch.rand_like(boxes[..., :1]) < 0.25, 0.4, 0.08))


def _slipped(boxes: Tensor) -> Tensor:
    """A tracker's boxes err the same way for a while, often by taking in something beside the target.

    A network that trusts the framing of its latest template passes each error on to the next.
    """
    step = torch.randn_like(boxes[:, :1, :2]) * 0.22 * torch.rand_like(boxes[:, :1, :1])
    spill = 2 * step.abs() * (torch.rand_like(step[..., :1]) < 0.5)
    growth = spill + 0.25 * torch.randn_like(step) * torch.rand_like(step[..., :1])
    return jittered(moved(boxes, torch.cat([step, growth], -1)), 0.2)


def _astray(views: Views, span: float) -> Tensor:
    """A lookalike's box where one is in the window, and else one beside the target."""
    target, behind, before = views.boxes.clamp(-20, 20).unbind(2)
    box = jittered(target, 0.2) + functional.pad(
        functional.normalize(torch.randn_like(target[..., :2]), dim=-1), (0, 2)
    )
    for other in (behind, before):
        box = torch.where(other[..., :2].abs().amax(-1, keepdim=True) < 0.42 * span, other, box)
    return box


def pair_losses(backbone: Backbone, library: Library, weights: Tensor, count: int) -> dict[str, Tensor]:
    """The losses on `count` scenes. `_IoU` is the mean IoU of the best anchors."""
    scenes, views, pointed = draw_views(library, weights, count, backbone.architecture)
    boxes, searched = views.boxes[:, :, 0].clamp(-20, 20), MOMENTS - 1
    truth, present = boxes[:, 1:].flatten(0, 1), views.present[:, 1:].flatten()
    pointing = pointed.reshape(-1, 1, 1).float()
    with fast_maths(weights.device):
        coarse, fine = backbone.encode(views.pixels)
        cuts = [as_selected(boxes), _slipped(boxes), _astray(views, backbone.architecture.span)]
        exact, rough, astray = (
            backbone.cut(fine, torch.stack(cuts, 2).flatten(0, 1)).unflatten(0, (count, MOMENTS)).unbind(2)
        )
        first = exact[:, :1].expand(-1, searched, -1, -1)
        # The latest template is a blend of other moments. Now and then it has strayed to something else.
        shares = torch.rand(count, searched, MOMENTS, device=weights.device) ** 2
        shares = shares * (views.present[:, None] > 0.7)
        shares = shares * (1 - torch.eye(MOMENTS, device=weights.device)[1:]) * (torch.rand_like(shares) < 0.6)
        shares[..., 0] *= 0.2
        latest = (shares @ rough.flatten(2)).view(first.shape) + 1e-3 * first
        latest = latest / (shares.sum(-1) + 1e-3)[..., None, None]
        chance = torch.rand_like(latest[:, :, :1, :1])
        latest = latest + (chance < STRAYED) * (1.4 - chance / STRAYED).clamp(0, 1) * (
            astray[:, 1:].roll(1, 1) - latest
        )
        templates = torch.stack([first, latest], 2).flatten(0, 1) * (1 - pointing[..., None])

        coarse, fine = (part.unflatten(0, (count, MOMENTS))[:, 1:].flatten(0, 1) for part in (coarse, fine))
        cells = backbone.propose(coarse, fine, templates, pointing)
        chosen = backbone.choose(cells)
        near = jittered(truth[:, None].expand(-1, TAUGHT, -1), 0.3)
        taught = [torch.cat([part[:, :-TAUGHT], part[:, :1].expand(-1, TAUGHT, -1)], 1) for part in chosen]
        chosen = Cells(*taught)._replace(boxes=torch.cat([chosen.boxes[:, :-TAUGHT], near], 1))
        anchors = backbone.refine(fine, templates, chosen)
        look = backbone.embed(exact[:, :1]).expand(-1, searched, -1).flatten(0, 1)

    losses = detection_losses(backbone, cells, anchors, truth, present, TAUGHT)
    overlaps = overlap(anchors.boxes.detach(), truth[:, None])
    who = scenes.target.who.expand(-1, searched, -1).flatten()
    losses["looks"] = 0.5 * look_loss(look, anchors.looks, on_target(overlaps) * present[:, None], who)
    best = overlaps.gather(1, anchors.cues[:, :-TAUGHT, 0].argmax(1, keepdim=True))[:, 0]
    return losses | {"_IoU": mean(best, present)}
