"""What moves in the rendered scene."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hdst_tracker_ros.simulation.figures import figure
from hdst_tracker_ros.simulation.solids import Solid
from hdst_tracker_ros.simulation.town import BAYS, LANES, PAVEMENTS, SIDE, SQUARE

SLOTS = 11
"""Places for a vehicle in each lane, far enough apart that two buses never touch."""


@dataclass(frozen=True)
class Mover:
    """Its path is a drift along x, which wraps around the town, plus a swing on each axis."""

    kind: str
    solid: Solid
    start: np.ndarray
    speed: float = 0.0
    swing: np.ndarray | float = 0.0
    """Metres."""
    pace: np.ndarray | float = 0.0
    """Rad/s."""
    phase: np.ndarray | float = 0.0

    def path(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(n, 2) positions and (n,) headings at (n,) seconds. What stands still faces north."""
        angle = times[:, None] * self.pace + self.phase
        positions = self.start + times[:, None] * (self.speed, 0) + self.swing * np.sin(angle)
        positions[:, 0] = (positions[:, 0] + SIDE / 2) % SIDE - SIDE / 2
        velocity = np.array([self.speed, 1e-9]) + self.swing * self.pace * np.cos(angle)
        return positions, np.arctan2(velocity[:, 1], velocity[:, 0])


def populate(seed: int, objects: int) -> list[Mover]:
    """Enough vehicles and people for about `objects` to be in view. Once the lanes are full, the rest are people."""
    rng = np.random.default_rng([seed, 4])
    movers: list[Mover] = []

    def add(kind: str, start: np.ndarray, speed: float = 0.0, swing: tuple = (0, 0), pace: tuple = (0, 0)) -> None:
        solid = figure(int(rng.integers(2**31)), kind)
        movers.append(Mover(kind, solid, start, speed, np.array(swing), np.array(pace), rng.uniform(0, 2 * np.pi, 2)))

    # About half of the avenue is in view, and all of the square and the car park.
    speeds = rng.uniform(7, 12, len(LANES)) * -np.sign(LANES)
    for place in rng.permutation(SLOTS * len(LANES))[: round(objects * 0.85)]:
        lane, slot = divmod(int(place), SLOTS)
        kind = str(rng.choice(["car", "van", "truck", "bus"], p=[0.7, 0.15, 0.09, 0.06]))
        add(kind, np.array([(slot + lane * 0.37) * SIDE / SLOTS, LANES[lane]]), speeds[lane], (1.8, 0.2), (0.6, 0.4))
    in_view = len(movers) / 2
    for bay in rng.permutation(BAYS)[: objects // 8]:
        add("car", bay)
        in_view += 1
    for _ in range(round((objects - in_view) * 0.7)):
        start = np.array([rng.uniform(0, SIDE), rng.choice(PAVEMENTS) + rng.uniform(-0.7, 0.7)])
        add("pedestrian", start, rng.choice([-1, 1]) * rng.uniform(1, 1.9), (0.3, 0.4), (0.5, 0.45))
    for _ in range(round((objects - in_view) * 0.65)):
        swing = rng.uniform((5, 3), (12, 8))
        centre = rng.uniform(SQUARE[:2] + swing + 1, SQUARE[2:] - swing - 1)
        add("pedestrian", centre, 0.0, tuple(swing), tuple(rng.uniform(0.8, 1.5, 2) / swing))
    return movers
