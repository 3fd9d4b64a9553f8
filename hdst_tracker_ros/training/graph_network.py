"""HDST-GNN in torch. Nodes gather from a fixed number of slots, so cost is linear and nothing scatters."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from itertools import cycle
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from hdst_tracker_ros.hdst import features, published
from hdst_tracker_ros.hdst.architecture import Architecture

RELATIONS = ("match", "match_rev", "context", "interact", "reid")
INCOMING = (("match_rev", "context"), ("match", "interact"), ("reid", "interact"))
"""The relation in each group of slots of detections, tracklets and lost tracks. Lost tracks' second group is empty."""


class _Split(torch.autograd.Function):
    """`Tensor.split` that exports as one operator, where tracing would write a dozen."""

    @staticmethod
    def forward(context: Any, rows: Tensor, sizes: Tensor) -> tuple[Tensor, ...]:
        return tuple(part.clone() for part in rows.split(sizes.tolist()))

    @staticmethod
    def symbolic(graph: Any, rows: Any, sizes: Any) -> Any:
        return graph.op("Split", rows, sizes, axis_i=0, outputs=len(INCOMING))


def _typed(maps: Iterable[Callable[[Tensor], Tensor]], rows: Tensor, sizes: Tensor) -> Tensor:
    """Apply a map to the rows of each type. A single map serves all three."""
    groups = _Split.apply(rows, sizes) if torch.onnx.is_in_onnx_export() else rows.split(sizes.tolist())
    return torch.cat([apply(group) for apply, group in zip(cycle(maps), groups, strict=False)])


def _for_each_type(architecture: Architecture, modules: list[nn.Module]) -> nn.ModuleList:
    return nn.ModuleList(modules if architecture.typed_nodes else modules[:1])


def _gather(rows: Tensor, index: Tensor) -> Tensor:
    if torch.onnx.is_in_onnx_export():
        return functional.embedding(index, rows)
    return rows.index_select(0, index.flatten()).unflatten(0, index.shape)  # Its gradient is several times faster.


class GatedAttention(nn.Module):
    """Equations 5 to 8. The key and message matrices are linear, so they apply once a node and not once an edge."""

    def __init__(self, architecture: Architecture, edge_size: int) -> None:
        super().__init__()
        size = self.size = architecture.hidden
        self.heads, self.slots = architecture.heads, architecture.neighbours
        self.query, self.key = (
            nn.Parameter(torch.randn(self.heads, size // self.heads, size) * size**-0.5) for _ in "qk"
        )
        self.message = nn.Parameter(torch.randn(len(RELATIONS), self.heads, size // self.heads, size) * size**-0.5)
        if not architecture.mended:  # There the whole encoded edge joins the neighbour, in its key and its message.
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

    def bias(self, edges: Tensor, sizes: Tensor) -> Tensor:
        """(2, K, n, 1, 1) from edges (E, 2, K, n): equation 6's edge term, with each relation's own weights."""
        weights = [self.edge_bias[[RELATIONS.index(name) for name in names]].unsqueeze(1) for names in INCOMING]
        terms = _typed([partial(torch.mul, other=weight) for weight in weights], edges.permute(3, 1, 2, 0), sizes)
        return terms.sum(dim=3).permute(1, 2, 0)[..., None, None]

    def forward(self, nodes: Tensor, sizes: Tensor, sources: Tensor, bias: Tensor, gate: Tensor) -> Tensor:
        """`sources` (2, K, n, 1, H) are the neighbours; `bias` and `gate` (2, K, n, 1, 1) shift and scale attention.

        Nodes are the long inner axis on purpose: ONNX Runtime spends more on starting a short loop or a tiny matrix
        product than on running it.
        """
        probe, messages = self.folded()
        scores = (sources * (nodes @ probe).reshape(-1, self.heads, self.size)).sum(dim=4, keepdim=True)
        scores = (scores + bias).flatten(2)
        odds = (scores - scores.detach().amax(dim=1, keepdim=True)).exp()  # Its Softmax would transpose twice.
        shares = (odds / odds.sum(dim=1, keepdim=True)).reshape(2, self.slots, -1, self.heads, 1)
        pooled = (sources * (shares * gate)).sum(dim=1)
        pooled = pooled.transpose(0, 1).reshape(-1, 2 * self.heads * self.size)
        nodes = self.first_norm(nodes + _typed([partial(torch.mm, mat2=one) for one in messages], pooled, sizes))
        return self.second_norm(nodes + _typed(self.feed, nodes, sizes))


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
            wide = 3 * size // 2
            self.encode_edge = nn.Sequential(nn.Linear(self.edge_size, size), nn.ReLU())
            self.pair_edge, self.pair_track = nn.Linear(self.edge_size, wide, bias=False), nn.Linear(size + 1, wide)
            self.pair_detection = nn.Linear(size, wide, bias=False)
            self.pair = nn.Sequential(nn.ReLU(), nn.Linear(wide, size), nn.ReLU(), nn.Linear(size, 1))

    def forward(
        self, nodes: Tensor, sizes: Tensor, edges: Tensor, neighbours: Tensor, mask: Tensor, gate: Tensor, named: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Takes `Graph.inputs`. Gives the tracks' affinities less the dustbin's, and nodes' opinions and embeddings."""
        architecture, first = self.architecture, sizes[0]
        slots = (2, architecture.neighbours, -1, 1)
        nodes = self.norm(_typed(self.project, nodes.T, sizes))
        index, weights = neighbours.reshape(slots), mask.reshape(*slots, 1)
        closed = ((mask - 1) * 1e4).reshape(*slots, 1)
        if architecture.occlusion_gate:
            weights = weights * _gather(gate.unsqueeze(1), index)
        if architecture.mended:
            encoded = self.encode_edge(edges.flatten(1).T).reshape(*slots, architecture.hidden)
        for layer in self.layers:
            assert isinstance(layer, GatedAttention)
            if architecture.mended:
                nodes = layer(nodes, sizes, _gather(nodes, index) + encoded, closed, weights)
            else:
                nodes = layer(nodes, sizes, _gather(nodes, index), closed + layer.bias(edges, sizes), weights)

        embeddings = self.embed(nodes)
        embeddings = embeddings / ((embeddings * embeddings).sum(dim=1, keepdim=True) + 1e-4).sqrt()
        candidates = neighbours[:, :, first:][0]
        affinities = (_gather(embeddings, candidates) * embeddings[first:]).sum(dim=2) / architecture.temperature
        if architecture.mended:
            ends = _gather(self.pair_detection(nodes), candidates) + self.pair_track(
                torch.cat([nodes, named.unsqueeze(1) * 3], dim=1)[first:]
            )
            pairs = torch.addmm(ends.flatten(0, 1), edges[:, :1, :, first:].flatten(1).T, self.pair_edge.weight.T)
            affinities = affinities + 4 * self.pair(pairs).reshape(architecture.neighbours, -1)
        return affinities - self.dustbin, self.opine(nodes).T, embeddings
