import sqlite3
from dataclasses import fields

import numpy as np
import pytest
import street
from rosbags.rosbag2 import Writer

from hdst_tracker_ros import events
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.io.bag import Bag, write_bag
from hdst_tracker_ros.io.messages import DETECTIONS
from hdst_tracker_ros.io.serialize import serialize, typestore

POSE = {"stamp": 7, "frame_id": "map", "child_frame_id": "body", "translation": [1, 2, 3], "rotation": [0, 0.6, 0, 0.8]}
SENSORS = [
    events.ImuEvent(stamp=5, arrival=1, frame_id="imu", angular_velocity=np.array([0.1, -0.2, 0.3])),
    events.OdometryEvent(arrival=2, **POSE),
    events.StaticTransformEvent(arrival=3, **POSE),
    street.camera_info(d=np.arange(4.0), distortion_model="equidistant", binning=(2, 3), roi=(4, 5, 60, 70)),
]


def bag_with(path, messages):
    """A bag of (topic, event) pairs."""
    with Writer(path, version=8) as writer:
        for topic, event in messages:
            (message,) = serialize([event])
            writer.write(writer.add_connection(topic, message.type, typestore=typestore()), event.arrival, message.data)
    return path


def test_our_statement_of_vision_msgs_has_the_upstream_hash():
    upstream = "RIHS01_214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968"
    assert typestore().hash_rihs01(DETECTIONS) == upstream


@pytest.mark.parametrize(("storage", "image_format"), [("mcap", "raw"), ("sqlite3", "png")])
def test_events_survive_a_bag(tmp_path, storage, image_format):
    sent = [*SENSORS, street.image(1), street.detections(1, delay=9)]
    write_bag(tmp_path / "bag", sent, storage=storage, image_format=image_format)
    *sensors, image, frame = Bag(tmp_path / "bag").events()
    for before, after in zip(SENSORS, sensors, strict=True):
        assert type(after) is type(before)
        for field in fields(before):
            np.testing.assert_array_equal(getattr(after, field.name), getattr(before, field.name))
    np.testing.assert_array_equal(image.decode(), sent[-2].decode())
    np.testing.assert_allclose(frame.detections.boxes, street.boxes(1))
    assert (frame.stamp, frame.arrival, frame.frame_id) == (street.stamp(1), street.stamp(1) + 9, "camera")


def test_a_humble_bag_has_no_message_definitions(tmp_path):
    write_bag(tmp_path / "bag", [street.detections(0), street.image(1)], storage="sqlite3")
    with sqlite3.connect(tmp_path / "bag/bag.db3") as database:
        database.executescript(
            "DROP TABLE message_definitions; UPDATE schema SET schema_version = 3, ros_distro = 'humble';"
            "ALTER TABLE topics DROP COLUMN type_description_hash"
        )
    for path in (tmp_path / "bag", tmp_path / "bag/bag.db3"):
        assert [event.stamp for event in Bag(path).events()] == [street.stamp(0), street.stamp(1)]


def test_topics_are_found_by_type_and_listed_when_ambiguous(tmp_path):
    path = bag_with(
        tmp_path / "bag", [("/left", street.image(0)), ("/right", street.image(1)), ("/yolo", street.detections(0))]
    )
    with pytest.raises(InputError, match="several topics for image: /left, /right"):
        Bag(path)
    assert Bag(path, {"image": "right"}).topics == {"detections": "/yolo", "image": "/right"}
    assert Bag(path, {"image": "none"}).topics == {"detections": "/yolo"}
    with pytest.raises(InputError, match="on /middle; it holds /left"):
        Bag(path, {"image": "/middle"})


def test_our_own_outputs_and_moving_transforms_are_not_inputs(tmp_path):
    topics = ["/uav/tracked_detections", "/uav/detections", "/uav/tracks/image", "/tf"]
    recorded = [street.detections(0), street.detections(0), street.image(0), SENSORS[2]]
    assert Bag(bag_with(tmp_path / "bag", zip(topics, recorded, strict=True))).topics == {
        "detections": "/uav/detections"
    }


def test_a_missing_input_is_named_with_what_the_bag_holds(tmp_path):
    with pytest.raises(InputError, match=r"no detections .* it holds /imu \(1 sensor_msgs/msg/Imu\)"):
        Bag(bag_with(tmp_path / "bag", [("/imu", SENSORS[0])]), required=["detections"])


def test_metadata_that_disagrees_with_the_file_is_not_an_empty_result(tmp_path):
    write_bag(tmp_path / "bag", [street.detections(0)])
    metadata = tmp_path / "bag/metadata.yaml"
    metadata.write_text(metadata.read_text().replace("name: /detections", "name: /renamed"))
    assert [event.stamp for event in Bag(tmp_path / "bag").events()] == [street.stamp(0)]


def test_a_bag_is_written_whole_or_not_at_all(tmp_path):
    def interrupted():
        yield street.detections(0)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_bag(tmp_path / "bag", interrupted())
    assert not list(tmp_path.iterdir())
    with pytest.raises(InputError, match="exists already"):
        write_bag(tmp_path, [])
