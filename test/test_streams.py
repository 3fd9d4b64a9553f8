"""Any stream of events, however late, repeated, looping or malformed, and inputs at and past the limits."""

import gc
import struct
import zlib
from contextlib import suppress
from dataclasses import replace

import cv2
import numpy as np
import pytest
import street
from hypothesis import given, settings
from hypothesis import strategies as st
from street import PERIOD, boxes, detections, hovering, image, imu, stamp, start

from hdst_tracker_ros import limits
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.events import SECOND, ImageEvent, SelectionEvent, Tick
from hdst_tracker_ros.io import messages
from hdst_tracker_ros.io.detection_cdr import pack_detections
from hdst_tracker_ros.io.images import compressed_size
from hdst_tracker_ros.io.serialize import ResultWriter, new_message, typestore

TRACKERS = ["hdst", "anchorformer", "both"]
wild = st.sampled_from([0.0, -1.0, 1e-30, 1e30, 1e308, np.nan, np.inf]) | st.floats(-400, 400)


def arrays(*shape):
    return st.lists(wild, min_size=int(np.prod(shape)), max_size=int(np.prod(shape))).map(
        lambda a: np.reshape(a, shape)
    )


def unreadable():
    raise InputError("it is damaged")


def picture(height, width, level):
    return ImageEvent.from_pixels(np.full((height, width, 3), level, np.uint8), stamp=0, arrival=0)


INFO, ODOMETRY = hovering(0)
malformed = st.one_of(
    arrays(3, 4).map(lambda found: detections(0, found=[*found, *boxes(0)])),
    st.just(detections(0, found=[])),
    st.just(replace(image(0), decode=unreadable)),
    st.builds(picture, st.sampled_from([1, 240]), st.sampled_from([1, 320]), st.sampled_from([0, 255])),
    st.builds(replace, st.just(INFO), k=arrays(3, 3)),
    st.builds(replace, st.just(INFO), d=arrays(5)),
    st.builds(replace, st.just(imu(0)), angular_velocity=arrays(3)),
    st.builds(replace, st.just(ODOMETRY), translation=arrays(3)),
    st.builds(replace, st.just(ODOMETRY), rotation=arrays(4)),
    st.builds(SelectionEvent, stamp=st.just(0), arrival=st.just(0), box=arrays(4)),
    st.builds(SelectionEvent, stamp=st.just(0), arrival=st.just(0), point=arrays(2)),
    st.builds(SelectionEvent, stamp=st.just(0), arrival=st.just(0), track_id=st.integers(1, 6)),
)
shifts = st.sampled_from([1, -PERIOD, -10 * PERIOD, 12 * PERIOD, -3 * SECOND, 30 * SECOND])
faults = st.one_of(
    st.tuples(st.sampled_from(["drop", "repeat", "unstamp"]), st.sampled_from(["image", "detections", "imu"])),
    st.tuples(st.sampled_from(["late image", "late detections", "jump", "pause"]), shifts),
    st.tuples(st.just("add"), malformed),
    st.tuples(st.just("choose"), st.integers(0, 2)),
    st.tuples(st.just("call"), st.sampled_from(["reset", "release"])),
)


def play(pipeline, script):
    """Frames of the street, each with its faults."""
    offset = pause = 0
    for n, frame_faults in enumerate([[]] * 6 + [[("choose", 0)]] + script):
        now, when = stamp(n) + pause, stamp(n) + pause + offset
        info, odometry = hovering(when)
        frame = {"info": info, "odometry": odometry, "imu": imu(n), "image": image(n), "detections": detections(n)}
        frame = {name: replace(event, stamp=when) for name, event in frame.items()}
        extra = []
        for fault, what in frame_faults:
            if fault == "drop":
                frame.pop(what, None)
            elif fault == "repeat" and what in frame:
                extra.append(frame[what])
            elif fault == "unstamp" and what in frame:
                frame[what] = replace(frame[what], stamp=0)
            elif fault.startswith("late") and fault[5:] in frame:
                frame[fault[5:]] = replace(frame[fault[5:]], stamp=when + what)
            elif fault == "jump":
                offset += what
            elif fault == "pause":
                pause += what
            elif fault == "add":
                frame[str(len(frame))] = replace(what, stamp=when + 1)
            elif fault == "choose":
                extra.append(SelectionEvent(stamp=0, arrival=0, box=boxes(n)[what]))
            elif fault == "call":
                yield from getattr(pipeline, what)()
        for event in (Tick(arrival=0), *frame.values(), *extra):
            if isinstance(event, SelectionEvent):
                with suppress(InputError):
                    yield from pipeline.select(replace(event, arrival=now))
            else:
                yield from pipeline.push(replace(event, arrival=now))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("tracker", TRACKERS)
@settings(max_examples=20)
@given(st.lists(st.lists(faults, max_size=3), min_size=10, max_size=20), st.booleans())
def test_no_stream_gives_a_nan_an_id_twice_or_an_id_that_has_ended(tracker, script, predict):
    pipeline, _ = start(tracker=tracker, predict_to_now=predict, max_lost=0.3)
    write, over, published = ResultWriter(), [], set()
    for result in play(pipeline, script):
        tracks = result.tracks
        over += tracks.ended.tolist()
        published |= set(tracks.ids.tolist())
        assert len(set(tracks.ids.tolist()) - set(over)) == len(tracks)
        if result.target:
            assert len(tracks) == (result.target.state in ("tracking", "predicted"))
        for topic, kind, data, _ in write(result, result.stamp):
            if topic in ("tracks", "target"):
                fields = vars(typestore().deserialize_cdr(data, kind)).values()
                assert all(np.isfinite(value).all() for value in fields if isinstance(value, np.ndarray | float))
    over += street.ended(pipeline.reset())
    assert len(set(over)) == len(over) and published <= set(over)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("fields", [{"d": np.full(5, 1e308)}, {"k": INFO.k / 320}, {"k": INFO.k * np.nan}])
def test_an_absurd_calibration_is_set_aside(fields):
    pipeline, said = start(tracker="both")
    last = list(play(pipeline, [[("add", replace(INFO, **fields)), ("repeat", "detections")]] * 3))[-1]
    assert len(last.tracks) == 3 and last.tracks.bearings is None
    assert any("The calibration is not used" in problem for problem in said)


def test_an_uncalibrated_camera_gives_tracks_without_bearings():
    last = list(start()[0].run([replace(INFO, k=0 * INFO.k), *map(detections, range(9))]))[-1]
    assert len(last.tracks) == 3 and last.tracks.bearings is None


def test_equal_events_give_equal_tracks_whether_or_not_it_was_warmed_up():
    cold, warm = start(tracker="both")[0], start(tracker="both")[0]
    warm.warm_up()
    for one, other in zip(play(cold, [[]] * 8), play(warm, [[]] * 8), strict=True):
        assert one.tracks.ids.tolist() == other.tracks.ids.tolist()
        assert one.tracks.boxes.tolist() == other.tracks.boxes.tolist()


def test_objects_that_come_and_go_do_not_pile_up():
    pipeline, _ = start(tracker="both", max_lost=0.2, max_selection_delay=0.2, use_flow=False, use_appearance=False)
    pipeline.push(SelectionEvent(stamp=0, arrival=0, box=boxes(0)[0]))
    held, pixels = [], image(0)
    for n in range(240):
        found = boxes(0) + (n // 20 % 4 * 40, n // 20 % 2 * 30, 0, 0)
        pipeline.push(replace(pixels, stamp=stamp(n), arrival=stamp(n)))
        pipeline.push(detections(n, found=found))
        if n in (79, 239):
            gc.collect()
            held.append(len(gc.get_objects()))
    assert max(pipeline.ids) > 12 and len(pipeline.ids) < 8 and held[1] - held[0] < 40


def test_past_max_objects_the_best_scoring_are_kept_and_it_says_so():
    pipeline, said = start(max_objects=2)
    frames = [detections(n) for n in range(15)]
    frames = [replace(one, detections=replace(one.detections, scores=np.array([0.9, 0.8, 0.95]))) for one in frames]
    assert sorted(list(pipeline.run(frames))[-1].tracks.boxes[:, 1].round(-1)) == [30, 180]
    assert "max_objects" in said[0]


def test_a_frame_of_too_many_detections_is_refused_before_it_is_read():
    data = pack_detections(1, "", detections(0, found=[]).detections)[:-4]
    count = limits.MOST_DETECTIONS + 1
    with pytest.raises(InputError, match="past the limit"):
        messages.to_events(messages.DETECTIONS, data + struct.pack("<I", count) + bytes(64 * count), 0)


def test_long_names_are_cut_off():
    found = replace(detections(0).detections, classes=np.array(["x" * 9999] * 3))
    (event,) = messages.to_events(messages.DETECTIONS, pack_detections(1, "y" * 9999, found), 0)
    assert len(event.frame_id) == len(event.detections.classes[0]) == limits.LONGEST_NAME


def compressed(data):
    return new_message(messages.COMPRESSED_IMAGE, data=np.frombuffer(data, np.uint8))


def test_an_image_past_the_limit_is_refused_before_it_is_decoded():
    png = bytearray(cv2.imencode(".png", street.GROUND)[1])
    png[16:24] = struct.pack(">II", 30_000, 30_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    for message in (compressed(png), new_message(messages.IMAGE, width=10_000, height=10_000)):
        with pytest.raises(InputError, match="past the limit of 50 megapixels"):
            messages.to_events(message.__msgtype__, message, 0)


@given(st.sampled_from([".png", ".jpg"]), st.integers(1, 99), st.integers(1, 99), st.booleans(), st.data())
def test_a_compressed_images_size_is_known_without_decoding_it(kind, width, height, progressive, data):
    options = [cv2.IMWRITE_JPEG_PROGRESSIVE, 1] * (progressive and kind == ".jpg")
    whole = bytearray(cv2.imencode(kind, street.GROUND[:height, :width], options)[1])
    assert compressed_size(compressed(whole)) == (width, height)
    whole[data.draw(st.integers(0, 60))] = data.draw(st.integers(0, 255))
    with suppress(InputError):
        (event,) = messages.to_events(
            messages.COMPRESSED_IMAGE, compressed(whole[: data.draw(st.integers(0, 9000))]), 0
        )
        assert event.decode().shape[1::-1] == event.size
