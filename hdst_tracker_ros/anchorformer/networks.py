"""The two networks of a model, and the memory that they carry from frame to frame."""

from __future__ import annotations

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hdst_tracker_ros.anchorformer.architecture import MOTION, Architecture
from hdst_tracker_ros.anchorformer.ego import Carried
from hdst_tracker_ros.anchorformer.memory import SHARE, first_state
from hdst_tracker_ros.anchorformer.target import Sighting, Target
from hdst_tracker_ros.anchorformer.window import Window
from hdst_tracker_ros.config import InferenceConfig
from hdst_tracker_ros.inference.network import Network
from hdst_tracker_ros.motion.field import as_complex

SHORTEST_STEP, LONGEST_STEP, LONGEST_UNSEEN = 1 / 120, 0.6, 2.0
FARTHEST = 60.0
"""Seconds and units. The temporal network is told of nothing beyond what it was trained on."""
_NO_HINT, _POINTING = np.zeros((1, 6), np.float32), np.array([[0, 0, 0, 0, 0, 1]], np.float32)


class Anchors(NamedTuple):
    """The backbone's outputs for a window, each with a leading axis of 1."""

    window: Window
    boxes: np.ndarray
    cues: np.ndarray
    looks: np.ndarray
    patches: np.ndarray

    @property
    def places(self) -> np.ndarray:
        """Their centres in the image."""
        return self.window.centre + self.window.axis * as_complex(self.boxes[0, :, :2])


class Anchor(NamedTuple):
    among: Anchors
    row: int

    @classmethod
    def best_of(cls, anchors: Anchors) -> Anchor:
        return cls(anchors, int(anchors.cues[0, :, 0].argmax()))

    @property
    def look(self) -> np.ndarray:
        return self.among.looks[0, self.row]

    @property
    def patch(self) -> np.ndarray:
        return self.among.patches[0, self.row]

    @property
    def sighting(self) -> Sighting:
        window = self.among.window
        return Sighting.at(*window.outside(*self.among.boxes[0, self.row].tolist()), window.roll)


class Networks:
    def __init__(self, folder: Path, inference: InferenceConfig) -> None:
        self.architecture = Architecture.load(folder)
        self._backbone, self._temporal = (
            Network(folder / f"{name}.onnx", inference) for name in ("backbone", "temporal")
        )
        self._templates = self._blank = np.zeros((1, 2, *self.architecture.patch_shape), np.float32)
        self._state: dict[str, np.ndarray] = {}
        self._window = Window(0j, 1)

    def describe(self, image: np.ndarray, target: Sighting) -> Anchor:
        """The anchor that has just the target's box."""
        box = target.window.inside(target.centre, target.width, target.height)
        return Anchor(self._propose(image, target.window, self._blank, np.array([[*box, 1, 0]], np.float32)), 0)

    def remember(self, first: Anchor, latest: Anchor) -> None:
        """Forget all but these two."""
        self._window, self._templates = latest.among.window, np.stack([first.patch, latest.patch])[None]
        looks = np.stack([first.look, latest.look])[None]
        self._state = first_state(self.architecture, latest.among.boxes[:, latest.row], looks, self._templates)

    def look(self, image: np.ndarray, window: Window, templates: np.ndarray | None = None) -> Anchors:
        """For the remembered templates, or for others."""
        return self._propose(image, window, self._templates if templates is None else templates, _NO_HINT)

    def outline(self, image: np.ndarray, window: Window) -> Anchors:
        """Anchors on whatever object is at the window's centre."""
        return self._propose(image, window, self._blank, _POINTING)

    def judge(self, anchors: Anchors, prior: Target, carried: Carried, dt: float) -> tuple[Sighting, Anchor]:
        """Run the temporal modules, once a frame. Gives the consensus, and the anchor with most say in it."""
        window, last, belief = anchors.window, self._window, prior.belief
        unit, axis = window.unit, window.axis
        turn = carried.turn * last.axis / axis
        motion = {
            "turn": (turn.real, -turn.imag, turn.imag, turn.real),
            "move": _pair((carried(last.centre) - window.centre) / axis),
            "prior": window.inside(belief.centre, belief.width, belief.height),
            "velocity": _pair(belief.velocity / axis),
            "shift": _pair(carried.shift / axis),
            "spread": (min(carried.spread / unit, 1.0),),
            "gyro": (carried.by_gyro,),
            "dt": (min(max(dt, SHORTEST_STEP), LONGEST_STEP),),
            "unseen": (min(prior.unseen, LONGEST_UNSEEN),),
        }
        values = np.array(
            [[min(max(value, -FARTHEST), FARTHEST) for name in MOTION for value in motion[name]]], np.float32
        )
        answer, self._templates, *state = self._temporal(motion=values, **anchors._asdict(), **self._state)
        self._state, self._window = dict(zip(self._state, state, strict=True)), window
        *box, across, down, sx, sy, sw, sh, confidence = answer[0].tolist()
        centre, w, h = window.outside(*box)
        sigmas, confidence = (sx * unit, sy * unit, sw * w, sh * h), confidence * math.isfinite(abs(centre) + w + h)
        leader = Anchor(anchors, int(self._state["last"][0, :, SHARE].argmax()))
        return Sighting(centre, w, h, complex(across, down) * axis, sigmas, confidence, window.roll), leader

    def _propose(self, image: np.ndarray, window: Window, templates: np.ndarray, hint: np.ndarray) -> Anchors:
        pixels = window.cut(image, self.architecture.window, self.architecture.span)[None]
        return Anchors(window, *self._backbone(window=pixels, templates=templates, hint=hint))


def _pair(point: complex) -> tuple[float, float]:
    return point.real, point.imag
