"""HDST-GNN's trainable parts together, and their files in a model folder."""

from __future__ import annotations

import copy
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import nn

from hdst_tracker_ros.hdst.architecture import Architecture
from hdst_tracker_ros.training.export import export
from hdst_tracker_ros.training.follower_network import INPUT_SIZE, FollowerNetwork
from hdst_tracker_ros.training.graph_network import GraphNetwork

WEIGHTS = "weights.safetensors"


class Model(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.graph = GraphNetwork(architecture)
        self.follower = FollowerNetwork() if architecture.mended else None

    @classmethod
    def load(cls, folder: Path) -> Model:
        model = cls(Architecture.load(folder))
        model.load_state_dict(load_file(folder / WEIGHTS))
        return model

    def save(self, folder: Path) -> None:
        """Write the weights to train on from, and the ONNX files that the tracker runs."""
        model = copy.deepcopy(self).cpu().eval()
        self.architecture.save(folder)
        save_file(model.state_dict(), folder / WEIGHTS)
        _export_graph(model.graph, folder / "graph.onnx")
        if model.follower is not None:
            inputs, axes = {"inputs": torch.zeros(INPUT_SIZE, 3)}, {"inputs": {1: "tracks"}}
            export(model.follower, inputs, axes, ["output", "memory"], folder / "follower.onnx")


def _export_graph(network: GraphNetwork, path: Path) -> None:
    counts = {"detections": 3, "tracklets": 4, "lost": 6}
    slots = (sum(counts.values()), 2, network.architecture.neighbours)
    inputs = {name: torch.zeros(count, network.node_size) for name, count in counts.items()} | {
        "edges": torch.zeros(*slots, network.edge_size),
        "neighbours": torch.zeros(slots, dtype=torch.int64),
        "mask": torch.ones(slots),
        "gate": torch.ones(slots[0]),
    }
    axes = {name: {0: name if name in counts else "nodes"} for name in inputs}
    export(network, inputs, axes, ["affinities", "opinions"], path)
