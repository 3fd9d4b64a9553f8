"""HDST-GNN's trainable parts together, and their files in a model folder."""

from __future__ import annotations

import copy
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import nn

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.hdst.architecture import Architecture
from hdst_tracker_ros.io.files import whole_or_absent
from hdst_tracker_ros.model_folder import DESCRIPTION, WEIGHTS, describe
from hdst_tracker_ros.training.export import export
from hdst_tracker_ros.training.follower_network import INPUT_SIZE, FollowerNetwork
from hdst_tracker_ros.training.graph_network import GraphNetwork
from hdst_tracker_ros.training.look_network import LookNetwork


class Model(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.graph = GraphNetwork(architecture)
        self.follower = FollowerNetwork() if architecture.mended else None
        self.looks = LookNetwork(architecture)

    @classmethod
    def load(cls, folder: Path) -> Model:
        model = cls(Architecture.load(folder))
        try:
            model.load_state_dict(load_file(folder / WEIGHTS))
        except (OSError, RuntimeError, SafetensorError) as error:
            raise InputError(f"{folder / WEIGHTS} is missing, damaged, or of another architecture") from error
        return model

    def save(self, folder: Path) -> None:
        """Write the weights to train on from, and the ONNX files that the tracker runs."""
        model = copy.deepcopy(self).cpu().eval()
        with whole_or_absent(folder / WEIGHTS) as path:
            save_file(model.state_dict(), path)
        _export_graph(model.graph, folder / "graph.onnx")
        if model.follower is not None:
            inputs, axes = {"inputs": torch.zeros(INPUT_SIZE, 3)}, {"inputs": {1: "tracks"}}
            export(model.follower, inputs, axes, ["output", "memory"], folder / "follower.onnx")
        crops = torch.zeros(2, *self.architecture.crop[::-1], 3)
        export(model.looks, {"crops": crops}, {"crops": {0: "boxes"}}, ["looks"], folder / "looks.onnx")
        with whole_or_absent(folder / DESCRIPTION) as path:
            path.write_text(describe(self.architecture))


def _export_graph(network: GraphNetwork, path: Path) -> None:
    sizes = torch.tensor([3, 4, 6])
    slots = (2, network.architecture.neighbours, int(sizes.sum()))
    inputs = {
        "nodes": torch.zeros(network.node_size, slots[-1]),
        "sizes": sizes,
        "edges": torch.zeros(network.edge_size, *slots),
        "neighbours": torch.zeros(slots, dtype=torch.int64),
        "mask": torch.ones(slots),
        "gate": torch.ones(slots[-1]),
        "named": torch.ones(slots[-1]),
    }
    axes = {name: {tensor.ndim - 1: "nodes"} for name, tensor in inputs.items() if name != "sizes"}
    export(network, inputs, axes, ["affinities", "opinions"], path)
