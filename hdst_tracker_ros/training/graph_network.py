"""HDST-GNN in torch. Nodes gather from a fixed number of slots, so cost is linear and nothing scatters."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from hdst_tracker_ros.hdst import features, published
from hdst_tracker_ros.hdst.architecture import Architecture

RELATIONS = ("match", "match_rev", "context", "interact", "reid")
INCOMING = (("match_rev", "context"), ("match", "interact"), ("reid", "interact"))
"""The relation in each group of slots of detections, tracklets and lost tracks. Lost tracks' second group is empty."""

Nodes = list[Tensor]
"""The detections, the tracklets and the lost tracks."""


def _for_each_type(architecture: Architecture, modules: list[nn.Module]) -> nn.ModuleList:
    return nn.ModuleList(modules if architecture.typed_nodes else modules[:1])


def _apply(modules: nn.ModuleList, nodes: Nodes) -> Nodes:
    return [modules[kind % len(modules)](group) for kind, group in enumerate(nodes)]


def _gather(rows: Tensor, index: Tensor) -> Tensor:
    return functional.embedding(index, rows) if torch.onnx.is_in_onnx_export() else _select(rows, index)


def _select(rows: Tensor, index: Tensor) -> Tensor:
    """The same as `embedding`, with a gradient that is several times faster on a CPU."""
    return rows.index_select(0, index.flatten()).unflatten(0, index.shape)


class GatedAttention(nn.Module):
    """Equations 5 to 8. The key and message matrices are linear, so they apply once a node and not once an edge."""

    def __init__(self, architecture: Architecture, edge_size: int) -> None:
        super().__init__()
        size, self.heads = architecture.hidden, architecture.heads
        self.query, self.key = (
            nn.Parameter(torch.randn(self.heads, size // self.heads, size) * size**-0.5) for _ in "qk"
        )
        self.message = nn.Parameter(torch.randn(len(RELATIONS), self.heads, size // self.heads, size) * size**-0.5)
        self.edge_bias = nn.Parameter(torch.zeros(len(RELATIONS), edge_size))
        self.first_norm, self.second_norm = nn.LayerNorm(size), nn.LayerNorm(size)
        activation = nn.ReLU if architecture.mended else nn.GELU
        self.feed = _for_each_type(
            architecture,
            [nn.Sequential(nn.Linear(size, 2 * size), activation(), nn.Linear(2 * size, size)) for _ in INCOMING],
        )

    def folded(self) -> tuple[Tensor, list[Tensor]]:
        """The matrices from a node to its probe of raw neighbours, and from each type's pooled neighbours to it."""
        probe = torch.einsum("adi,adj->iaj", self.query, self.key).flatten(1) * self.query.shape[1] ** -0.5
        own_head = torch.eye(self.heads, device=probe.device)[:, None, :, None]
        blocks = (self.message.transpose(2, 3).unsqueeze(3) * own_head).flatten(3).flatten(1, 2)
        return probe, [torch.cat([blocks[RELATIONS.index(name)] for name in names]) for names in INCOMING]

    def forward(self, nodes: Tensor, sizes: list[int], sources: Tensor, bias: Tensor, gate: Tensor) -> Tensor:
        """`sources` (n, 2, K, H) are the neighbours; `bias` and `gate` (n, 2, 1, K) shift and scale their attention."""
        probe, messages = self.folded()
        size = sources.shape[-1]
        scores = (nodes @ probe).reshape(-1, 1, self.heads, size) @ sources.transpose(2, 3)
        pooled = ((torch.softmax(scores + bias, dim=-1) * gate) @ sources).reshape(-1, 2 * self.heads * size)
        heard = torch.cat([group @ message for group, message in zip(pooled.split(sizes), messages, strict=True)])
        nodes = self.first_norm(nodes + heard)
        return self.second_norm(nodes + torch.cat(_apply(self.feed, list(nodes.split(sizes)))))


class GraphNetwork(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture, size = architecture, architecture.hidden
        self.node_size = (
            features.NODE_SIZE if architecture.mended else published.PLAIN_NODE_SIZE + architecture.look_size
        )
        self.edge_size = features.EDGE_SIZE if architecture.mended else published.EDGE_SIZE
        self.project = _for_each_type(architecture, [nn.Linear(self.node_size, size) for _ in INCOMING])
        self.norm = nn.LayerNorm(size)
        self.layers = nn.ModuleList(GatedAttention(architecture, self.edge_size) for _ in range(architecture.layers))
        self.embed = nn.Linear(size, architecture.output, bias=False)
        self.dustbin = nn.Parameter(torch.tensor(1.0))
        self.opine = nn.Sequential(nn.Linear(size, size), nn.ReLU(), nn.Linear(size, 3))
        if architecture.mended:
            wide = 2 * size
            self.encode_edge = nn.Sequential(nn.Linear(self.edge_size, size), nn.ReLU())
            self.pair_edge, self.pair_track = nn.Linear(self.edge_size, wide, bias=False), nn.Linear(size, wide)
            self.pair_detection = nn.Linear(size, wide, bias=False)
            self.pair = nn.Sequential(nn.ReLU(), nn.Linear(wide, size // 2), nn.ReLU(), nn.Linear(size // 2, 1))

    def forward(
        self,
        detections: Tensor,
        tracklets: Tensor,
        lost: Tensor,
        edges: Tensor,
        neighbours: Tensor,
        mask: Tensor,
        gate: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Gives each track's affinities to its candidates less the dustbin's, and each node's opinions and embedding."""
        groups = [detections, tracklets, lost]
        sizes, first = [group.shape[0] for group in groups], detections.shape[0]
        nodes = self.norm(torch.cat(_apply(self.project, groups)))
        weights = (mask * gate[neighbours] if self.architecture.occlusion_gate else mask).unsqueeze(2)
        biases = self._biases(edges, sizes) + ((mask - 1) * 1e4).unsqueeze(2)
        encoded = self.encode_edge(edges) if self.architecture.mended else None
        for layer, bias in zip(self.layers, biases.split(1, dim=2), strict=True):
            sources = _gather(nodes, neighbours)
            nodes = layer(nodes, sizes, sources if encoded is None else sources + encoded, bias, weights)

        embeddings = functional.normalize(self.embed(nodes), dim=1, eps=1e-4)
        candidates = neighbours[first:, 0]
        affinities = _gather(embeddings, candidates) @ embeddings[first:].unsqueeze(2) / self.architecture.temperature
        if self.architecture.mended:
            ends = self.pair_track(nodes[first:]).unsqueeze(1) + _gather(self.pair_detection(nodes), candidates)
            affinities = affinities + 4 * self.pair(self.pair_edge(edges[first:, 0]) + ends)
        return affinities.squeeze(2) - self.dustbin, self.opine(nodes), embeddings

    def _biases(self, edges: Tensor, sizes: list[int]) -> Tensor:
        """(n, 2, layers, K): equation 6's edge term, with each relation's own weights."""
        weights = torch.stack([layer.edge_bias for layer in self.layers], dim=1)
        incoming = [weights[[RELATIONS.index(name) for name in names]] for names in INCOMING]
        return torch.cat([w @ group.transpose(2, 3) for w, group in zip(incoming, edges.split(sizes), strict=True)])
