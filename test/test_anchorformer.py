"""The shipped single-object tracker, through its Python class."""

import json
import shutil

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from yard import BLUE, RATE, RED, SIZE, picture, walker

from hdst_tracker_ros import AnchorFormerConfig, AnchorFormerTracker, InputError
from hdst_tracker_ros.anchorformer.architecture import folder_of
from hdst_tracker_ros.anchorformer.window import Window
from hdst_tracker_ros.boxes import iou


def locked(**parameters):
    tracker = AnchorFormerTracker(AnchorFormerConfig(**parameters))
    tracker.select(picture((walker(0), RED)), walker(0), time=0)
    return tracker


def walk(tracker, frames, scene=lambda frame: [(walker(frame), RED)], **options):
    """The state after each frame, and the last tracks."""
    states = []
    for frame in frames:
        tracks = tracker.update(picture(*scene(frame)), time=frame / RATE, **options)
        states.append(tracker.state)
    return states, tracks


@pytest.mark.parametrize("size", ["nano", "tiny", "small"])
def test_each_size_follows_a_walker_and_measures_its_speed(size):
    states, tracks = walk(locked(target_model=size), range(1, 31))
    assert set(states) == {"tracking"}
    assert iou(tracks.boxes[0], walker(30)) > 0.65
    assert tracks.velocities[0] == pytest.approx([45, 0], abs=18)
    assert tracks.ids.tolist() == [1] and tracks.seen.all() and tracks.ages[0] == pytest.approx(2)


def test_it_is_idle_until_a_target_is_chosen_and_never_reuses_an_id():
    tracker = AnchorFormerTracker()
    assert not len(tracker.update(picture(), time=0)) and tracker.state == "idle" and tracker.box is None
    image = picture((walker(0), RED))
    assert tracker.select(image, walker(0), time=1, id=7, label="person").classes.tolist() == ["person"]
    tracker.reset()
    assert tracker.state == "idle"
    assert tracker.select(image, walker(0), time=0).ids.tolist() == [8]


def test_a_vanished_target_is_predicted_then_lost_with_its_memory_frozen():
    tracker = locked()
    _, seen = walk(tracker, range(1, 16))
    templates = tracker._networks._templates.copy()
    states, predicted = walk(tracker, range(16, 22), lambda frame: [])
    assert set(states) == {"predicted"} and not predicted.seen.any() and predicted.confidences[0] < 0.5
    assert iou(predicted.boxes[0], walker(21)) > 0.4
    assert (predicted.uncertainties > seen.uncertainties).all()
    states, tracks = walk(tracker, range(22, 40), lambda frame: [])
    assert "tracking" not in states and states[-1] == "lost" and not len(tracks)
    np.testing.assert_array_equal(tracker._networks._templates, templates)


def test_it_passes_over_a_stranger_and_finds_the_target_far_away_within_fixed_work(monkeypatch):
    tracker, back = locked(), np.array([400.0, 30, 26, 60])
    walk(tracker, range(1, 16))
    stranger, windows, look = (np.array([150.0, 215, 26, 60]), BLUE), [], tracker._networks.look
    monkeypatch.setattr(tracker._networks, "look", lambda *arguments: windows.append(1) or look(*arguments))
    states, _ = walk(tracker, range(16, 46), lambda frame: [stranger])
    assert "tracking" not in states
    assert len(windows) <= 30 * (1 + tracker._networks.architecture.scouts)
    states, tracks = walk(tracker, range(46, 76), lambda frame: [stranger, (back, RED)])
    assert states[-1] == "tracking" and iou(tracks.boxes[0], back) > 0.6 and tracks.ids.tolist() == [1]


def test_detections_hasten_the_reacquisition():
    back, waits = np.array([440.0, 20, 26, 60]), []
    for detections in (None, [back + 3, [20, 250, 24, 55]]):
        tracker = locked()
        walk(tracker, range(1, 8), lambda frame: [])
        states, _ = walk(tracker, range(8, 60), lambda frame: [(back, RED)], detections=detections)
        waits.append(states.index("tracking"))
    assert waits[1] <= 5 < waits[0]


@pytest.mark.parametrize("colour, below", [(RED, 62), (BLUE, 14)], ids=["its twin passes by", "a stranger crosses it"])
def test_it_stays_on_the_target_when(colour, below):
    def scene(frame):
        return [(walker(frame), RED), (walker(50 - frame) + (0, below, 0, 0), colour)]

    _, tracks = walk(locked(), range(1, 51), scene)
    assert iou(tracks.boxes[0], walker(50)) > 0.5


@pytest.mark.parametrize("use_flow, gyro, holds", [(True, False, True), (False, True, True), (False, False, False)])
def test_flow_or_a_gyro_carries_the_window_through_a_jerk(use_flow, gyro, holds):
    tracker, jerk = locked(target_use_flow=use_flow), np.array([120.0, 0])
    walk(tracker, range(1, 10))
    box = walker(10) + (*jerk, 0, 0)
    tracker.update(picture((box, RED), pan=jerk), time=10 / RATE, turn=(lambda points: points + jerk) if gyro else None)
    assert (tracker.state == "tracking" and iou(tracker.box, box) > 0.5) == holds


def test_a_gyro_that_the_image_contradicts_is_distrusted():
    tracker = locked()
    for frame in range(1, 25):
        swing = np.array([25 * np.sin(frame), 0])
        tracker.update(picture((walker(frame), RED)), time=frame / RATE, turn=lambda points, by=swing: points + by)
    assert "gimbal" in tracker.motion.gyro_problem
    assert tracker.state == "tracking" and iou(tracker.box, walker(24)) > 0.6


def test_under_a_roll_it_gives_the_upright_box_around_the_leaning_target():
    tracker, box = locked(), walker(0)
    for frame in range(1, 16):
        lean = cv2.getRotationMatrix2D((box[:2] + box[2:] / 2).tolist(), -2.0 * frame, 1)
        image = cv2.warpAffine(picture((box, RED)), lean, SIZE, borderMode=cv2.BORDER_REFLECT)
        tracks = tracker.update(image, time=frame / RATE, roll=np.radians(2.0 * frame))
    corners = cv2.transform((box[:2] + box[2:] * [[0, 0], [0, 1], [1, 0], [1, 1]])[None], lean)[0]
    assert iou(tracks.boxes[0], np.concatenate([corners.min(axis=0), np.ptp(corners, axis=0)])) > 0.8
    with pytest.raises(InputError, match="roll"):
        tracker.update(image, time=2, roll=np.nan)


def test_a_target_that_fades_into_a_stranger_is_given_up_and_found_again():
    tracker, back = locked(), walker(30) + (110, -40, 0, 0)
    walk(tracker, range(1, 31))
    for frame in range(31, 51):
        share = min((frame - 30) / 10, 1)
        image = cv2.addWeighted(picture((walker(30), RED)), 1 - share, picture((walker(30), (60, 200, 60))), share, 0)
        tracker.update(image, time=frame / RATE)
    assert tracker.state != "tracking"
    states, tracks = walk(tracker, range(51, 66), lambda frame: [(walker(30), (60, 200, 60)), (back, RED)])
    assert states[-1] == "tracking" and iou(tracks.boxes[0], back) > 0.6


@pytest.mark.parametrize("size", ["nano", "tiny", "small"])
def test_a_covered_lens_never_becomes_the_target(size):
    tracker = locked(target_model=size)
    for frame in range(1, 120):
        tracker.update(np.zeros((*SIZE[::-1], 3), np.uint8), time=frame / RATE)
        assert tracker.state != "tracking"
    assert walk(tracker, range(120, 150), lambda frame: [(walker(0), RED)])[0][-1] == "tracking"


def test_a_twin_is_not_taken_for_a_target_that_has_left_the_image():
    def scene(frame):
        return [(walker(0) - (6 * min(frame, 50 - frame), 0, 0, 0), RED), (np.array([130.0, 220, 26, 60]), RED)]

    tracker = locked()
    walk(tracker, range(1, 21), scene)
    assert "tracking" not in walk(tracker, range(21, 30), scene)[0]
    states, tracks = walk(tracker, range(30, 46), scene)
    assert states[-1] == "tracking" and iou(tracks.boxes[0], scene(45)[0][0]) > 0.5


def test_a_model_without_scouts_as_0_2_wrote_it_still_finds_its_target(tmp_path):
    shutil.copytree(folder_of("tiny"), tmp_path, dirs_exist_ok=True)
    stored = json.loads((tmp_path / "model.json").read_text())
    stored["architecture"]["scouts"] = 0
    (tmp_path / "model.json").write_text(json.dumps(stored))
    back = walker(0) + (200, 0, 0, 0)
    states, tracks = walk(locked(target_model=str(tmp_path)), range(1, 45), lambda frame: [(back, RED)])
    assert states[-1] == "tracking" and iou(tracks.boxes[0], back) > 0.6


def test_a_point_gives_the_box_of_the_object_under_it():
    assert iou(AnchorFormerTracker().box_at(picture((walker(0), RED)), (104, 155)), walker(0)) > 0.6


@pytest.mark.parametrize(
    "box, cause",
    [
        ((500, 10, 20, 20), "outside"),
        ((-30, 10, 20, 20), "outside"),
        ((50, 50, 0, 20), "no size"),
        ((50, 50, 20, -5), "no size"),
        ((50, np.nan, 20, 20), "finite"),
        ((50, 50, 20), "four"),
    ],
)
def test_a_bad_box_is_refused_and_the_target_kept(box, cause):
    tracker = locked()
    with pytest.raises(InputError, match=cause):
        tracker.select(picture(), box, time=0)
    states, tracks = walk(tracker, range(1, 4))
    assert states[-1] == "tracking" and tracks.ids.tolist() == [1]


def test_bad_frames_and_models_are_refused_by_name(tmp_path):
    tracker = locked()
    for image, time, cause in (
        (picture(), 0, "rise"),
        (picture().astype(float), 1, "uint8"),
        (picture()[:99], 1, "size changed"),
    ):
        with pytest.raises(InputError, match=cause):
            tracker.update(image, time=time)
    with pytest.raises(InputError, match="inside"):
        tracker.box_at(picture(), (SIZE[0], 0))
    with pytest.raises(InputError, match="not a model"):
        AnchorFormerTracker(AnchorFormerConfig(target_model=str(tmp_path)))


NANO = AnchorFormerTracker(AnchorFormerConfig(target_model="nano"))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.tuples(st.floats(0, 470), st.floats(0, 310), st.floats(2, 600), st.floats(2, 600)),
    st.lists(st.tuples(st.floats(1e-6, 50), st.integers(0, 3), st.sampled_from([0, 1e3, 1e9, np.nan])), max_size=8),
)
def test_any_box_and_any_frames_give_finite_tracks(box, frames):
    images = [picture((box, RED)), picture()[..., 0], np.zeros((*SIZE[::-1], 3), np.uint8), picture()[::-1]]
    time = 0
    NANO.select(images[0], box, time=time)
    for dt, index, swing in frames:
        tracks = NANO.update(images[index], time=(time := time + dt), turn=lambda points, by=swing: points + by)
        assert np.isfinite(NANO.box).all() and (NANO.box[2:] > 0).all()
        assert len(tracks) == (NANO.state != "lost")
        assert all(np.isfinite(part).all() for part in vars(tracks).values() if part is not None)


@pytest.mark.parametrize("unit, roll", [(9.0, 1), (40.0, 1), (150.0, 1), (20.0, 0.8 + 0.6j)])
def test_a_window_puts_pixels_where_its_coordinates_say(unit, roll):
    image, window = np.zeros((800, 800), np.uint8), Window(401 + 397.5j, unit, roll)
    image[400:408, 404:412] = 255
    weights = window.cut(image, 128, 4.0)[..., 0].astype(float)
    centre = [(weights.sum(axis) @ (np.arange(128) + 0.5) / weights.sum() - 64) / 32 for axis in (0, 1)]
    assert window.outside(*centre, 0, 0)[0] == pytest.approx(408 + 404j, abs=0.6)
