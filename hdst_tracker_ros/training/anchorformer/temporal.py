"""From one frame's anchors and the last frame's state to the target's box: tokens, AM-GNN, STAT and consensus."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from hdst_tracker_ros.anchorformer.architecture import LOOK, MOTION, Architecture
from hdst_tracker_ros.training.anchorformer import banks
from hdst_tracker_ros.training.anchorformer.backbone import Anchors
from hdst_tracker_ros.training.anchorformer.banks import Memory, Vote
from hdst_tracker_ros.training.anchorformer.geometry import length, overlap, overlaps_among, scaled, squash
from hdst_tracker_ros.training.anchorformer.matching import BLOCKED, Matcher, nearest, outside_gate
from hdst_tracker_ros.training.anchorformer.stat import Stat

FUSION = (0.5, 0.3, 0.2)
"""The consensus's weights on reliability, score and IoU. If they are learned, the last two turn negative."""
LOYALTY = 6.0
"""Merit for each unit of cosine with the first template, the one entry of the banks that cannot have strayed."""
FACTS, CONTEXT, SEEDS = 23, 9, 12


class Motion(NamedTuple):
    """The parts of MOTION, each (b, 1, size)."""

    turn: Tensor
    move: Tensor
    prior: Tensor
    velocity: Tensor
    shift: Tensor
    spread: Tensor
    gyro: Tensor
    dt: Tensor
    unseen: Tensor


class State(NamedTuple):
    last: Tensor
    """Each anchor's box, velocity, reliability, share in the consensus and embedding, in the last window's units."""
    history: Tensor
    """Each anchor's earlier tokens, newest first, as the matches have handed them down."""
    kept_patches: Tensor
    kept_looks: Tensor
    usual: Tensor
    """The three parts of the banks' Memory."""


class Links(NamedTuple):
    """What the matches say of each anchor."""

    matches: Tensor
    step: Tensor
    speed: Tensor
    seeds: list[tuple[float, Tensor]]


class Details(NamedTuple):
    """What the losses need, for each anchor."""

    matches: Tensor
    reliability: Tensor
    merit: Tensor
    boxes: Tensor
    velocities: Tensor
    log_sigmas: Tensor


class Temporal(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture, width = architecture, architecture.token
        self.from_look = nn.Sequential(nn.Dropout(0.5), nn.Linear(LOOK, 4, bias=False))
        self.from_facts = nn.Linear(FACTS + 4, 2 * width)
        self.from_context = nn.Sequential(nn.Linear(CONTEXT, 32), nn.ReLU(), nn.Linear(32, 2 * width))
        self.tokenize = nn.Sequential(nn.ReLU(), nn.Linear(2 * width, width), nn.LayerNorm(width))
        self.matcher, self.from_seeds, self.stat = Matcher(architecture), nn.Linear(SEEDS, width), Stat(architecture)
        self.norm = nn.LayerNorm(width)
        self.reliability = nn.Sequential(nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, 1))
        self.motion = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 14))
        with torch.no_grad():  # It starts as a plain filter that follows the best anchor.
            self.motion[-1].weight.mul_(0.1)  # type: ignore[operator]
            self.motion[-1].bias.copy_(torch.tensor([1.5, 1.5, 0, 0, 0, 2.5] + [0] * 8))  # type: ignore[operator]
            self.reliability[-1].weight.mul_(0.1)  # type: ignore[operator]

    def forward(self, anchors: Anchors, values: Tensor, state: State) -> tuple[Tensor, Tensor, State, Details]:
        """From (b, n) values of MOTION to the ANSWER, the next frame's templates, and the next state."""
        motion, memory = Motion(*values[:, None].split([*MOTION.values()], -1)), Memory(*state[2:])
        count = self.architecture.anchors
        overlaps, at_prior = overlaps_among(torch.cat([anchors.boxes, motion.prior], 1))[:, :count].split(count, -1)
        likeness = memory.likeness(anchors.looks)
        quality = banks.quality(anchors.cues, likeness)
        tokens = self._tokens(anchors, likeness, quality, at_prior, motion, memory)
        links = self._link(anchors, tokens, overlaps @ quality[..., :1], motion, state)
        tokens = tokens + scaled(self.from_seeds, *links.seeds)
        history = torch.cat([tokens, links.matches @ state.history], -1)
        if not self._is_off("stat"):
            tokens = self._attend(anchors, tokens, history, overlaps, links)
        details = self._judge(anchors, self.norm(tokens), likeness, motion, links)
        answer, vote = self._agree(details, overlaps)
        if not self._is_off("banks"):
            memory = memory.after(anchors, likeness, quality, vote, at_prior, motion.dt)
        last = torch.cat([anchors.boxes, links.speed, vote.chances, vote.shares * vote.confidence, anchors.looks], -1)
        return (
            answer[:, 0],
            memory.templates().unflatten(-1, self.architecture.patch_shape),
            State(last, history[..., : -self.architecture.token], *memory),
            details,
        )

    def _is_off(self, switch: str) -> bool:
        return switch in self.architecture.without

    def _tokens(
        self, anchors: Anchors, likeness: Tensor, quality: Tensor, at_prior: Tensor, motion: Motion, memory: Memory
    ) -> Tensor:
        """Appearance, geometry, scores and attention, joined to the frame's motion."""
        cues, prior, shift, step = anchors.cues, motion.prior, motion.shift, motion.velocity * motion.dt
        if self._is_off("ego_in_tokens"):
            prior, shift = prior - functional.pad(shift, (0, 2)), 0 * shift
            at_prior = overlap(anchors.boxes, prior)[..., None]
        score, (offset, growth) = cues[..., :1], (anchors.boxes - prior).split(2, -1)
        near = torch.cat([offset / prior[..., 2:].exp(), 3 * growth, (offset * step).sum(-1, keepdim=True)], -1)
        facts = [(0.3, cues), (0.3, score - score.amax(1, keepdim=True)), (2, likeness)]
        facts += [(3, (quality - memory.usual)[..., :4]), (1, squash(near)), (1, (length(offset) + 0.1).log())]
        facts += [(3, at_prior), (3, growth.abs().clamp(max=1)), (1, quality[..., :1])]
        facts += [(1, self.from_look(anchors.looks))]
        sizes = torch.cat([motion.dt, motion.unseen, length(shift), motion.spread, length(step)], -1)
        context = [(1, 0.6 * (sizes + 0.02).log() + 1), (1, motion.gyro), (1, squash(5 * step))]
        hidden = scaled(self.from_context[0], *context, (2, memory.usual[..., :1]))  # type: ignore[arg-type]
        return self.tokenize(scaled(self.from_facts, *facts) + self.from_context[1:](hidden))

    def _link(self, anchors: Anchors, tokens: Tensor, support: Tensor, motion: Motion, state: State) -> Links:
        """AM-GNN, against the last anchors as the camera's motion has carried them."""
        centres, dt = anchors.boxes[..., :2], motion.dt
        places, last_logs, speeds, standing, last_looks = state.last.split([2, 2, 2, 2, LOOK], -1)
        turn = motion.turn.reshape(-1, 2, 2).transpose(1, 2)
        places, speeds = places @ turn + motion.move, speeds @ turn
        last_logs = last_logs + length(motion.turn[..., :2]).log()
        gated = places - motion.shift if self._is_off("ego_in_gate") else places
        steps, growth = (anchors.boxes[:, :, None] - torch.cat([gated, last_logs], -1)[:, None]).split(2, -1)
        misses, cosines = steps - (speeds * dt)[:, None], anchors.looks @ last_looks.transpose(1, 2)
        distances, known = length(misses), BLOCKED * (cosines == 0)[..., None]
        remoteness = (torch.cat([distances, length(steps)], -1) + 0.1).log()
        if self._is_off("matching"):
            matches = nearest(distances, known)
        else:
            edges = [(1.0, squash(2 * misses)), (1, remoteness), (3, growth.abs()), (3, cosines[..., None])]
            edges += [(2, standing[:, None, :, :1] + torch.zeros_like(distances))]
            matches = self.matcher(tokens, state.history[..., : self.architecture.token], edges, distances, known)

        def over_matches(values: Tensor) -> Tensor:
            return (matches * values).sum(-1, keepdim=True)

        matched = matches.sum(-1, keepdim=True)
        place, speed, standing = (matches @ torch.cat([places, speeds, standing], -1)).split(2, -1)
        step = matched * (centres + motion.shift if self._is_off("ego_in_stat") else centres) - place
        speed = (speed + (step - speed * dt) / (dt + 0.15)).clamp(-50, 50)
        drift = 4 * (step - matched * (motion.velocity * dt))
        paces = torch.cat([speed - motion.velocity, speed, drift], -1).unflatten(-1, (3, 2)).norm(dim=-1)
        seeds = [(3.0, standing), (1, matched), (-1, over_matches((matches + 1e-3).log())), (1, squash(drift))]
        seeds += [(3, over_matches(cosines)), (1, (paces + 1).log()), (1, support)]
        return Links(matches, step, speed, [*seeds, (1, over_matches(remoteness[..., 0]))])

    def _attend(self, anchors: Anchors, tokens: Tensor, history: Tensor, overlaps: Tensor, links: Links) -> Tensor:
        """STAT. Anchors listen most to those that moved as they did, net of the camera. All may hear a strong one."""
        both = torch.cat([anchors.boxes[..., :2], 4 * links.step], -1).unflatten(-1, (2, 2))
        gaps = (both[:, :, None] - both[:, None]).norm(dim=-1)
        cosines, apart = anchors.looks @ anchors.looks.transpose(1, 2), gaps[..., :1]
        pairs = torch.cat([(gaps + 1).log(), overlaps[..., None], cosines[..., None]], -1)
        gate = outside_gate(apart, self.architecture.neighbours) * (anchors.cues[:, None, :, :1] < -1)
        return self.stat(
            tokens, history.unflatten(-1, (self.architecture.history, self.architecture.token)), pairs, gate
        )

    def _judge(self, anchors: Anchors, tokens: Tensor, likeness: Tensor, motion: Motion, links: Links) -> Details:
        """Each anchor's reliability, and its box and velocity as a correction of the constant-velocity prior."""
        outputs, residual, log_sigmas = self.motion(tokens).split([6, 4, 4], -1)
        gain, speed_gain, speed_kept = outputs.sigmoid().split([4, 1, 1], -1)
        boxes, error, score = anchors.boxes, anchors.boxes - motion.prior, anchors.cues[..., :1]
        # What is far from the prior is no noisy sighting of it, and keeps its own place and speed.
        far = (length(error[..., :2]) - 1).clamp(0, 1)
        near = error - far * error.new_tensor([1, 1, 0, 0]) * error
        if not self._is_off("stat"):
            boxes = boxes - (1 - 1.1 * gain) * near + 0.03 * residual
        kick = near[..., :2] * speed_gain / (motion.dt + motion.unseen + 0.05)
        velocities = speed_kept * motion.velocity + kick + far * links.speed
        reliability = score if self._is_off("reliability") else 0.5 * score + 3 * self.reliability(tokens)
        terms = torch.cat([reliability, anchors.cues[..., :2], likeness[..., :1]], -1)
        merit = terms @ terms.new_tensor([*(2 * weight for weight in FUSION), LOYALTY])[:, None]
        return Details(links.matches, reliability, merit, boxes, velocities, log_sigmas.clamp(-3, 3) - 2.3)

    def _agree(self, details: Details, overlaps: Tensor) -> tuple[Tensor, Vote]:
        """The consensus as the ANSWER. Anchors on another object than the best one have no say."""
        merit, chances, log_sigmas = details.merit, details.reliability.sigmoid(), details.log_sigmas
        best = (merit.argmax(1, keepdim=True) == torch.arange(merit.shape[1], device=merit.device)[:, None]).float()
        together = overlaps @ best
        odds = merit + BLOCKED * (together < 0.5)
        shares = odds.softmax(1)
        weights = (odds - 2 * log_sigmas).softmax(1) if self.architecture.precision_weighted else shares
        fused = (shares * torch.cat([details.velocities, log_sigmas.exp(), chances], -1)).sum(1, keepdim=True)
        answer = torch.cat([(weights * details.boxes).sum(1, keepdim=True), fused], -1)
        return answer, Vote(merit, chances, together, shares, fused[..., 6:])
