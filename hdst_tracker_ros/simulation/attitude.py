"""How a virtual camera turns. Rotations are R_rest_from_camera: optical frames, now and at rest."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.io.table import read_table
from hdst_tracker_ros.simulation.limits import check_range

Attitude = Callable[[np.ndarray], np.ndarray]
"""From (n,) seconds to (n, 3, 3) rotations."""

PULL = 2.0
"""A shaken view returns toward the scene at this many times its angle, each second."""
_LAYOUT, _HEADER = "t x y z qx qy qz qw", r"t\w* \w*x \w*y \w*z q_?x q_?y q_?z q_?w"


def generated_rotations(times: np.ndarray, seed: int = 0, vigour: float = 1.0) -> np.ndarray:
    """(n, 3, 3) R_rest_from_camera at (n,) seconds: a smooth sway with gusts, the same at any frame rate.

    At `vigour` 1 the camera turns at about 0.3 rad/s and strays about 0.1 rad, like a drone without a gimbal in a
    breeze. Both grow in proportion; 0 is still, and 4 is aerobatic.
    """
    check_range("vigour", vigour, 0, 100)
    rng = np.random.default_rng(seed)
    times = np.asarray(times, dtype=np.float64).reshape(-1, 1, 1)
    speeds = 2 * np.pi * np.geomspace(0.12, 3.0, 9) * rng.uniform(0.8, 1.25, (3, 9))
    amplitudes = 0.11 / np.hypot(speeds, 2.0) / np.sqrt(1 + (speeds / 9) ** 2)
    waves = amplitudes * np.sin(speeds * times + rng.uniform(0, 2 * np.pi, (3, 9)))
    gusts = 1 + 0.6 * np.sin(rng.uniform(0.5, 1.1, 9) * times + rng.uniform(0, 2 * np.pi, 9))
    return Rotation.from_rotvec(vigour * (waves * gusts).sum(axis=2)).as_matrix()


def recorded_attitude(path: str | Path, seconds: float) -> Attitude:
    """Shake a camera for `seconds` with a real flight: rows of t, x, y, z and an xyzw quaternion.

    The body's turn rates become the camera's rates about its own x, y and z, less PULL times the angle that it has
    strayed. A flight that is too short repeats.
    """
    stamps, body = _read_flight(Path(path))
    periods = np.diff(stamps)
    turns = (body[:-1].inv() * body[1:]).as_rotvec()
    times, rotations = [0.0], [Rotation.identity()]
    while times[-1] <= seconds + 1:
        step = (len(times) - 1) % len(periods)
        pull = min(PULL * periods[step], 1) * rotations[-1].as_rotvec()
        rotations.append(rotations[-1] * Rotation.from_rotvec(turns[step] - pull))
        times.append(times[-1] + periods[step])
    between = Slerp(times, Rotation.from_quat([rotation.as_quat() for rotation in rotations]))
    return lambda when: between(np.clip(when, 0, times[-1])).as_matrix()


def turn_rates(attitude: Attitude, times: np.ndarray, period: float) -> np.ndarray:
    """(n, 3) rad/s about the camera's own axes, averaged over `period` seconds around each time."""
    earlier, later = attitude(times - period / 2), attitude(times + period / 2)
    return Rotation.from_matrix(earlier.transpose(0, 2, 1) @ later).as_rotvec() / period


def _read_flight(path: Path) -> tuple[np.ndarray, Rotation]:
    rows = np.array(read_table(path, _LAYOUT, _HEADER, _row)).reshape(-1, 8)
    if len(rows) < 2:
        raise InputError(f"{path} must have two or more rows of {_LAYOUT}")
    if not np.allclose(np.linalg.norm(rows[:, 4:], axis=1), 1, atol=0.01):
        raise InputError(f"the last four columns of {path} are not unit quaternions")
    if np.diff(rows[:, 0]).min() <= 0 or not 1e-4 <= np.median(np.diff(rows[:, 0])) <= 0.5:
        raise InputError(f"the times in {path} must be seconds that increase, by 0.0001 to 0.5 a row")
    return rows[:, 0], Rotation.from_quat(rows[:, 4:])


def _row(numbers: list[float]) -> list[float]:
    if len(numbers) != 8 or not np.isfinite(numbers).all():
        raise ValueError("not eight finite numbers")
    return numbers
