"""The IMU, the calibration and odometry through the pipeline, with the simulator as the oracle."""

from dataclasses import replace

import numpy as np
import pytest
import street
from scipy.spatial.transform import Rotation

from hdst_tracker_ros.boxes import centres, iou
from hdst_tracker_ros.config import Config
from hdst_tracker_ros.events import (
    SECOND,
    CameraInfoEvent,
    ImuEvent,
    OdometryEvent,
    SelectionEvent,
    StaticTransformEvent,
)
from hdst_tracker_ros.io.messages import IMU, to_events
from hdst_tracker_ros.io.sequence import by_frame
from hdst_tracker_ros.io.serialize import serialize, typestore
from hdst_tracker_ros.pipeline import Pipeline
from hdst_tracker_ros.pipeline.transforms import StaticTransforms
from hdst_tracker_ros.simulation.flight import BODY, CAMERA, START, WORLD, generate
from hdst_tracker_ros.tracks import Tracks

FRAMES = 60


@pytest.fixture(scope="module")
def flight():
    return generate(seed=1, seconds=FRAMES / 30, image_size=(640, 360), objects=15, vigour=2.0)


def fly(flight, without=(), change=lambda event: event, **values):
    said = []
    pipeline = Pipeline(Config.from_values(values), said.append)
    events = (change(event) for event in flight.events(with_images=False) if not isinstance(event, without))
    results = list(pipeline.run(events))
    assert len(results) == FRAMES and len(results[-1].tracks)
    return results, pipeline, " ".join(said)


def with_gyro(pipeline):
    return pipeline.health.counts["frames with the gyro"]


def mounting(flight):
    return Rotation.from_matrix(flight.imu.R_camera_from_imu).as_quat().tolist()


def link(parent, child, degrees_about_z, translation):
    turn = Rotation.from_euler("z", degrees_about_z, degrees=True).as_quat()
    return StaticTransformEvent(
        stamp=0, arrival=0, frame_id=parent, child_frame_id=child, translation=translation, rotation=turn
    )


def test_transforms_chain_up_and_down_the_tree():
    tree = StaticTransforms()
    for event in (
        link("body", "mast", 90, [1, 0, 0]),
        link("/mast", "eye", 0, [2, 0, 0]),
        link("body", "imu", 180, [0, 0, 3]),
    ):
        tree.add(event)
    imu_from_eye = tree.find("imu", "/eye")
    np.testing.assert_allclose(imu_from_eye.translation, [-1, -2, -3], atol=1e-9)
    np.testing.assert_allclose(imu_from_eye.rotation @ [1, 0, 0], [0, -1, 0], atol=1e-9)
    np.testing.assert_array_equal(tree.find("alone", "alone").rotation, np.eye(3))
    tree.add(link("eye", "body", 0, [0, 0, 0]))
    assert tree.find("eye", "alone") is None and tree.find("", "") is None


def test_the_mounting_comes_from_tf_static_a_parameter_or_equal_frames(flight):
    def in_the_cameras_frame(event):
        if not isinstance(event, ImuEvent):
            return event
        return replace(event, frame_id=CAMERA, angular_velocity=flight.imu.R_camera_from_imu @ event.angular_velocity)

    no_tree = (StaticTransformEvent, OdometryEvent)
    runs = fly(flight), fly(flight, no_tree, imu_rotation=mounting(flight)), fly(flight, no_tree, in_the_cameras_frame)
    for results, pipeline, said in runs:
        assert with_gyro(pipeline) == FRAMES - 1 and "gyro" not in said
        np.testing.assert_allclose(results[5].tracks.boxes, runs[0][0][5].tracks.boxes, atol=0.05)


@pytest.mark.parametrize(
    ("missing", "words"), [(StaticTransformEvent, "imu_rotation"), (CameraInfoEvent, "camera_info")]
)
def test_without_a_mounting_or_a_calibration_it_says_so_and_goes_on(flight, missing, words):
    results, pipeline, said = fly(flight, missing)
    assert "without the gyro" in said and words in said and "no ground points" in said
    assert with_gyro(pipeline) == 0 and results[-1].tracks.ground_points is None


def test_a_wrong_mounting_is_distrusted(flight):
    wrong = Rotation.from_euler("z", 180, degrees=True) * Rotation.from_quat(mounting(flight))
    _, pipeline, said = fly(flight, imu_rotation=wrong.as_quat().tolist())
    assert "gyro is distrusted" in said and with_gyro(pipeline) < FRAMES / 2


def test_the_time_offset_and_the_bias_undo_the_imus_faults(flight):
    def faulty(event):
        if not isinstance(event, ImuEvent):
            return event
        return replace(
            event, stamp=event.stamp - 2_000_000_000, angular_velocity=event.angular_velocity + (0.5, 0, -0.3)
        )

    assert "older than the image" in fly(flight, change=faulty)[2]
    mended = fly(flight, change=faulty, imu_time_offset=2.0, imu_bias=[0.5, 0.0, -0.3])[0]
    np.testing.assert_allclose(mended[5].tracks.boxes, fly(flight)[0][5].tracks.boxes, atol=0.05)


def test_an_imu_that_marks_its_gyro_as_absent_is_not_believed(flight):
    def marked(event):
        if not isinstance(event, ImuEvent):
            return event
        message = typestore().deserialize_cdr(next(serialize([event])).data, IMU)
        return to_events(IMU, replace(message, angular_velocity_covariance=np.full(9, -1.0)), event.arrival)[0]

    _, pipeline, said = fly(flight, change=marked)
    assert with_gyro(pipeline) == 0 and "marked as absent" in said


def test_use_imu_false_is_the_same_as_no_imu(flight):
    ignored, absent = fly(flight, use_imu=False), fly(flight, ImuEvent)
    assert ignored[0][-1].tracks.boxes.tolist() == absent[0][-1].tracks.boxes.tolist() and "gyro" not in ignored[2]


def test_bearings_and_ground_points_are_where_the_objects_are(flight):
    last = fly(flight)[0][-1]
    truth, places = by_frame(flight.truth, FRAMES)[-1], flight.ground_points[flight.truth[:, 0] == FRAMES]
    overlaps = iou(last.tracks.boxes[:, None], truth[None, :, 2:6])
    right, which = overlaps.max(axis=1) > 0.5, overlaps.argmax(axis=1)
    assert right.sum() >= 5 and last.ground_frame == WORLD
    assert np.median(np.linalg.norm(last.tracks.ground_points - places[which], axis=1)[right]) < 1.5
    np.testing.assert_allclose(flight.camera.pixels(last.tracks.bearings) + 0.5, centres(last.tracks.boxes), atol=1e-6)


def test_imu_rotation_places_the_camera_when_the_imu_is_the_body(flight):
    def as_mavros(event):
        return replace(event, frame_id=BODY) if isinstance(event, ImuEvent) else event

    calibrated = fly(flight, StaticTransformEvent, as_mavros, imu_rotation=mounting(flight))[0][5]
    np.testing.assert_allclose(calibrated.tracks.ground_points, fly(flight)[0][5].tracks.ground_points, atol=0.3)


@pytest.mark.parametrize(
    ("kept", "words"),
    [(lambda time: not 0.5 < time < 1.5, "older than the image"), (lambda time: time % 0.5 < 0.004, "runs at 2.0 Hz")],
    ids=["a gap", "2 Hz"],
)
def test_an_imu_that_falters_is_never_waited_for(flight, kept, words):
    said = []
    pipeline = Pipeline(Config(), said.append)
    answered = [
        len(pipeline.push(event))
        for event in flight.events(with_images=False)
        if not isinstance(event, ImuEvent) or kept((event.stamp - START) / SECOND)
    ]
    assert sum(answered) == FRAMES and with_gyro(pipeline) < FRAMES / 2 + 3 and words in " ".join(said)
    assert max(answered[len(answered) // 8 :]) == 1


def test_a_gimbal_and_a_zoom_are_named(flight):
    def steady(event):
        rates = 2 * np.sin(event.stamp / SECOND * np.array([9, 11, 7]))
        return replace(event, angular_velocity=rates) if isinstance(event, ImuEvent) else event

    def zoomed(event):
        return replace(event, k=event.k * (0.4, 0.4, 1)) if isinstance(event, CameraInfoEvent) else event

    assert "gimbal" in fly(flight, change=steady)[2]
    assert "zoom" in fly(flight, change=zoomed)[2]


def test_the_accelerometer_survives_its_message_and_may_be_absent():
    sent = [street.imu(0), replace(street.imu(1), linear_acceleration=np.array([1, -2, 9.5]))]
    absent, present = (to_events(one.type, one.data, 0)[0].linear_acceleration for one in serialize(sent))
    assert absent is None and present.tolist() == [1, -2, 9.5]


def test_the_target_is_told_the_roll_about_the_vertical_and_keeps_it_over_a_short_gap(monkeypatch):
    def rolls(gravity):
        pipeline, _ = street.start(tracker="anchorformer", target_use_flow=False)
        tracker, told = pipeline.single.tracker, []
        monkeypatch.setattr(tracker, "update", lambda _, time, roll, **more: told.append(roll) or Tracks.empty(time))
        rolling = {"angular_velocity": np.array([0, 0, 0.5]), "linear_acceleration": np.array(gravity)}
        pipeline.push(street.camera_info())
        for n in range(60):
            for event in [replace(street.imu(n), **rolling)] * (n <= 15) + [street.image(n)]:
                pipeline.push(event)
            if n == 0:
                pipeline.select(SelectionEvent(stamp=0, arrival=street.START, box=[150, 110, 20, 20]))
        return told

    forward = rolls([0, -9.8, 0])
    assert (
        forward[14] == pytest.approx(-0.5 * 15 * street.PERIOD / SECOND, abs=0.02)
        and forward[30] == forward[25] != 0 == forward[-1]
    )
    assert np.abs(rolls([0, 0, -9.8])).max() < 0.01
