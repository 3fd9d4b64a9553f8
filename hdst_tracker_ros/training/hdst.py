"""Trains HDST-GNN: first appearance, then the rest on its own rollouts. Fly, learn from that, and repeat."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from tqdm import trange

from hdst_tracker_ros.hdst.architecture import Architecture
from hdst_tracker_ros.hdst.looks import Looks
from hdst_tracker_ros.training import team
from hdst_tracker_ros.training.appearance import train_appearance
from hdst_tracker_ros.training.clips import Clip
from hdst_tracker_ros.training.descent import Checkpoint, Descent
from hdst_tracker_ros.training.episodes import draw_episode
from hdst_tracker_ros.training.follower_loss import STEPS, follower_losses, lanes
from hdst_tracker_ros.training.graph_loss import collate, graph_loss
from hdst_tracker_ros.training.look_network import ResNet18
from hdst_tracker_ros.training.model import Model
from hdst_tracker_ros.training.portraits import Portraits
from hdst_tracker_ros.training.rollout import Lessons, Rollout
from hdst_tracker_ros.training.wardrobe import Wardrobe

GRAPHS_IN_A_BATCH = 24


@dataclass(frozen=True)
class Schedule:
    rounds: int
    frames: int
    """Frames flown in each round."""
    look_steps: int
    rate: float
    seed: int


def train(
    start: Architecture | Path,
    clips: list[Clip],
    portraits: Portraits,
    schedule: Schedule,
    out: Path,
    device: torch.device,
) -> None:
    """Train a new model, or go on from a model's folder. `out` is a usable model after every round.

    The same call, after an interruption, resumes and ends with the weights that an unbroken run gives.
    """
    torch.manual_seed(schedule.seed)
    fresh = isinstance(start, Architecture)
    model = (Model(start) if isinstance(start, Architecture) else Model.load(start)).to(device)
    architecture, settings = model.architecture, f"{schedule} {model.architecture}"
    descents = [Descent(network, schedule.rate) for network in (model.graph, model.follower) if network is not None]
    checkpoint = Checkpoint(out / "checkpoint.safetensors", settings, descents)
    done = checkpoint.resume()

    if schedule.look_steps:
        if fresh and isinstance(model.looks.backbone, ResNet18):
            model.looks.backbone.load_imagenet()
        rate, scenes = (3e-3, 24) if architecture.mended else (1e-4, 3)
        descent = Descent(model.looks, rate)
        progress = Checkpoint(out / "checkpoint_looks.safetensors", settings, [descent])
        train_appearance(descent, progress, portraits, architecture.crop, scenes, schedule.look_steps, schedule.seed)
    checkpoint.save(done)
    team.once(lambda: model.save(out))
    wardrobe = Wardrobe.of(portraits, Looks(out, architecture.crop), 4000 if architecture.mended else 300)

    for number in (bar := trange(done, schedule.rounds, initial=done, total=schedule.rounds, desc="tracking")):
        rng = np.random.default_rng([schedule.seed, number, team.rank()])
        torch.manual_seed(rng.integers(2**31))
        rollout, flown = Rollout(out, taught=fresh and number == 0), 0
        while flown < schedule.frames:
            episode = draw_episode(clips, wardrobe, rng)
            rollout.fly(episode, rng)
            flown += len(episode.frames)
        span = number / schedule.rounds, (number + 1) / schedule.rounds
        losses = {"graph": _teach_graph(model, descents[0], rollout.lessons, span, rng)}
        if model.follower is not None and team.least(len(rollout.lessons.steps)):
            course = lanes(np.concatenate(rollout.lessons.steps, axis=1), rng).to(device)
            moments = np.linspace(*span, int(team.least(-(-len(course) // STEPS))))
            steps = zip(moments, follower_losses(model.follower, course), strict=False)
            losses["follower"] = float(np.mean([descents[1].step(loss, moment) for moment, loss in steps]))
        checkpoint.save(number + 1)
        team.once(lambda: model.save(out))
        bar.set_postfix(losses)


def _teach_graph(
    model: Model, descent: Descent, lessons: Lessons, span: tuple[float, float], rng: np.random.Generator
) -> float:
    order = rng.permutation(len(lessons.graphs))[: int(team.least(len(lessons.graphs)))]
    batches = [order[start : start + GRAPHS_IN_A_BATCH] for start in range(0, len(order), GRAPHS_IN_A_BATCH)]
    total = 0.0
    for batch, progress in zip(batches, np.linspace(*span, len(batches)), strict=True):
        graphs = collate([lessons.graphs[index] for index in batch]).to(model.graph.dustbin.device)
        total += descent.step(graph_loss(model.graph, graphs), progress)
    return total / max(len(batches), 1)
