"""Gradient descent that can stop and go on."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.io.files import whole_or_absent
from hdst_tracker_ros.training import team

GENTLE = 0.07


class Descent:
    """Muon on the matrices of hidden layers and AdamW on the rest, with a rate that rises, holds and falls."""

    def __init__(self, module: nn.Module, rate: float, gentle: nn.Module | None = None) -> None:
        """`gentle` is a part that is trained already, and learns at GENTLE times the rate."""
        self.module, self._rate = module, rate
        trained = set(gentle.parameters() if gentle else ())
        slow, fresh = ([p for p in module.parameters() if (p in trained) == wanted] for wanted in (True, False))
        matrices = [p for p in fresh if p.ndim == 2 and min(p.shape) >= 16]
        others = [p for p in fresh if all(p is not matrix for matrix in matrices)]
        groups: list[dict[str, Any]] = [{"params": others}, {"params": slow, "share": GENTLE}]
        self.optimisers: list[torch.optim.Optimizer] = [
            torch.optim.Muon(matrices, weight_decay=0.01, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(groups, weight_decay=1e-4, betas=(0.9, 0.99), fused=True),
        ]

    def step(self, loss: Tensor, progress: float) -> float:
        """`progress` runs from 0 to 1 over the whole training."""
        self.module.zero_grad()
        loss.backward()
        team.average_gradients(self.module.parameters())
        if math.isfinite(nn.utils.clip_grad_norm_(self.module.parameters(), 1.0)):
            rate = self._rate * min(0.1 + progress * 100, 1, (1 - progress) / 0.7 + 0.01)
            for optimiser in self.optimisers:
                for group in optimiser.param_groups:
                    group["lr"] = rate * group.get("share", 1)
                optimiser.step()
        return loss.item()


class Checkpoint:
    """One file with the weights, the optimisers' state, and how far a run with these settings has come."""

    def __init__(self, path: Path, settings: str, descents: list[Descent]) -> None:
        self._path, self._settings, self._descents = path, settings, descents

    def save(self, done: int) -> None:
        team.once(lambda: self._write(done))

    def _write(self, done: int) -> None:
        tensors: dict[str, Tensor] = {}
        for index, descent in enumerate(self._descents):
            tensors |= {f"{index}/module/{name}": value for name, value in descent.module.state_dict().items()}
            for kind, optimiser in enumerate(descent.optimisers):
                for number, state in optimiser.state_dict()["state"].items():
                    tensors |= {f"{index}/{kind}/{number}/{name}": value for name, value in state.items()}
        with whole_or_absent(self._path) as scratch:
            save_file(
                {k: v.contiguous() for k, v in tensors.items()}, scratch, {"done": str(done), "run": self._settings}
            )

    def resume(self) -> int:
        """Restore the last save, if there is one. Gives the rounds done."""
        if not self._path.exists():
            return 0
        with safe_open(self._path, "pt") as file:
            notes, tensors = file.metadata(), {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if notes["run"] != self._settings:
            raise InputError(
                f"{self._path.parent} holds a run with other settings ({notes['run']}); choose another --out"
            )

        def under(prefix: str) -> dict[str, Tensor]:
            return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}

        for index, descent in enumerate(self._descents):
            descent.module.load_state_dict(under(f"{index}/module/"))
            for kind, optimiser in enumerate(descent.optimisers):
                numbers = {name.split("/")[0] for name in under(f"{index}/{kind}/")}
                state = {int(number): under(f"{index}/{kind}/{number}/") for number in numbers}
                optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
        return int(notes["done"])
