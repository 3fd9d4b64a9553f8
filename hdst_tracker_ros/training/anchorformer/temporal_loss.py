"""The temporal modules' losses: reliability, consensus, smoothness, motion and assignment."""

from __future__ import annotations

import math

from torch import Tensor
from torch.nn import functional

from hdst_tracker_ros.training.anchorformer.backbone import Anchors
from hdst_tracker_ros.training.anchorformer.detection_loss import box_loss, choice_loss, cross_entropy, mean, on_target
from hdst_tracker_ros.training.anchorformer.geometry import length, overlap
from hdst_tracker_ros.training.anchorformer.scenes import Views
from hdst_tracker_ros.training.anchorformer.temporal import Details

COMMONER = 12.0
"""How much higher the odds are in real footage than in the scenes, which are full of traps, that the target shows."""
NO_CHOICE = 8.0
"""The merit of choosing no anchor."""


class TemporalLoss:
    """Call it on each frame of a batch of scenes in turn."""

    def __init__(self) -> None:
        self._objects: Tensor | None = None
        self._errors: list[tuple[Tensor, Tensor]] = []

    def detach(self) -> None:
        self._errors = [(error.detach(), held) for error, held in self._errors[-2:]]

    def __call__(
        self, anchors: Anchors, details: Details, answer: Tensor, views: Views, coming: Tensor, waits: Tensor
    ) -> dict[str, Tensor]:
        """`coming` is (b, n, 2) where the target will be after (b, n, 1) `waits`."""
        everyone, present = views.boxes.clamp(-200, 200), views.present
        truth, overlaps = everyone[:, :, 0], overlap(anchors.boxes.detach()[:, :, None], everyone)
        labels = on_target(overlaps[..., 0]) * present
        merit, reliability = details.merit[..., 0], details.reliability[..., 0]
        best = merit.argmax(1, keepdim=True)
        right, held = labels * (labels > 0.5), (labels.gather(1, best)[:, 0] > 0.5).float()

        wrong = cross_entropy(reliability - math.log(COMMONER), labels)
        focal = 0.5 + ((reliability.detach() - math.log(COMMONER)).sigmoid() - labels).abs()
        misses = (details.boxes.detach() - truth).abs().clamp(max=1)
        drift = (details.velocities[:, :, None] * waits[:, None] - (coming - truth[..., :2])[:, None]) / (
            waits[:, None] + 0.1
        )
        losses = {
            "reliability": 2 * (wrong * focal).mean() + wrong.gather(1, best).mean(),
            "choice": choice_loss(merit - NO_CHOICE, labels).mean(),
            "consensus": 3 * mean(box_loss(answer[:, :4], truth[:, 0]), held),
            "refinement": 2 * mean(box_loss(details.boxes, truth), right),
            "uncertainty": 0.1
            * mean((2**0.5 * misses / details.log_sigmas.exp() + details.log_sigmas + 3).mean(-1), right),
            "velocity": 0.5 * mean(length(drift).log1p().mean((2, 3)), right),
            "assignment": 0 * held.sum(),
            "smoothness": 0 * held.sum(),
        }

        objects = (overlaps > 0.4) * functional.pad(present, (0, 2), value=1)[:, None]
        if self._objects is not None:
            same = (objects @ self._objects.transpose(1, 2) > 0.5).float()
            weights = same.amax(-1) * anchors.cues[..., 2].detach().softmax(-1)
            losses["assignment"] = 0.15 * mean(-((details.matches * same).sum(-1) + 1e-3).log(), weights)
        self._objects = objects

        # The second difference is of the error, so that a true swerve costs nothing.
        self._errors = [*self._errors[-2:], (answer[:, :2] - truth[:, 0, :2], held)]
        if len(self._errors) == 3:
            (first, a), (second, b), (third, c) = self._errors
            losses["smoothness"] = 0.2 * mean(length(first - 2 * second + third)[:, 0], a * b * c)
        plain = overlaps[..., 0].gather(1, anchors.cues[..., 0].argmax(1, keepdim=True))
        fused = overlap(answer[:, None, :4].detach(), truth)
        return losses | {"_plain": mean(plain, present), "_fused": mean(fused, present), "_present": present.mean()}
