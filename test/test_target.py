"""The single target in the pipeline: choosing it, following it, and sharing ids with HDST-GNN."""

from dataclasses import replace

import numpy as np
import pytest
import street
from street import PERIOD, SIZE, boxes, camera_info, detections, image, in_order, stamp, start

from hdst_tracker_ros.boxes import centres, iou
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.events import SECOND, ImageEvent, SelectionEvent, Tick
from hdst_tracker_ros.pipeline import album
from hdst_tracker_ros.pipeline.health import Health
from hdst_tracker_ros.pipeline.roster import Roster
from hdst_tracker_ros.pipeline.timeline import Moment

CAR = 0


def choice(now, seen=None, **means):
    return SelectionEvent(stamp=0 if seen is None else stamp(seen), arrival=stamp(now), **means)


def fly(pipeline, frames, cars=None, delay=0):
    """`cars` are the ones that the detector finds; None is no detector."""
    events = [image(n) for n in frames]
    if cars is not None:
        events += [detections(n, found=boxes(n)[cars], delay=delay) for n in frames]
    events += [Tick(arrival=stamp(n) + 1) for n in frames]
    return [result for event in in_order(events) for result in pipeline.push(event)]


def on_the_car(result, index, car=CAR):
    row = result.tracks[result.tracks.ids == (result.target.id if result.target else result.tracks.ids[-1])]
    return len(row) == 1 and row.seen[0] and iou(row.boxes[0], boxes(index)[car]) > 0.5


def id_of(result, index, car=CAR):
    return result.tracks.ids[iou(result.tracks.boxes, boxes(index)[car]).argmax()]


def test_a_target_is_followed_on_every_image_without_a_detector():
    pipeline, said = start(tracker="anchorformer")
    pipeline.push(camera_info())
    assert not pipeline.push(choice(0, box=boxes(0)[CAR]))
    results = fly(pipeline, range(30))
    assert [(one.frame, one.stamp, one.target.image_number) for one in results] == [
        (n + 1, stamp(n), n + 1) for n in range(30)
    ]
    assert all(one.target.state == "tracking" and on_the_car(one, n) for n, one in enumerate(results))
    x, y = (centres(results[-1].tracks.boxes[0]) - (160, 120)) / 200
    np.testing.assert_allclose(results[-1].tracks.bearings, [np.array([x, y, 1]) / np.hypot(np.hypot(x, y), 1)])
    assert not said


def test_no_image_is_decoded_while_idle():
    pipeline, _ = start(tracker="anchorformer")
    frames = [replace(image(n), decode=lambda: pytest.fail("decoded")) for n in range(5)]
    assert [(one.target.state, len(one.tracks)) for one in pipeline.run(frames)] == [("idle", 0)] * 5


@pytest.mark.parametrize("late", [0, 8, 50])
def test_a_target_chosen_on_an_old_image_catches_up(late):
    pipeline, _ = start(tracker="anchorformer")
    fly(pipeline, range(61))
    (result,) = pipeline.select(choice(60, seen=60 - late, box=boxes(60 - late)[CAR]))
    assert result.stamp == stamp(60) and iou(result.tracks.boxes[0], boxes(60)[CAR]) > 0.7
    assert on_the_car(fly(pipeline, range(61, 65))[-1], 64)


def test_a_tick_shrinks_the_newest_image_so_that_the_next_one_does_not_wait():
    decoded, pixels = [], np.tile(street.GROUND, (2, 2, 1))

    def large(n):
        event = ImageEvent.from_pixels(pixels, stamp=stamp(n), arrival=stamp(n))
        return replace(event, decode=lambda: decoded.append(n) or pixels)

    pipeline, _ = start(tracker="anchorformer")
    for event in (large(0), Tick(arrival=stamp(0)), Tick(arrival=stamp(0) + 1)):
        pipeline.push(event)
    assert decoded == [0] and pipeline.single.album.find(0).image.nbytes == pixels.nbytes
    pipeline.push(large(1))
    assert decoded == [0] and pipeline.single.album.find(stamp(0)).image.nbytes < pixels.nbytes / 2


def test_old_images_fit_the_memory_and_catching_up_is_bounded():
    kept, pixels = album.Album(5 * SECOND // 2), np.tile(street.GROUND, (5, 6, 1))[:1080].copy()
    for n in range(80):
        kept.add(album.Shot(Moment(stamp(n), True, True), ImageEvent.from_pixels(pixels, stamp=stamp(n), arrival=0)))
    shots = [kept.find(stamp(n)) for n in range(20, 80)]
    assert [one.image.stamp for one in shots] == [stamp(n) for n in range(20, 80)]
    assert sum(one.image.nbytes for one in shots[:-1]) < album.MEMORY / 2 and shots[-1].image.decode() is pixels
    assert np.abs(shots[0].image.decode().astype(int) - pixels).mean() < 15
    steps = kept.after(shots[0])
    assert len(steps) <= album.MOST_STEPS and steps[-1] is shots[-1]


@pytest.mark.parametrize(
    ("means", "reason"),
    [
        ({"box": [400, 10, 30, 30]}, "outside the 320x240 image"),
        ({"box": [10, 10, 0, 30]}, "no size"),
        ({"box": [10, 10, -5, 30]}, "no size"),
        ({"box": [np.nan, 10, 5, 30]}, "finite"),
        ({"box": [1, 2, 3]}, "width, height"),
        ({"point": [-4, 50]}, "inside the 320x240 image"),
        ({"track_id": 77}, "no track with id 77"),
        ({}, "exactly one"),
        ({"point": [5, 5], "track_id": 1}, "exactly one"),
        ({"seen": 0, "box": [10, 10, 30, 30]}, "0.96 s old"),
        ({"seen": 99, "box": [10, 10, 30, 30]}, "later than the newest"),
    ],
)
def test_a_refusal_gives_its_reason_and_keeps_the_target(means, reason):
    pipeline, _ = start(tracker="both", max_selection_delay=0.5)
    fly(pipeline, range(25), cars=[0, 1, 2])
    (before,) = pipeline.select(choice(24, box=boxes(24)[CAR]))
    with pytest.raises(InputError, match=reason):
        pipeline.select(choice(24, **means))
    (after,) = fly(pipeline, [25])
    assert after.target.id == before.target.id and on_the_car(after, 25)


@pytest.mark.parametrize(
    ("tracker", "frames", "now", "means", "reason"),
    [
        ("hdst", 3, 3, {"point": [30, 40]}, "set the parameter tracker"),
        ("anchorformer", 3, 3, {"track_id": 1}, "tracker is both"),
        ("anchorformer", 0, 0, {"point": [30, 40]}, "no image has come"),
        ("anchorformer", 3, 50, {"point": [30, 40]}, "images have stopped"),
    ],
)
def test_a_selection_that_nothing_can_serve_is_refused(tracker, frames, now, means, reason):
    pipeline, _ = start(tracker=tracker)
    fly(pipeline, range(frames))
    with pytest.raises(InputError, match=reason):
        pipeline.select(choice(now, **means))


@pytest.mark.parametrize("tracker", ["anchorformer", "both"])
def test_a_point_takes_the_box_and_class_of_what_was_detected_there(tracker):
    pipeline, _ = start(tracker=tracker)
    fly(pipeline, range(15), cars=[0, 1, 2])
    (result,) = pipeline.select(choice(14, point=boxes(14)[1, :2] + 2))
    assert iou(result.target.box, boxes(14)[1]) > 0.85 and result.tracks.classes.tolist() == [4]


def test_a_point_on_nothing_known_takes_a_box_around_it():
    pipeline, _ = start(tracker="anchorformer")
    fly(pipeline, range(3))
    point = centres(boxes(2)[CAR])
    box = pipeline.select(choice(2, point=point))[0].target.box
    assert (box[:2] < point).all() and (point < box[:2] + box[2:]).all()


@pytest.mark.parametrize("means", ["track_id", "point", "box"])
@pytest.mark.parametrize("cars", [[1, 2], None], ids=["misses it", "dies"])
def test_the_target_keeps_its_id_when_the_detector_gives_it_up(means, cars):
    pipeline, _ = start(tracker="both", max_lost=0.5)
    wanted = id_of(fly(pipeline, range(15), cars=[0, 1, 2])[-1], 14)
    ways = {"track_id": wanted, "point": centres(boxes(10)[CAR]), "box": boxes(10)[CAR] + 1}
    assert pipeline.select(choice(14, seen=10, **{means: ways[means]}))[0].target.id == wanted
    results = fly(pipeline, range(15, 50), cars)
    assert [on_the_car(one, n + 15) for n, one in enumerate(one for one in results if one.target)] == [True] * 35
    frames = [one for one in results if not one.partial]
    assert frames[-1].stamp == stamp(49) and not any(one.stale for one in frames)
    assert all(one.tracks.ids.tolist().count(wanted) == 1 and wanted not in one.tracks.ended for one in frames)

    again = fly(pipeline, range(50, 70), cars=[0, 1, 2])[-1]
    assert len(again.tracks) == 3 and id_of(again, 69) == wanted
    (notice,) = pipeline.release()
    assert notice.target.state == "idle"
    assert [one.tracks.ended.tolist() for one in fly(pipeline, [70], cars=[0, 1, 2]) if not one.partial] == [[wanted]]


def test_the_target_does_not_wait_for_a_slow_detector():
    pipeline, _ = start(tracker="both")
    pipeline.push(choice(0, box=boxes(0)[CAR]))
    events = in_order([one for n in range(30) for one in (image(n), detections(n, delay=10 * PERIOD))])
    frames = []
    for event in events:
        results = pipeline.push(event)
        frames += [one for one in results if one.frame]
        if isinstance(event, ImageEvent):
            assert results[0].stamp == event.stamp and results[0].target.state == "tracking"
    assert len(frames[-1].tracks) == 3 and id_of(frames[-1], 29) == 1 and on_the_car(frames[-1], 29)


def row(ids, places, seen=True):
    return street.rows(ids, [[x, 0, 20, 20] for x in places], seen)


def test_an_id_is_never_shared_by_two_objects():
    roster = Roster(Health(lambda problem: None))
    assert roster.merge(row([1, 2], [0, 100]), None).ids.tolist() == [1, 2]
    roster.hand_over(roster.id_for(1))
    hidden = roster.merge(row([1, 2], [0, 100]), row([1], [50], seen=False))
    assert (hidden.ids.tolist(), hidden.boxes[:, 0].tolist()) == ([1, 2], [0, 100])
    parted = roster.merge(row([1, 2], [0, 100]), row([1], [50]))
    assert (parted.ids.tolist(), parted.boxes[:, 0].tolist()) == ([3, 2, 1], [0, 100, 50])
    roster.hand_over(roster.id_for(None))
    assert roster.merge(row([1, 2, 3], [0, 100, 200]), row([4], [300])).ids.tolist() == [3, 2, 5, 4]
    assert roster.take_ended().tolist() == [1] and roster.id_for(1) == 6


def test_a_stopped_camera_loses_the_target_and_then_ends_it():
    pipeline, _ = start(tracker="anchorformer", max_lost=2.0)
    pipeline.push(choice(0, box=boxes(0)[CAR]))
    fly(pipeline, range(5))
    notices = [pipeline.push(Tick(arrival=stamp(4) + n * SECOND // 20)) for n in range(60)]
    assert next(n for n, notice in enumerate(notices) if notice) <= 10
    first, *_, last = stale = sum(notices, [])
    assert all(one.stale and not len(one.tracks) for one in stale)
    assert (first.target.state, last.target.state) == ("lost", "idle") and street.ended(stale) == [1]


def test_a_pause_of_the_camera_keeps_the_target():
    pipeline, _ = start(tracker="anchorformer")
    pipeline.push(choice(0, box=boxes(0)[CAR]))
    fly(pipeline, range(5))
    assert pipeline.push(Tick(arrival=stamp(16)))[0].target.state == "lost"
    assert on_the_car(fly(pipeline, range(17, 30))[-1], 29)


@pytest.mark.parametrize(
    "event",
    [
        replace(image(5), stamp=stamp(5) - 50 * SECOND),
        ImageEvent.from_pixels(np.zeros((SIZE[1], 2 * SIZE[0], 3), np.uint8), stamp=stamp(5), arrival=stamp(5)),
    ],
    ids=["the clock jumps", "a new resolution"],
)
def test_the_target_ends_when_its_images_do_not_continue(event):
    pipeline, said = start(tracker="anchorformer")
    pipeline.push(choice(0, box=boxes(0)[CAR]))
    fly(pipeline, range(5))
    (result,) = pipeline.push(event)
    assert result.target.state == "idle" and result.tracks.ended.tolist() == [1] and len(said) == 1


def test_an_unreadable_image_gives_no_box():
    def refuse():
        raise InputError("it is damaged")

    pipeline, _ = start(tracker="anchorformer")
    pipeline.push(choice(0, box=boxes(0)[CAR]))
    fly(pipeline, range(5))
    (result,) = pipeline.push(replace(image(5), decode=refuse))
    assert (result.frame, result.target.state, len(result.tracks)) == (6, "lost", 0)
    assert on_the_car(fly(pipeline, [6])[0], 6)


def without_the_car(index):
    event = image(index)
    pixels, (x, y, w, h) = event.decode(), boxes(index)[CAR].astype(int)
    pixels[y : y + h, x : x + w] = street.GROUND[y : y + h, x : x + w]
    return event


def test_a_target_that_has_gone_is_lost_and_found_again():
    pipeline, _ = start(tracker="anchorformer")
    pipeline.push(choice(0, box=boxes(0)[CAR]))
    fly(pipeline, range(10))
    gone = list(pipeline.run(map(without_the_car, range(10, 40))))
    assert gone[2].target.state == "predicted" and not gone[2].tracks.seen[0]
    assert gone[-1].target.state == "lost" and not len(gone[-1].tracks) and gone[-1].target.box is not None
    back = fly(pipeline, range(40, 65))
    assert all(
        one.target.id == 1 and on_the_car(one, index) for index, one in zip(range(45, 65), back[5:], strict=True)
    )


def test_a_lost_target_is_taken_back_from_the_track_that_kept_its_id(monkeypatch):
    pipeline, _ = start(tracker="both")
    wanted = id_of(fly(pipeline, range(15), cars=[0, 1, 2])[-1], 14)
    pipeline.select(choice(14, track_id=wanted))
    tracker = pipeline.single.tracker
    update, select = tracker.update, tracker.select
    monkeypatch.setattr(tracker, "update", lambda pixels, **rest: update(np.zeros_like(pixels), **rest))
    monkeypatch.setattr(tracker, "select", lambda *given, **rest: monkeypatch.undo() or select(*given, **rest))
    results = fly(pipeline, range(15, 60), cars=[0, 1, 2])
    states = [one.target.state for one in results if one.target]
    assert "lost" in states and states[-1] == "tracking" and pipeline.target_id == wanted
    assert all(id_of(one, one.frame - 1) == wanted for one in results if one.frame)


@pytest.mark.parametrize("tracker", ["anchorformer", "both"])
def test_the_gyro_serves_the_target_and_each_frame_teaches_it_once(tracker, monkeypatch):
    pipeline, said = start(tracker=tracker)
    turns, update = [], pipeline.single.tracker.update
    monkeypatch.setattr(pipeline.single.tracker, "update", lambda *a, **k: turns.append(k["turn"]) or update(*a, **k))
    pipeline.push(choice(0, box=boxes(0)[CAR]))
    list(pipeline.run(one for n in range(10) for one in (camera_info(), street.imu(n), image(n), detections(n))))
    assert [(turn.start, turn.end) for turn in turns] == [(stamp(n) / SECOND, stamp(n + 1) / SECOND) for n in range(9)]
    assert pipeline.health.counts["frames with the gyro"] == 9 and not said
