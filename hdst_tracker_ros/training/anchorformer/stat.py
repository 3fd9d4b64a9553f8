"""STAT: each anchor attends to its own past, and then to its neighbours in the frame."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from hdst_tracker_ros.anchorformer.architecture import Architecture

HEADS, PAIR_FACTS = 4, 4


def _feed_forward(width: int) -> nn.Module:
    return nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width))


class _Temporal(nn.Module):
    """The past holds only earlier frames, so this is causal. Each head has a bias for each lag."""

    def __init__(self, width: int, frames: int) -> None:
        super().__init__()
        self._width = width
        self.query, self.out = nn.Linear(width, HEADS * width), nn.Linear(HEADS * width, width)
        self.lags = nn.Parameter(-torch.arange(frames) * torch.linspace(0, 1, HEADS)[:, None])

    def forward(self, tokens: Tensor, past: Tensor) -> Tensor:
        queries = self.query(tokens).unflatten(-1, (HEADS, self._width))
        attention = (queries @ past.transpose(-1, -2) * (1 / self._width) + self.lags).softmax(-1)
        return tokens + self.out((attention @ past).flatten(-2))


class _Spatial(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self._size = width // HEADS
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.bias, self.out = nn.Linear(PAIR_FACTS, HEADS), nn.Linear(width, width)

    def forward(self, tokens: Tensor, pairs: Tensor, gate: Tensor) -> Tensor:
        queries, keys, values = (
            self.project(tokens).unflatten(-1, (3 * HEADS, self._size)).transpose(1, 2).split(HEADS, 1)
        )
        odds = queries @ keys.transpose(-1, -2) * self._size**-0.5 + (
            functional.linear(pairs, 3 * self.bias.weight, 3 * self.bias.bias) + gate
        ).permute(0, 3, 1, 2)
        return tokens + self.out((odds.softmax(-1) @ values).transpose(1, 2).flatten(2))


class Stat(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        width, layers = architecture.token, range(architecture.layers)
        self.temporal = nn.ModuleList(_Temporal(width, architecture.history) for _ in layers)
        self.spatial = nn.ModuleList(_Spatial(width) for _ in layers)
        self.feed_forward = nn.ModuleList(_feed_forward(width) for _ in range(2 * len(layers)))

    def forward(self, tokens: Tensor, past: Tensor, pairs: Tensor, gate: Tensor) -> Tensor:
        """`past` is (b, m, frames, width), newest first. `pairs` and `gate` relate the frame's anchors."""
        feed_forward = iter(self.feed_forward)
        for layer in self.temporal:
            tokens = layer(tokens, past)
            tokens = tokens + next(feed_forward)(tokens)
        for layer in self.spatial:
            tokens = layer(tokens, pairs, gate)
            tokens = tokens + next(feed_forward)(tokens)
        return tokens
