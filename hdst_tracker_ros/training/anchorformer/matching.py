"""AM-GNN: which of the last frame's anchors each anchor continues."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from hdst_tracker_ros.anchorformer.architecture import Architecture

EDGE_FACTS, EDGE, LAYERS = 8, 16, 2
TEMPERATURE = 0.2
BLOCKED = -30.0


def outside_gate(distances: Tensor, neighbours: int) -> Tensor:
    """(b, m, m, 1) log odds that shut out all but each row's nearest."""
    rows = distances[..., 0]
    return (BLOCKED * (rows > rows.topk(neighbours, largest=False).values[..., -1:]))[..., None]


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

    def forward(self, tokens: Tensor, last_tokens: Tensor, edges: Tensor, distances: Tensor, gate: Tensor) -> Tensor:
        """(b, now, before) shares. What a row lacks of 1 is its null column.

        `edges` are (b, now, before, EDGE_FACTS), `distances` their last axis alone, and `gate` further log odds.
        """
        ours, theirs = self.from_node(tokens)[..., :EDGE], self.from_node(last_tokens)[..., EDGE:]
        hidden = (self.from_edge(edges) + ours[:, :, None] + theirs[:, None]).relu()
        prior = outside_gate(distances, self._neighbours) + gate - 3 * (distances + 1).log()
        for attend, update in zip(self.attend, self.update, strict=False):
            odds, (own, to_rows, to_columns) = attend(hidden) + prior, update(hidden).split(EDGE, -1)
            rows, columns = (
                (odds.softmax(axis) * sent).sum(axis, True) for axis, sent in ((2, to_rows), (1, to_columns))
            )
            hidden = hidden + (own + rows + columns).relu()
        return self._sinkhorn((self.attend[-1](hidden) / TEMPERATURE * 0.3 + prior)[..., 0] - self.null)

    def _sinkhorn(self, odds: Tensor) -> Tensor:
        """Rows and columns each sum to at most 1, and the null entries, of odds 1, take the rest."""
        kernel = odds.clamp(max=7).exp()
        rows = 1 / (kernel.sum(2, keepdim=True) + 1)
        for _ in range(self._steps - 1):
            columns = 1 / ((kernel * rows).sum(1, keepdim=True) + 1)
            rows = 1 / ((kernel * columns).sum(2, keepdim=True) + 1)
        return kernel * rows * columns


def nearest(distances: Tensor, gate: Tensor) -> Tensor:
    """The plain continuation that AM-GNN replaces: the nearest centre."""
    return functional.softmax(-200 * distances[..., 0], -1) * gate[..., 0].exp()
