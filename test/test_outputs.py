"""The messages that the node publishes and that replay writes."""

import time
from dataclasses import replace
from pathlib import Path
from threading import Event

import numpy as np
import pytest
import street
import yaml
from street import boxes, detections, hovering, image, stamp, start

from hdst_tracker_ros.events import SelectionEvent, Tick
from hdst_tracker_ros.io.messages import stamp_of
from hdst_tracker_ros.io.outputs import OUTPUTS, Outputs, Pictures
from hdst_tracker_ros.io.serialize import ResultWriter, typestore
from hdst_tracker_ros.ros.studio import Studio


def flown(sensors=hovering, delay=0, **values):
    pipeline, _ = start(tracker="both", **values)
    events = [SelectionEvent(stamp=stamp(12), arrival=0, box=boxes(12)[0])]
    events += [
        one for n in range(15) for one in (*sensors(stamp(n)), image(n, delay=delay), detections(n, delay=delay))
    ]
    return pipeline, list(pipeline.run(events))


def read(results):
    """The last message on each topic."""
    write = ResultWriter()
    written = (one for result in results for one in write(result, result.stamp))
    return {topic: typestore().deserialize_cdr(data, kind) for topic, kind, data, _ in written}


def test_replay_writes_what_the_node_publishes():
    serialization = pytest.importorskip("rclpy.serialization")
    from hdst_tracker_ros.ros.inputs import message_class
    from hdst_tracker_ros.ros.outputs import new_message

    node, write, topics = Outputs(new_message), ResultWriter(), set()
    pictures = Pictures(new_message)
    for result in flown()[1][-5:]:
        live = dict(node.data(result, 0.0, OUTPUTS))
        live |= dict(pictures(result, node.target, OUTPUTS) if node.is_pictured(result) else ())
        for topic, kind, data, _ in write(result, result.stamp):
            ours = live.pop(topic)
            ours = ours if isinstance(ours, bytes) else serialization.serialize_message(ours)
            ours, theirs = (serialization.deserialize_message(one, message_class(kind)) for one in (ours, data))
            if hasattr(ours, "run"):
                ours.run = theirs.run
            assert ours == theirs
            topics.add(topic)
        assert not live
    assert topics == set(OUTPUTS)


@pytest.mark.parametrize(("sensors", "frame", "depth"), [(2, "map", 0), (1, "camera", 9), (0, "camera", 10)])
def test_markers_are_on_the_ground_or_in_front_of_the_camera(sensors, frame, depth):
    markers = read(flown(lambda when: hovering(when)[:sensors])[1])["tracks/markers"].markers
    assert [one.ns for one in markers] == ["clear", "tracks", "target", "labels", "labels", "labels"]
    assert len({(one.ns, one.id) for one in markers}) == 6 and markers[0].action == markers[0].DELETEALL
    assert markers[1].type == markers[1].SPHERE_LIST and markers[3].type == markers[3].TEXT_VIEW_FACING
    assert all(one.header.frame_id == frame and one.lifetime.sec for one in markers)
    (target,) = markers[2].points
    assert target.x < 0 and target.z == pytest.approx(depth, abs=1.1) and (target.y > 0) == (frame == "map")


def test_a_lost_target_has_no_box_bearing_or_ground_point():
    pipeline, results = flown()
    assert read(results).keys() == OUTPUTS.keys()
    lost = read(pipeline.push(Tick(arrival=stamp(30))))
    assert lost["target"].state == "lost" and not len(lost["target"].box) and lost["tracks"].stale
    assert not {"target/bearing", "target/ground_point"} & lost.keys()
    assert len(lost["tracks/markers"].markers) == 1


def test_a_bearing_that_is_predicted_carries_the_time_that_it_describes():
    last = read(flown(delay=street.PERIOD, predict_to_now=True)[1])
    assert stamp_of(last["target"].header.stamp) == stamp(14)
    assert stamp_of(last["target/bearing"].header.stamp) == pytest.approx(stamp(15), abs=1000)


def test_without_a_detector_there_is_still_an_image_to_choose_on():
    pipeline, _ = start(tracker="both")
    last = read(pipeline.run([image(0), replace(image(1), frame_id="eye")]))
    assert "tracks" not in last and last["tracks/image"].header.frame_id == "eye"
    np.testing.assert_array_equal(last["tracks/image"].data, image(1).decode().ravel())


def test_pictures_wait_for_the_tracker_and_the_newest_wins():
    said, painted, started, tracking = [], [], Event(), Event()
    studio = Studio(said.append)

    def slow():
        started.set(), tracking.wait(60), studio.give_way(), painted.append("first")

    with studio.paused():
        studio.order(slow)
    assert started.wait(60)
    with studio.paused():
        tracking.set()
        studio.order(lambda: painted.append("skipped"))
        studio.order(lambda: painted.append("newest") or 1 / 0)
        time.sleep(0.05)
        assert not painted
    for _ in range(6000):
        with studio.paused():
            time.sleep(0.01)
        if said:
            break
        time.sleep(0.001)
    studio.close()
    assert painted == ["first", "newest"] and said == ["Tracks cannot be drawn: division by zero."]


def test_the_rviz_file_names_our_topics():
    manager = yaml.safe_load((Path(__file__).parents[1] / "config/tracker.rviz").read_text())["Visualization Manager"]
    shown = {one["Topic"]["Value"]: one["Class"] for one in manager["Displays"] if "Topic" in one}
    assert len(shown) == 2 and all(OUTPUTS[topic].endswith(kind.split("/")[1]) for topic, kind in shown.items())
