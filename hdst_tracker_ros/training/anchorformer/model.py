"""AnchorFormer-UAV's trainable parts together, and their files in a model folder."""

from __future__ import annotations

import copy
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from hdst_tracker_ros.anchorformer.architecture import MOTION, Architecture
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.io.files import whole_or_absent
from hdst_tracker_ros.model_folder import DESCRIPTION, WEIGHTS, describe
from hdst_tracker_ros.training.anchorformer.backbone import Anchors, Backbone
from hdst_tracker_ros.training.anchorformer.temporal import State, Temporal
from hdst_tracker_ros.training.export import export


class _Flat(nn.Module):
    """The temporal network with a plain list of tensors on each side."""

    def __init__(self, temporal: Temporal) -> None:
        super().__init__()
        self.temporal = temporal

    def forward(self, motion: Tensor, *others: Tensor) -> tuple[Tensor, ...]:
        count = len(Anchors._fields)
        answer, templates, state, _ = self.temporal(Anchors(*others[:count]), motion, State(*others[count:]))
        return answer, templates, *state


class Model(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.backbone, self.temporal = Backbone(architecture), Temporal(architecture)

    @classmethod
    def load(cls, folder: Path, architecture: Architecture | None = None) -> Model:
        """`architecture` may differ from the folder's in what needs no other weights, such as its switches."""
        model = cls(architecture or Architecture.load(folder))
        model.load_state_dict(load_file(folder / WEIGHTS))
        return model

    def resized(self, architecture: Architecture) -> Model:
        """The same weights with another window or more blocks. A new block starts by changing nothing."""
        model = Model(architecture)
        for name, weight in model.backbone.blocks[self.architecture.blocks :].named_parameters():
            if name.split(".", 1)[1].startswith(("local", "out", "mlp.3")):
                nn.init.zeros_(weight)
        ours, theirs = self.state_dict(), model.state_dict()
        if any(name not in theirs or theirs[name].shape != value.shape for name, value in ours.items()):
            raise InputError("the weights of that model do not fit that size; only tiny grows into small")
        model.load_state_dict(theirs | ours)
        return model

    def save(self, folder: Path) -> None:
        """Write the weights to train on from, and the ONNX files that the tracker runs, with matrices as float16."""
        model, architecture = copy.deepcopy(self).cpu().eval(), self.architecture
        weights = {name: value.half() if value.ndim > 1 else value for name, value in model.state_dict().items()}
        model.load_state_dict(weights)
        with whole_or_absent(folder / WEIGHTS) as path:
            save_file({name: value.contiguous() for name, value in weights.items()}, path)
        inputs = {
            "window": torch.zeros(1, architecture.window, architecture.window, 3, dtype=torch.uint8),
            "templates": torch.zeros(1, 2, *architecture.patch_shape),
            "hint": torch.zeros(1, 6),
        }
        export(model.backbone, inputs, {}, list(Anchors._fields), folder / "backbone.onnx", compact=True)
        with torch.no_grad():
            anchors = model.backbone(**inputs)._asdict()
        state = {name: torch.zeros(1, *shape) for name, shape in architecture.state_shapes.items()}
        inputs = {"motion": torch.ones(1, sum(MOTION.values())), **anchors, **state}
        outputs = ["answer", "templates", *(f"next_{name}" for name in state)]
        export(_Flat(model.temporal).eval(), inputs, {}, outputs, folder / "temporal.onnx", compact=True)
        with whole_or_absent(folder / DESCRIPTION) as path:
            path.write_text(describe(architecture))
