"""AM-GNN: which of the last frame's anchors each anchor continues."""

from __future__ import annotations

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from hdst_tracker_ros.anchorformer.architecture import Architecture
from hdst_tracker_ros.training.anchorformer.geometry import scaled

EDGE_FACTS, EDGE, LAYERS = 8, 16, 2
TEMPERATURE = 0.2
BLOCKED = -30.0


def outside_gate(distances: Tensor, neighbours: int) -> Tensor:
    """(b, m, m, 1) log odds that shut out all but each row's nearest."""
    return BLOCKED * (distances > distances.topk(neighbours, 2, largest=False).values[:, :, -1:])


class Matcher(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self._neighbours, self._steps = architecture.neighbours, architecture.sinkhorn_steps
        self.from_edge, self.from_node = (
            nn.Linear(EDGE_FACTS, EDGE),
            nn.Linear(architecture.token, 2 * EDGE, bias=False),
        )
        self.attend = nn.ModuleList(nn.Linear(EDGE, 1) for _ in range(LAYERS + 1))
        self.update = nn.ModuleList(nn.Linear(EDGE, 3 * EDGE) for _ in range(LAYERS))
        self.null = nn.Parameter(torch.tensor(-3.0))

    def forward(
        self, tokens: Tensor, last_tokens: Tensor, edges: list[tuple[float, Tensor]], distances: Tensor, gate: Tensor
    ) -> Tensor:
        """(b, now, before) shares. What a row lacks of 1 is its null column.

        `edges` are the parts of (b, now, before, EDGE_FACTS) with their factors, `distances` one such part, and `gate`
        further log odds.
        """
        ours, theirs = map(functional.linear, (tokens, last_tokens), self.from_node.weight.split(EDGE))
        hidden = (scaled(self.from_edge, *edges) + ours[:, :, None] + theirs[:, None]).relu()
        prior = outside_gate(distances, self._neighbours) + gate - 3 * (distances + 1).log()
        for attend, update in zip(self.attend, self.update, strict=False):
            both = (torch.cat([getattr(attend, name), getattr(update, name)]) for name in ("weight", "bias"))
            odds, own, to_rows, to_columns = functional.linear(hidden, *both).split([1, EDGE, EDGE, EDGE], -1)
            odds = odds + prior
            rows, columns = (
                (odds.softmax(axis) * sent).sum(axis, True) for axis, sent in ((2, to_rows), (1, to_columns))
            )
            hidden = hidden + (own + rows + columns).relu()
        last, sharpness = cast(nn.Linear, self.attend[-1]), 0.3 / TEMPERATURE
        odds = functional.linear(hidden, sharpness * last.weight, sharpness * last.bias - self.null)
        return self._sinkhorn((odds + prior)[..., 0])

    def _sinkhorn(self, odds: Tensor) -> Tensor:
        """Rows and columns each sum to at most 1, and the null entries, of odds 1, take the rest."""
        kernel = odds.clamp(max=7).exp()
        turned, down = kernel.transpose(1, 2), (kernel.sum(2, keepdim=True) + 1).reciprocal()
        for _ in range(self._steps - 1):
            across = (turned @ down + 1).reciprocal()
            down = (kernel @ across + 1).reciprocal()
        return kernel * down * across.transpose(1, 2)


def nearest(distances: Tensor, gate: Tensor) -> Tensor:
    """The plain continuation that AM-GNN replaces: the nearest centre."""
    return functional.softmax(-200 * distances[..., 0], -1) * gate[..., 0].exp()
