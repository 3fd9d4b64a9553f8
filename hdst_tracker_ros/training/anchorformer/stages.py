"""Trains AnchorFormer-UAV: the backbone on pairs, the temporal modules on its answers, and then all of it at once."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor
from tqdm import tqdm

from hdst_tracker_ros.training import team
from hdst_tracker_ros.training.anchorformer.library import Library
from hdst_tracker_ros.training.anchorformer.model import Model
from hdst_tracker_ros.training.anchorformer.pairs import MOMENTS, pair_losses
from hdst_tracker_ros.training.anchorformer.pursuit import Pursuit
from hdst_tracker_ros.training.descent import Checkpoint, Descent

STAGES = ("backbone", "temporal", "joint")
RATES = {"backbone": 1.0, "temporal": 1.5, "joint": 0.1}
"""Of each stage, as shares of the schedule's."""
SAVE_EVERY = 60.0
HELD_OUT_FAVOUR = 5.0
"""How much more often the temporal stage draws a video that the backbone has not fitted."""

Losses = dict[str, Tensor]
"""Those whose names begin with an underscore are only reported."""


@dataclass(frozen=True)
class Schedule:
    minutes: tuple[float, ...]
    """For each of the STAGES."""
    batch: int
    """Windows that go through the backbone at once."""
    rate: float
    seed: int


def train(model: Model, library: Library, schedule: Schedule, out: Path) -> None:
    """The model and the library are on one device. The same call, after an interruption, goes on from its last save."""
    torch.backends.cudnn.benchmark = True
    settings = f"{schedule} {model.architecture}"
    for stage, minutes in zip(STAGES, schedule.minutes, strict=True):
        if minutes:
            module = {"backbone": model.backbone, "temporal": model.temporal, "joint": model}[stage]
            descent = Descent(module, schedule.rate * RATES[stage], gentle=model.backbone.encoder)
            checkpoint = Checkpoint(out / f"checkpoint_{stage}.safetensors", settings, [descent])
            done = checkpoint.resume()
            torch.manual_seed(hash((schedule.seed, STAGES.index(stage), done, team.rank())) % 2**31)
            _descend(
                descent, checkpoint, _lessons(stage, model, library, schedule.batch), stage, done / 1e3, 60 * minutes
            )
            team.once(lambda: model.save(out))


def _lessons(stage: str, model: Model, library: Library, batch: int) -> Iterator[Losses]:
    model.train()
    model.backbone.train(stage == "backbone")
    held_out = library.held_out & ~library.held_out.all()
    weights = library.weight * torch.where(held_out, 0.0 if stage == "backbone" else HELD_OUT_FAVOUR, 1.0)

    def pairs(windows: int) -> Losses:
        return pair_losses(model.backbone, library, weights, max(windows // MOMENTS, 2))

    while stage == "backbone":
        yield pairs(batch)
    while stage == "temporal":
        yield from Pursuit(model, library, weights, batch).lessons(joint=False)
    while True:  # Pairs keep the templates' own path trained, which the banks cut off.
        for losses in Pursuit(model, library, weights, max(batch // MOMENTS, 2)).lessons(joint=True):
            yield losses | {f"{name} of pairs": value for name, value in pairs(batch // 2).items()}


def _descend(
    descent: Descent, checkpoint: Checkpoint, lessons: Iterator[Losses], name: str, done: float, seconds: float
) -> None:
    began, saved, reports = time.monotonic() - done, done, []
    with tqdm(desc=name, total=round(seconds), initial=min(round(done), round(seconds)), unit="s", disable=None) as bar:
        while done < seconds:
            losses = next(lessons)
            descent.step(torch.stack([value for key, value in losses.items() if key[0] != "_"]).sum(), done / seconds)
            reports.append(torch.stack([*losses.values()]).detach())
            done = team.least(time.monotonic() - began)
            bar.update(min(round(done), round(seconds)) - bar.n)
            if done >= min(saved + SAVE_EVERY, seconds):
                checkpoint.save(int(1e3 * done) + 1)
                means = zip(losses, torch.stack(reports).nanmean(0).tolist(), strict=True)
                figures = ", ".join(f"{key.lstrip('_')} {value:.3f}" for key, value in means)
                bar.write(f"{name} {done:.0f} s, {len(reports)} more steps: {figures}")
                saved, reports = done, []
