"""The template policy: the first template, a running mean, keyframes and distractors. Nothing here is learned."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from hdst_tracker_ros.anchorformer.architecture import DISTRACTORS, KEYFRAMES, LOOK
from hdst_tracker_ros.training.anchorformer.backbone import Anchors
from hdst_tracker_ros.training.anchorformer.matching import BLOCKED

MEAN_MEMORY, USUAL_MEMORY, KEYFRAME_LIFE, DISTRACTOR_LIFE = 0.35, 1.5, 30.0, 10.0
"""Seconds."""
SURE_RELIABILITY, SURE_MARGIN, SURE_OVERLAP, SURE_SHARE = 0.5, 0.1, 0.15, 0.6
"""What the banks need of a frame before they learn from it. The share is the best object's, of all anchors' merit."""
SHOCK = 4.0
"""Looks change gradually, and an occluder comes at once. So they also need a score within this of its recent mean."""
NOVEL = 0.85
"""An embedding joins a bank if its cosine with each entry is lower."""
KEYFRAME_SHARE = 0.25
_SIZES = [1, 1, KEYFRAMES, DISTRACTORS]
_ENTRIES = sum(_SIZES)
_NEEDS = [[1, 1, 1, 1, 1, 0, 0, 0], [1, 1, 1, 1, 1, 1, 0, 0], [1, 1, 1, 1, 1, 0, 1, 1]]
"""Which tests the running mean, a new keyframe and a new distractor each need."""


class Vote(NamedTuple):
    """The consensus, (b, m, 1) for each anchor, and its (b, 1, 1) confidence."""

    merit: Tensor
    chances: Tensor
    together: Tensor
    """The IoU with the best anchor."""
    shares: Tensor
    confidence: Tensor


def quality(cues: Tensor, likeness: Tensor) -> Tensor:
    """The score, the IoU score, the cosines with the first template and the running mean, and the score's log odds."""
    return torch.cat([cues[..., :2].sigmoid(), likeness[..., :2], cues[..., :1]], -1)


class Memory(NamedTuple):
    patches: Tensor
    """The first template, the running mean and the keyframes, each flat."""
    looks: Tensor
    """Of those and of the distractors: an embedding, and then the seconds that the entry has left."""
    usual: Tensor
    """(b, 1, 5) the running mean of the target's `quality`."""

    def likeness(self, looks: Tensor) -> Tensor:
        """(b, m, 4) cosines with the first template, the running mean, and the nearest keyframe and distractor."""
        embeddings, life = self.looks.split([LOOK, 1], -1)
        first, mean, keyframes, distractors = (looks @ (embeddings * (life > 0)).transpose(1, 2)).split(_SIZES, -1)
        return torch.cat([first, mean, keyframes.amax(-1, keepdim=True), distractors.amax(-1, keepdim=True)], -1)

    def templates(self) -> Tensor:
        """(b, 2, ...) the first patch, and the running mean blended with the keyframes that are most like it."""
        embeddings, life = self.looks[:, 2 : 2 + KEYFRAMES].split([LOOK, 1], -1)
        odds = (6 * self.looks[:, 1:2, :LOOK] @ embeddings.transpose(1, 2)).exp() * (life > 0).transpose(1, 2)
        shares = odds / (odds.sum(-1, keepdim=True) + 1)
        moves = torch.eye(2 + KEYFRAMES, device=odds.device)
        return (moves[:2] + (KEYFRAME_SHARE * moves[:2, 1:2]) @ shares @ (moves[2:] - moves[1])) @ self.patches

    @torch.no_grad()
    def after(
        self, anchors: Anchors, likeness: Tensor, quality: Tensor, vote: Vote, at_prior: Tensor, dt: Tensor
    ) -> Memory:
        """The banks stay as they are unless the frame is sure."""
        others, score = (vote.together < 0.2).float(), anchors.cues[..., :1]
        clearest = (score + BLOCKED * (vote.together < 0.6)).softmax(1)
        strongest = (20 * score + 20 * BLOCKED * (1 - others)).softmax(1)
        described = torch.cat([anchors.looks, likeness, others * quality[..., :1], quality, at_prior], -1)
        target, rival = (torch.cat([clearest, strongest], -1).transpose(1, 2) @ described).split(1, 1)
        look, _, as_keyframe, _, qualities, overlap = target.split([LOOK, 2, 1, 2, 5, 1], -1)
        other, _, as_distractor, threat, _ = rival.split([LOOK, 3, 1, 1, 6], -1)

        change, margin = qualities - self.usual, vote.confidence - (others * vote.chances).amax(1, keepdim=True)
        astray = (others * vote.merit.softmax(1)).sum(1, keepdim=True)
        tests = torch.cat(
            [vote.confidence, margin, overlap, astray, change[..., 4:], as_keyframe, as_distractor, threat], -1
        )
        signs = dt.new_tensor([1, 1, 1, -1, 1, -1, -1, 1])
        limits = dt.new_tensor([SURE_RELIABILITY, SURE_MARGIN, SURE_OVERLAP, 1 - SURE_SHARE, -SHOCK, NOVEL, NOVEL, 0.1])
        failed = (tests * signs <= limits * signs).float()
        sure, new_keyframe, new_distractor = (failed @ dt.new_tensor(_NEEDS).T == 0).float().split(1, -1)

        usual = self.usual + torch.maximum(sure, dt.new_tensor([0, 0, 0, 0, 1])) * (dt / (dt + USUAL_MEMORY)) * change
        rate = sure * (1 - (dt * (-1 / MEAN_MEMORY)).exp())
        moves = torch.cat([rate, new_keyframe, new_distractor], -1) @ _moves(dt).flatten(1)
        moves = moves.reshape(-1, _ENTRIES, _ENTRIES + 2) + torch.eye(_ENTRIES, _ENTRIES + 2, device=dt.device)
        kept = 2 + KEYFRAMES
        patches = torch.cat([self.patches, clearest.transpose(1, 2) @ anchors.patches.flatten(2)], 1)
        patches = torch.cat([moves[:, :kept, :kept], moves[:, :kept, -2:-1]], -1) @ patches
        ageing = sure * dt * functional.pad((torch.arange(_ENTRIES, device=dt.device) > 1)[:, None].float(), (LOOK, 0))
        fresh = torch.cat(
            [functional.pad(look, (0, 1), value=KEYFRAME_LIFE), functional.pad(other, (0, 1), value=DISTRACTOR_LIFE)], 1
        )
        return Memory(patches, moves @ torch.cat([self.looks - ageing, fresh], 1), usual)


def _moves(like: Tensor) -> Tensor:
    """(3, entries, entries + 2) how the running mean, a new keyframe and a new distractor each change the banks.

    Each row gives up its own entry for an earlier one, or for the target's or the rival's, which are the last columns.
    """
    moves, target, rival = [[[0.0] * (_ENTRIES + 2) for _ in range(_ENTRIES)] for _ in range(3)], _ENTRIES, _ENTRIES + 1
    banks = range(1, 2), range(2, 2 + KEYFRAMES), range(2 + KEYFRAMES, _ENTRIES)
    for move, rows, new in zip(moves, banks, (target, target, rival), strict=True):
        for row, source in zip(rows, (new, *rows), strict=False):
            move[row][row], move[row][source] = -1, 1
    return like.new_tensor(moves)
