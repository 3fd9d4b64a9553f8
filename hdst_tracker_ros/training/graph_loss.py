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
    """One frame, with the nodes on the last axis of everything. Batching shifts `neighbours` like an edge index."""

    def __inc__(self, key: str, value: Any, *args: Any, **kwargs: Any) -> int:
        return value.shape[-1] if key == "neighbours" else 0

    def __cat_dim__(self, key: str, value: Any, *args: Any, **kwargs: Any) -> int:
        return -1


def collate(lessons: list[GraphLesson]) -> Data:
    """One graph of all the frames, with its nodes in the network's order: detections, tracklets, lost tracks."""
    graphs = []
    for lesson in lessons:
        graph, topology = lesson.graph, lesson.graph.topology
        count = len(graph.gate)
        kind = np.digitize(np.arange(count), (topology.detections, topology.detections + topology.tracklets))
        arrays = {"features": graph.nodes, "edges": graph.edges, "neighbours": topology.neighbours, "kind": kind}
        arrays |= {"mask": topology.mask, "gate": graph.gate, "matches": lesson.matches, "opinions": lesson.opinions}
        arrays |= {"named": graph.named, "stakes": lesson.stakes}
        graphs.append(GraphData(num_nodes=count, **{name: torch.from_numpy(array) for name, array in arrays.items()}))
    batch = Batch.from_data_list(graphs)
    order = batch.kind.argsort(stable=True)
    ordered = Data(**{name: torch.from_numpy(batch[name].numpy().take(order.numpy(), axis=-1)) for name in arrays})
    ordered.neighbours = order.argsort()[ordered.neighbours]
    return ordered


def sinkhorn(affinities: Tensor, candidates: Tensor, detections: int, steps: int) -> Tensor:
    """Log-probabilities (K + 1, tracks) that each track has each candidate, or the dustbin.

    The shares of each track and of each detection sum to one with their dustbin, whose affinity is 0.
    """
    odds, candidates = affinities.clamp(-30, 25).exp(), candidates.flatten()
    spare = odds.new_ones(odds.shape)
    for _ in range(steps):
        claims = scatter((odds / (1 + (odds * spare).sum(dim=0))).flatten(), candidates, dim_size=detections)
        spare = (1 / (1 + claims)).index_select(0, candidates).view_as(odds)
    return functional.pad(affinities + spare.log(), (0, 0, 0, 1)).log_softmax(dim=0)


def graph_loss(network: GraphNetwork, batch: Data) -> Tensor:
    sizes = batch.kind.bincount(minlength=3)
    affinities, opinions, embeddings = network(
        batch.features, sizes, batch.edges, batch.neighbours, batch.mask.float(), batch.gate, batch.named.float()
    )
    first = int(sizes[0])
    stakes = batch.stakes[first:]
    known, right = batch.matches[:, first:] != UNKNOWN, batch.matches[:, first:] == 1
    candidates = batch.neighbours[0, :, first:] * known
    log_p = sinkhorn(affinities.masked_fill(~known, -50), candidates, first, network.architecture.sinkhorn_steps)[:-1]
    matching = -torch.where(right, log_p, torch.log1p(1e-6 - log_p.exp()))

    slot, track = right.nonzero(as_tuple=True)
    other = (track + torch.randint_like(track, 1, 4)) % len(stakes)
    indices = (candidates[slot, track], first + track, first + other)
    anchor, positive, negative = (embeddings.index_select(0, index) for index in indices)
    triplets = functional.triplet_margin_loss(anchor, positive, negative, MARGIN, reduction="sum")
    if not network.architecture.mended:
        return (matching.sum() + 0.5 * triplets) / len(stakes)
    # The tracker matches on the affinities themselves, so each must mean something without its rivals.
    alone = functional.binary_cross_entropy_with_logits(affinities, right.float(), reduction="none") * known
    judged = functional.binary_cross_entropy_with_logits(opinions, batch.opinions.float(), reduction="none")
    judged = judged * (batch.opinions != UNKNOWN)
    return (((matching + 0.3 * alone) * stakes).sum() + 0.15 * judged.sum() + 0.005 * triplets) / len(stakes)
