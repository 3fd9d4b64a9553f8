"""What breaks in the field, and what the pipeline does about it."""

import tracemalloc
from dataclasses import replace

import cv2
import numpy as np
import pytest
import street
from hypothesis import given, settings
from hypothesis import strategies as st
from street import PERIOD, SIZE, START, boxes, camera_info, detections, ended, image, in_order, stamp, start

from hdst_tracker_ros.boxes import iou
from hdst_tracker_ros.config import InputConfig
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.events import SECOND, ImageEvent, Tick
from hdst_tracker_ros.pipeline import pairing

MILLISECOND = SECOND // 1000
SETTLED = 15
LARGE = (1920, 1080)


def drive(pipeline, frames=range(SETTLED), **options):
    return list(pipeline.run(detections(index, **options) for index in frames))


def ids(result):
    return sorted(result.tracks.ids.tolist())


def follows_the_cars(result, index):
    return len(result.tracks) == 3 and iou(boxes(index)[:, None], result.tracks.boxes[None]).max(axis=1).min() > 0.7


def test_a_clean_stream_is_tracked_without_a_word():
    pipeline, said = start()
    results = list(
        pipeline.run(event for index in range(SETTLED) for event in (image(index), detections(index, frame_id="")))
    )
    assert [(one.frame, one.stamp, one.frame_id) for one in results] == [
        (n + 1, stamp(n), "camera") for n in range(SETTLED)
    ]
    assert follows_the_cars(results[-1], SETTLED - 1) and ids(results[-1]) == [1, 2, 3]
    assert not said


@settings(max_examples=10)
@given(st.integers(-90, 400), st.lists(st.integers(0, 9), min_size=SETTLED, max_size=SETTLED))
def test_tracks_do_not_depend_on_how_images_and_detections_interleave(delay, jitters):
    def run(delays):
        events = [one for n, late in enumerate(delays) for one in (image(n), detections(n, delay=late * MILLISECOND))]
        return list(start()[0].run(in_order(events)))

    for prompt, delayed in zip(run([0] * SETTLED), run([delay + jitter for jitter in jitters]), strict=True):
        assert delayed.image.stamp == delayed.stamp
        np.testing.assert_array_equal(delayed.tracks.boxes, prompt.tracks.boxes)
        np.testing.assert_array_equal(delayed.tracks.ids, prompt.tracks.ids)


def large(index):
    pixels = cv2.resize(image(index).decode(), LARGE, interpolation=cv2.INTER_NEAREST)
    return ImageEvent.from_pixels(pixels, stamp=stamp(index), arrival=stamp(index))


@pytest.mark.parametrize(("delay", "detected", "whole"), [(3, 30, True), (4, 30, False), (14, 30, False), (2, 5, True)])
def test_large_images_wait_in_little_memory_for_a_detector_that_is_slow_or_stops(delay, detected, whole):
    pairs, paired, most = pairing.Pairing(InputConfig()), 0, 0
    tracemalloc.start()
    for n in range(30):
        pairs.add(large(n))
        most = max(most, tracemalloc.get_traced_memory()[0])
        if delay <= n < detected:
            pairs.add(detections(n - delay))
            (error,) = [
                cv2.absdiff(one.image.decode(), large(n - delay).decode()).mean() for one in pairs.ready(stamp(n))
            ]
            assert error == 0 if whole else 0 < error < 2
            paired += 1
    tracemalloc.stop()
    assert paired == detected - delay and most < 32e6


@pytest.mark.parametrize("image_format", ["jpeg", "unreadable"])
def test_a_waiting_image_stays_compressed_or_keeps_its_reason_for_being_unreadable(image_format):
    def refuse():
        decoded.append(1)
        raise InputError("the image encoding 'odd' is not supported")

    decoded, pairs = [], pairing.Pairing(InputConfig())
    nbytes = {"jpeg": 2_000_000, "unreadable": 6_000_000}[image_format]
    for n in range(15):
        pairs.add(ImageEvent(stamp=stamp(n), arrival=stamp(n), decode=refuse, size=LARGE, nbytes=nbytes))
    assert len(decoded) == {"jpeg": 0, "unreadable": 14}[image_format]
    pairs.add(detections(0))
    with pytest.raises(InputError, match="'odd'"):
        next(pairs.ready(None)).image.decode()


def test_a_near_stamp_is_not_a_pair():
    pipeline, said = start()
    events = [one for n in range(5) for one in (image(n), detections(n, stamp=stamp(n) + 1))]
    assert [result.image for result in pipeline.run(events)] == [None] * 5
    assert pipeline.health.counts["frames without an image"] == 5 and len(said) == 1


def test_only_the_first_frames_wait_for_a_camera_that_is_not_there():
    pipeline, _ = start()
    assert not pipeline.push(detections(0))
    assert len(pipeline.push(Tick(arrival=START + SECOND // 10))) == 1
    assert [len(pipeline.push(detections(index))) for index in range(3, 6)] == [1, 1, 1]


def test_an_image_is_not_decoded_unless_a_stage_needs_it():
    pipeline, _ = start(use_flow=False, use_appearance=False)
    untouched = ImageEvent(stamp=START, arrival=START, size=SIZE, decode=lambda: pytest.fail("decoded"))
    assert len(list(pipeline.run([untouched, detections(0)]))) == 1


def test_an_unreadable_image_is_named_and_tracking_goes_on():
    def refuse():
        raise InputError("the image encoding 'odd' is not supported")

    pipeline, said = start()
    events = [one for n in range(SETTLED) for one in (replace(image(n), decode=refuse), detections(n))]
    assert follows_the_cars(list(pipeline.run(events))[-1], SETTLED - 1)
    assert len(said) == 1 and "'odd'" in said[0]


def test_a_new_resolution_ends_the_tracks():
    pipeline, _ = start()
    before = list(pipeline.run([camera_info(), *map(detections, range(SETTLED))]))[-1]
    assert ended(pipeline.run([camera_info(size=(640, 480)), detections(SETTLED)])) == ids(before)


def test_empty_frames_age_tracks_until_they_end():
    pipeline, _ = start(max_lost=0.5)
    before = drive(pipeline)[-1]
    after = drive(pipeline, range(SETTLED, 2 * SETTLED), found=[])
    assert not any(result.tracks.seen.any() for result in after)
    assert ended(after) == ids(before) == [1, 2, 3] and not len(after[-1].tracks)


def test_bad_boxes_are_dropped_and_counted_and_the_rest_work():
    bad = [[np.nan, 0, 9, 9], [0, 0, np.inf, 9], [50, 50, 0, 9], [50, 50, -9, 9], [900, 50, 9, 9]]
    pipeline, _ = start()
    results = list(pipeline.run([camera_info(), *(detections(n, found=[*bad, *boxes(n)]) for n in range(SETTLED))]))
    assert follows_the_cars(results[-1], SETTLED - 1)
    assert pipeline.health.counts["dropped boxes"] == len(bad) * SETTLED


def test_a_stopped_detector_makes_tracks_stale_and_then_ends_them():
    pipeline, _ = start(max_lost=2.0)
    before = drive(pipeline)[-1]
    notices = [pipeline.push(Tick(arrival=before.stamp + n * SECOND // 20)) for n in range(60)]
    assert next(n for n, notice in enumerate(notices) if notice) <= 10
    stale = sum(notices, [])
    assert all(one.frame is None and not len(one.tracks) and one.stamp == before.stamp for one in stale)
    assert ended(stale[:1]) == [] and ended(stale) == ids(before)


def test_a_pause_of_the_detector_changes_no_track():
    steady, paused = start()[0], start()[0]
    drive(steady), drive(paused)
    assert paused.push(Tick(arrival=stamp(SETTLED) + SECOND))
    expected, resumed = drive(steady, [SETTLED])[0], drive(paused, [SETTLED], delay=SECOND)[0]
    assert ids(resumed) == [1, 2, 3] and resumed.tracks.boxes.tolist() == expected.tracks.boxes.tolist()


@pytest.mark.parametrize("shift", [-50 * SECOND, 50 * SECOND])
def test_a_jump_of_the_clock_starts_afresh_with_new_ids(shift):
    pipeline, said = start()
    before = drive(pipeline)[-1]
    after = list(pipeline.run(detections(n, stamp=stamp(n) + shift) for n in range(SETTLED)))
    assert len(after) == SETTLED and ended(after[:1]) == ids(before)
    assert ids(after[-1]) == [4, 5, 6] and len(said) == 1


def test_a_bag_shorter_than_a_jump_still_loops():
    pipeline, _ = start()
    drive(pipeline)
    assert ids(drive(pipeline)[-1]) == [4, 5, 6]


def test_time_steps_come_from_the_stamps_at_5_hz_with_frames_missing():
    frames = [n for n in range(0, 100, 5) if n not in (35, 60, 65)]
    last = drive(start()[0], frames)[-1]
    assert ids(last) == [1, 2, 3] and follows_the_cars(last, 95)
    assert sorted(last.tracks.image_velocities[:, 0]) == pytest.approx([12.5, 25, 25], abs=3)


def test_one_late_message_is_only_dropped():
    pipeline, _ = start()
    results = drive(pipeline, [*range(SETTLED), 8, SETTLED])
    assert [result.frame for result in results[-2:]] == [SETTLED, SETTLED + 2]
    assert ids(results[-1]) == [1, 2, 3] and pipeline.health.counts["late frames"] == 1


@pytest.mark.parametrize("stuck", [0, START])
def test_stamps_that_are_zero_or_repeat_give_way_to_arrival_times(stuck):
    pipeline, said = start()
    results = drive(pipeline, range(40), stamp=stuck)
    assert [result.tracks.time for result in results] == pytest.approx([stamp(n) / SECOND for n in range(40)], abs=1e-6)
    assert follows_the_cars(results[-1], 39) and results[-1].stamp == stuck
    assert len(said) == 1 and "arrival" in said[0]


def test_stamps_are_used_again_after_one_that_repeats():
    pipeline, _ = start()
    drive(pipeline)
    results = drive(pipeline, range(SETTLED - 1, 2 * SETTLED), delay=2 * PERIOD)
    assert results[-1].tracks.time == stamp(2 * SETTLED - 1) / SECOND and ids(results[-1]) == [1, 2, 3]


def test_reset_ends_the_tracks_and_never_gives_their_ids_again():
    pipeline, _ = start()
    drive(pipeline)
    assert ended(pipeline.reset()) == [1, 2, 3]
    assert ids(drive(pipeline, range(SETTLED, 2 * SETTLED))[-1]) == [4, 5, 6]


@pytest.mark.parametrize(
    ("fit", "scale", "padding"), [("letterbox", (2, 2), 80), ("corner", (2, 2), 0), ("stretch", (2, 8 / 3), 0)]
)
def test_boxes_in_the_detectors_pixels_come_out_in_the_images(fit, scale, padding):
    frames = [detections(n, found=boxes(n) * (scale * 2) + (0, padding, 0, 0)) for n in range(SETTLED)]
    pipeline, said = start(detector_size=[640, 640], detector_fit=fit)
    assert follows_the_cars(list(pipeline.run([camera_info(), *frames]))[-1], SETTLED - 1) and not said


def test_the_detectors_pixels_are_not_passed_off_as_the_images():
    pipeline, said = start(detector_size=[640, 640])
    assert not any(len(result.tracks) for result in drive(pipeline))
    assert "detector_size needs the image's size" in said[0]


@pytest.mark.parametrize(
    ("size", "found", "words"),
    [
        (SIZE, boxes(0) * 4, "outside the 320x240 image"),
        (SIZE, boxes(0) / 320, "fractions"),
        ((1920, 1080), [[x, y, 20, 20] for x in range(0, 600, 50) for y in range(140, 480, 50)], "No box has passed"),
    ],
)
def test_implausible_extents_are_reported(size, found, words):
    pipeline, said = start()
    list(pipeline.run([camera_info(size=size), *(detections(n, found=found, frame_id="") for n in range(SETTLED))]))
    assert any(words in problem and "detector_size" in problem for problem in said)


def test_prediction_hides_the_detectors_delay():
    last = drive(start(predict_to_now=True)[0], range(50), delay=10 * PERIOD)[-1]
    plain = drive(start()[0], range(50), delay=10 * PERIOD)[-1]
    assert (last.stamp, last.lead, plain.lead) == (stamp(49), pytest.approx(0.4), 0)
    assert follows_the_cars(last, 59) and not follows_the_cars(plain, 59)


def test_prediction_is_refused_across_different_clocks():
    pipeline, said = start(predict_to_now=True)
    assert drive(pipeline, delay=1000 * SECOND)[-1].lead == 0 and "clocks differ" in said[0]


moments = st.sampled_from([0, 1, START, START + 1, 2**31 * SECOND - 1]) | st.integers(-40, 40).map(stamp)


@settings(max_examples=25)
@given(st.lists(st.tuples(st.sampled_from("dddit"), moments, moments), max_size=40))
def test_no_order_of_stamps_gives_a_nan_a_repeated_id_or_one_that_has_ended(stream):
    events = [{"d": street.detections(0), "i": street.image(0), "t": Tick(arrival=0)}[kind] for kind, _, _ in stream]
    over = set()
    for result in start(predict_to_now=True)[0].run(
        replace(event, stamp=when, arrival=arrival) for event, (_, when, arrival) in zip(events, stream, strict=True)
    ):
        over |= set(result.tracks.ended.tolist())
        assert len(set(ids(result)) - over) == len(result.tracks)
        assert np.isfinite(result.tracks.boxes).all() and np.isfinite(result.tracks.uncertainties).all()
