"""The real node, as a process, over DDS."""

import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
import street

pytest.importorskip("rclpy")

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from drone import PATIENCE, flying
from sensor_msgs.msg import Image
from std_srvs.srv import Trigger
from vision_msgs.msg import Detection2DArray

from hdst_tracker_ros.cli import main
from hdst_tracker_ros.drawing import Painter
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.io.bag import Bag, write_bag
from hdst_tracker_ros.io.frames import count_and_rate
from hdst_tracker_ros.io.images import decode_raw
from hdst_tracker_ros.io.rows import read_rows, track_rows
from hdst_tracker_ros.pipeline import Pipeline
from hdst_tracker_ros.ros.player import Player
from hdst_tracker_ros.ros.sandbox import sandbox
from hdst_tracker_ros.ros.track_array import from_message
from hdst_tracker_ros.simulation.flight import generate


def test_the_node_gives_the_tracks_that_replay_gives(tmp_path):
    flight = generate(seed=2, seconds=1.5, image_size=(480, 270), objects=12, detector_delay=0.09)
    write_bag(tmp_path / "flight", flight.events())
    assert main(["track", str(tmp_path / "flight"), "--out", str(tmp_path)]) == 0
    bag = Bag(tmp_path / "flight")
    with sandbox(["-p", "use_sim_time:=true", "-p", "max_backlog_time:=60.0"]) as box:
        answers = Player(box, bag.types()).play(bag.messages())

    live = np.concatenate([track_rows(answer.frame, from_message(answer.message)) for answer in answers])
    assert len(answers) == 45 and len(live) > 100
    np.testing.assert_allclose(live, read_rows(tmp_path / "flight.txt"), atol=0.006)
    received, replayed = from_message(answers[-1].message), list(Pipeline().run(bag.events()))[-1].tracks
    assert replayed.ground_points is not None and answers[-1].message.ground_frame_id == "map"
    assert received.classes.tolist() == replayed.classes.tolist()
    for name in vars(replayed).keys() - {"classes"}:
        np.testing.assert_allclose(getattr(received, name), getattr(replayed, name), rtol=1e-5, atol=1e-5, err_msg=name)


@pytest.mark.parametrize(("reliable", "image_format"), [(True, "raw"), (False, "png")])
def test_either_qos_and_either_kind_of_image_reach_every_output(reliable, image_format):
    with flying("detector_timeout:=60", reliable=reliable, image_format=image_format) as drone:
        images, tracked = drone.listen(Image, "tracks/image"), drone.listen(Detection2DArray, "tracked_detections")
        drone.drive_until(lambda: drone.sees_the_cars() and len(images) > 3 and tracked)
        drone.wait(lambda: images[-1].header == tracked[-1].header == drone.tracks[-1].header)
        last = drone.tracks[-1]
        assert last.header.frame_id == "camera" and last.classes == ["4"] * 3 and not last.stale
        assert [int(one.id) for one in tracked[-1].detections] == list(last.ids)
        assert [one.bbox.size_x for one in tracked[-1].detections] == pytest.approx(last.boxes[2::4])
        np.testing.assert_array_equal(
            decode_raw(images[-1]), Painter().draw(street.image(0).decode(), from_message(last))
        )
        drone.send(street.imu(0))
        drone.wait(lambda: drone.send(street.imu(0)) or drone.value("imu", "messages") != "0")
        assert ("reliable" if reliable else "best effort") in drone.status("image").values[0].value


def test_pictures_are_remapped_but_share_no_dds_participant_with_the_tracks():
    with sandbox(["-r", "tracks/image:=view", "-r", "__node:=nose"]) as box:
        topics = [box.node.resolve_topic_name(topic) for topic in ("tracks", "view", "tracks/markers")]

        def publishers():
            found = [one for topic in topics for one in box.node.get_publishers_info_by_topic(topic)]
            return [(one.node_name, bytes(one.endpoint_gid[:12])) for one in found]  # Its participant's part.

        names = ["nose", "nose_pictures", "nose_pictures"]
        assert box.spin_until(lambda: [name for name, _ in publishers()] == names, PATIENCE)
        assert len({participant for _, participant in publishers()}) == 2


def test_diagnostics_name_silent_topics_and_a_stopped_detector_ends_the_tracks():
    with flying() as drone:
        silent = drone.status("detections")
        assert silent.level == DiagnosticStatus.ERROR and "Nothing publishes /sandbox_" in silent.message
        assert drone.status("imu").level == DiagnosticStatus.OK

        drone.drive_until(drone.sees_the_cars)
        alive = set(drone.tracks[-1].ids)
        drone.wait(lambda: alive <= set(drone.tracks[-1].ended))
        assert drone.tracks[-1].stale and not drone.tracks[-1].ids
        assert "has a publisher, but is silent" in drone.status("detections").message

        drone.send(street.detections(900, found=[[np.nan, 0, 9, 9], [0, 0, 0, 0]]))
        drone.wait(lambda: drone.tracks[-1].header.stamp.sec == 136)
        assert drone.count("dropped boxes") == 2


def test_frames_dropped_under_overload_are_counted():
    with flying("max_backlog:=1", "detector_timeout:=60") as drone:
        drone.drive_until(drone.sees_the_cars)
        before = drone.count("frames") + drone.count("dropped frames")
        crowd = [[x, y, 6, 6] for x in range(0, 300, 15) for y in range(0, 200, 20)]
        drone.send(*(street.detections(index, found=crowd) for index in range(400, 451)))
        drone.wait(lambda: drone.tracks[-1].header.stamp.sec == 118)
        assert drone.count("dropped frames") > 0
        assert drone.count("frames") + drone.count("dropped frames") == before + 51


def test_reset_and_each_lifecycle_transition():
    with flying("autostart:=false", "detector_timeout:=60") as drone:
        assert not drone.call(Trigger, "reset").success
        assert "imu_rotation" in drone.set("imu_rotation", [1.0, 1.0, 0.0, 0.0]).reason
        assert drone.set("max_lost", 3.0).successful
        drone.change("configure", "activate")
        assert "max_lost" in drone.set("max_lost", 4.0).reason
        drone.drive_until(drone.sees_the_cars)
        first = drone.tracks[-1]

        assert drone.call(Trigger, "reset").message == "3 tracks ended."
        drone.wait(lambda: sorted(drone.tracks[-1].ended) == sorted(first.ids))
        drone.drive_until(drone.sees_the_cars)
        assert min(drone.tracks[-1].ids) > max(first.ids) and drone.tracks[-1].run == first.run

        drone.change("deactivate")
        drone.wait(lambda: drone.tracks[-1].stale and not drone.publishers["detections"].get_subscription_count())
        drone.change("cleanup")
        drone.wait(lambda: not drone.box.node.count_publishers("tracks/image"))
        drone.change("configure", "activate")
        drone.drive_until(drone.sees_the_cars)
        assert drone.tracks[-1].run != first.run
        drone.change("shutdown")


@pytest.mark.parametrize(
    ("parameter", "cause"),
    [
        ("max_lost:=-1", "parameter max_lost must be"),
        ("max_lots:=1.0", "did you mean max_lost"),
        ("model:=absent", "absent"),
    ],
)
def test_an_invalid_parameter_stops_the_node_and_is_named(tmp_path, parameter, cause):
    with (tmp_path / "log").open("w") as log, sandbox(["-p", parameter], log) as box:
        with pytest.raises(InputError, match="exit code 2"):
            box.spin_until(lambda: False, PATIENCE)
    (line,) = (tmp_path / "log").read_text().splitlines()
    assert cause in line


def test_the_node_imports_no_library_that_would_take_it_past_its_memory():
    code = "import sys, hdst_tracker_ros.ros.node; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "onnxruntime" in imported and not {"scipy", "torch", "rosbags", "onnx"} & set(imported)


def test_the_demo_scores_a_bag_by_the_truth_beside_it(tmp_path, capsys):
    assert main(["convert", str(street.write_sequence(tmp_path / "street")), "--out", str(tmp_path / "bag")]) == 0
    assert main(["demo", str(tmp_path / "bag"), "--out", str(tmp_path / "out")]) == 0
    assert "HOTA" in capsys.readouterr().out


def test_the_demo_scores_its_flight_and_writes_a_video(tmp_path, capsys):
    assert main(["demo", "--seconds", "1.2", "--out", str(tmp_path), "--set", "imu_bias=1e-5,0,0"]) == 0
    printed = capsys.readouterr().out
    assert "36 of 36 tracked" in printed and "HOTA" in printed and "Target   id" in printed
    assert count_and_rate(tmp_path / "demo.mp4") == (36, 30)


@pytest.mark.skipif(not shutil.which("ros2"), reason="needs the ros2 command and launch, which no wheel has")
@pytest.mark.parametrize(("filed", "choice"), [("hdst", ["tracker:=both"]), ("both", [])])
def test_the_launch_file_starts_an_active_node(tmp_path, filed, choice):
    calibration = tmp_path / "calibration.yaml"
    calibration.write_text(f"/**:\n  ros__parameters:\n    imu_bias: [0.25, 0.0, 0.0]\n    tracker: {filed}\n")
    with sandbox(["-p", "autostart:=false", "-r", "__node:=idle"]) as box:
        node = box.node
        reports = []
        node.create_subscription(DiagnosticArray, "/diagnostics", reports.append, 10)
        arguments = [f"namespace:={node.get_namespace()}", "detections:=yolo", f"calibration:={calibration}", *choice]
        with subprocess.Popen(["ros2", "launch", "hdst_tracker_ros", "tracker.launch.py", *arguments]) as launch:
            try:
                assert box.spin_until(lambda: reports and node.count_subscribers("yolo"), PATIENCE)
            finally:
                launch.send_signal(signal.SIGINT)
        assert launch.returncode == 0
        assert {"0.2500 0.0000 0.0000", "idle"} <= {pair.value for pair in reports[0].status[0].values}
