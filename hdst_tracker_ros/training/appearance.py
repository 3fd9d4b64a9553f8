"""Trains the appearance extractor to know an object again, among others of the same scene."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm import trange

from hdst_tracker_ros.training import team
from hdst_tracker_ros.training.descent import Checkpoint, Descent
from hdst_tracker_ros.training.portraits import MOMENTS, SCENE, Portraits

TEMPERATURE = 0.1
SAVE_EVERY = 200


def train_appearance(
    descent: Descent,
    checkpoint: Checkpoint,
    portraits: Portraits,
    crop: tuple[int, int],
    scenes: int,
    steps: int,
    seed: int,
) -> None:
    """Each step sees two moments of each object of a few scenes."""
    network, done = descent.module.train(), checkpoint.resume()
    device = next(network.parameters()).device
    for step in (bar := trange(done, steps, initial=done, total=steps, desc="appearance")):
        rng = np.random.default_rng([seed, step, team.rank()])
        torch.manual_seed(rng.integers(2**31))
        rows = (
            (rng.integers(len(portraits.objects), size=(scenes, 1)) + np.arange(SCENE)) % len(portraits.objects)
        ).ravel()
        both = np.tile(rows, 2)
        errors = rng.normal(size=(len(both), 4)) * rng.uniform(0.02, 0.14, (len(both), 1))
        pictures = portraits.crop(both, rng.integers(MOMENTS, size=len(both)), errors, crop)
        first, second = network(_disguise(torch.from_numpy(pictures).to(device).float(), scenes)).chunk(2)
        objects = torch.from_numpy(portraits.objects[rows]).to(device)
        own = torch.arange(len(rows), device=device)
        logits = (first @ second.T / TEMPERATURE).masked_fill(
            (objects[:, None] == objects) & (own[:, None] != own), -1e4
        )
        loss = descent.step(
            (functional.cross_entropy(logits, own) + functional.cross_entropy(logits.T, own)) / 2, step / steps
        )
        if (step + 1) % SAVE_EVERY == 0 or step + 1 == steps:
            checkpoint.save(step + 1)
            bar.set_postfix(loss=loss)
    network.eval()


def _disguise(pictures: Tensor, scenes: int) -> Tensor:
    """Give each scene other colours and contrast, and each picture its own light, noise and at times an occluder."""
    count, height, width, _ = pictures.shape
    like: dict[str, Any] = {"device": pictures.device}
    eye = torch.eye(3, **like)
    shuffled = eye[torch.rand(scenes, 3, **like).argsort(dim=1)]
    greying = (torch.rand(scenes, 1, 1, **like) * 1.6 - 0.5).clamp(0, 1)
    colours = (shuffled * (1 - greying) + greying / 3) * (0.5 + 0.6 * torch.rand(scenes, 1, 1, **like))
    colours = colours.repeat_interleave(SCENE, dim=0).repeat(2, 1, 1) * (1 + 0.06 * torch.randn(count, 1, 1, **like))
    pictures = (pictures.flatten(1, 2) @ colours).view_as(pictures)
    corner = torch.rand(2, count, 1, **like) * 3 - 1
    across, down = (torch.linspace(0, 1, size, **like) for size in (width, height))
    hidden = ((down - corner[0]).abs() < 0.35)[:, :, None] & ((across - corner[1]).abs() < 0.25)[:, None]
    pictures = torch.where(hidden[..., None], pictures.roll(1, dims=0), pictures)
    return pictures + torch.randn_like(pictures[..., :1]) * (5 * torch.rand(count, 1, 1, 1, **like))
