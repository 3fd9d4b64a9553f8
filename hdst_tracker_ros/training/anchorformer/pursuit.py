"""The later stages' lessons: the tracker follows a batch of scenes by its own answers, frame by frame."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional

from hdst_tracker_ros.anchorformer.architecture import ANSWER, COASTING, LOOK, MOTION
from hdst_tracker_ros.anchorformer.follower import FOLLOW, PATIENCE, PROMISING
from hdst_tracker_ros.anchorformer.memory import first_state
from hdst_tracker_ros.anchorformer.networks import LONGEST_UNSEEN
from hdst_tracker_ros.training.anchorformer.actors import Dice, Pose, Wave
from hdst_tracker_ros.training.anchorformer.backbone import Anchors
from hdst_tracker_ros.training.anchorformer.banks import Memory
from hdst_tracker_ros.training.anchorformer.detection_loss import detection_losses
from hdst_tracker_ros.training.anchorformer.geometry import length, overlap, seen_from, seen_outside, window_around
from hdst_tracker_ros.training.anchorformer.library import Library
from hdst_tracker_ros.training.anchorformer.model import Model
from hdst_tracker_ros.training.anchorformer.pairs import as_selected, fast_maths
from hdst_tracker_ros.training.anchorformer.scenes import Scenes
from hdst_tracker_ros.training.anchorformer.temporal import State
from hdst_tracker_ros.training.anchorformer.temporal_loss import TemporalLoss

FRAMES, UNROLLED = 40, 2
"""In a scene, and in one step of descent."""
AHEAD = 4
"""Frames over which the velocity must also hold."""
PERIODS = (1 / 30, 1 / 30, 1 / 15, 0.1, 0.1, 0.1, 0.1, 0.2)
FRAME_DROPOUT, ANCHOR_DROPOUT = 0.05, 0.015
DOUBT = 6.0
"""The most log odds that a spell of doubt takes from the target's score."""


class _Camera:
    """Its motion is already taken out of a scene. What is left is the error of that, and what the tracker is told."""

    def __init__(self, dice: Dice) -> None:
        self._dice, self._pace = dice, dice.spread(0.2, 25)
        self.gyro = dice.chance(0.35).float()
        self._error = torch.where(dice.chance(0.2), dice.spread(0.04, 0.35), dice.spread(0.005, 0.06))
        self._claim = dice.spread(0.5, 2)

    def move(self, dt: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The shift, its claimed spread and its error, in sizes of the target."""
        dice = self._dice
        shift = dice.normal(2) * self._pace * dt
        spread = self._error + 0.03 * length(shift)
        jolt = dice.chance(0.01) * dice.uniform(0, 1)
        return shift, self._claim * (spread + jolt * dice.chance(0.5)), dice.normal(2) * (spread + jolt)


class _Doubt:
    """Spells in which the backbone thinks less of the target, and more of other things, than it does on data it knows.

    Without them the temporal modules learn to trust looks over continuity, and leap to lookalikes in real footage.
    """

    def __init__(self, dice: Dice) -> None:
        self._depths = DOUBT * dice.uniform(size=2) * (dice.uniform(size=2) < 0.65)
        self._spells, self._drift = Wave(dice, 2, 0.8), Wave(dice, LOOK, 0.6)

    def __call__(self, anchors: Anchors, truth: Tensor, times: Tensor) -> Anchors:
        doubt, favour = (self._depths * (0.3 + 0.6 * self._spells(times)).relu()).split(1, -1)
        ours = overlap(anchors.boxes.detach(), truth)[..., None] > 0.3
        dropped = torch.rand_like(anchors.cues[..., :1]) < ANCHOR_DROPOUT
        loss = ours * doubt - 0.4 * ~ours * favour + 4 * dropped
        looks = functional.normalize(anchors.looks + 0.045 * ours * doubt * self._drift(times), dim=-1)
        return anchors._replace(cues=anchors.cues - loss * loss.new_tensor([1, 0.2, 0.35, 0]), looks=looks)


class Pursuit:
    _state: State
    _box: Tensor
    _velocity: Tensor
    _templates: Tensor

    def __init__(self, model: Model, library: Library, weights: Tensor, count: int) -> None:
        self._model, self._dice = model, (dice := Dice(count, weights.device))
        period = weights.new_tensor(PERIODS)[dice.uniform(0, len(PERIODS) - 1e-3).long()]
        self._steps = (period * (1 + 2 * (dice.uniform(size=FRAMES + AHEAD) < FRAME_DROPOUT))).transpose(1, 2)
        self._times = self._steps.cumsum(1)
        self._scenes, self._camera = Scenes(library, dice, weights, period * FRAMES, likeness=0.8), _Camera(dice)
        self._poses = self._scenes.pose(self._times)
        self._margin = dice.uniform(0, 0.45) * dice.chance(0.15)  # As for a target under SMALLEST_UNIT.
        self._loss, self._doubt = TemporalLoss(), _Doubt(dice)
        self._select()

    def lessons(self, joint: bool) -> Iterator[dict[str, Tensor]]:
        """The mean losses of each UNROLLED frames. If `joint`, they reach the backbone too."""
        for start in range(0, FRAMES, UNROLLED):
            losses = [self._follow(frame, joint) for frame in range(start, start + UNROLLED)]
            yield {name: torch.stack([one[name] for one in losses]).mean() for name in losses[0]}
            self._state = State(*(part.detach() for part in self._state))
            self._box, self._velocity = self._box.detach(), self._velocity.detach()
            self._templates = self._templates.detach()
            self._loss.detach()

    @torch.no_grad()
    def _select(self) -> None:
        """The first template is of an earlier moment. Most scenes have kept up with the target since."""
        backbone, dice, scenes = self._model.backbone, self._dice, self._scenes
        times = torch.cat([scenes.earlier, 0 * scenes.earlier], 1)
        pose = scenes.pose(times)
        windows = window_around(pose.box) + functional.pad(self._margin, (2, 0))
        views = scenes.render(times, pose, windows, backbone.architecture)
        boxes = views.boxes[:, :, 0]
        with fast_maths(dice.device):
            patches = backbone.cut(backbone.encode(views.pixels)[1], as_selected(boxes).reshape(-1, 1, 4))
            looks = backbone.embed(patches).view(dice.scenes, 2, -1)
        patches = patches.view(dice.scenes, 2, -1)
        fresh = dice.uniform(0.2, 2.5).clamp(0, 1)[:, 0]
        for part in (looks, patches):
            part[:, 1].lerp_(part[:, 0], 1 - fresh)
        arrays = first_state(backbone.architecture, *(part.cpu().numpy() for part in (boxes[:, 1], looks, patches)))
        self._state = state = State(**{name: torch.from_numpy(array).to(dice.device) for name, array in arrays.items()})
        self._templates = Memory(*state[2:]).templates().unflatten(-1, backbone.architecture.patch_shape)
        self._box, self._window = pose.box[:, 1:], windows[:, 1:]
        speed = (self._poses.box[:, 1:2, :2] - self._box[..., :2]) / self._times[:, 1:2]
        self._velocity = speed * dice.uniform(0.4, 1.2) * dice.chance(0.6)
        self._unseen, self._lead, self._promising = 0 * self._margin, self._box, dice.chance(0)

    def _aim(self, prior: Tensor, truth: Tensor) -> Tensor:
        """At the prior, or at a promising anchor. A long search is cut short by looking near the truth."""
        dice = self._dice
        centre = torch.where(dice.chance(0.35), truth[..., :2], prior[..., :2])
        swept = torch.cat(
            [
                centre
                + dice.uniform(-0.42, 0.42, 2) * self._model.architecture.span * prior[..., 2:].mean(-1, True).exp(),
                prior[..., 2:],
            ],
            -1,
        )
        searching = self._unseen > PATIENCE
        aim = torch.where(
            (self._unseen > 0) & self._promising, self._lead, torch.where(searching & dice.chance(0.6), swept, prior)
        )
        return window_around(aim) + functional.pad(self._margin, (2, 0))

    def _follow(self, frame: int, joint: bool) -> dict[str, Tensor]:
        backbone, now = self._model.backbone, slice(frame, frame + 1)
        dt, pose = self._steps[:, now], Pose(*(part[:, now] for part in self._poses))
        shift, spread, error = self._camera.move(dt)
        error = error * self._window[..., 2:].exp()
        prior = self._box + functional.pad(self._velocity * dt + error, (0, 2))
        with torch.no_grad():
            window = self._aim(prior, pose.box)
            views = self._scenes.render(self._times[:, now], pose, window, backbone.architecture)
        with torch.set_grad_enabled(joint), fast_maths(dt.device):
            coarse, fine = backbone.encode(views.pixels)
            cells = backbone.propose(coarse, fine, self._templates, 0 * dt)
            anchors = backbone.recut(fine, backbone.refine(fine, self._templates, backbone.choose(cells)))
        faded = self._doubt(anchors, views.boxes[:, :, 0].clamp(-200, 200), self._times[:, now])

        unit, zoom = window[..., 2:].exp(), (self._window[..., 2:] - window[..., 2:]).exp()
        motion = {
            "turn": zoom * zoom.new_tensor([1, 0, 0, 1]),
            "move": (self._window[..., :2] + error - window[..., :2]) / unit,
            "prior": seen_from(prior, window).clamp(-60, 60),
            "velocity": self._velocity / unit,
            "shift": shift,
            "spread": spread,
            "gyro": self._camera.gyro,
            "dt": dt,
            "unseen": self._unseen.clamp(max=LONGEST_UNSEEN),
        }
        stacked = torch.cat([motion[name] for name in MOTION], -1)[:, 0]
        answer, self._templates, self._state, details = self._model.temporal(faded, stacked, self._state)
        box, velocity, _, confidence = answer[:, None].split([*ANSWER.values()], -1)

        later = [frame + 1, frame + AHEAD]
        coming = seen_from(self._poses.box[:, later], window)[..., :2], self._times[:, later] - self._times[:, now]
        losses = self._loss(faded, details, answer, views, *coming)
        if joint:
            losses |= detection_losses(backbone, cells, anchors, views.boxes[:, 0, 0], views.present[:, 0])

        followed, box = confidence > FOLLOW, seen_outside(box, window)
        box = torch.cat([box[..., :2], box[..., 2:].clamp(pose.box[..., 2:] - 1.2, pose.box[..., 2:] + 1.2)], -1)
        self._box = torch.where(followed, box, prior)
        self._velocity = torch.where(followed, velocity * unit, self._velocity * (-dt / COASTING).exp())
        self._unseen = ~followed * (self._unseen + dt)
        self._window, self._lead, self._promising = window, box.detach(), confidence > PROMISING
        return losses
