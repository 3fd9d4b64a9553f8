from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.motion.bias import LARGEST, BiasFilter
from hdst_tracker_ros.motion.camera import Camera
from hdst_tracker_ros.motion.gyro import Gyro
from hdst_tracker_ros.motion.history import CAPACITY, History
from hdst_tracker_ros.simulation.attitude import generated_rotations
from hdst_tracker_ros.simulation.imu import Imu

CAMERA = Camera.pinhole((961, 541), 600)
MOUNTING = Rotation.from_rotvec([1.0, -0.6, 1.9]).as_matrix()
BIAS = (0.03, -0.02, 0.05)


def fed(times, rate=(0, 0, 0.1), **options):
    gyro = Gyro(**options)
    for time in times:
        gyro.add(time, rate)
    return gyro


def flown(gyro, imu, attitude, seconds):
    for time, rate in zip(*imu.measure(attitude, seconds, np.random.default_rng(0)), strict=True):
        gyro.add(time - imu.time_offset, rate)
    return gyro


@pytest.mark.parametrize(
    ("rate", "pixel", "shift"),
    [
        ((0.1, 0, 0), (480, 270), (0, 6)),  # The camera tilts up, so the scene goes down.
        ((0, 0.1, 0), (480, 270), (-6, 0)),  # It pans right, so the scene goes left.
        ((0, 0, 0.1), (880, 270), (0, -4)),  # It rolls clockwise, so the scene's right side rises.
    ],
)
def test_the_sign_of_each_axis(rate, pixel, shift):
    turn = fed(np.arange(0, 1, 0.01), rate).turn(CAMERA, 0.503, 0.603)
    np.testing.assert_allclose(turn(np.array([pixel]))[0] - pixel, shift, atol=0.03)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 999), st.floats(0, 0.7), st.floats(0, 0.3), st.floats(-50, 50))
def test_integrates_between_exact_stamps_through_mounting_offset_and_bias(seed, start, duration, offset):
    mounting, attitude = Rotation.random(None, seed).as_matrix(), partial(generated_rotations, seed=seed, vigour=4)
    imu = Imu(noise=0, bias=BIAS, R_camera_from_imu=mounting, time_offset=offset)
    gyro = flown(Gyro(mounting, offset, BIAS), imu, attitude, 1)
    earlier, later = attitude(np.array([start, start + duration]))
    np.testing.assert_allclose(gyro.rotation(start, start + duration), later.T @ earlier, atol=2e-4)


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        ([], "No IMU samples"),
        ([*np.arange(0, 1.02, 0.01), *np.arange(2, 3, 0.01)], "gap of 0.99 s"),
        (np.arange(0, 3, 0.5), "runs at 2.0 Hz"),
        (np.arange(0, 1.01, 0.01), "0.100 s older than the image"),
        (np.arange(5, 6, 0.01), "4.000 s newer than the image"),
    ],
)
def test_says_why_there_is_no_turn(times, cause):
    gyro = fed(times)
    assert gyro.turn(CAMERA, 1.0, 1.1) is None
    assert cause in gyro.problem


def test_extrapolates_a_little_and_is_less_sure_of_it():
    gyro = fed(np.arange(0, 1.001, 0.005))
    assert gyro.turn(CAMERA, 1, 2) is None
    measured, extrapolated = gyro.turn(CAMERA, 0.9, 0.95), gyro.turn(CAMERA, 0.97, 1.02)
    np.testing.assert_allclose(extrapolated.R_later_from_earlier, measured.R_later_from_earlier)
    assert extrapolated.sigma > measured.sigma
    assert gyro.problem == ""


def test_corrupt_and_late_samples_are_dropped():
    gyro = fed(np.arange(0, 1, 0.01))
    expected = gyro.rotation(0.9, 1.01)
    for time, rate in ((1.0, (np.nan, 0, 0)), (1.0, (1e9, 0, 0)), (np.nan, (1, 1, 1)), (0.955, (1, 1, 1))):
        gyro.add(time, rate)
    np.testing.assert_array_equal(gyro.rotation(0.9, 1.01), expected)


def test_survives_one_wild_stamp_and_a_clock_that_goes_back():
    assert fed([*np.arange(0, 0.5, 0.01), 1e6, *np.arange(0.5, 1, 0.01)]).rotation(0.4, 0.6) is not None
    assert fed([*np.arange(9, 10, 0.01), *np.arange(0, 1, 0.01)]).rotation(0.4, 0.6) is not None


def test_history_is_bounded():
    history = History()
    for time in range(5 * CAPACITY):
        history.add(time, time)
    assert CAPACITY <= len(history.times) < 2 * CAPACITY
    assert history.times == history.values


@pytest.mark.parametrize("options", [{"R_camera_from_imu": -np.eye(3)}, {"bias": (0, 1)}, {"time_offset": np.inf}])
def test_bad_settings_are_refused(options):
    with pytest.raises(InputError, match="IMU's"):
        Gyro(**options)


def learnt(believed=MOUNTING, tilt=0.5, speed=0.0, count=80, noise=0.25, vigour=0.5, spare=lambda gyro: None):
    """The bias after 12 s over flat ground, at `speed` heights a second, with a fifth of the points moving."""
    rng, times = np.random.default_rng(1), np.arange(0, 12, 1 / 30)

    def attitude(when):
        return Rotation.from_rotvec([np.pi + tilt, 0, 0]).as_matrix() @ generated_rotations(when, 1, vigour)

    gyro, rotations = flown(Gyro(believed), Imu(bias=BIAS, R_camera_from_imu=MOUNTING), attitude, 12), attitude(times)
    for start, end, earlier, later in zip(times, times[1:], rotations, rotations[1:], strict=False):
        before = rng.uniform(0, CAMERA.size, (count, 2))
        rays = CAMERA.rays(before) @ earlier.T
        after = CAMERA.pixels((rays / np.maximum(-rays[:, 2:], 0.02) - (0, speed / 30, 0)) @ later)
        after += rng.normal(0, noise, after.shape)
        after[: count // 5] += rng.normal(0, 2, (count // 5, 2))
        after[count - 1 :] = np.nan
        gyro.learn(gyro.turn(CAMERA, start, end), before, after)
        spare(gyro)
    return gyro.bias


def test_learns_the_bias_in_a_hover():
    np.testing.assert_allclose(learnt(), BIAS, atol=0.003)


def test_a_lesson_waits_for_spare_time_and_teaches_the_same_without_any(monkeypatch):
    def spare(gyro):
        before = len(studied)
        gyro.catch_up()
        in_spare_time.extend(studied[before:])

    studied, in_spare_time, update = [], [], BiasFilter.update
    monkeypatch.setattr(BiasFilter, "update", lambda *given: studied.append(update(*given)))
    bias = learnt(spare=spare)
    assert len(in_spare_time) == len(studied) > 10
    np.testing.assert_array_equal(bias, learnt())


@pytest.mark.parametrize("tilt", [0, 0.5, 1.1])
@pytest.mark.parametrize("speed", [0.1, 0.3])
def test_steady_flight_is_not_taken_for_a_bias(tilt, speed):
    assert np.linalg.norm(learnt(tilt=tilt, speed=speed) - BIAS) < 0.02


def test_noisy_boxes_teach_only_the_turn_about_the_line_of_sight():
    in_camera = MOUNTING @ learnt(speed=0.05, count=50, noise=1.5)
    assert in_camera[2] == pytest.approx((MOUNTING @ BIAS)[2], abs=0.01)
    assert np.abs(in_camera[:2]).max() < 0.01


@pytest.mark.parametrize("count", [0, 1, 3])
def test_a_few_points_teach_no_tilt(count):
    assert np.abs(MOUNTING @ learnt(count=count, noise=1.5))[:2].max() < 0.01


@pytest.mark.parametrize("vigour", [0.3, 2])
def test_a_wrong_mounting_cannot_run_the_bias_away(vigour):
    bias = learnt(MOUNTING @ np.diag([1, -1, -1]), vigour=vigour)
    assert np.linalg.norm(bias) < (LARGEST if vigour < 1 else 0.01)
