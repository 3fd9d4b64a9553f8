"""Calls that a tracker really made to a network, kept beside its file. They calibrate INT8 and prove each engine."""

from __future__ import annotations

from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.inference.runtime import Inputs


def path_of(network: Path) -> Path:
    return network.with_suffix(".npz")


def save(path: Path, calls: list[Inputs]) -> None:
    """Floats go in half precision, which takes half the room."""
    arrays = {
        f"{index}.{name}": array.astype(np.float16) if array.dtype == np.float32 else array
        for index, call in enumerate(calls)
        for name, array in call.items()
    }
    np.savez_compressed(path, **arrays)  # type: ignore[arg-type]


def load(network: Path) -> list[Inputs]:
    calls: dict[str, Inputs] = {}
    try:
        with np.load(path_of(network)) as arrays:
            for key, array in arrays.items():
                index, name = key.split(".", 1)
                calls.setdefault(index, {})[name] = array.astype(np.float32) if array.dtype == np.float16 else array
        if not calls:
            raise ValueError("it is empty")
    except (OSError, ValueError, EOFError, BadZipFile) as error:
        raise InputError(f"cannot read {path_of(network)} ({error}); run `hdst export {network.parent}`") from error
    return list(calls.values())
