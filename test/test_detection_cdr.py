"""Our own reader and writer of Detection2DArray, held equal to rclpy's."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hdst_tracker_ros.detections import Detections
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.events import SECOND
from hdst_tracker_ros.io.detection_cdr import pack_detections, unpack_detections
from hdst_tracker_ros.io.messages import DETECTIONS
from hdst_tracker_ros.io.serialize import typestore

serialization = pytest.importorskip("rclpy.serialization")
vision = pytest.importorskip("vision_msgs.msg")

texts = st.text(st.characters(min_codepoint=1, codec="utf-8"), max_size=9)
stamps = st.integers(1, 2**31 * SECOND - 1)
boxes = st.tuples(*[st.floats(-1e4, 1e4)] * 2, *[st.floats(0.1, 1e3)] * 2)
hypotheses = st.lists(st.tuples(texts, st.floats(0, 1)), max_size=3)


def detection(box, results=(), theta=0.0, frame_id="", name=""):
    one = vision.Detection2D(id=name)
    one.header.frame_id, one.bbox.center.theta = frame_id, theta
    one.bbox.center.position.x, one.bbox.center.position.y, one.bbox.size_x, one.bbox.size_y = map(float, box)
    one.results = [
        vision.ObjectHypothesisWithPose(hypothesis=vision.ObjectHypothesis(class_id=label, score=score))
        for label, score in results
    ]
    return one


def as_bytes(found, stamp=1, frame_id=""):
    message = vision.Detection2DArray(detections=found)
    message.header.frame_id = frame_id
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(stamp, SECOND)
    return serialization.serialize_message(message)


@given(stamps, texts, st.lists(st.tuples(boxes, hypotheses, texts, texts), max_size=5), st.booleans())
def test_we_read_what_rclpy_writes(stamp, frame_id, found, big_endian):
    data = as_bytes([detection(box, results, 0.0, *names) for box, results, *names in found], stamp, frame_id)
    if big_endian:
        data = typestore().serialize_cdr(typestore().deserialize_cdr(data, DETECTIONS), DETECTIONS, little_endian=False)
    event = unpack_detections(data, arrival=0)
    best = [max(results, key=lambda result: result[1], default=("", 1.0)) for _, results, *_ in found]
    assert (event.stamp, event.frame_id) == (stamp, frame_id)
    assert list(zip(event.detections.classes.tolist(), event.detections.scores.tolist(), strict=True)) == best
    assert event.detections.boxes.tolist() == [[x - w / 2, y - h / 2, w, h] for (x, y, w, h), *_ in found]


@given(stamps, texts, st.lists(st.tuples(boxes, st.floats(0, 1), texts, st.integers(1, 10**12)), max_size=5))
def test_rclpy_reads_what_we_write(stamp, frame_id, found):
    found_boxes, scores, labels, ids = zip(*found, strict=True) if found else [()] * 4
    data = pack_detections(stamp, frame_id, Detections.from_arrays(found_boxes, scores, labels), ids)
    message = serialization.deserialize_message(data, vision.Detection2DArray)
    expected = [
        detection((x + w / 2, y + h / 2, w, h), [(label, score)], name=str(n))
        for (x, y, w, h), score, label, n in found
    ]
    for one in expected:
        one.header = message.header
    assert (message.header.stamp.sec * SECOND + message.header.stamp.nanosec, message.header.frame_id) == (
        stamp,
        frame_id,
    )
    assert message.detections == expected


def test_a_rotated_box_becomes_its_hull_and_a_bad_one_stays_bad():
    found = [
        detection((50, 50, 40, 10), theta=math.pi / 2),
        detection((50, 50, 40, 0), theta=1.0),
        detection((math.nan,) * 4),
    ]
    detections = unpack_detections(as_bytes(found), 0).detections
    np.testing.assert_allclose(detections.boxes[0], [45, 30, 10, 40])
    assert detections.usable().tolist() == [True, False, False]


def test_an_array_without_a_header_takes_that_of_its_detections():
    one = detection((5, 5, 2, 2), frame_id="camera")
    one.header.stamp.sec = 3
    event = unpack_detections(as_bytes([one], stamp=0), 0)
    assert (event.stamp, event.frame_id) == (3 * SECOND, "camera")


@given(st.data())
def test_damage_gives_an_input_error_or_detections_of_one_length(data):
    whole = bytearray(as_bytes([detection((5, 5, 2, 2), [("car", 0.5)])] * 2))
    with pytest.raises(InputError):
        unpack_detections(whole[: data.draw(st.integers(0, len(whole) - 5))], 0)
    whole[data.draw(st.integers(0, 60))] = data.draw(st.integers(0, 255))
    try:
        found = unpack_detections(whole, 0).detections
    except InputError:
        return
    assert len(found.boxes) == len(found.scores) == len(found.classes)
