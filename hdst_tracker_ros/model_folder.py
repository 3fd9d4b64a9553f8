"""The description in a model's folder: its format, and the architecture that was trained."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from hdst_tracker_ros.errors import InputError

MODELS = Path(__file__).resolve().parent / "models"
DESCRIPTION, WEIGHTS = "model.json", "weights.safetensors"
FORMAT = 1

T = TypeVar("T")


def describe(architecture: Any) -> str:
    """The text of the description, from a dataclass."""
    return json.dumps({"format": FORMAT, "architecture": asdict(architecture)}, indent=2) + "\n"


def read_description(folder: Path, tracker: str, build: Callable[[Any], T]) -> T:
    path = folder / DESCRIPTION
    try:
        stored = json.loads(path.read_text())
        version, fields = stored["format"], stored["architecture"]
        if version == FORMAT:
            return build(fields)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder} is not a model written by `hdst train {tracker}`: {error}") from error
    raise InputError(f"{path} has format {version}, and this release reads format {FORMAT}")
