"""The backbone's losses: quality focal on the scores, GIoU and L1 on the boxes, the IoU score, and the embedding."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from hdst_tracker_ros.training.anchorformer.backbone import Anchors, Backbone, Cells
from hdst_tracker_ros.training.anchorformer.geometry import overlap


def mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.expand_as(values).sum().clamp(min=1)


def cross_entropy(odds: Tensor, wanted: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(odds, wanted, reduction="none")


def on_target(overlaps: Tensor) -> Tensor:
    """The soft label of an anchor that has this IoU with the truth."""
    return ((overlaps - 0.2) / 0.3).clamp(0, 1)


def box_loss(boxes: Tensor, truth: Tensor) -> Tensor:
    error = torch.cat([(boxes[..., :2] - truth[..., :2]) / truth[..., 2:].exp(), boxes[..., 2:] - truth[..., 2:]], -1)
    return 1 - overlap(boxes, truth, generalised=True) + error.abs().clamp(max=3).mean(-1)


def choice_loss(odds: Tensor, labels: Tensor) -> Tensor:
    """For each row, the cross-entropy of choosing any right entry, or none where there is none."""
    chances = functional.pad(odds, (0, 1)).softmax(-1)
    best = labels.amax(-1)
    right = (chances[..., :-1] * labels).sum(-1) / best.clamp(min=1e-3)
    return -(best * (right + 1e-6).log() + (1 - best) * (chances[..., -1] + 1e-6).log())


def detection_losses(
    backbone: Backbone, cells: Cells, anchors: Anchors, truth: Tensor, present: Tensor, taught: int = 0
) -> dict[str, Tensor]:
    """`truth` is (b, 4) and `present` (b,). The last `taught` anchors came from the truth, and teach no choice."""
    truth, present = truth[:, None].clamp(-20, 20), present[:, None]
    reach = (0.17 * truth[..., 2:].exp()).clamp(min=0.55 * backbone.architecture.span / backbone.side)
    distances = ((backbone.cells - truth[..., :2]) / reach).square().sum(-1)
    heat = (-0.5 * (distances - distances.amin(-1, keepdim=True))).exp() * present
    scores = cells.scores[..., 0]
    focal = cross_entropy(scores, heat) * (scores.sigmoid() - heat).square()

    overlaps = overlap(anchors.boxes.detach(), truth)
    labels, (score, quality, _, _) = on_target(overlaps) * present, anchors.cues.unbind(-1)
    own = slice(score.shape[1] - taught)
    return {
        "cells": focal.sum(-1).mean(),
        "cell boxes": 2 * mean(box_loss(cells.boxes, truth), heat * (heat > 0.15)),
        "scores": 2 * cross_entropy(score, labels)[:, own].mean()
        + 0.4 * choice_loss(score[:, own], labels[:, own]).mean(),
        "boxes": 4 * mean(box_loss(anchors.boxes, truth), (overlaps > 0.3) * present),
        "quality": mean(cross_entropy(quality, overlaps), (overlaps > 0.15) * present),
    }


def look_loss(templates: Tensor, looks: Tensor, labels: Tensor, who: Tensor) -> Tensor:
    """A template's embedding must be nearer to its object's anchors than to other anchors and other objects."""
    own = 10 * (looks @ templates[..., None])[..., 0]
    strangers = 10 * (templates @ templates.T).masked_fill(who[:, None] == who, -10)
    wrong = torch.cat([own.masked_fill(labels > 0, -100), strangers], -1).logsumexp(-1, keepdim=True)
    return mean(functional.softplus(wrong - own), labels * (labels > 0.9))
