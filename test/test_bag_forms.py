"""Bags as people have them: split, compressed, from ROS 1, without metadata, and cut off."""

import shutil
import sqlite3
import tracemalloc

import numpy as np
import pytest
import street
from hypothesis import given
from hypothesis import strategies as st
from rosbags import rosbag1
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.events import SECOND, ImageEvent
from hdst_tracker_ros.io.bag import Bag, write_bag
from hdst_tracker_ros.io.messages import DETECTIONS, IMAGE
from hdst_tracker_ros.io.recordings import find_recordings
from hdst_tracker_ros.io.serialize import serialize, typestore

NOETIC = {
    "ObjectHypothesisWithPose": "int64 id\nfloat64 score\ngeometry_msgs/PoseWithCovariance pose",
    "BoundingBox2D": "geometry_msgs/Pose2D center\nfloat64 size_x\nfloat64 size_y",
    "Detection2D": "Header header\nObjectHypothesisWithPose[] results\nBoundingBox2D bbox\n"
    "sensor_msgs/Image source_img",
    "Detection2DArray": "Header header\nDetection2D[] detections",
}


def record(path, frames=range(20), storage="MCAP", compression=None):
    writer = Writer(path, version=8, storage_plugin=StoragePlugin[storage])
    if compression:
        writer.set_compression(CompressionMode[compression], CompressionFormat.ZSTD)
    with writer:
        connection = writer.add_connection("/detections", DETECTIONS, typestore=typestore())
        for message in serialize(map(street.detections, frames)):
            writer.write(connection, message.arrival, message.data)
    return next(file for file in path.iterdir() if file.name != "metadata.yaml")


def record_ros1(path, frames=range(20), compression=None, images=False):
    store = get_typestore(Stores.ROS1_NOETIC)
    for name, text in NOETIC.items():
        store.register(get_types_from_msg(text, f"vision_msgs/msg/{name}"))

    def new(name, *values):
        return store.types[name.replace("/", "/msg/")](*values)

    origin = new("geometry_msgs/Pose", new("geometry_msgs/Point", 0, 0, 0), new("geometry_msgs/Quaternion", 0, 0, 0, 1))
    result = new(
        "vision_msgs/ObjectHypothesisWithPose", 4, 0.9, new("geometry_msgs/PoseWithCovariance", origin, np.zeros(36))
    )
    writer = rosbag1.Writer(path)
    if compression:
        writer.set_compression(writer.CompressionFormat[compression])
    writer.chunk_threshold = 8000
    with writer:
        boxes, camera = (
            writer.add_connection(*one, typestore=store) for one in (("/yolo", DETECTIONS), ("/cam", IMAGE))
        )
        for index in frames:
            header = new(
                "std_msgs/Header", index, new("builtin_interfaces/Time", *divmod(street.stamp(index), SECOND)), "c"
            )
            image = new("sensor_msgs/Image", header, 1, 2, "mono8", 0, 2, np.array([7, 9], np.uint8))
            found = [
                new(
                    "vision_msgs/Detection2D",
                    header,
                    [result],
                    new("vision_msgs/BoundingBox2D", new("geometry_msgs/Pose2D", x + w / 2, y + h / 2, 0), w, h),
                    image,
                )
                for x, y, w, h in street.boxes(index)
            ]
            message = new("vision_msgs/Detection2DArray", header, found)
            writer.write(boxes, street.stamp(index), store.serialize_ros1(message, DETECTIONS))
            if images:
                writer.write(camera, street.stamp(index), store.serialize_ros1(image, IMAGE))
    return path


def read(path):
    """How many frames come out, all of them right and in order, and what was said."""
    said = []
    frames = list(Bag(path).events(said.append))
    for index, frame in enumerate(frames):
        assert frame.stamp == street.stamp(index) and frame.detections.classes.tolist() == ["4"] * 3
        np.testing.assert_allclose(frame.detections.boxes, street.boxes(index))
    return len(frames), " ".join(said)


FORMS = {
    "mcap": lambda folder: record(folder / "bag"),
    "mcap with zstd chunks": lambda folder: record(folder / "bag", range(300), compression="STORAGE"),
    "mcap.zstd": lambda folder: record(folder / "bag", range(300), compression="FILE"),
    "db3": lambda folder: record(folder / "bag", range(60), "SQLITE3"),
    "db3.zstd": lambda folder: record(folder / "bag", range(300), "SQLITE3", "FILE"),
    "db3 with zstd messages": lambda folder: record(folder / "bag", range(300), "SQLITE3", "MESSAGE"),
    "ros1": lambda folder: record_ros1(folder / "old.bag"),
    "ros1 with bz2": lambda folder: record_ros1(folder / "old.bag", compression="BZ2"),
    "ros1 with lz4": lambda folder: record_ros1(folder / "old.bag", compression="LZ4"),
}


@pytest.fixture(scope="module", params=FORMS)
def whole(request, tmp_path_factory):
    return FORMS[request.param](tmp_path_factory.mktemp("form"))


def test_each_form_is_read_whole(whole):
    count, said = read(whole)
    assert count in (20, 60, 300) and not said
    if whole.suffix != ".bag":
        assert read(whole.parent) == (count, "")


def test_a_cut_off_file_gives_its_start_and_says_so(whole, tmp_path):
    data, cut = whole.read_bytes(), tmp_path / whole.name
    cut.write_bytes(data[: len(data) * 3 // 4] if whole.suffix != ".zstd" else data[:-20])
    count, said = read(cut)
    assert 0 < count <= read(whole)[0] and "cut off" in said


@given(share=st.floats(0, 0.999), zeros=st.sampled_from([0, 0, 5000]))
def test_a_cut_anywhere_never_gives_a_wrong_message(whole, share, zeros):
    data, cut = whole.read_bytes(), whole.parent.parent / f"cut-{whole.name}"
    cut.write_bytes(data[: int(len(data) * share)] + bytes(zeros))
    said = []
    try:
        frames = list(Bag(cut).events(said.append))
    except InputError:
        return
    assert said or len(frames) == Bag(whole).count("detections")
    sound = frames[:-1] if zeros else frames  # Zeros can complete the message that was cut.
    assert [frame.stamp for frame in sound] == [street.stamp(index) for index in range(len(sound))]


@given(places=st.lists(st.tuples(st.floats(0, 0.999), st.integers(0, 255)), min_size=1, max_size=4))
def test_damage_anywhere_is_read_or_refused(whole, places):
    data, damaged = bytearray(whole.read_bytes()), whole.parent.parent / f"damaged-{whole.name}"
    for share, value in places:
        data[int(len(data) * share)] = value
    damaged.write_bytes(data)
    try:
        assert len(list(Bag(damaged).events(lambda problem: None))) <= 301
    except InputError as error:
        assert damaged.name in str(error)


def split(folder, name, parts=11):
    folder.mkdir()
    for part in range(parts):
        record(folder.parent / "part", range(2 * part, 2 * part + 2)).rename(folder / f"{name}_{part}.mcap")
        shutil.rmtree(folder.parent / "part")
    return folder


@pytest.mark.parametrize("name", ["flight", "rosbag2_2025_05_03-10_00_00"])
@pytest.mark.parametrize("metadata", [None, "", "rosbag2_bagfile_information:\n  relative_file_paths: [{}_0.mcap]\n"])
def test_a_split_bag_needs_no_metadata_and_reads_part_2_before_part_10(tmp_path, name, metadata):
    folder = split(tmp_path / "flight", name)
    if metadata is not None:
        (folder / "metadata.yaml").write_text(metadata.format(name))
    assert [bag.name for bag in find_recordings([tmp_path])] == ["flight"]
    count, said = read(folder)
    assert count == 22 and ("no usable metadata" in said) == (not metadata)


def test_the_numbered_bags_of_a_fleet_are_not_one_bag(tmp_path):
    (tmp_path / "fleet").mkdir()
    for drone in range(2):
        record(tmp_path / str(drone)).rename(tmp_path / f"fleet/drone_{drone}.mcap")
    assert [bag.name for bag in find_recordings([tmp_path / "fleet"])] == ["drone_0", "drone_1"]


def test_a_missing_part_and_an_empty_last_one_are_named(tmp_path):
    folder = split(tmp_path / "flight", "flight", 2)
    (folder / "flight_2.mcap").touch()
    listed = ", ".join(f"flight_{part}.mcap" for part in range(4))
    (folder / "metadata.yaml").write_text(f"rosbag2_bagfile_information:\n  relative_file_paths: [{listed}]\n")
    count, said = read(folder)
    assert count == 4 and "flight_3 is missing" in said and "flight_2.mcap is cut off" in said


def test_messages_still_in_the_write_ahead_log_are_read_and_the_bag_is_untouched(tmp_path):
    database = sqlite3.connect(record(tmp_path / "bag", range(5), "SQLITE3"))
    database.execute("PRAGMA journal_mode = WAL")
    for message in serialize(map(street.detections, range(5, 9))):
        database.execute(
            "INSERT INTO messages (topic_id, timestamp, data) VALUES (1, ?, ?)", (message.arrival, message.data)
        )
    database.commit()
    crashed = shutil.copytree(tmp_path / "bag", tmp_path / "power loss #1?")
    database.close()
    before = {file: file.read_bytes() for file in crashed.iterdir()}
    assert read(crashed)[0] == 9 and before == {file: file.read_bytes() for file in crashed.iterdir()}


def test_a_cut_in_the_last_page_of_a_database_is_noticed(tmp_path):
    file = record(tmp_path / "bag", storage="SQLITE3")
    file.write_bytes(file.read_bytes()[:-3])
    said = []
    assert len(list(Bag(file).events(said.append))) >= 17 and "cut off" in said[0]


def test_a_ros1_recording_that_was_never_closed(tmp_path):
    data = record_ros1(tmp_path / "closed.bag", range(4), images=True).read_bytes()
    at = data.index(b"index_pos=") + 10
    (tmp_path / "flight.bag.active").write_bytes(
        data[:at] + bytes(8) + data[at + 8 : int.from_bytes(data[at : at + 8], "little")]
    )
    bag = Bag(tmp_path / "flight.bag.active")
    images = [event for event in bag.events(lambda problem: None) if isinstance(event, ImageEvent)]
    assert (bag.name, bag.count("detections"), len(images)) == ("flight", 4, 4)
    assert images[3].stamp == street.stamp(3) and images[3].decode()[0, :, 0].tolist() == [7, 9]


@pytest.mark.parametrize("cut", [0, 100_000])
def test_a_bag_streams(tmp_path, cut):
    write_bag(tmp_path / "bag", map(street.image, range(130)))
    with (tmp_path / "bag/bag.mcap").open("r+b") as file:
        file.truncate(file.seek(0, 2) - cut)
    tracemalloc.start()
    count = sum(1 for _ in Bag(tmp_path / "bag").events(lambda problem: None))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count >= 129 and peak < 10e6  # The file is 30 MB.
