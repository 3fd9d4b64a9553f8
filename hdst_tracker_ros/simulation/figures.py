"""Vehicles and people, each with a look of its own. A figure stands at the origin and faces along x."""

from __future__ import annotations

import colorsys

import cv2
import numpy as np

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.simulation.solids import Solid, block, paint

CLASSES = {"pedestrian": 1, "car": 4, "van": 5, "truck": 6, "bus": 9}
"""VisDrone's numbers."""

_GLASS, _TYRE = (62, 48, 38), (24, 24, 24)


def figure(identity: int, kind: str) -> Solid:
    """The same `identity` and `kind` always give the same shape and colours."""
    if kind not in CLASSES:
        raise InputError(f"the kind of object must be one of {', '.join(CLASSES)}, not '{kind}'")
    rng = np.random.default_rng([identity, CLASSES[kind]])
    return Solid.join(_person(rng) if kind == "pedestrian" else _vehicle(rng, kind))


def draw_object(
    identity: int, size: int, kind: str | None = None, heading: float = 0.6, elevation: float = 0.9
) -> np.ndarray:
    """One object alone, as a BGRA image that fits it tightly and whose longer side is `size` pixels.

    `heading` turns it on the ground, and `elevation` is the camera's angle above the ground, both in radians.
    Without a `kind`, the identity chooses one. Colours are already multiplied by alpha, so that
    `bgr + background * (1 - alpha / 255)` pastes it.
    """
    if size < 1:
        raise InputError(f"an object's size must be at least 1 pixel, not {size}")
    kind = kind or str(np.random.default_rng(identity).choice(list(CLASSES), p=[0.45, 0.35, 0.1, 0.06, 0.04]))
    solid = figure(identity, kind).placed(np.zeros(2), heading)
    cosine, sine = np.cos(elevation), np.sin(elevation)
    pixels = solid.faces @ np.array([[1, 0], [0, -sine], [0, -cosine]])
    pixels -= pixels.min(axis=(0, 1))
    extent = pixels.max(axis=(0, 1))
    width, height = np.maximum(np.rint(extent / extent.max() * size), 1).astype(int).tolist()
    large = np.zeros((3 * height, 3 * width, 4), np.uint8)
    paint(large, solid, pixels / extent * (3 * width - 1, 3 * height - 1), np.array([0, -cosine, sine]), smooth=False)
    return cv2.resize(large, (width, height), interpolation=cv2.INTER_AREA)


def _colour(rng: np.random.Generator, grey_share: float) -> np.ndarray:
    grey = rng.random() < grey_share
    saturation, value = (rng.uniform(0, 0.1), rng.uniform(0.15, 1)) if grey else rng.uniform(0.4, (0.8, 0.9))
    return np.array(colorsys.hsv_to_rgb(rng.random(), saturation, value))[::-1] * 255


def _person(rng: np.random.Generator) -> list[Solid]:
    tall, wide = rng.uniform(1.6, 1.95), rng.uniform(0.5, 0.62)
    shirt, trousers = _colour(rng, 0.25), _colour(rng, 0.6) * 0.6
    skin = np.array([140, 175, 230]) * rng.uniform(0.4, 1)
    hair = _colour(rng, 0.3) if rng.random() < 0.25 else np.array([45, 70, 100]) * rng.uniform(0.2, 1.4)
    sleeves = skin if rng.random() < 0.4 else shirt * 0.85
    parts = [block((0.12 * side, 0.13 * side), (0.2, 0.18), (0, 0.5 * tall), trousers) for side in (-1, 1)]
    parts += [block((0, side * wide / 2), (0.15, 0.13), (0.45 * tall, 0.8 * tall), sleeves) for side in (-1, 1)]
    parts.append(block((0, 0), (0.34, wide - 0.1), (0.48 * tall, 0.83 * tall), shirt))
    if rng.random() < 0.35:
        parts.append(block((-0.24, 0), (0.18, 0.32), (0.6 * tall, 0.82 * tall), _colour(rng, 0.3)))
    parts.append(block((0, 0), (0.22, 0.2), (0.85 * tall, tall), skin, hair))
    return parts


def _vehicle(rng: np.random.Generator, kind: str) -> list[Solid]:
    body = _colour(rng, 0.4 if kind in ("car", "van") else 0.1)
    roof = _colour(rng, 0.8) if rng.random() < 0.25 else body
    length = {"car": 4.3, "van": 5.2, "truck": 7.0, "bus": 9.5}[kind] * rng.uniform(0.9, 1.1)
    width = (1.8 if kind in ("car", "van") else 2.4) * rng.uniform(0.96, 1.06)
    waist = {"car": 0.85, "van": 1.15, "truck": 1.3, "bus": 1.6}[kind]
    parts = [block((end * length * 0.31, 0), (0.7, width + 0.04), (0, 0.6), _TYRE) for end in (-1, 1)]
    parts.append(block((0, 0), (length, width), (0.3, waist), body, top_size=(length - 0.15, width - 0.1)))
    for end, lamp in ((1, (225, 245, 250)), (-1, (30, 30, 190))):
        centres = [(end * (length / 2 - 0.17), side * width * 0.33) for side in (-1, 1)]
        parts += [block(centre, (0.14, 0.3), (waist, waist), lamp) for centre in centres]

    if kind == "truck":
        cab = block((length * 0.38, 0), (length * 0.2, width - 0.2), (waist, 2.2), _GLASS, body, (1.0, width - 0.4))
        middle, top, height = -length * 0.12, (length * 0.74, width), 3.0
        parts += [cab, block((middle, 0), top, (waist, height), _colour(rng, 0.6))]
    else:
        share, slope, rise = {"car": (0.6, 1.1, 0.55), "van": (0.78, 0.6, 0.7), "bus": (0.97, 0.2, 1.2)}[kind]
        cabin = length * share * (rng.uniform(0.9, 1.15) if kind == "car" else 1)
        middle, top, height = -(length - cabin) * rng.uniform(0.15, 0.4), (cabin - slope, width - 0.45), waist + rise
        parts.append(block((middle, 0), (cabin, width - 0.15), (waist, height), _GLASS, roof, top))
    if kind == "bus" or rng.random() < 0.5:
        fitting = (top[0] * rng.uniform(0.25, 0.6), top[1] * rng.uniform(0.3, 0.7))
        colour = _GLASS if kind == "car" else _colour(rng, 0.6)
        parts.append(block((middle + top[0] * rng.uniform(-0.15, 0.15), 0), fitting, (height, height + 0.03), colour))
    return parts
