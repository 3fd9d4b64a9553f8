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
_TESTS = (
    (1, SURE_RELIABILITY, (1, 1, 1)),  # The confidence.
    (1, SURE_MARGIN, (1, 1, 1)),  # Its lead over any other object's.
    (1, SURE_OVERLAP, (1, 1, 1)),  # The IoU with the prior.
    (-1, 1 - SURE_SHARE, (1, 1, 1)),  # The other objects' share.
    (1, -SHOCK, (1, 1, 1)),  # The change in the score.
    (-1, NOVEL, (0, 1, 0)),  # The target's cosine with the keyframes.
    (-1, NOVEL, (0, 0, 1)),  # The rival's with the distractors.
    (1, 0.1, (0, 0, 1)),  # The rival's score.
)
"""Whether a value must be above (1) or below (-1) its limit, and which of the three `_gates` need that."""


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

        change = qualities - self.usual
        sure, new_keyframe, new_distractor = _gates(
            vote.confidence,
            vote.confidence - (others * vote.chances).amax(1, keepdim=True),
            overlap,
            (others * vote.merit.softmax(1)).sum(1, keepdim=True),
            change[..., 4:],
            as_keyframe,
            as_distractor,
            threat,
        )
        usual = self.usual + torch.maximum(sure, dt.new_tensor([0, 0, 0, 0, 1])) * (dt / (dt + USUAL_MEMORY)) * change
        rates = torch.cat([sure * (1 - (dt * (-1 / MEAN_MEMORY)).exp()), new_keyframe, new_distractor], -1)
        patch = clearest.transpose(1, 2) @ anchors.patches.flatten(2)
        return Memory(*self._learn(patch, look, other, rates, sure * dt), usual)

    def _learn(self, patch: Tensor, look: Tensor, rival: Tensor, rates: Tensor, age: Tensor) -> tuple[Tensor, Tensor]:
        """Every change to the banks is one matrix on their entries and the new ones, which takes few operations."""
        moves = (rates @ _moves(age).flatten(1)).reshape(-1, _ENTRIES, _ENTRIES + 2)
        moves, kept = moves + torch.eye(_ENTRIES, _ENTRIES + 2, device=age.device), 2 + KEYFRAMES
        patches = torch.cat([moves[:, :kept, :kept], moves[:, :kept, -2:-1]], -1) @ torch.cat([self.patches, patch], 1)
        mortal = functional.pad((torch.arange(_ENTRIES, device=age.device) > 1)[:, None].float(), (LOOK, 0))
        new = functional.pad(look, (0, 1), value=KEYFRAME_LIFE), functional.pad(rival, (0, 1), value=DISTRACTOR_LIFE)
        return patches, moves @ torch.cat([self.looks - age * mortal, *new], 1)


def _gates(*values: Tensor) -> tuple[Tensor, ...]:
    """From the values that _TESTS lists: 1 or 0 for the running mean, for a new keyframe and for a new distractor."""
    signs, limits, needs = (values[0].new_tensor(column) for column in zip(*_TESTS, strict=True))
    failed = (torch.cat(values, -1) * signs <= limits * signs).float()
    return (failed @ needs == 0).float().split(1, -1)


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
