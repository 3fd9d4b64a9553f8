"""Trains HDST-GNN on its own rollouts: fly with the present weights, learn from that, and repeat."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from hdst_tracker_ros.training.clips import Clip
from hdst_tracker_ros.training.descent import Checkpoint, Descent
from hdst_tracker_ros.training.episodes import draw_episode
from hdst_tracker_ros.training.follower_loss import STEPS, follower_losses, lanes
from hdst_tracker_ros.training.graph_loss import collate, graph_loss
from hdst_tracker_ros.training.model import Model
from hdst_tracker_ros.training.rollout import Lessons, Rollout
from hdst_tracker_ros.training.wardrobe import Wardrobe

CHECKPOINT = "checkpoint.safetensors"
GRAPHS_IN_A_BATCH = 24


@dataclass(frozen=True)
class Schedule:
    rounds: int
    frames: int
    """Frames flown in each round."""
    rate: float
    seed: int
    fresh: bool
    """Whether the weights start untrained."""


def train(
    model: Model, clips: list[Clip], wardrobe: Wardrobe | None, schedule: Schedule, out: Path, device: torch.device
) -> None:
    """`out` is a usable model after every round. The same call goes on from there."""
    model.to(device)
    descents = [Descent(network, schedule.rate) for network in (model.graph, model.follower) if network is not None]
    checkpoint = Checkpoint(out / CHECKPOINT, f"{schedule} {model.architecture}", descents)
    done = checkpoint.resume()
    model.save(out)
    bar = tqdm(range(done, schedule.rounds), initial=done, total=schedule.rounds, unit="round")
    for number in bar:
        rng = np.random.default_rng([schedule.seed, number])
        torch.manual_seed(rng.integers(2**31))
        rollout, flown = Rollout(out, taught=schedule.fresh and number == 0), 0
        while flown < schedule.frames:
            episode = draw_episode(clips, wardrobe, rng)
            rollout.fly(episode)
            flown += len(episode.frames)
        span = number / schedule.rounds, (number + 1) / schedule.rounds
        losses = {"graph": _teach_graph(model, descents[0], rollout.lessons, span, rng, device)}
        if model.follower is not None and rollout.lessons.steps:
            course = lanes(np.concatenate(rollout.lessons.steps, axis=1), rng).to(device)
            steps = zip(
                follower_losses(model.follower, course), np.linspace(*span, -(-len(course) // STEPS)), strict=True
            )
            losses["follower"] = np.mean([descents[1].step(loss, progress) for loss, progress in steps])
        checkpoint.save(number + 1)
        model.save(out)
        bar.set_postfix(losses)


def _teach_graph(
    model: Model,
    descent: Descent,
    lessons: Lessons,
    span: tuple[float, float],
    rng: np.random.Generator,
    device: torch.device,
) -> float:
    order = rng.permutation(len(lessons.graphs))
    batches = [order[start : start + GRAPHS_IN_A_BATCH] for start in range(0, len(order), GRAPHS_IN_A_BATCH)]
    total = 0.0
    for batch, progress in zip(batches, np.linspace(*span, len(batches)), strict=True):
        graphs = collate([lessons.graphs[index] for index in batch]).to(device)
        total += descent.step(graph_loss(model.graph, graphs), progress)
    return total / max(len(batches), 1)
