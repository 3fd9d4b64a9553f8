from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from hdst_tracker_ros.boxes import centres
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.events import SECOND, ImuEvent, OdometryEvent
from hdst_tracker_ros.motion.camera import Camera
from hdst_tracker_ros.motion.geometry import predict, with_bearings, with_ground_points
from hdst_tracker_ros.motion.gyro import Gyro
from hdst_tracker_ros.motion.poses import Pose, PoseBuffer
from hdst_tracker_ros.simulation.flight import CAMERA_IN_BODY, R_BODY_FROM_CAMERA, START, generate
from hdst_tracker_ros.tracks import Tracks

CAMERA = Camera.pinhole((640, 480), 500)
LEVEL = Pose(np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]]), np.array([0.0, 0, 3]))
"""Three metres up, looking along x at the horizon."""
UPRIGHT = np.array([0.0, 0, 0, 1])


def tracks_of(boxes, time=0.0, **fields):
    boxes = np.array(boxes, dtype=float).reshape(-1, 4)
    ones, still = np.ones(len(boxes)), np.zeros((len(boxes), 2))
    plain = Tracks(
        time, np.arange(len(boxes)), ones, ones, boxes, still, still, boxes * 0 + 1, ones, ones > 0, ones[:0]
    )
    return replace(plain, **fields)


@pytest.fixture(scope="module")
def flown():
    flight = generate(seed=1, seconds=3, vigour=2)
    poses, gyro = PoseBuffer(), Gyro(flight.imu.R_camera_from_imu, bias=flight.imu.bias)
    for event in flight.events(with_images=False):
        if isinstance(event, OdometryEvent):
            poses.add((event.stamp - START) / SECOND, event.translation, event.rotation)
        elif isinstance(event, ImuEvent):
            gyro.add((event.stamp - START) / SECOND, event.angular_velocity)
    return flight, poses, gyro


def test_bearings_and_ground_points_find_the_simulated_objects(flown):
    flight, poses, _ = flown
    for frame in range(2, 90, 9):
        time, rows = flight.times[frame - 1], flight.truth[:, 0] == frame
        pose = poses.at(time) @ Pose(R_BODY_FROM_CAMERA, CAMERA_IN_BODY)
        tracks = with_bearings(tracks_of(flight.truth[rows, 2:6]), flight.camera)
        errors = with_ground_points(tracks, flight.camera, pose).ground_points - flight.ground_points[rows]
        assert np.median(np.linalg.norm(errors, axis=1)) < 0.5
        assert np.abs(errors).max() < 2
        when = np.array([time])
        sight = (flight.ground_points[rows] + (0, 0, 0.8) - flight.position(when)) @ flight.attitude(when)[0]
        np.testing.assert_allclose(tracks.bearings, sight / np.linalg.norm(sight, axis=1, keepdims=True), atol=0.02)


def test_from_the_side_an_object_stands_on_its_boxs_lower_edge_even_upside_down():
    person = [310, 240 + 500 * 1.2 / 30, 20, 500 * 1.8 / 30]
    inverted = Pose(LEVEL.rotation @ np.diag([-1, -1, 1]), LEVEL.translation)
    for box, pose in ((person, LEVEL), ([310, 480 - person[1] - person[3], *person[2:]], inverted)):
        np.testing.assert_allclose(
            with_ground_points(tracks_of(box), CAMERA, pose).ground_points, [[30, 0, 0]], atol=0.1
        )


def test_from_above_it_stands_under_the_centre():
    nadir = Pose(np.diag([1.0, -1, -1]), np.array([5.0, 6, 20]))
    points = with_ground_points(tracks_of([300, 200, 40, 80]), CAMERA, nadir, ground_height=2).ground_points
    np.testing.assert_allclose(points, [[5, 6, 2]], atol=1e-6)


def test_no_ground_point_in_the_sky_at_the_horizon_or_from_below_the_ground():
    tracks = tracks_of([[300, 50, 10, 10], [300, 238, 10, 10], [300, 400, 10, 10]])
    assert np.isnan(with_ground_points(tracks, CAMERA, LEVEL).ground_points).all(axis=1).tolist() == [True, True, False]
    assert np.isnan(with_ground_points(tracks, CAMERA, LEVEL, ground_height=4).ground_points).all()


def test_no_tracks_give_empty_arrays():
    tracks = with_ground_points(with_bearings(predict(tracks_of([]), 1.0), CAMERA), CAMERA, LEVEL)
    assert tracks.bearings.shape == tracks.ground_points.shape == (0, 3)


def test_the_gyro_predicts_better_and_the_uncertainty_covers_the_error(flown):
    flight, _, gyro = flown
    errors = {"held": [], "coasted": [], "gyro": []}
    for index in range(1, 80, 4):
        frames = [flight.truth[flight.truth[:, 0] == index + 1 + step] for step in (-1, 0, 6)]
        common = list(set.intersection(*(set(rows[:, 1]) for rows in frames)))
        last, now, later = (rows[np.isin(rows[:, 1], common), 2:6] for rows in frames)
        before, time, ahead = flight.times[[index - 1, index, index + 6]]
        tracks = tracks_of(now, time, image_velocities=(centres(now) - centres(last)) / (time - before))
        turns = gyro.turn(flight.camera, time, ahead), gyro.turn(flight.camera, before, time)
        for name, result in zip(errors, (tracks, predict(tracks, ahead), predict(tracks, ahead, *turns)), strict=True):
            miss = np.abs(centres(result.boxes) - centres(later))
            errors[name].extend(miss.max(axis=1))
            assert name == "held" or np.median(miss / result.uncertainties[:, :2]) < 3
    held, coasted, with_gyro = map(np.median, errors.values())
    assert with_gyro < coasted / 5 < held / 5


def test_prediction_moves_ages_and_widens_but_never_goes_back():
    tracks = with_bearings(tracks_of([10, 20, 30, 40], 5.0, image_velocities=np.array([[100.0, -50]])), CAMERA)
    near, far = predict(tracks, 5.1), predict(tracks, 5.3)
    np.testing.assert_allclose(near.boxes, [[20, 15, 30, 40]])
    assert (near.time, near.ages[0], near.bearings) == (5.1, pytest.approx(1.1), None)
    assert (tracks.uncertainties < near.uncertainties).all() and (near.uncertainties < far.uncertainties).all()
    assert predict(tracks, 4.0) is tracks


def test_poses_interpolate_the_short_way_round_and_extrapolate_a_little():
    poses = PoseBuffer()
    poses.add(1.0, np.zeros(3), Rotation.from_rotvec([0, 0, 3.1]).as_quat())
    poses.add(1.1, np.ones(3), -Rotation.from_rotvec([0, 0, 3.3]).as_quat())
    for time, share in ((1.0, 0), (1.025, 0.25), (1.15, 1.5)):
        expected = Pose(Rotation.from_rotvec([0, 0, 3.1 + 0.2 * share]).as_matrix(), np.full(3, share))
        difference = expected.inverse() @ poses.at(time)
        np.testing.assert_allclose(difference.rotation, np.eye(3), atol=1e-9)
        np.testing.assert_allclose(difference.translation, 0, atol=1e-9)


@pytest.mark.parametrize(("time", "cause"), [(0.0, "newer than"), (2.0, "gap of 2.00 s"), (4.0, "older than")])
def test_poses_say_why_there_is_none(time, cause):
    poses = PoseBuffer()
    poses.add(0.5, np.zeros(3), np.zeros(4))
    poses.add(0.6, np.full(3, np.nan), UPRIGHT)
    assert poses.at(0.5) is None and "No usable" in poses.problem
    for stamp in (1.0, 3.0):
        poses.add(stamp, np.zeros(3), UPRIGHT)
    assert poses.at(time) is None and cause in poses.problem
    with pytest.raises(InputError, match="unit"):
        Pose.from_quaternion(np.zeros(4))
