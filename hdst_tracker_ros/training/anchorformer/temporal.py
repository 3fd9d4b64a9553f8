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
from hdst_tracker_ros.training.anchorformer.geometry import length, overlap, squash
from hdst_tracker_ros.training.anchorformer.matching import BLOCKED, Matcher, nearest, outside_gate
from hdst_tracker_ros.training.anchorformer.stat import Stat

FUSION = (0.5, 0.3, 0.2)
"""The consensus's first weights on reliability, score and IoU."""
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
    seeds: Tensor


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
        self.fusion = nn.Parameter(torch.tensor(FUSION))
        with torch.no_grad():  # It starts as a plain filter that follows the best anchor.
            self.motion[-1].weight.mul_(0.1)  # type: ignore[operator]
            self.motion[-1].bias.copy_(torch.tensor([1.5, 1.5, 0, 0, 0, 2.5] + [0] * 8))  # type: ignore[operator]
            self.reliability[-1].weight.mul_(0.1)  # type: ignore[operator]

    def forward(self, anchors: Anchors, values: Tensor, state: State) -> tuple[Tensor, Tensor, State, Details]:
        """From (b, n) values of MOTION to the ANSWER, the next frame's templates, and the next state."""
        motion, memory = Motion(*values[:, None].split([*MOTION.values()], -1)), Memory(*state[2:])
        overlaps = overlap(anchors.boxes[:, :, None], anchors.boxes[:, None])
        likeness = memory.likeness(anchors.looks)
        tokens, at_prior = self._tokens(anchors, likeness, motion, memory)
        links = self._link(anchors, tokens, overlaps, motion, state)
        tokens = tokens + self.from_seeds(links.seeds)
        history = torch.cat([tokens, links.matches @ state.history], -1)
        if not self._is_off("stat"):
            tokens = self._attend(anchors, tokens, history, overlaps, links)
        details = self._judge(anchors, self.norm(tokens), motion, links)
        details = details._replace(merit=details.merit + LOYALTY * likeness[..., 0])
        answer, vote = self._agree(details, overlaps)
        memory, confidence = memory.after(anchors, likeness, vote, at_prior, motion.dt, self._is_off("banks"))
        last = torch.cat([anchors.boxes, links.speed, vote.chances, vote.shares * vote.confidence, anchors.looks], -1)
        return (
            torch.cat([answer, confidence], -1)[:, 0],
            memory.templates().unflatten(-1, self.architecture.patch_shape),
            State(last, history[..., : -self.architecture.token], *memory),
            details,
        )

    def _is_off(self, switch: str) -> float:
        return float(switch in self.architecture.without)

    def _tokens(self, anchors: Anchors, likeness: Tensor, motion: Motion, memory: Memory) -> tuple[Tensor, Tensor]:
        """Appearance, geometry, scores and attention, joined to the frame's motion. Also each IoU with the prior."""
        cues, prior, step = anchors.cues, motion.prior, motion.velocity * motion.dt
        blind = motion.shift * self._is_off("ego_in_tokens")
        boxes = anchors.boxes + functional.pad(blind, (0, 2))
        (offset, growth), at_prior = (boxes - prior).split(2, -1), overlap(boxes, prior)[..., None]
        quality, usual = banks.quality(cues, likeness), memory.usual[..., :4]
        near = torch.cat([offset / prior[..., 2:].exp(), 3 * growth, (offset * step).sum(-1, keepdim=True)], -1)
        facts = [0.3 * cues, 0.3 * (cues[..., :1] - cues[..., :1].amax(1, keepdim=True)), 2 * likeness]
        facts += [3 * (quality - usual), squash(near), (length(offset) + 0.1).log(), 3 * at_prior]
        facts += [3 * growth.abs().clamp(max=1), quality[..., :1], self.from_look(anchors.looks)]
        sizes = torch.cat([motion.dt, motion.unseen, length(motion.shift - blind), motion.spread, length(step)], -1)
        context = torch.cat([0.6 * (sizes + 0.02).log() + 1, motion.gyro, squash(5 * step), 2 * usual[..., :1]], -1)
        return self.tokenize(self.from_facts(torch.cat(facts, -1)) + self.from_context(context)), at_prior

    def _link(self, anchors: Anchors, tokens: Tensor, overlaps: Tensor, motion: Motion, state: State) -> Links:
        """AM-GNN, against the last anchors as the camera's motion has carried them."""
        (centres, logs), dt = anchors.boxes.split(2, -1), motion.dt
        places, last_logs, speeds, standing, last_looks = state.last.split([2, 2, 2, 2, LOOK], -1)
        turn = motion.turn.reshape(-1, 2, 2).transpose(1, 2)
        places, speeds, last_logs = places @ turn + motion.move, speeds @ turn, last_logs + length(turn[:, :1]).log()
        steps = centres[:, :, None] - (places - motion.shift * self._is_off("ego_in_gate"))[:, None]
        misses, growth = steps - (speeds * dt)[:, None], logs[:, :, None] - last_logs[:, None]
        distances, cosines = length(misses), (anchors.looks @ last_looks.transpose(1, 2))[..., None]
        known, remoteness = BLOCKED * (last_looks.abs().sum(-1) == 0)[:, None, :, None], (distances + 0.1).log()
        if self._is_off("matching"):
            matches = nearest(distances, known)
        else:
            edges = [squash(2 * misses), remoteness, (length(steps) + 0.1).log(), 3 * growth.abs(), 3 * cosines]
            edges += [2 * standing[:, None, :, :1].expand_as(cosines)]
            last_tokens = state.history[..., : self.architecture.token]
            matches = self.matcher(tokens, last_tokens, torch.cat(edges, -1), distances, known)

        def over_matches(values: Tensor) -> Tensor:
            return (matches * values).sum(-1, keepdim=True)

        matched, speed = matches.sum(-1, keepdim=True), matches @ speeds
        step = matched * (centres + motion.shift * self._is_off("ego_in_stat")) - matches @ places
        speed = (speed + (step - speed * dt) / (dt + 0.15)).clamp(-50, 50)
        drift = 4 * (step - matched * motion.velocity * dt)
        seeds = [3 * (matches @ standing), matched, -over_matches((matches + 1e-3).log()), squash(drift)]
        seeds += [3 * over_matches(cosines[..., 0])]
        seeds += [(torch.cat([length(speed - motion.velocity), length(speed), length(drift)], -1) + 1).log()]
        seeds += [overlaps @ anchors.cues[..., :1].sigmoid(), over_matches(remoteness[..., 0])]
        return Links(matches, step, speed, torch.cat(seeds, -1))

    def _attend(self, anchors: Anchors, tokens: Tensor, history: Tensor, overlaps: Tensor, links: Links) -> Tensor:
        """STAT. Anchors listen most to those that moved as they did, net of the camera. All may hear a strong one."""
        apart, relative = (length(part[:, :, None] - part[:, None]) for part in (anchors.boxes[..., :2], links.step))
        cosines = anchors.looks @ anchors.looks.transpose(1, 2)
        pairs = torch.cat([(apart + 1).log(), (4 * relative + 1).log(), overlaps[..., None], cosines[..., None]], -1)
        gate = outside_gate(apart, self.architecture.neighbours) * (anchors.cues[:, None, :, :1] < -1)
        return self.stat(
            tokens, history.unflatten(-1, (self.architecture.history, self.architecture.token)), pairs, gate
        )

    def _judge(self, anchors: Anchors, tokens: Tensor, motion: Motion, links: Links) -> Details:
        """Each anchor's reliability, and its box and velocity as a correction of the constant-velocity prior."""
        gains, residual, log_sigmas = self.motion(tokens).split([6, 4, 4], -1)
        gain, speed_gain, speed_kept = gains.sigmoid().split([4, 1, 1], -1)
        boxes, error, score = anchors.boxes, anchors.boxes - motion.prior, anchors.cues[..., :1]
        # What is far from the prior is no noisy sighting of it, and keeps its own place and speed.
        far = (length(error[..., :2]) - 1).clamp(0, 1)
        if not self._is_off("stat"):
            boxes = (
                boxes - (1 - 1.1 * gain) * (1 - functional.pad(far.expand(-1, -1, 2), (0, 2))) * error + 0.03 * residual
            )
        kick = error[..., :2] * speed_gain / (motion.dt + motion.unseen + 0.05)
        velocities = speed_kept * motion.velocity + kick * (1 - far) + far * links.speed
        reliability = score if self._is_off("reliability") else 0.5 * score + 3 * self.reliability(tokens)
        merit = torch.cat([reliability, anchors.cues[..., :2]], -1) @ (2 * self.fusion[:, None])
        return Details(
            links.matches, reliability[..., 0], merit[..., 0], boxes, velocities, log_sigmas.clamp(-3, 3) - 2.3
        )

    def _agree(self, details: Details, overlaps: Tensor) -> tuple[Tensor, Vote]:
        """The consensus on the box, velocity and sigmas. Anchors on another object than the best one have no say."""
        merit, chances, log_sigmas = (
            details.merit[..., None],
            details.reliability[..., None].sigmoid(),
            details.log_sigmas,
        )
        best = (merit.argmax(1, keepdim=True) == torch.arange(merit.shape[1], device=merit.device)[:, None]).float()
        together = overlaps @ best
        shares = (merit + BLOCKED * (together < 0.5)).softmax(1)
        weights = shares * (-2 * log_sigmas - 4).exp() if self.architecture.precision_weighted else shares
        box = (weights * details.boxes).sum(1, keepdim=True) / weights.sum(1, keepdim=True)
        fused = shares.transpose(1, 2) @ torch.cat([details.velocities, log_sigmas.exp(), chances], -1)
        return torch.cat([box, fused[..., :6]], -1), Vote(merit, chances, together, shares, fused[..., 6:])
