"""HdstTracker with the shipped weights, on scenes small enough to follow by eye."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from hdst_tracker_ros import HdstConfig, HdstTracker, InputError
from hdst_tracker_ros.boxes import centres, iou
from hdst_tracker_ros.evaluation.mot import score
from hdst_tracker_ros.io.rows import track_rows
from hdst_tracker_ros.io.sequence import by_frame
from hdst_tracker_ros.simulation.detector import Detector
from hdst_tracker_ros.simulation.flight import generate

SIZE = (1280, 720)
PARKED = np.array([[150.0 + 130 * i, 120 + 97 * (i * 3 % 5), 30 + 3 * i, 40 - 2 * i] for i in range(8)])


def follow(frames, rate=30, tracker=None, **options):
    tracker = tracker or HdstTracker()
    return [
        tracker.update(boxes, np.full(len(boxes), 0.9), time=index / rate, image_size=SIZE, **options)
        for index, boxes in enumerate(frames)
    ]


def id_at(tracks, box):
    overlap = iou(tracks.boxes, np.asarray(box, float))
    assert len(overlap) and overlap.max() > 0.5, f"no track at {box}"
    return tracks.ids[overlap.argmax()]


def test_two_objects_that_cross_keep_their_ids():
    frames = [np.vstack([[[400 + 6 * i, 640, 40, 30], [760 - 6 * i, 644, 40, 30]], PARKED]) for i in range(60)]
    results = follow(frames)
    for index in (0, 1):
        assert id_at(results[5], frames[5][index]) == id_at(results[-1], frames[-1][index])
    assert results[-1].ids.max() == 10


def test_a_briefly_missed_object_is_predicted_and_marked_so():
    rng = np.random.default_rng(0)
    truth = [np.vstack([[[100 + 4 * i, 640, 40, 30]], PARKED]) for i in range(64)]
    seen = [np.r_[i < 60, rng.random(8) > 0.1] for i in range(64)]
    results = follow([(boxes + rng.normal(0, 1, boxes.shape))[keep] for boxes, keep in zip(truth, seen, strict=True)])
    before, during = results[59], results[62]
    wanted = during.ids == id_at(before, truth[59][0])
    assert wanted.any() and not during.seen[wanted].any()
    assert iou(during.boxes[wanted], truth[62][0]) > 0.7
    assert during.uncertainties[wanted, 0] > before.uncertainties[before.ids == during.ids[wanted], 0]


def test_an_object_gets_its_id_back_after_a_second_unseen():
    frames = [np.vstack([[[100 + 3 * i, 640, 40, 30]], PARKED]) for i in range(100)]
    results = follow([boxes[1:] if 60 <= i < 90 else boxes for i, boxes in enumerate(frames)])
    assert id_at(results[59], frames[59][0]) == id_at(results[-1], frames[-1][0])


@pytest.mark.parametrize("angle", [0.0, 0.15])
def test_ids_survive_a_jolt_of_several_box_widths(angle):
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    moved = PARKED.copy()
    moved[:, :2] += (centres(PARKED) - [640, 360]) @ (turn - np.eye(2)).T + [90, -50]
    results = follow([PARKED] * 10 + [moved] * 2, rate=5)
    assert [id_at(results[9], box) for box in PARKED] == [id_at(results[10], box) for box in moved]


def test_velocity_is_net_of_the_cameras_motion():
    frames = [np.vstack([[[100 + 3 * i, 640, 40, 30]], PARKED]) + [0, -i, 0, 0] for i in range(60)]
    tracks = follow(frames)[-1]
    car = tracks.ids == id_at(tracks, frames[-1][0])
    assert tracks.image_velocities[car][0] == pytest.approx([90, -30], abs=10)
    assert tracks.velocities[car][0] == pytest.approx([90, 0], abs=20)
    assert np.abs(tracks.velocities[~car]).max() < 20


def test_empty_frames_age_tracks_until_each_has_ended_once():
    results = follow([PARKED] * 10 + [np.empty((0, 4))] * 40, tracker=HdstTracker(HdstConfig(max_lost=1.0)))
    assert sorted(np.concatenate([tracks.ended for tracks in results])) == sorted(results[9].ids) == list(range(1, 9))
    assert not len(results[-1]) and not any(tracks.seen.any() for tracks in results[10:])


def test_ids_go_on_counting_after_a_reset_and_trackers_share_nothing():
    tracker = HdstTracker()
    first = follow([PARKED] * 5, tracker=tracker)[-1].ids
    tracker.reset()
    assert follow([PARKED] * 5, tracker=tracker)[-1].ids.min() > first.max()
    assert follow([PARKED] * 5)[-1].ids.tolist() == first.tolist()


def test_a_flickering_class_keeps_its_id_and_the_majority_label():
    tracker = HdstTracker()
    for index in range(40):
        tracks = tracker.update(PARKED[:1], [0.9], ["truck" if index % 4 == 3 else "car"], time=index / 30)
    assert tracks.ids.tolist() == [1] and tracks.classes.tolist() == ["car"]


def test_a_lasting_faint_tail_and_duplicates_are_not_published():
    rng, tracker = np.random.default_rng(0), HdstTracker()
    faint = np.vstack([PARKED + [0, 70, 0, 0], PARKED + [8, 3, 4, 0]])
    for index in range(300):
        boxes = np.vstack([PARKED, faint]) + rng.normal(0, [[0.5]] * 8 + [[2.0]] * 16, (24, 4))
        scores = np.r_[rng.uniform(0.85, 0.95, 8), rng.uniform(0.05, 0.2, 16)]
        tracks = tracker.update(boxes, scores, time=index / 30, image_size=SIZE)
    assert sorted(tracks.ids) == list(range(1, 9))


@pytest.mark.parametrize(("score", "published"), [(0.18, False), (0.4, True)])
def test_a_lone_lasting_box_is_believed_only_if_it_is_not_faint(score, published):
    rng, tracker = np.random.default_rng(0), HdstTracker()
    for index in range(300):
        tracks = tracker.update(PARKED[:1] + rng.normal(0, 0.7, 4), rng.normal(score, 0.03, 1), time=index / 30)
    assert len(tracks) == published


def test_unusable_and_surplus_boxes_are_dropped_and_counted():
    tracker = HdstTracker(HdstConfig(max_objects=2))
    bad = [[np.nan, 0, 9, 9], [5, 5, 0, 9], [5, 5, 9, -1], [np.inf, 5, 9, 9], [5000, 5, 9, 9]]
    for index in range(6):
        tracks = tracker.update([*bad, *PARKED[:3]], [1] * 5 + [0.9, 0.8, 0.95], time=index / 30, image_size=SIZE)
    assert tracker.dropped == 6 * 6
    assert {id_at(tracks, PARKED[0]), id_at(tracks, PARKED[2])} == set(tracks.ids)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"boxes": [[1, 2, 3]]}, "boxes must have shape"),
        ({"scores": [1, 1]}, "scores must have shape"),
        ({"time": 0.0}, "time must be finite and rise"),
        ({"time": float("nan")}, "time must be finite"),
        ({"image": np.zeros((9, 9, 3))}, "uint8"),
        ({"image_size": (0, 5)}, "image_size"),
    ],
)
def test_bad_arguments_are_refused_by_name(arguments, cause):
    tracker = HdstTracker()
    tracker.update([], time=0.0)
    with pytest.raises(InputError, match=cause):
        tracker.update(**{"boxes": PARKED[:1], "time": 1.0} | arguments)


def test_a_folder_that_is_no_model_is_refused(tmp_path):
    with pytest.raises(InputError, match="is not a model"):
        HdstTracker(HdstConfig(model=str(tmp_path)))


NUMBERS = st.sampled_from([0, 0.02, 1, 30, 31, 500, 9e5, -40, -9e5, np.nan, np.inf]) | st.floats(1, 700)
FRAMES = st.tuples(
    arrays(float, st.tuples(st.integers(0, 9), st.just(5)), elements=NUMBERS),
    st.sampled_from([1e-6, 0.033, 0.2, 1.9, 4.9, 1e4]),
    st.integers(1, 4),
)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@given(st.lists(FRAMES, max_size=10), st.sampled_from([None, SIZE, (1, 1)]))
@example([(np.full((1, 5), 9e5), 1e-6, 1), (np.ones((3, 5)), 1e-6, 4)], None)
def test_any_boxes_give_finite_tracks_with_unique_ids_that_end_once(frames, size):
    tracker, time, ended = HdstTracker(), 0.0, set()
    for rows, step, repeats in frames:
        for _ in range(repeats):
            time += step
            tracks = tracker.update(rows[:, :4], rows[:, 4], time=time, image_size=size)
            ids = [*tracks.ids, *tracks.ended]
            assert len(set(ids)) == len(ids) and not ended & set(ids)
            ended |= set(tracks.ended)
            fields = (tracks.boxes, tracks.velocities, tracks.image_velocities, tracks.uncertainties, tracks.ages)
            assert all(np.isfinite(field).all() for field in fields) and (tracks.boxes[:, 2:] > 0).all()


@pytest.mark.parametrize("use_appearance", [True, False])
def test_only_looks_tell_which_of_two_hidden_objects_came_out_where(use_appearance):
    rng = np.random.default_rng(0)
    ground = rng.integers(90, 140, (45, 80, 3), np.uint8).repeat(16, axis=0).repeat(16, axis=1)
    colours = [*rng.integers(0, 255, (len(PARKED), 3)).tolist(), (0, 0, 230), (230, 200, 0)]

    def keeps_both_ids(side):
        tracker, found = HdstTracker(HdstConfig(use_appearance=use_appearance)), []
        for index in range(100):
            # They go in one above the other, and come out one behind the other.
            offsets = np.array([[0, -1], [0, 1]] if index < 60 else [[side, 0], [-side, 0]]) * 16
            pair = np.column_stack([offsets + [400 + 3 * index, 640], np.full((2, 2), 30)])
            boxes, image = PARKED if 60 <= index < 90 else np.vstack([PARKED, pair]), ground.copy()
            for (x, y, w, h), colour in zip(boxes.astype(int), colours, strict=False):
                image[y : y + h, x : x + w] = colour
            noise = np.random.default_rng(index).normal(0, 1.5, boxes.shape)
            noisy = boxes[np.lexsort(boxes.T)] + noise  # The same detections, whichever came out first.
            tracks = tracker.update(noisy, np.full(len(boxes), 0.9), time=index / 30, image=image)
            found += [[id_at(tracks, box) for box in pair]] if index in (59, 99) else []
        return found[0] == found[1]

    assert (keeps_both_ids(1) and keeps_both_ids(-1)) == use_appearance


@pytest.mark.parametrize(
    ("detector", "least"),
    [(Detector.perfect(), 90), (Detector(), 73), (Detector(jitter=0.1, isotropy=1, blinks=0.15, flashes=0.1), 55)],
)
def test_accuracy_on_a_simulated_flight(detector, least):
    flight, tracker = generate(seed=3, seconds=6), HdstTracker()
    detections = detector.detect(flight.truth, flight.frame_rate, flight.camera.size, np.random.default_rng(0))
    rows = [
        track_rows(
            index + 1, tracker.update(one[:, 2:6], one[:, 6], one[:, 7], time=time, image_size=flight.camera.size)
        )
        for index, (time, one) in enumerate(zip(flight.times, by_frame(detections, len(flight.times)), strict=True))
    ]
    assert score([(flight.truth, np.concatenate(rows))])["HOTA"] > least


@pytest.mark.parametrize(("boxes", "scores"), [([[1, 2, 3, 4], [1, 2, 3]], None), ([[1, 2, 3, 4]], ["car"])])
def test_what_is_no_array_of_numbers_is_an_input_error(boxes, scores):
    with pytest.raises(InputError, match="array of numbers"):
        HdstTracker().update(boxes, scores, time=0)
