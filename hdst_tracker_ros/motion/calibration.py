"""The gyro's mounting, time offset and bias, from an ordinary flight.

A rough answer comes from treating all image motion as rotation. Parallax bends that by degrees, so it is then
refined against each pair's rotation across its epipolar lines, weighted by how well that pair could tell.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.motion.footage import Footage, Pair
from hdst_tracker_ros.motion.gyro import LONGEST_GAP, integrate
from hdst_tracker_ros.motion.parallax import small_rotation

SEARCH = 0.5
"""Seconds either side of each likely time offset."""
FEWEST_PAIRS, MOST_PAIRS = 30, 300
LEAST_EXCITATION = 0.03
"""Rad/s by which the turn rate must vary about a second axis."""
MOST_UNEXPLAINED = 0.35
"""The share of the gyro's motion that the images may disagree with."""
WORST_ROTATION, WORST_OFFSET, WORST_BIAS = np.radians(1.0), 0.005, 0.005
"""The largest standard errors with which an answer is given."""
LARGEST_BIAS = 0.5
"""Rad/s. More is not a bias."""
LEAST_ERROR = 0.002
"""Rad/s, for one pair."""

ROTATION, OFFSET, BIAS = slice(0, 3), 3, slice(4, 7)


@dataclass(frozen=True, eq=False)
class Calibration:
    R_camera_from_imu: np.ndarray
    time_offset: float
    """Seconds added to IMU stamps to reach the camera's clock."""
    bias: np.ndarray
    """(3,) rad/s in the IMU's frame."""
    rotation_error: float
    offset_error: float
    bias_error: float
    """Standard errors about the worst axis, in radians, seconds and rad/s. They take the intrinsics as right."""
    pairs: int

    def parameters(self) -> dict[str, float | list[float]]:
        return {
            "imu_rotation": Rotation.from_matrix(self.R_camera_from_imu).as_quat().round(6).tolist(),
            "imu_time_offset": round(self.time_offset, 5),
            "imu_bias": self.bias.round(5).tolist(),
        }


def calibrate(footage: Footage) -> Calibration:
    """Raises InputError, with what to do about it, when the flight cannot tell."""
    if len(footage.pairs) < FEWEST_PAIRS:
        raise InputError(
            f"the scene could be followed between only {len(footage.pairs)} pairs of frames, and {FEWEST_PAIRS} are "
            "needed; record for longer, at 2 Hz or more, over ground with texture"
        )
    state, pairs = _rough(footage)
    for _ in range(4):
        step, covariance, misses = _refine(footage, pairs, state)
        state = state + step

    gyro_rates = footage.mean_rates(np.array([(pair.start, pair.end) for pair in pairs]) - state[OFFSET])
    motion = np.median(np.linalg.norm(gyro_rates - np.median(gyro_rates, axis=0), axis=1))
    if np.median(misses) > MOST_UNEXPLAINED * motion or not np.linalg.norm(state[BIAS]) < LARGEST_BIAS:
        raise InputError(
            "no mounting makes the images turn as the gyro does; the camera must be fixed to the IMU, without a "
            "gimbal or stabilisation, and the rates in rad/s about right-handed axes"
        )
    rotation, offset, bias = (
        float(np.sqrt(np.linalg.eigvalsh(covariance[part, part])[-1])) for part in (ROTATION, slice(3, 4), BIAS)
    )
    if rotation > WORST_ROTATION or offset > WORST_OFFSET or bias > WORST_BIAS:
        raise InputError(
            f"the motion is too poor to tell: it leaves {np.degrees(rotation):.1f} degrees, {offset * 1e3:.1f} ms and "
            f"{bias:.4f} rad/s of doubt; record for longer, and turn the drone to and fro about two or more axes"
        )
    mounting = Rotation.from_rotvec(state[ROTATION]).as_matrix()
    return Calibration(
        mounting, float(state[OFFSET] + footage.origins), state[BIAS], rotation, offset, bias, len(pairs)
    )


def _rough(footage: Footage) -> tuple[np.ndarray, list[Pair]]:
    """The offset and mounting that best align the two sensors' changes of rate, and the pairs to refine them on."""
    spans = np.array([(pair.start, pair.end) for pair in footage.pairs])
    seen = Rotation.from_matrix([_align(pair.before, pair.after) for pair in footage.pairs]).as_rotvec()
    seen /= np.diff(spans)
    offsets = np.unique(np.round(np.add.outer(footage.likely_offsets, np.arange(-SEARCH, SEARCH, 0.01)), 2))
    covers = [np.flatnonzero(footage.covers(spans - offset)) for offset in offsets]
    most = max(map(len, covers))
    if most < FEWEST_PAIRS:
        raise InputError(
            f"the IMU, which runs at {1 / np.median(np.diff(footage.imu_times)):.1f} Hz, covers only {most} pairs of "
            f"frames without a gap of {LONGEST_GAP} s, and {FEWEST_PAIRS} are needed"
        )
    trials = []
    for offset, covered in zip(offsets, covers, strict=True):
        if len(covered) >= 0.8 * most:
            gyro, camera = footage.mean_rates(spans[covered] - offset), seen[covered]
            gyro, camera = gyro - gyro.mean(axis=0), camera - camera.mean(axis=0)
            mounting = _align(camera, gyro)
            trials.append((np.linalg.norm(camera - gyro @ mounting.T, axis=1).mean(), offset, mounting, covered, gyro))
    _, offset, mounting, covered, gyro = min(trials, key=lambda trial: trial[0])

    excitation = np.linalg.svd(gyro, compute_uv=False)[1] / np.sqrt(len(gyro))
    if excitation < LEAST_EXCITATION:
        raise InputError(
            f"the motion is too poor to tell: the turn rate varies by {excitation:.3f} rad/s about its second axis, "
            f"and {LEAST_EXCITATION} is needed; turn the drone to and fro about two or more axes"
        )
    # Favour lively pairs, so that minutes on the ground do not crowd out the flight.
    liveliness = np.cumsum(np.linalg.norm(gyro, axis=1) + LEAST_EXCITATION)
    if len(covered) > MOST_PAIRS:
        covered = covered[np.unique(np.searchsorted(liveliness, np.linspace(0, liveliness[-1], MOST_PAIRS)))]
    # The bias starts at zero: the rates' mean difference would take steady travel for one.
    state = np.concatenate([Rotation.from_matrix(mounting).as_rotvec(), [offset], np.zeros(3)])
    return state, [footage.pairs[index] for index in covered]


def _refine(footage: Footage, pairs: list[Pair], state: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One robust Gauss-Newton step, its covariance, and each pair's disagreement before it in rad/s."""
    durations = np.array([[pair.end - pair.start] for pair in pairs])
    predicted = _predict(footage, pairs, state)
    slopes = [(_predict(footage, pairs, state + 1e-5 * nudge) * predicted.inv()).as_rotvec() for nudge in np.eye(7)]
    jacobians = np.stack(slopes, axis=2) / 1e-5 / durations[..., None]

    turns, whiteners = [], []
    for pair, rotation, duration in zip(pairs, predicted.as_matrix(), durations, strict=True):
        rays = pair.before @ rotation.T
        fit = small_rotation(rays, (pair.after - rays) / duration, noise=2e-4, expected=0.1)
        covariance = np.linalg.inv(fit.information + 1e-3 * np.eye(3)) + LEAST_ERROR**2 * np.eye(3)
        turns.append(fit.rotation)
        whiteners.append(np.linalg.inv(np.linalg.cholesky(covariance)))
    design = (np.array(whiteners) @ jacobians).reshape(-1, 7)
    target = np.einsum("nij,nj->ni", whiteners, turns).ravel()

    step = np.zeros(7)
    for loss in ("soft_l1", "cauchy"):
        step = least_squares(lambda x: design @ x - target, step, lambda x: design.copy(), loss=loss, f_scale=2).x
    return step, _covariance(design, design @ step - target), np.linalg.norm(turns, axis=1)


def _covariance(design: np.ndarray, errors: np.ndarray, blocks: int = 10) -> np.ndarray:
    """The fit's own covariance, plus a jackknife's over stretches of the flight, since errors last."""
    root = 1 / np.sqrt(1 + errors**2 / 4)
    design, errors = design * root[:, None], errors * root
    information = design.T @ design + 1e-6 * np.eye(7)
    parts = zip(np.array_split(design, blocks), np.array_split(errors, blocks), strict=True)
    changes = np.array([np.linalg.solve(information - rows.T @ rows, rows.T @ error) for rows, error in parts])
    return np.linalg.inv(information) + changes.T @ changes


def _predict(footage: Footage, pairs: list[Pair], state: np.ndarray) -> Rotation:
    """Each pair's R_later_from_earlier according to the gyro."""
    turns = []
    for pair in pairs:
        start, end = pair.start - state[OFFSET], pair.end - state[OFFSET]
        first, last = np.searchsorted(footage.imu_times, (start, end))
        span = slice(max(first - 1, 0), last + 1)
        turns.append(integrate(footage.imu_times[span] - start, footage.imu_rates[span] - state[BIAS], end - start).T)
    mounting = Rotation.from_rotvec(state[ROTATION])
    return mounting * Rotation.from_matrix(turns) * mounting.inv()


def _align(onto: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """The rotation that best takes (n, 3) `vectors` to `onto`. SciPy's warns of poor motion, which we report."""
    left, _, right = np.linalg.svd(onto.T @ vectors)
    return left * (1, 1, np.linalg.det(left @ right)) @ right
