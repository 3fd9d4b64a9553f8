"""The camera's motion from boxes, flow and a gyro, alone and together."""

import numpy as np
import pytest

from hdst_tracker_ros.motion.ego import EgoMotion, FlowPoints

SIZE, DT = (1280, 720), 0.1
MIDDLE = 640 + 360j


def scatter(rng, count):
    return rng.uniform(200, 1080, count) + 1j * rng.uniform(150, 570, count)


def pixels(points):
    return np.column_stack([points.real, points.imag])


def shake(rng):
    shift, twist = complex(*rng.normal(0, 25, 2)), np.exp(1j * rng.normal(0, 0.03))
    return lambda points: MIDDLE + (points - MIDDLE) * twist + shift


def as_turn(move):
    return lambda xy: pixels(move(xy[:, 0] + 1j * xy[:, 1]))


def fly(objects, gyro=None, flow=None, frames=40):
    """The error of the last frames' predictions, after the vote and before the matches are known."""
    rng, motion, errors = np.random.default_rng(0), EgoMotion(), []
    for _ in range(frames):
        move, points, corners = shake(rng), scatter(rng, objects), scatter(rng, 50)
        seen = move(points) + rng.normal(size=objects) + 1j * rng.normal(size=objects)
        matches = flow and FlowPoints(pixels(corners), pixels(flow(move)(corners)) + rng.normal(0, 0.3, (50, 2)), 0.3)
        moved = motion.begin(points, DT, SIZE, gyro and as_turn(gyro(move)), matches)
        if objects > 1:
            moved = motion.vote(np.arange(objects), np.ones(objects), seen, np.full((objects, objects), 9.0))
        errors.append(np.abs(moved.places - move(points)).mean())
        motion.settle(np.arange(objects), seen, np.ones(objects))
    return motion, np.mean(errors[frames // 2 :])


def right(move):
    return move


def scaled(factor):
    return lambda move: lambda points: points + factor * (move(points) - points)


@pytest.mark.parametrize("sensors", [{"objects": 20}, {"objects": 1, "gyro": right}, {"objects": 1, "flow": right}])
def test_any_one_source_alone_measures_a_shake(sensors):
    motion, error = fly(**sensors)
    assert error < 2.5 and motion.gyro_problem is None


def test_one_object_alone_cannot():
    assert fly(1)[1] > 15


def test_a_gyros_bias_is_absorbed():
    assert fly(1, gyro=lambda move: lambda points: move(points) + 8)[1] < 2.5


@pytest.mark.parametrize("witness", [{"objects": 20}, {"objects": 1, "flow": right}])
@pytest.mark.parametrize(("fault", "cause"), [(scaled(-1), "other axes"), (scaled(0.5), "zoom"), (scaled(8), "gimbal")])
def test_a_contradicted_gyro_is_dropped_and_the_cause_named(witness, fault, cause):
    motion, error = fly(gyro=fault, **witness)
    assert error < 2.5 and not motion.trusts_gyro and cause in motion.gyro_problem


def test_many_boxes_overrule_a_flow_that_follows_an_overlay():
    assert fly(20, flow=lambda move: lambda points: points)[1] < 2.5
