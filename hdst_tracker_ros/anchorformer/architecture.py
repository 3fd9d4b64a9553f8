"""The choices that are fixed when a model is trained, and what its networks pass to each other."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from hdst_tracker_ros.model_folder import MODELS, read_description

GRID = 6
"""A template samples its box at GRID x GRID points."""
LOOK = 32
"""The length of an appearance embedding."""
KEYFRAMES, DISTRACTORS = 5, 4

MOTION = {"turn": 4, "move": 2, "prior": 4, "velocity": 2, "shift": 2, "spread": 1, "gyro": 1, "dt": 1, "unseen": 1}
"""The temporal network's input on motion, in order, and in the window's units.

A point p of the last window is at `turn` @ p + `move` in this one, once the camera has moved. `prior` is the expected
box as centre and log size. `shift` is how far the camera's motion carried it, `spread` the standard deviation of that,
and `gyro` is 1 if a gyro measured it. `unseen` is the seconds for which the target had been missing.
"""
ANSWER = {"box": 4, "velocity": 2, "sigmas": 4, "confidence": 1}
"""The temporal network's first output, in the same units."""
COASTING = 1.5
"""Seconds in which an unseen target's velocity falls by a factor of e."""


@dataclass(frozen=True)
class Architecture:
    encoder: str
    window: int
    span: float
    """The search window's side in pixels, and in its own units. Their origin is its centre, and a target is about 1."""
    channels: int
    """Of the map that templates are cut from."""
    width: int
    blocks: int
    """The width and depth of the transformer that relates the window to the templates."""
    anchors: int
    """The paper's M."""
    token: int
    layers: int
    """The width of the temporal modules, and the depth of each half of STAT."""
    scouts: int = 1
    """Further windows in each frame while the target is in doubt. With none, every other frame has one."""
    neighbours: int = 6
    """The paper's k."""
    history: int = 8
    """The paper's T."""
    sinkhorn_steps: int = 6
    precision_weighted: bool = True
    """The consensus also weighs each anchor by its predicted uncertainty."""
    without: tuple[str, ...] = ()
    """For ablations: matching, stat, reliability, banks, or ego_in_ and then window, tokens, gate or stat."""

    @property
    def patch_shape(self) -> tuple[int, int]:
        """A template has a row of features for each point, and a last row that holds its box's log aspect."""
        return GRID * GRID + 1, self.channels

    @property
    def state_shapes(self) -> dict[str, tuple[int, ...]]:
        """What the temporal network carries from frame to frame. Zeros mean that nothing is remembered."""
        return {
            "last": (self.anchors, 8 + LOOK),
            "history": (self.anchors, (self.history - 1) * self.token),
            "kept_patches": (2 + KEYFRAMES, self.patch_shape[0] * self.channels),
            "kept_looks": (2 + KEYFRAMES + DISTRACTORS, LOOK + 1),
            "usual": (1, 5),
        }

    @classmethod
    def load(cls, folder: Path) -> Architecture:
        return read_description(folder, "anchorformer", lambda f: cls(**f | {"without": tuple(f["without"])}))


PRESETS = {
    "nano": Architecture("short_mobilenet", 96, 2.5, 64, 96, 1, 5, 64, 1, scouts=0, neighbours=4, sinkhorn_steps=3),
    "tiny": Architecture("mobilenet", 128, 2.75, 64, 96, 3, anchors=8, token=64, layers=1, scouts=2),
    "small": Architecture("mobilenet", 192, 4.0, 64, 96, 3, anchors=12, token=64, layers=1, scouts=4),
}


def folder_of(model: str) -> Path:
    """A shipped size by its name, or the user's folder."""
    return MODELS / "anchorformer" / model if model in PRESETS else Path(model).expanduser()
