from collections import Counter
from functools import partial

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from hdst_tracker_ros.boxes import centres
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.events import DetectionsEvent, ImageEvent, ImuEvent, OdometryEvent
from hdst_tracker_ros.io.sequence import Sequence
from hdst_tracker_ros.motion.camera import Camera
from hdst_tracker_ros.simulation.attitude import generated_rotations, recorded_attitude, turn_rates
from hdst_tracker_ros.simulation.detector import Detector
from hdst_tracker_ros.simulation.exposure import expose
from hdst_tracker_ros.simulation.figures import CLASSES, draw_object
from hdst_tracker_ros.simulation.flight import generate
from hdst_tracker_ros.simulation.scene import HAZE, Scene
from hdst_tracker_ros.simulation.shaken import shake, turn_image, turn_rows

SIZE = (320, 180)


def steady(rate):
    return lambda times: Rotation.from_rotvec(np.outer(times, rate)).as_matrix()


def test_events_are_complete_in_order_and_repeatable():
    flight = generate(3, 0.5, SIZE, frame_rate=10, detector_delay=0.15)
    events, again = list(flight.events()), list(generate(3, 0.5, SIZE, frame_rate=10, detector_delay=0.15).events())
    counts = Counter(type(event).__name__.removesuffix("Event") for event in events)
    assert counts == {"CameraInfo": 1, "StaticTransform": 2, "Imu": 82, "Odometry": 22, "Image": 5, "Detections": 5}
    assert (np.diff([event.arrival for event in events]) >= 0).all()
    for event, twin in zip(events, again, strict=True):
        if isinstance(event, ImageEvent):
            np.testing.assert_array_equal(event.decode(), twin.decode())
        if isinstance(event, DetectionsEvent):
            np.testing.assert_array_equal(event.detections.boxes, twin.detections.boxes)
            assert event.arrival - event.stamp == pytest.approx(0.15e9, abs=1)
    assert not np.array_equal(flight.truth, generate(4, 0.5, SIZE, frame_rate=10).truth)


def test_the_imu_feels_gravity_along_the_worlds_up_unless_the_flight_is_only_shaken():
    events = list(generate(1, 0.2, SIZE, 0, vigour=4).events(with_images=False))
    forces = {event.stamp: event.linear_acceleration for event in events if isinstance(event, ImuEvent)}
    poses = [event for event in events if isinstance(event, OdometryEvent)][:5]
    upward = [Rotation.from_quat(pose.rotation).apply(forces[pose.stamp]) for pose in poses]
    np.testing.assert_allclose(upward, [[0, 0, 9.81]] * 5, atol=1e-9)
    shaken = shake(Sequence("bare", 30, 3, SIZE, None, None), steady((0, 0, 1))).events()
    assert {event.linear_acceleration for event in shaken if isinstance(event, ImuEvent)} == {None}


@pytest.mark.parametrize("objects", [0, 30, 100])
def test_about_as_many_objects_are_in_view_as_asked(objects):
    flight = generate(0, 10, SIZE, objects, frame_rate=2)
    assert len(flight.truth) / 20 == pytest.approx(objects, rel=0.25)
    assert len(np.unique(flight.truth[:, :2], axis=0)) == len(flight.truth)
    assert next(flight.images()).shape == (180, 320, 3)


def test_true_boxes_fit_what_is_drawn_and_hidden_objects_are_not_detected():
    flight = generate(0, 4, frame_rate=2, exposure=0, detector=Detector.perfect())
    scene = Scene(flight.camera, 0, 0)
    poses = zip(flight.times, flight.attitude(flight.times), flight.position(flight.times), strict=True)
    drawn = [cv2.absdiff(image, scene.render(*pose)).max(axis=2) > 0 for image, pose in zip(flight.images(), poses)]  # noqa: B905
    filled = np.array(
        [drawn[f - 1][max(y, 0) : y + h, max(x, 0) : x + w].mean() for f, _, x, y, w, h, *_ in flight.truth.astype(int)]
    )
    assert filled[flight.shown == 1].min() > 0.5
    assert filled[flight.shown == 0].mean() < 0.2
    assert {*map(tuple, flight.detections[:, :2])} == {*map(tuple, flight.truth[flight.shown >= 0.5, :2])}


def test_a_camera_that_looks_up_sees_only_haze():
    scene, eye = Scene(Camera.pinhole(SIZE, 200), 0, 20), np.array([0, 0, 40.0])
    assert (scene.render(0, np.eye(3), eye) == HAZE).all()
    assert not len(scene.truth(np.zeros(1), np.eye(3)[None], eye[None])[0])


def test_blur_is_centred_and_as_long_as_the_turn():
    camera, dot = Camera.pinhole((101, 101), 400), np.zeros((101, 101), np.float32)
    dot[50, 50] = 1
    streak = expose(partial(turn_image, dot, camera), camera, steady((0, 4, 0)), 0.0, 0.01)[50, 30:71]
    offsets = np.arange(-20, 21)
    assert np.average(offsets, weights=streak) == pytest.approx(0, abs=0.1)
    assert np.sqrt(12 * np.average(offsets**2, weights=streak)) == pytest.approx(16, abs=1)


@pytest.mark.parametrize("kind", CLASSES)
def test_an_identity_keeps_its_look_and_others_differ(kind):
    def look(identity, size):
        picture = draw_object(identity, size, kind)
        assert max(picture.shape[:2]) == size and picture[..., 3].mean() > 100
        return cv2.resize(picture, (6, 6), interpolation=cv2.INTER_AREA).ravel().astype(float)

    small, large = (np.array([look(identity, size) for identity in range(8)]) for size in (48, 96))
    assert np.linalg.norm(small[:, None] - large, axis=2).argmin(axis=1).tolist() == list(range(8))


def test_generated_sway_scales_with_vigour_and_ignores_the_frame_rate():
    times = np.arange(0, 30, 0.02)
    np.testing.assert_allclose(generated_rotations(times, 5)[::7], generated_rotations(times[::7], 5))
    for vigour in (0, 1, 3):
        rates = turn_rates(partial(generated_rotations, seed=5, vigour=vigour), times, 0.01)
        assert np.sqrt((rates**2).sum(axis=1).mean()) == pytest.approx(0.3 * vigour, rel=0.2)


def test_a_recorded_flight_gives_its_body_rates_less_the_pull_and_repeats(tmp_path):
    times, rate = np.arange(0, 1, 0.01), np.array([0.2, -0.4, 0.1])
    body = Rotation.from_rotvec([1, 2, 0]) * Rotation.from_rotvec(np.outer(times, rate))
    np.savetxt(tmp_path / "flight.txt", np.column_stack([times + 77, np.zeros((100, 3)), body.as_quat()]), header="t")
    when = np.array([0, 0.5, 4])
    angles = Rotation.from_matrix(recorded_attitude(tmp_path / "flight.txt", 4)(when)).as_rotvec()
    np.testing.assert_allclose(angles, np.outer(1 - np.exp(-2 * when), rate / 2), atol=1e-3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "two or more rows"),
        ("a b c", "no rows of t x y z"),
        ("t x y z qw qx qy qz\n0 0 0 0 1 0 0 0\n0.1 0 0 0 1 0 0 0", "line 1"),
        ("0 0 0 0 0 0 0 1\n1e-9 0 0 0 0 0 0 1", "seconds that increase"),
        ("0 0 0 0 0 0 0 0\n0.1 0 0 0 0 0 0 0", "unit quaternions"),
        ("0 0 0 0 0 0 0 1\n10000000 0 0 0 0 0 0 1", "seconds that increase"),
    ],
)
def test_a_bad_attitude_file_is_refused_by_cause(tmp_path, text, cause):
    (tmp_path / "flight.txt").write_text(text)
    with pytest.raises(InputError, match=cause):
        recorded_attitude(tmp_path / "flight.txt", 1)


def test_an_attitude_file_may_come_from_a_spreadsheet(tmp_path):
    rows = "0 0 0 0 0 0 0 1\n0.1 0 0 0 0.6 0 0 0.8\n"
    (tmp_path / "plain.txt").write_text(rows)
    (tmp_path / "saved.csv").write_text(f"timestamp tx ty tz qx qy qz qw\n{rows}".replace(" ", ";"), "utf-8-sig")
    plain, saved = (recorded_attitude(tmp_path / name, 1)(np.array([0.5])) for name in ("plain.txt", "saved.csv"))
    np.testing.assert_array_equal(saved, plain)


def test_shaking_moves_frames_and_boxes_together_until_the_target_leaves(tmp_path):
    image = np.zeros((180, 320, 3), np.uint8)
    image[80:100, 100:120] = 255
    for frame in range(30):
        cv2.imwrite(str(tmp_path / f"{frame}.png"), image)
    rows = np.array([[frame, 7, 100, 80, 20, 20, 1, 4] for frame in range(1, 31)], dtype=float)
    flight = shake(Sequence("square", 30, 30, SIZE, rows, rows, tmp_path), steady((0.05, 0.65, 0.1)), 10)
    frames = list(flight.images())
    assert (flight.camera.focal, flight.frame_rate, len(frames)) == (160, 10, 10)
    assert flight.truth[:, 0].tolist() == list(range(1, 9))
    np.testing.assert_array_equal(flight.detections, flight.truth)
    for frame, box in zip(frames[:7], flight.truth[:, 2:6], strict=False):
        np.testing.assert_allclose(cv2.boundingRect(np.uint8(frame[..., 0] > 140)), box, atol=1.6)
    assert (frames[-1][:, -20:] == 128).all()
    _, rates = flight.imu.measure(flight.attitude, 5, np.random.default_rng(0))
    np.testing.assert_allclose(rates.mean(axis=0), (0.07, 0.67, 0.12), atol=5e-4)
    np.testing.assert_allclose(rates.std(axis=0), 0.003, rtol=0.1)


def test_nothing_shows_from_behind():
    camera, about = Camera.pinhole(SIZE, 160), np.diag([-1.0, 1, -1])
    rows = np.array([[1, 1, 150, 80, 20, 20, 1, 1], [1, 2, np.nan, 0, 5, 5, 1, 1]])
    assert (turn_image(np.zeros((180, 320, 3), np.uint8), camera, about) == 128).all()
    assert not len(turn_rows(rows, camera, about[None]))
    np.testing.assert_allclose(centres(turn_rows(rows, camera, np.eye(3)[None])[:, 2:6]), [[160, 90]])
