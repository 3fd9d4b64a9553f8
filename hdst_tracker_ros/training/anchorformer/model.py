"""AnchorFormer-UAV's trainable parts together, and their files in a model folder."""

from __future__ import annotations

import copy
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from hdst_tracker_ros.anchorformer.architecture import MOTION, PRESETS, Architecture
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
        """`architecture` may differ from the folder's in its window, or by being less deep."""
        model = cls(architecture or Architecture.load(folder))
        try:
            weights = load_file(folder / WEIGHTS)
            model.load_state_dict({name: weights[name] for name in model.state_dict()})
        except (OSError, KeyError, RuntimeError, SafetensorError) as error:
            raise InputError(f"{folder / WEIGHTS} is missing, damaged, or of another architecture") from error
        return model

    @classmethod
    def to_train(cls, start: Path | None, architecture: Architecture | None, seed: int) -> Model:
        """From a model's folder, or else from ImageNet."""
        if start is not None:
            return cls.load(start, architecture)
        torch.manual_seed(seed)
        model = cls(architecture or PRESETS["tiny"])
        model.backbone.load_imagenet()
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
