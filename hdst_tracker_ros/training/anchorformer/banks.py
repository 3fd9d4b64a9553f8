"""The template policy: the first template, a running mean, keyframes and distractors. Nothing here is learned."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from hdst_tracker_ros.anchorformer.architecture import DISTRACTORS, KEYFRAMES, LOOK
from hdst_tracker_ros.anchorformer.memory import HIGHEST_LEVEL
from hdst_tracker_ros.training.anchorformer.backbone import Anchors
from hdst_tracker_ros.training.anchorformer.matching import BLOCKED

MEAN_MEMORY, USUAL_MEMORY, LEVEL_MEMORY, KEYFRAME_LIFE, DISTRACTOR_LIFE = 0.2, 1.5, 0.5, 30.0, 10.0
"""Seconds."""
SURE_RELIABILITY, SURE_MARGIN, SURE_OVERLAP, SURE_ENTROPY = 0.5, 0.15, 0.15, 1.2
"""What the banks need of a frame before they learn from it."""
SHOCK, RESIGNATION, LOWEST_LEVEL, SHOCKED_CONFIDENCE = 2.3, 0.7, 2.0, 0.45
"""Looks change gradually, and an occluder comes at once. So a score that is SHOCK log odds under its recent level is
not trusted, until the level has come down to it at RESIGNATION a second."""
NOVEL = 0.85
"""An embedding joins a bank if its cosine with each entry is lower."""
KEYFRAME_SHARE = 0.25
_SIZES = [1, 1, KEYFRAMES, DISTRACTORS]


class Vote(NamedTuple):
    """The consensus, (b, m, 1) for each anchor, and its (b, 1, 1) confidence."""

    merit: Tensor
    chances: Tensor
    together: Tensor
    """The IoU with the best anchor."""
    shares: Tensor
    confidence: Tensor


def quality(cues: Tensor, likeness: Tensor) -> Tensor:
    """The score, the IoU score, and the cosines with the first template and the running mean."""
    return torch.cat([cues[..., :2].sigmoid(), likeness[..., :2]], -1)


class Memory(NamedTuple):
    patches: Tensor
    """The first template, the running mean and the keyframes, each flat."""
    looks: Tensor
    """Of those and of the distractors: an embedding, and then the seconds that the entry has left."""
    usual: Tensor
    """(b, 1, 5) the running mean of the target's `quality`, and the level of its score."""

    def likeness(self, looks: Tensor) -> Tensor:
        """(b, m, 4) cosines with the first template, the running mean, and the nearest keyframe and distractor."""
        embeddings, life = self.looks.split([LOOK, 1], -1)
        first, mean, keyframes, distractors = (looks @ (embeddings * (life > 0)).transpose(1, 2)).split(_SIZES, -1)
        return torch.cat([first, mean, keyframes.amax(-1, keepdim=True), distractors.amax(-1, keepdim=True)], -1)

    def templates(self) -> Tensor:
        """(b, 2, ...) the first patch, and the running mean blended with the keyframes that are most like it."""
        embeddings, life = self.looks[:, 2 : 2 + KEYFRAMES].split([LOOK, 1], -1)
        odds = (6 * self.looks[:, 1:2, :LOOK] @ embeddings.transpose(1, 2)).exp() * (life > 0).transpose(1, 2)
        shares = KEYFRAME_SHARE * odds / (odds.sum(-1, keepdim=True) + 1)
        blend = torch.cat([1 - shares.sum(-1, keepdim=True), shares], -1) @ self.patches[:, 1:]
        return torch.cat([self.patches[:, :1], blend], 1)

    def after(
        self, anchors: Anchors, likeness: Tensor, vote: Vote, at_prior: Tensor, dt: Tensor, frozen: float
    ) -> tuple[Memory, Tensor]:
        """The memory after this frame, and the confidence to report. The banks stay as they are unless it is sure."""
        with torch.no_grad():
            (usual, level), others = self.usual.split([4, 1], -1), (vote.together < 0.2).float()
            scores = anchors.cues[..., :1] + BLOCKED * (vote.together < 0.6)
            score, clearest = scores.amax(1, keepdim=True), scores.softmax(1).transpose(1, 2)
            shocked = (score < level - SHOCK).float()
            calm = level + (score.clamp(max=HIGHEST_LEVEL) - level) * (dt / (dt + LEVEL_MEMORY))
            level = (calm + shocked * (level - RESIGNATION * dt - calm)).clamp(min=LOWEST_LEVEL)
            sure = (1 - shocked) * _is_sure(vote, others, at_prior)

            qualities = quality(anchors.cues, likeness)
            usual = usual + sure * (dt / (dt + USUAL_MEMORY)) * (vote.shares.transpose(1, 2) @ qualities - usual)
            described = torch.cat([anchors.looks, likeness, others * qualities[..., :1]], -1)
            rival = (200 * described[..., -1:]).softmax(1).transpose(1, 2) @ described
            patch = clearest @ anchors.patches.flatten(2)
            kept = self._learn(patch, clearest @ described, rival, sure * (1 - frozen), dt)
        return Memory(*kept, torch.cat([usual, level], -1)), vote.confidence.minimum(
            1 - shocked * (1 - SHOCKED_CONFIDENCE)
        )

    def _learn(self, patch: Tensor, target: Tensor, rival: Tensor, sure: Tensor, dt: Tensor) -> tuple[Tensor, Tensor]:
        """`target` and `rival` are each an embedding, its `likeness` and a score."""
        look, _, as_keyframe, _ = target.split([LOOK, 2, 1, 2], -1)
        other, _, as_distractor, score = rival.split([LOOK, 3, 1, 1], -1)
        rate = sure * (1 - (dt * (-1 / MEAN_MEMORY)).exp())
        new_keyframe, new_distractor = sure * (as_keyframe < NOVEL), sure * (as_distractor < NOVEL) * (score > 0.1)

        first, mean, keyframes = self.patches.split(_SIZES[:3], 1)
        patches = torch.cat([first, mean + rate * (patch - mean), _pushed(keyframes, patch, new_keyframe)], 1)
        first, mean, keyframes, distractors = self.looks.split(_SIZES, 1)
        ageing = functional.pad(sure * dt, (LOOK, 0))
        mean = mean + rate * (functional.pad(look, (0, 1), value=1) - mean)
        keyframes = _pushed(keyframes - ageing, functional.pad(look, (0, 1), value=KEYFRAME_LIFE), new_keyframe)
        distractors = _pushed(
            distractors - ageing, functional.pad(other, (0, 1), value=DISTRACTOR_LIFE), new_distractor
        )
        return patches, torch.cat([first, mean, keyframes, distractors], 1)


def _is_sure(vote: Vote, others: Tensor, at_prior: Tensor) -> Tensor:
    choice = vote.merit.softmax(1) * others
    choice = torch.cat([choice, 1 - choice.sum(1, keepdim=True).clamp(max=1)], 1)  # The best object counts once.
    return (
        (vote.confidence > SURE_RELIABILITY)
        & (vote.confidence - (others * vote.chances).amax(1, keepdim=True) > SURE_MARGIN)
        & (vote.shares.transpose(1, 2) @ at_prior > SURE_OVERLAP)
        & (-(choice * (choice + 1e-4).log()).sum(1, keepdim=True) < SURE_ENTROPY)
    ).float()


def _pushed(bank: Tensor, new: Tensor, when: Tensor) -> Tensor:
    return bank + when * (torch.cat([new, bank[:, :-1]], 1) - bank)
