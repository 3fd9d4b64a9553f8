"""What stands still in the rendered scene: an avenue along x under a railway bridge, a square, houses and trees."""

from __future__ import annotations

from functools import cached_property

import cv2
import numpy as np

from hdst_tracker_ros.simulation.solids import TO_SUN, Solid, block, fixed_point

SIDE = 160.0
"""Metres. The ground is a square about the origin, and repeats beyond it."""
TEXELS = 2048
LANES = (-5.25, -1.75, 1.75, 5.25)
PAVEMENTS = (-8.6, 8.6)
SQUARE = (-34.0, 10.0, 8.0, 30.0)
"""West, south, east and north edges, as for CAR_PARK."""
CAR_PARK = (-26.0, -23.0, 7.0, -13.0)
BAYS = np.column_stack([np.arange(-24.0, 6.0, 3.0), np.full(10, -16.2)])
BRIDGE_X, BRIDGE_WIDTH, BRIDGE_HEIGHT = 17.0, 5.0, 5.5
CROWN_HEIGHT = 5.0


class Town:
    """`structures` and `trees` hide what is behind them. A tree is x, y and its crown's radius."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        rng = np.random.default_rng([seed, 1])
        sites = [(x, y) for x in (-62, -45, 33, 50, 67) for y in (-22, 23)] + [(x, 43) for x in range(-62, 70, 19)]
        sites = [site for site in sites if abs(site[0] - BRIDGE_X) > 10]
        self.structures = [_house(rng, site) for site in sites] + [_bridge(y) for y in range(70, -80, -20)]

        scattered = rng.uniform(-SIDE / 2, SIDE / 2, (260, 2))
        clear = (np.abs(scattered[:, 1]) > 13) & (np.abs(scattered[:, 0] - BRIDGE_X) > 7)
        clear &= np.abs(scattered[:, None] - np.array(sites)).max(axis=2).min(axis=1) > 8.5
        for west, south, east, north in (SQUARE, CAR_PARK):
            clear &= ((scattered < (west - 2, south - 3)) | (scattered > (east + 2, north + 2))).any(axis=1)
        planted = np.array([(-52, -11), (-33, -11.5), (-20, 12), (-5, 21), (31, -11), (44, 11.5), (58, -11)])
        places = np.vstack([scattered[clear], planted + rng.normal(0, 0.4, planted.shape)])
        self.trees = np.column_stack([places, rng.uniform(2.0, 3.4, len(places))])

    @cached_property
    def crowns(self) -> list[np.ndarray]:
        """A few BGRA pictures of a tree from above."""
        rng = np.random.default_rng([self._seed, 2])
        return [_crown(rng) for _ in range(6)]

    @cached_property
    def ground(self) -> np.ndarray:
        """The ground from above. `texels` says where a point of it is."""
        rng = np.random.default_rng([self._seed, 3])
        dryness = (_noise(rng, 512, (6, 14, 40)) * 0.3 + 0.4).clip(0, 1)[..., None]
        grass = (1 - dryness) * (62, 122, 84) + dryness * (92, 152, 146)
        ground = cv2.resize(grass.astype(np.uint8), (TEXELS, TEXELS))
        _pave(ground, rng)

        shade = np.full((TEXELS, TEXELS), 128, np.uint8)
        for solid in self.structures:
            cv2.fillConvexPoly(shade, cv2.convexHull(fixed_point(texels(solid.shadow()[:, :2]))), (80,), cv2.LINE_8, 4)
        for x, y, radius in self.trees:
            centre = texels(np.array([x, y]) - TO_SUN[:2] / TO_SUN[2] * CROWN_HEIGHT)
            cv2.circle(shade, centre.astype(int).tolist(), int(radius * 0.9 * TEXELS / SIDE), (84,), -1)
        grain = (128 + 4.5 * _noise(rng, TEXELS // 2, (24, 90, 250, 700))).astype(np.uint8)
        light = cv2.multiply(cv2.blur(shade, (5, 5)), cv2.resize(grain, (TEXELS, TEXELS)), scale=1 / 128)
        return cv2.multiply(ground, cv2.cvtColor(light, cv2.COLOR_GRAY2BGR), scale=1 / 128)


def texels(metres: np.ndarray) -> np.ndarray:
    return (metres / SIDE + 0.5) * TEXELS


def _noise(rng: np.random.Generator, side: int, scales: tuple[int, ...]) -> np.ndarray:
    layers = (rng.standard_normal((cells, cells), dtype=np.float32) for cells in scales)
    return np.sum([cv2.resize(layer, (side, side), interpolation=cv2.INTER_CUBIC) for layer in layers], axis=0)


def _pave(ground: np.ndarray, rng: np.random.Generator) -> None:
    def fill(west: float, south: float, east: float, north: float, colour: tuple[float, ...]) -> None:
        (left, top), (right, bottom) = texels(np.array([[west, south], [east, north]])).astype(int).tolist()
        cv2.rectangle(ground, (left, top), (right, bottom), colour, -1)

    def tile(west: float, south: float, east: float, north: float, side: float, colour: tuple[int, ...]) -> None:
        fill(west, south, east, north, tuple(0.88 * channel for channel in colour))
        for x in np.arange(west, east - 0.1, side):
            for y in np.arange(south, north - 0.1, side):
                tone = rng.uniform(0.94, 1.05)
                fill(x + 0.1, y + 0.1, x + side - 0.1, y + side - 0.1, tuple(tone * channel for channel in colour))

    edge, asphalt, white = SIDE / 2, (88, 84, 82), (215, 218, 218)
    tile(*SQUARE, 2.0, (160, 182, 198))
    fill(*CAR_PARK, (104, 101, 100))
    fill(CAR_PARK[2], -23, CAR_PARK[2] + 4.5, -7, (104, 101, 100))
    for x, y in np.vstack([BAYS, BAYS[-1] + (3, 0)]):
        fill(x - 1.55, y - 2.5, x - 1.45, y + 2.5, white)
    for south in (-10.2, 7.0):
        tile(-edge, south, edge, south + 3.2, 1.6, (168, 172, 174))
    fill(-edge, -7, edge, 7, asphalt)
    for x, y, length, tone in rng.uniform((-edge, -6.5, 1, 0.88), (edge, 5, 6, 1.12), (26, 4)):
        fill(x, y, x + length, y + 1.4, tuple(tone * channel for channel in asphalt))
    for y, colour in ((-6.75, white), (6.65, white), (-0.22, (70, 185, 220)), (0.12, (70, 185, 220))):
        fill(-edge, y, edge, y + 0.1, colour)
    for x in np.arange(-edge, edge, 8.0):
        for y in (-3.55, 3.45):
            fill(x, y, x + 3, y + 0.1, white)
    fill(-15, -6.6, -9, 6.6, asphalt)
    for y in np.arange(-6.2, 6.2, 1.08):
        fill(-14, y, -10, y + 0.5, white)


def _house(rng: np.random.Generator, site: tuple[int, int]) -> Solid:
    length, width, eaves = rng.uniform((9, 7, 3), (13, 10, 6)).tolist()
    tiles = np.array([(70, 92, 172), (105, 98, 96), (78, 108, 150)][rng.integers(3)]) * rng.uniform(0.85, 1.15)
    parts = [block(site, (length, width), (0, eaves), rng.uniform(205, 235) + np.array([-15, 0, 10]))]
    # Courses of tiles, each a little lighter or darker.
    for low in np.arange(0, 1, 0.2):
        sizes = [(length + 0.8 - (width + 0.5) * t * 0.7, width + 0.8 - (width + 0.5) * t) for t in (low, low + 0.2)]
        heights = (eaves + 2.6 * low, eaves + 2.6 * (low + 0.2))
        parts.append(block(site, sizes[0], heights, tiles * rng.uniform(0.94, 1.06), top_size=sizes[1]))
    parts.append(block((site[0] + 1.5, site[1] - 1), (0.7, 0.7), (eaves + 2, eaves + 3.2), (150, 155, 170), (50,) * 3))
    return Solid.join(parts)


def _bridge(y: float) -> Solid:
    """One span, so that each is small enough to be culled alone."""
    deck = BRIDGE_HEIGHT
    parts = [block((BRIDGE_X, y), (BRIDGE_WIDTH, 20), (deck - 0.8, deck), (170, 175, 178), (186, 192, 195))]
    parts.append(block((BRIDGE_X, y), (BRIDGE_WIDTH - 1.2, 20), (deck, deck), (112, 122, 130)))
    parts += [block((BRIDGE_X, y + d), (2.4, 0.2), (deck, deck), (70, 84, 102)) for d in np.arange(-9.5, 10)]
    parts += [block((BRIDGE_X + d, y), (0.06, 20), (deck, deck), (196, 194, 190)) for d in (-0.72, 0.72)]
    return Solid.join(parts)


def _crown(rng: np.random.Generator) -> np.ndarray:
    crown = np.zeros((96, 96, 4), np.uint8)
    leaf = rng.uniform((36, 98, 48), (58, 128, 92))
    for height in np.linspace(0, 1, 260):
        angle, reach = rng.uniform(0, 2 * np.pi), 39 * np.sqrt(1 - height) * rng.uniform(0.75, 1)
        x, y = reach * np.cos(angle), reach * np.sin(angle)
        light = (0.6 + 0.5 * height + (y - x) / 220) * rng.uniform(0.82, 1.18)
        cv2.circle(crown, (int(48 + x), int(48 + y)), int(rng.integers(3, 9)), (*(leaf * light).tolist(), 255), -1)
    return cv2.GaussianBlur(crown, (3, 3), 0.7)
