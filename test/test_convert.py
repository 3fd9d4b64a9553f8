import cv2
import numpy as np
import pytest

from hdst_tracker_ros.cli import main
from hdst_tracker_ros.events import CameraInfoEvent, DetectionsEvent, ImageEvent, ImuEvent, StaticTransformEvent
from hdst_tracker_ros.io.bag import Bag
from hdst_tracker_ros.io.rows import read_rows
from hdst_tracker_ros.simulation.flight import generate

FIRST = 1_500_000_000_123_456_789
CALIBRATION = """
T_BS: {data: [0, -1, 0, 0.1, 1, 0, 0, 0.2, 0, 0, 1, 0.3, 0, 0, 0, 1]}
resolution: [64, 48]
intrinsics: [50, 51, 32, 24]
distortion_model: radial-tangential
distortion_coefficients: [-0.2, 0.05, 0, 1e-05]
"""


def convert(*arguments):
    return main(["convert", *map(str, arguments)])


def read(bag, kind):
    return [event for event in Bag(bag).events() if isinstance(event, kind)]


def write_sequence(folder):
    (folder / "gt").mkdir(parents=True)
    (folder / "gt/gt.txt").write_text("".join(f"{frame},1,{90 + frame},80,20,20,1,4\n" for frame in range(1, 13)))
    (folder / "seqinfo.ini").write_text("[Sequence]\nframeRate=30\nimWidth=320\nimHeight=180\nseqLength=12\n")
    return folder


@pytest.fixture
def euroc(tmp_path):
    folder = tmp_path / "euroc"
    folder.mkdir()
    (folder / "camera.yaml").write_text(CALIBRATION)
    (folder / "frame_stamps_ns.txt").write_text("".join(f"{FIRST + n * 50_000_000}\n" for n in range(3)))
    (folder / "imu.csv").write_text("#t\n" + "".join(f"{FIRST + n * 5_000_000},0.1,0.2,0.3,0,0,9\n" for n in range(20)))
    video = cv2.VideoWriter(str(folder / "video.mp4"), cv2.VideoWriter_fourcc(*"mp4v"), 20, (64, 48))
    for shade in (40, 120, 200):
        video.write(np.full((48, 64, 3), shade, np.uint8))
    video.release()
    return folder


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_a_simulated_flight_and_its_truth_read_back(tmp_path, storage):
    options = ["--seconds", 0.1, "--image-size", 160, 90, "--seed", 2, "--images", "png", "--storage", storage]
    assert convert("--out", tmp_path / "bag", *options) == 0
    flight = generate(2, 0.1, (160, 90))
    assert len(Bag(tmp_path / "bag").topics) == 6
    np.testing.assert_allclose(read_rows(tmp_path / "bag.gt.txt"), flight.truth, atol=0.006)
    np.testing.assert_array_equal([e.decode() for e in read(tmp_path / "bag", ImageEvent)], list(flight.images()))


def test_sequences_become_a_bag_each_and_can_be_shaken(tmp_path):
    for name in "ab":
        write_sequence(tmp_path / "set" / name)
    assert convert(tmp_path / "set", "--out", tmp_path / "plain") == 0
    assert sorted(path.name for path in (tmp_path / "plain").iterdir()) == ["a", "a.gt.txt", "b", "b.gt.txt"]
    assert len(read(tmp_path / "plain/a", DetectionsEvent)) == 12 and not read(tmp_path / "plain/a", ImuEvent)

    assert convert(tmp_path / "set/a", "--out", tmp_path / "shaken", "--vigour", 1, "--frame-rate", 10) == 0
    assert len(read(tmp_path / "shaken", DetectionsEvent)) == 4 and read(tmp_path / "shaken", ImuEvent)
    assert read_rows(tmp_path / "shaken.gt.txt")[:, 0].tolist() == [1, 2, 3, 4]


def test_a_euroc_folder_keeps_its_stamps_calibration_and_mounting(tmp_path, euroc):
    bag = tmp_path / "bag"
    assert convert(euroc, "--out", bag) == 0
    assert [event.stamp - FIRST for event in read(bag, ImageEvent)] == [0, 50_000_000, 100_000_000]
    assert read(bag, ImuEvent)[19].angular_velocity.tolist() == [0.1, 0.2, 0.3]
    (info,), (mounting,) = read(bag, CameraInfoEvent), read(bag, StaticTransformEvent)
    assert (info.distortion_model, info.d.tolist(), info.k[1, 1]) == ("plumb_bob", [-0.2, 0.05, 0, 1e-5, 0], 51)
    assert (mounting.frame_id, mounting.child_frame_id) == (read(bag, ImuEvent)[0].frame_id, info.frame_id)
    np.testing.assert_allclose(mounting.rotation, [0, 0, 0.5**0.5, 0.5**0.5])


def test_a_video_can_be_shaken(tmp_path, euroc):
    assert convert(euroc / "video.mp4", "--out", tmp_path / "bag", "--vigour", 1, "--exposure", 0.02) == 0
    assert len(read(tmp_path / "bag", ImageEvent)) == 3
    assert not (tmp_path / "bag.gt.txt").exists()


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("imu.csv", "1.5,0,0,0", "imu.csv line 1"),
        ("imu.csv", "5,0,0,0\n4,0,0,0", "go backward"),
        ("camera.yaml", "resolution: [1, 1]", "has no 'intrinsics'"),
        ("camera.yaml", "- [", "not a EuRoC camera calibration"),
        ("frame_stamps_ns.txt", "1\n2\n3\n4", "3 frames, but there are 4 stamps"),
        ("frame_stamps_ns.txt", "1\n2", "more frames than"),
    ],
)
def test_a_bad_euroc_folder_leaves_nothing(tmp_path, euroc, capsys, name, text, cause):
    (euroc / name).write_text(text)
    assert convert(euroc, "--out", tmp_path / "bag") == 2
    assert cause in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [euroc]


def test_a_failure_halfway_leaves_neither_bag_nor_truth(tmp_path, capsys):
    folder = write_sequence(tmp_path / "short")
    (folder / "img1").mkdir()
    cv2.imwrite(str(folder / "img1/1.png"), np.zeros((180, 320, 3), np.uint8))
    assert convert(folder, "--out", tmp_path / "bag") == 2
    assert "ends after 1 frames" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [folder]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("a --out a", "exists already"),
        ("a --out taken", "taken.gt.txt exists already"),
        ("a --out bag --objects 3", "--objects does not apply"),
        ("a --out bag --frame-rate 10", "not shaken"),
        ("a --out bag --vigour 1 --frame-rate 60", "frame rate for a"),
        ("a --out bag --vigour nan", "vigour must be"),
        ("a --out bag --attitude missing.txt", "missing.txt"),
        ("missing --out bag", "does not exist"),
        ("--out bag --seconds 0", "seconds must be"),
        ("--out bag --seconds 3600 --objects 5000", "frames times objects"),
    ],
)
def test_bad_arguments_are_refused_by_cause(tmp_path, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(tmp_path)
    write_sequence(tmp_path / "a")
    (tmp_path / "taken.gt.txt").write_text("mine")
    assert convert(*arguments.split()) == 2
    assert cause in capsys.readouterr().err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "taken.gt.txt"]
