"""Calls that a tracker really made to a network, kept beside its file. They calibrate INT8 and prove each engine."""

from __future__ import annotations

from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.inference.runtime import Inputs, Run

TOLERANCES = {"fp32": 0.01, "fp16": 0.01, "int8": 0.1}
"""The most `mismatch` allowed. On a GPU, ONNX Runtime multiplies fp32 with the ten bits of TF32."""


def path_of(network: Path) -> Path:
    return network.with_suffix(".npz")


def save(path: Path, calls: list[Inputs]) -> None:
    arrays = {f"{index}.{name}": array for index, call in enumerate(calls) for name, array in call.items()}
    np.savez_compressed(path, **arrays)  # type: ignore[arg-type]


def load(network: Path) -> list[Inputs]:
    calls: dict[str, Inputs] = {}
    try:
        with np.load(path_of(network)) as arrays:
            for key, array in arrays.items():
                index, name = key.split(".", 1)
                calls.setdefault(index, {})[name] = array
        if not calls:
            raise ValueError("it is empty")
    except (OSError, ValueError, EOFError, BadZipFile) as error:
        raise InputError(f"cannot read {path_of(network)} ({error}); run `hdst export {network.parent}`") from error
    return list(calls.values())


def mismatch(run: Run, reference: Run, calls: list[Inputs]) -> float:
    """The worst output's error as a share of its size, both as root mean squares. Infinite for a NaN or a bad shape."""
    found, expected = (
        [run(call) for call in calls],
        [reference(call) for call in calls],
    )  # All at once: none may change.
    if [[one.shape for one in outputs] for outputs in found] != [
        [one.shape for one in outputs] for outputs in expected
    ]:
        return np.inf
    shares = []
    for ours, theirs in zip(_joined(found), _joined(expected), strict=True):
        shares.append(np.linalg.norm(ours - theirs) / (np.linalg.norm(theirs) + 1e-6))
    return float(max(shares)) if np.isfinite(shares).all() else np.inf


def _joined(results: list[list[np.ndarray]]) -> list[np.ndarray]:
    return [np.concatenate([one.ravel() for one in output]).astype(float) for output in zip(*results, strict=True)]
