"""`hdst eval`, `hdst compare`, and what `hdst track` shares with them, as a user runs them."""

import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from html.parser import HTMLParser

import cv2
import numpy as np
import pytest
import street
from rosbags.highlevel import AnyReader

from hdst_tracker_ros.boxes import iou
from hdst_tracker_ros.cli import main
from hdst_tracker_ros.detections import Detections
from hdst_tracker_ros.events import SECOND, ImageEvent, ImuEvent
from hdst_tracker_ros.io.bag import recorder, write_bag
from hdst_tracker_ros.io.detection_cdr import pack_detections
from hdst_tracker_ros.io.frames import count_and_rate, read_frames, write_video
from hdst_tracker_ros.io.messages import DETECTIONS
from hdst_tracker_ros.io.rows import read_rows
from hdst_tracker_ros.io.serialize import Serialized, serialize
from hdst_tracker_ros.io.target_rows import read_boxes

pytest.importorskip("trackeval")
TARGET = np.array([[100.0 + 2 * index, 90 + index, 40, 32] for index in range(12)])


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def hdst(line, *more):
    return main([*line.split(), *map(str, more)])


def metrics(path):
    return json.loads((path / "metrics.json").read_text())


def section(path):
    (one,) = json.loads((path / "report.json").read_text())["recordings"].values()
    return one


def flight(length=20):
    return [event for index in range(length) for event in (street.image(index), street.detections(index, delay=10**7))]


def target_frames():
    ground = cv2.GaussianBlur(street.GROUND, (0, 0), 6)
    looks = np.random.default_rng(1).integers(0, 256, (4, 5, 3), np.uint8).repeat(8, axis=0).repeat(8, axis=1)
    for x, y, w, h in TARGET.astype(int):
        frame = ground.copy()
        frame[y : y + h, x : x + w] = looks
        yield frame


def write_target(folder, truth=TARGET):
    folder.mkdir()
    write_video(folder / "video.mp4", target_frames(), 10)
    np.savetxt(folder / "groundtruth_rect.txt", truth, delimiter=",")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text = " ".join(f"{self.text} {data}".split())


def test_one_command_takes_a_bag_to_scores_a_report_a_video_and_a_bag(tmp_path):
    assert hdst("convert --out flight --seconds 1.5 --image-size 320 180 --objects 8") == 0
    assert hdst("eval flight --out out --video --bag") == 0
    found, rows, one = metrics(tmp_path / "out"), read_rows(tmp_path / "out/flight.txt"), section(tmp_path / "out")
    assert found["HOTA"] > 50 and {"MOTA", "IDF1", "IDSW", "MT", "ML"} < set(found) and "agnostic" in found["protocol"]
    assert count_and_rate(tmp_path / "out/flight.mp4") == (45, pytest.approx(30, abs=1))
    assert {row["label"]: round(row["rate"]) for row in one["inputs"]["rows"]}.items() > {("image", 30), ("imu", 200)}
    assert one["gyro"]["apart"][0] < 2 and "hdst" in one["latency"]["stages"]
    with AnyReader(
        [tmp_path / "out/flight.tracks.mcap"]
    ) as reader:  # By the definitions in the file, as Foxglove does.
        messages = [(one.topic, reader.deserialize(data, one.msgtype)) for one, _, data in reader.messages()]
    assert {topic for topic, _ in messages} == {"/tracks", "/tracked_detections", "/tracks/markers", "/tracks/image"}
    boxes = np.concatenate([message.boxes for topic, message in messages if topic == "/tracks"])
    np.testing.assert_allclose(boxes.reshape(-1, 4), rows[:, 2:6], atol=0.01)

    assert hdst("eval flight --out again --params out/run_parameters.yaml") == 0
    for name in ("flight.txt", "metrics.json"):
        assert (tmp_path / "again" / name).read_bytes() == (tmp_path / "out" / name).read_bytes()


def test_without_truth_the_report_shows_losses_and_gaps_and_keeps_names_as_text(tmp_path):
    name, events = "<script>&'x", []
    for index in range(70):
        found = street.boxes(index)[[0, 1, 2] if index < 25 else [0, 2]]
        cars = Detections.from_arrays(found, [0.9] * len(found), ["<b>car"] * len(found))
        events += [street.image(index), replace(street.detections(index), detections=cars)]
        when = dict.fromkeys(("stamp", "arrival"), street.stamp(index))
        events += [ImuEvent(**when, angular_velocity=np.zeros(3))] * (not 30 <= index < 55)
    write_bag(tmp_path / name, events, image_format="jpeg")
    assert hdst("eval --out out", name) == 0
    one, page = section(tmp_path / "out"), Page(tmp_path / "out/report.html")
    assert "HOTA" not in metrics(tmp_path / "out") and one["incident_counts"] == {"loss": 1}
    assert {row["label"]: row["gaps"] for row in one["inputs"]["rows"]} == {"image": 0, "detections": 0, "imu": 1}
    assert name in page.text and "no truth" in page.text and "script" not in page.tags and "img" in page.tags
    assert all(link.startswith(("#", "data:image/jpeg;base64,/9j/")) for link in page.links)
    (number,) = set(read_rows(tmp_path / f"out/{name}.txt")[:, 7])
    assert json.loads((tmp_path / f"out/{name}.classes.json").read_text()) == {f"{number:.0f}": "<b>car"}


def test_truth_on_a_topic_labels_the_frames_with_its_stamps(tmp_path, capsys):
    with recorder(tmp_path / "bag") as record:
        for index, message in enumerate(serialize(map(street.detections, range(20)))):
            record(message)
            if index % 2:
                data = pack_detections(street.stamp(index), "", street.detections(index).detections, "abc")
                record(Serialized("truth", DETECTIONS, data, message.arrival))
    assert hdst("eval bag --out out --topic truth=/truth") == 0
    assert metrics(tmp_path / "out")["MOTA"] > 89 and "10 of 20 frames" in capsys.readouterr().err
    assert hdst("eval bag --out out --topic truth=/detections") == 2 and "no ids" in capsys.readouterr().err


def test_a_cut_off_bag_is_scored_as_far_as_it_goes(tmp_path, capsys):
    write_bag(tmp_path / "bag", flight(), image_format="jpeg")
    (street.write_sequence(tmp_path / "street") / "gt/gt.txt").rename("bag.gt.txt")
    data = (tmp_path / "bag/bag.mcap").read_bytes()
    (tmp_path / "bag/bag.mcap").write_bytes(data[: len(data) // 2])
    assert hdst("eval bag --out out") == 0 and "cut off" in capsys.readouterr().err
    found = metrics(tmp_path / "out")
    assert found["MOTA"] > 80 and 5 < found["recordings"]["bag"]["frames"] < 15


def test_another_trackers_results_are_scored_and_compared_with_ours(tmp_path, capsys):
    truth = read_rows(street.write_sequence(tmp_path / "street") / "gt/gt.txt")
    truth[(truth[:, 0] > 10) & (truth[:, 1] == 2), 1] = 9
    (tmp_path / "theirs").mkdir()
    assert hdst("eval street --results theirs --out b") == 2 and "street.txt does not" in capsys.readouterr().err
    np.savetxt("theirs/street.txt", truth)
    assert hdst("eval street --results theirs --out b") == hdst("eval street --out a --set max_lost=2.25") == 0
    assert metrics(tmp_path / "b")["IDSW"] == 1 and "from id 2 to id 9" in Page(tmp_path / "b/report.html").text
    assert hdst("compare a b") == 0
    text = Page(tmp_path / "comparison.html").text
    assert "IDSW 0 1 +1" in text and "max_lost 2.25" in text and "cannot be compared" not in text
    assert hdst("eval street --out b --protocol visdrone") == hdst("compare a b") == 0
    assert "by different protocols" in Page(tmp_path / "comparison.html").text
    assert hdst("compare a b --out a/report.html") == hdst("compare a street") == 2


def test_visdrone_takes_oracle_noisy_or_given_detections(tmp_path, capsys):
    folder = street.write_sequence(tmp_path / "street", 40)
    (tmp_path / "set/annotations").mkdir(parents=True)
    (folder / "gt/gt.txt").rename("set/annotations/det.txt")
    assert hdst("eval set --out out") == 2 and "--detections oracle" in capsys.readouterr().err
    scores = {}
    for source in ("oracle", "noisy", "street/det"):
        assert hdst("eval set --out out --protocol visdrone --detections", source) == 0
        scores[source] = metrics(tmp_path / "out")["HOTA"]
    assert scores["noisy"] < 85 < min(scores["oracle"], scores["street/det"])
    assert metrics(tmp_path / "out")["settings"]["detections"] == "street/det"


def test_a_bad_input_gets_a_line_the_rest_get_results_and_nothing_is_pooled(tmp_path, capsys):
    street.write_sequence(tmp_path / "in/street")
    write_bag(tmp_path / "in/day/camera", [street.image(0)])
    assert hdst("eval in --out out") == 2
    (line,) = capsys.readouterr().err.splitlines()
    found = metrics(tmp_path / "out")
    assert "it holds /image" in line and "HOTA" not in found and found["recordings"]["street"]["HOTA"] > 80


def test_one_target_in_a_folder_a_video_and_a_bag(tmp_path, capsys):
    write_target(tmp_path / "clip")
    assert hdst("convert clip --out bag --images png") == 0
    assert hdst("eval clip bag --out out --tracker anchorformer --jobs 1") == 0
    assert hdst("track clip/video.mp4 --out out --box 100,90,40,32 --video") == 0
    assert metrics(tmp_path / "out")["AUC"] > 55 and count_and_rate(tmp_path / "out/video.mp4") == (12, 10)
    for name in ("clip", "bag", "video"):
        boxes, states = read_boxes(tmp_path / f"out/{name}.txt"), (tmp_path / f"out/{name}.states.csv").read_text()
        assert boxes[0].tolist() == TARGET[0].tolist() and iou(boxes, TARGET).min() > 0.4
        assert len(states.splitlines()) == 13 and states.count("tracking") > 9
    assert hdst("eval clip --results out --out scored") == 0
    assert metrics(tmp_path / "scored")["AUC"] == metrics(tmp_path / "out")["recordings"]["clip"]["AUC"]

    capsys.readouterr()
    for options, cause in (("", "give --box"), ("--box 900,0,9,9", "outside"), ("--box 1,1,9,9 --video", "an input")):
        assert hdst(f"track clip/video.mp4 --out clip {options}") == 2 and cause in capsys.readouterr().err
    assert sorted(os.listdir("clip")) == ["groundtruth_rect.txt", "video.mp4"]


def test_every_image_has_a_line_before_the_target_comes_and_when_it_is_late_or_lost(tmp_path):
    frames = [*target_frames(), *[np.full((240, 320, 3), 128, np.uint8)] * 12]
    stamps = [SECOND + index * SECOND // 4 - (index == 6) * SECOND // 2 for index in range(24)]
    write_bag(
        "bag",
        (
            ImageEvent.from_pixels(f, stamp=s, arrival=n + 1)
            for n, (f, s) in enumerate(zip(frames, stamps, strict=True))
        ),
    )
    np.savetxt("truth.txt", np.concatenate([np.full((2, 4), np.nan), TARGET[2:], np.full((12, 4), np.nan)]))
    assert hdst("eval bag --tracker anchorformer --truth truth.txt --out out") == 0
    boxes = read_boxes(tmp_path / "out/bag.txt")
    states = [line.split(",")[2] for line in (tmp_path / "out/bag.states.csv").read_text().splitlines()[1:]]
    assert [states[n] for n in (1, 2, 6, 23)] == ["idle", "tracking", "dropped", "lost"]
    assert np.isfinite(boxes[:, 0]).tolist() == [False] * 2 + [True] * 22 and (boxes[6] == boxes[5]).all()
    assert section(tmp_path / "out")["incident_counts"]["loss"] == 1


def test_both_trackers_write_rows_and_the_targets_states(tmp_path):
    write_bag("bag", flight())
    assert hdst("track bag --tracker both --box 60,110,36,24 --out out") == 0
    assert len(set(read_rows(tmp_path / "out/bag.txt")[:, 1])) >= 3
    assert len((tmp_path / "out/bag.states.csv").read_text().splitlines()) == 21


def test_a_video_without_images_draws_the_tracks_on_grey(tmp_path):
    assert hdst("track --out out --video", street.write_sequence(tmp_path / "street")) == 0
    *_, last = read_frames(tmp_path / "out/street.mp4", 20)
    assert last.shape == (240, 320, 3) and last[110:134, 66:72].max() > 150 > last[60:90].max()


def test_processes_and_dask_workers_give_the_same_files(tmp_path):
    distributed = pytest.importorskip("distributed")
    for number in range(3):
        write_bag(tmp_path / f"in/drone{number}", flight(10 + number))
        (street.write_sequence(tmp_path / f"{number}", 10 + number) / "gt/gt.txt").rename(f"in/drone{number}.gt.txt")
    assert hdst("eval --out one --jobs 1", tmp_path / "in") == hdst("eval --out two --jobs 2", tmp_path / "in") == 0
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
    ) as cluster:
        assert hdst("eval --out dask --dask", cluster.scheduler_address, tmp_path / "in") == 0
        assert cluster.scheduler.n_tasks >= 3
    for name in ("drone0.txt", "drone1.txt", "drone2.txt", "metrics.json"):
        assert len({(tmp_path / run / name).read_bytes() for run in ("one", "two", "dask")}) == 1


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_an_interrupted_run_leaves_the_last_results_and_nothing_else(tmp_path, jobs):
    for name in "ab":
        (street.write_sequence(tmp_path / "in" / name) / "seqinfo.ini").write_text("[Sequence]\nseqLength=500000\n")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/a.txt").write_text("earlier")
    command = [sys.executable, "-m", "hdst_tracker_ros.cli", "eval", "in", "--out", "out", "--jobs", jobs]
    with subprocess.Popen(command, env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}) as process:
        while process.poll() is None and not list(tmp_path.glob("out/.*/*/a.txt")):
            time.sleep(0.05)
        process.send_signal(signal.SIGTERM)
    assert process.returncode == 130 and os.listdir("out") == ["a.txt"]
    assert (tmp_path / "out/a.txt").read_text() == "earlier"


def test_visdrones_regions_are_no_objects_whatever_their_flag(tmp_path):
    rows = (street.write_sequence(tmp_path / "street") / "gt/gt.txt").read_text()
    regions = "".join(
        f"{n},{90 + kind},250,{9 + 9 * kind},50,50,1,{kind},1\n" for n in range(1, 21) for kind in (0, 11)
    )
    for name, text in (("plain", rows), ("marked", regions + rows)):
        (tmp_path / name / "annotations").mkdir(parents=True)
        (tmp_path / name / "annotations/uav.txt").write_text(text)
        assert hdst(f"eval {name} --detections oracle --out {name}_out") == 0
    assert section(tmp_path / "marked_out")["scores"] == section(tmp_path / "plain_out")["scores"]
    assert hdst("convert marked --out bag") == 0
    assert {(row[6], row[7]) for row in read_rows(tmp_path / "bag.gt.txt")} == {(1, 4), (0, 0), (0, 11)}


def test_a_scene_without_objects_adds_its_false_boxes_to_the_scores(tmp_path):
    street.write_sequence(tmp_path / "in/busy")
    (street.write_sequence(tmp_path / "in/empty") / "gt/gt.txt").write_text("")
    assert hdst("eval in --out out --jobs 1") == 0
    found, false = metrics(tmp_path / "out"), len(read_rows(tmp_path / "out/empty.txt"))
    assert (
        found["FP"] == found["recordings"]["empty"]["FP"] == false > 50 and "HOTA" not in found["recordings"]["empty"]
    )
    assert found["HOTA"] < found["recordings"]["busy"]["HOTA"] - 20


def test_a_video_has_the_frames_rate_though_the_detector_started_late(tmp_path):
    write_bag("bag", [street.imu(-1000), street.detections(-500), *map(street.detections, range(30))])
    assert hdst("track bag --video --out out") == 0
    assert count_and_rate(tmp_path / "out/bag.mp4") == (31, 25)


def test_a_video_may_have_the_time_of_day_in_its_name(tmp_path):
    write_video(tmp_path / "T10:30.mp4", target_frames(), 10)
    assert hdst("track T10:30.mp4 --box 100,90,40,32 --out out") == 0
    assert len(read_boxes(tmp_path / "out/T10:30.txt")) == len(TARGET)


def test_visdrones_single_object_set_is_told_from_its_multi_object_one(tmp_path):
    for folder in ("annotations", "sequences/uav"):
        (tmp_path / "set" / folder).mkdir(parents=True)
    for number, frame in enumerate(target_frames()):
        cv2.imwrite(f"set/sequences/uav/{number}.png", frame)
    np.savetxt("set/annotations/uav.txt", TARGET, delimiter=",")
    assert hdst("eval set --out out") == hdst("convert set --out bag") == 0
    assert metrics(tmp_path / "out")["AUC"] > 55
    assert read_rows(tmp_path / "bag.gt.txt")[:, 2:6].tolist() == TARGET.tolist()
