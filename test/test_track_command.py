import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import street

from hdst_tracker_ros import HdstTracker
from hdst_tracker_ros.cli import main
from hdst_tracker_ros.io.bag import write_bag
from hdst_tracker_ros.io.files import LARGEST_TEXT
from hdst_tracker_ros.io.recordings import is_for_one_target
from hdst_tracker_ros.io.rows import read_rows, track_rows
from hdst_tracker_ros.io.sequence import find_sequences
from hdst_tracker_ros.limits import MOST_DETECTIONS


def track(*arguments):
    return main(["track", *map(str, arguments)])


def imported_by(code):
    listing = subprocess.check_output([sys.executable, "-c", f"{code}\nimport sys; print(*sys.modules)"], text=True)
    return set(listing.split())


def test_python_a_sequence_and_its_bags_give_the_same_tracks(tmp_path):
    (sequence,) = find_sequences(street.write_sequence(tmp_path / "in/street"))
    for storage in ("mcap", "sqlite3"):
        write_bag(tmp_path / "in" / storage, sequence.events(), storage=storage)
    assert track(tmp_path / "in", "--out", tmp_path / "out") == 0

    tracker = HdstTracker()
    frames = [
        tracker.update(street.boxes(n), [0.9] * 3, [4] * 3, time=n / 25, image_size=street.SIZE) for n in range(20)
    ]
    expected = np.concatenate([track_rows(n + 1, tracks) for n, tracks in enumerate(frames)])
    assert set(expected[:, 1]) == {1, 2, 3}
    for name in ("street", "mcap", "sqlite3"):
        np.testing.assert_allclose(read_rows(tmp_path / f"out/{name}.txt"), expected, atol=0.01)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nowhere"], "nowhere does not exist"),
        (["empty"], "empty has no detections"),
        (["notes.txt"], "notes.txt has no detections"),
        (["notes.mcap"], "notes.mcap cannot be read as a bag"),
        (["notes.db3"], "notes.db3 cannot be read as a bag"),
        (["notes.bag"], "notes.bag cannot be read as a bag"),
        (["street", "--box", "1,2,3"], "--box takes"),
        (["street", "--box", "1,2,0,4"], "--box takes"),
        (["street", "--box", "1,2,3,4"], "street has no frames"),
        (["street", "--box", "1,2,3,4", "--tracker", "hdst"], "needs --tracker anchorformer"),
        (["street", "--truth", "/topic"], "--topic truth=TOPIC"),
        (["street", "--jobs", "0"], "--jobs"),
        (["street", "street"], "would both write street.txt"),
        (["street", "--params", "absent.yaml"], "cannot read absent.yaml"),
        (["street", "--set", "max_lost=-1"], "parameter max_lost"),
        (["street", "--set", "model=empty"], "empty"),
        (["street", "--topic", "video=/a"], "--topic takes"),
        (["street", "--out", "notes.txt"], "notes.txt"),
    ],
)
def test_a_missing_or_wrong_file_gets_one_clear_line(tmp_path, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(tmp_path)
    street.write_sequence(tmp_path / "street")
    (tmp_path / "empty").mkdir()
    for suffix in ("txt", "mcap", "db3", "bag"):
        (tmp_path / f"notes.{suffix}").write_text("Not what its name says.\n" * 9)
    assert track("--out", "out", *arguments) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("hdst track: ") and cause in line
    assert not list(tmp_path.glob("out/*"))


def test_an_output_never_replaces_an_input(tmp_path, capsys):
    detections = street.write_sequence(tmp_path / "det") / "det/det.txt"
    before = detections.read_text()
    assert track(tmp_path / "det", "--out", detections.parent) == 2
    assert "is an input" in capsys.readouterr().err and detections.read_text() == before


def test_an_empty_result_is_not_silent(tmp_path, capsys):
    (street.write_sequence(tmp_path / "street") / "det/det.txt").write_text("1,-1,nan,0,5,5\n2,-1,0,0,0,5\n")
    assert track(tmp_path / "street", "--out", tmp_path) == 0
    printed = capsys.readouterr()
    assert "No track was found" in printed.err and "20 frames, 2 dropped boxes" in printed.out


def test_help_imports_nothing_heavy():
    assert not {"numpy", "cv2", "yaml"} & imported_by("from hdst_tracker_ros.cli import make_parser; make_parser()")


def test_tracking_imports_neither_torch_nor_ros(tmp_path):
    arguments = ["track", str(street.write_sequence(tmp_path / "street")), "--out", str(tmp_path)]
    modules = imported_by(f"from hdst_tracker_ros.cli import main; assert main({arguments}) == 0")
    assert "onnxruntime" in modules and not {"torch", "rclpy"} & modules


def crowd(folder):
    (folder / "det/det.txt").write_text("1,-1,5,5,9,9\n" * (MOST_DETECTIONS + 1))


def vast_image(folder):
    """Only its header: it must be refused before anything is decoded."""
    (folder / "seqinfo.ini").unlink()
    (folder / "img1").mkdir()
    header = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + (30000).to_bytes(4, "big") * 2
    for number in range(20):
        (folder / f"img1/{number}.png").write_bytes(header + bytes(20))


def vast_file(folder):
    with (folder / "det/det.txt").open("r+b") as file:
        file.truncate(LARGEST_TEXT + 1)


def info(text):
    return lambda folder: (folder / "seqinfo.ini").write_text(f"[Sequence]\n{text}\n")


@pytest.mark.parametrize(
    "spoil", [crowd, vast_image, vast_file, info("frameRate=5000"), info("imWidth=1e5\nimHeight=1e5")]
)
def test_what_is_past_a_limit_is_refused_before_any_work(tmp_path, capsys, spoil):
    spoil(street.write_sequence(tmp_path / "street"))
    assert track(tmp_path / "street", "--out", tmp_path / "out") == 2
    assert "past the limit" in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_a_folder_with_a_metadata_file_of_its_own_is_no_bag(tmp_path):
    street.write_sequence(tmp_path / "in/street")
    (tmp_path / "in/metadata.yaml").write_text("site: harbour\n")
    assert track(tmp_path / "in", "--out", tmp_path / "out") == 0
    assert len(read_rows(tmp_path / "out/street.txt")) > 50


def test_searching_a_set_lists_its_root_no_more_often_for_more_images(tmp_path, monkeypatch):
    def listings(images):
        (root := tmp_path / str(images)).mkdir()
        (root / "clip").mkdir()
        for name in ("groundtruth.txt", *(f"{number}.jpg" for number in range(images))):
            (root / "clip" / name).touch()
        globbed.clear()
        assert is_for_one_target(root)
        return globbed.count(root)

    globbed, glob = [], Path.glob
    monkeypatch.setattr(Path, "glob", lambda folder, pattern: globbed.append(folder) or glob(folder, pattern))
    assert listings(30) == listings(1) > 0


def test_calibration_masks_the_objects_where_they_are_in_the_image(tmp_path, monkeypatch):
    def gather(events, rectified):
        seen.extend(events)
        raise KeyboardInterrupt

    seen, halved = [], street.detections(0, found=street.boxes(0) / 2)
    write_bag(tmp_path / "bag", [street.camera_info(), street.imu(0), street.image(0), halved])
    monkeypatch.setattr("hdst_tracker_ros.motion.footage.gather", gather)
    main(["calibrate", str(tmp_path / "bag"), "--out", str(tmp_path / "imu.yaml"), "--set", "detector_size=160,120"])
    np.testing.assert_allclose(seen[-1].detections.boxes, street.boxes(0))
