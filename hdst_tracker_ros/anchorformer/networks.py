"""The two networks of a model, and the memory that they carry from frame to frame."""

from __future__ import annotations

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hdst_tracker_ros.anchorformer.architecture import MOTION, Architecture
from hdst_tracker_ros.anchorformer.ego import Carried
from hdst_tracker_ros.anchorformer.memory import first_state
from hdst_tracker_ros.anchorformer.search import LONGEST_UNSEEN
from hdst_tracker_ros.anchorformer.target import Sighting, Target
from hdst_tracker_ros.anchorformer.window import Window
from hdst_tracker_ros.config import InferenceConfig
from hdst_tracker_ros.inference.network import Network

SHORTEST_STEP, LONGEST_STEP = 1 / 120, 0.6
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
    def best_odds(self) -> float:
        return float(self.cues[0, :, 0].max())

    @property
    def best(self) -> tuple[complex, float, float]:
        """The centre and size of the anchor that scores most, in pixels."""
        return self.window.outside(*self.boxes[0, self.cues[0, :, 0].argmax()].tolist())


class Networks:
    def __init__(self, folder: Path, inference: InferenceConfig) -> None:
        self.architecture = Architecture.load(folder)
        self._backbone, self._temporal = (
            Network(folder / f"{name}.onnx", inference) for name in ("backbone", "temporal")
        )
        self._templates = self._blank = np.zeros((1, 2, *self.architecture.patch_shape), np.float32)
        self._state: dict[str, np.ndarray] = {}
        self._window = Window(0j, 1)

    def remember(self, image: np.ndarray, target: Sighting) -> None:
        """Forget everything, and take the target's box as the first template."""
        self._window = window = target.window
        box = window.inside(window.centre, target.width, target.height)
        anchors = self._propose(image, window, self._blank, np.array([[*box, 1, 0]], np.float32))
        self._templates = anchors.patches[:, [0, 0]]
        self._state = first_state(self.architecture, np.array([box]), anchors.looks[:, 0], anchors.patches[:, 0])

    def look(self, image: np.ndarray, window: Window) -> Anchors:
        return self._propose(image, window, self._templates, _NO_HINT)

    def outline(self, image: np.ndarray, window: Window) -> Anchors:
        """Anchors on whatever object is at the window's centre."""
        return self._propose(image, window, self._blank, _POINTING)

    def judge(self, anchors: Anchors, prior: Target, carried: Carried, dt: float) -> Sighting:
        """Run the temporal modules, once a frame."""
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
        return Sighting(centre, w, h, complex(across, down) * axis, sigmas, confidence, window.roll)

    def _propose(self, image: np.ndarray, window: Window, templates: np.ndarray, hint: np.ndarray) -> Anchors:
        pixels = window.cut(image, self.architecture.window, self.architecture.span)[None]
        return Anchors(window, *self._backbone(window=pixels, templates=templates, hint=hint))


def _pair(point: complex) -> tuple[float, float]:
    return point.real, point.imag
