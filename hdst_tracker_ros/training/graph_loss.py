"""Batches of graphs, and the graph network's losses: BCE after Sinkhorn, triplets, and its opinions."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch_geometric.data import Batch, Data
from torch_geometric.utils import scatter

from hdst_tracker_ros.training.graph_network import GraphNetwork
from hdst_tracker_ros.training.rollout import UNKNOWN, GraphLesson

MARGIN = 0.3


class GraphData(Data):
    """One frame. Batching shifts `neighbours`, as it would an edge index."""

    def __inc__(self, key: str, value: Any, *args: Any, **kwargs: Any) -> int:
        return len(self.x) if key == "neighbours" else 0


def collate(lessons: list[GraphLesson]) -> Data:
    """One graph of all the frames, with its nodes in the network's order: detections, tracklets, lost tracks."""
    graphs = []
    for lesson in lessons:
        graph, topology = lesson.graph, lesson.graph.topology
        kind = np.digitize(np.arange(len(graph.nodes)), np.cumsum([topology.detections, topology.tracklets]))
        arrays = {"x": graph.nodes, "edges": graph.edges, "neighbours": topology.neighbours, "mask": topology.mask}
        arrays |= {"gate": graph.gate, "kind": kind, "matches": lesson.matches, "opinions": lesson.opinions}
        graphs.append(GraphData(**{name: torch.from_numpy(array) for name, array in arrays.items()}))
    batch = Batch.from_data_list(graphs)
    order = batch.kind.argsort(stable=True)
    ordered = Data(**{name: batch[name].index_select(0, order) for name in arrays})
    ordered.neighbours = order.argsort()[ordered.neighbours]
    return ordered


def sinkhorn(affinities: Tensor, candidates: Tensor, detections: int, steps: int) -> Tensor:
    """Log-probabilities (tracks, K + 1) that each track has each candidate, or the dustbin.

    Rows and columns each sum to one with their dustbin, whose affinity is 0. Pairs with no edge have -inf.
    """
    odds = affinities.clamp(max=25).exp()
    column = odds.new_ones(odds.shape)
    for _ in range(steps):
        row = 1 / (1 + (odds * column).sum(dim=1, keepdim=True))
        claims = scatter((odds * row).flatten(), candidates.flatten(), dim_size=detections)
        column = (1 / (1 + claims)).index_select(0, candidates.flatten()).view_as(odds)
    return functional.pad(affinities + column.log(), (0, 1)).log_softmax(dim=1)


def graph_loss(network: GraphNetwork, batch: Data) -> Tensor:
    groups = batch.x.float().split(batch.kind.bincount(minlength=3).tolist())
    affinities, opinions, embeddings = network(
        *groups, batch.edges.float(), batch.neighbours, batch.mask.float(), batch.gate
    )
    first, mended = len(groups[0]), network.architecture.mended
    known, right = batch.matches[first:] != UNKNOWN, batch.matches[first:] == 1
    candidates = batch.neighbours[first:, 0] * known
    steps = network.architecture.sinkhorn_steps
    log_p = sinkhorn(affinities.masked_fill(~known, -1e4), candidates, first, steps)[:, :-1]
    matching = -torch.where(right, log_p, torch.log1p(1e-6 - log_p.exp()))

    track, slot = right.nonzero(as_tuple=True)
    other = (track + torch.randint_like(track, 1, 4)) % len(right)
    triplets = functional.triplet_margin_loss(
        embeddings[candidates[track, slot]],
        embeddings[first + track],
        embeddings[first + other],
        MARGIN,
        reduction="sum",
    )
    if not mended:
        return (matching.sum() + 0.5 * triplets) / len(right)
    # The tracker matches on the affinities themselves, so each must mean something without its rivals.
    alone = functional.binary_cross_entropy_with_logits(affinities, right.float(), reduction="none") * known
    judged = functional.binary_cross_entropy_with_logits(opinions, batch.opinions.float(), reduction="none")
    judged = judged * (batch.opinions != UNKNOWN)
    # A mistake on a real object's own track costs an identity; on a false track it costs little.
    stakes = 0.25 + 0.75 * (batch.opinions[first:, 2:] == 1)
    return (((matching + 0.3 * alone) * stakes).sum() + 0.15 * judged.sum() + 0.005 * triplets) / len(right)
