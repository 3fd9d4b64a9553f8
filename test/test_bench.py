"""`hdst bench` runs and counts rightly. No time is asserted."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest
import street

from hdst_tracker_ros import HdstTracker
from hdst_tracker_ros.benchmark import library, stages, table
from hdst_tracker_ros.benchmark.drift import Drift
from hdst_tracker_ros.benchmark.work import Timing, Work
from hdst_tracker_ros.cli import main
from hdst_tracker_ros.config import Config
from hdst_tracker_ros.pipeline import Pipeline


def bench(tmp_path, *arguments):
    assert main(["bench", *map(str, arguments), "--json", str(tmp_path / "times.json")]) == 0
    results = json.loads((tmp_path / "times.json").read_text())["results"]
    for one in results:
        assert 0 < one["p50_ms"] <= one["p99_ms"] and one["peak_mb"] > 10
    return {(one["tracker"], one["work"], one["through"]): one for one in results}


def test_both_trackers_are_timed_by_stage_through_python_and_the_command_line(tmp_path, capsys):
    results = bench(tmp_path, "--size", "480p", "--images", "jpeg", "--through", "cli", "--frames", 12)
    assert list(results) == [("hdst", "480p jpeg", "cli"), ("anchorformer", "480p jpeg", "cli")]
    many, one = (result["stages_ms"] for result in results.values())
    assert set(many) >= {*stages.STAGES.values(), "graph.onnx", "follower.onnx", "looks.onnx", "other"}
    assert {"reader", "flow"} <= set(one) and any(name.endswith(".onnx") for name in one)
    assert min(*many.values(), *one.values()) > 0
    assert len(capsys.readouterr().out.splitlines()) == 4

    sequence = street.write_sequence(tmp_path / "street")
    assert bench(tmp_path, sequence, "--through", "python")["hdst", str(sequence), "python"]["frames"] == 20


def test_the_live_node_is_timed(tmp_path):
    pytest.importorskip("hdst_tracker_ros.msg")
    command = "bench --size 480p --images raw --through node --frames 20 --json".split()
    subprocess.run([sys.executable, "-m", "hdst_tracker_ros.cli", *command, tmp_path / "times.json"], check=True)
    results = json.loads((tmp_path / "times.json").read_text())["results"]
    assert [one["tracker"] for one in results] == ["hdst", "anchorformer"]
    assert all(one["frames"] > 0 and one["frames"] + one["dropped"] == 20 for one in results)


def test_peers_get_the_same_frames_as_we_do(monkeypatch):
    seen = []
    monkeypatch.setattr(library, "peers", lambda *_: {"peer": lambda found, image: seen.append(found.boxes)})
    drift = Drift(5, (640, 480), 30, has_images=False)
    timing = library.measure(Work("hdst", "five", drift), Config(), None)
    np.testing.assert_array_equal(seen, [found.boxes for found, _ in drift.detected()])
    assert (timing.frames, list(timing.peers_cpu_ms)) == (30, ["peer"])


def test_the_generated_work_is_real_work():
    """Were its gyro distrusted or its objects lost, the bench would time less than a flight needs."""
    problems, drift = [], Drift(30, (854, 480), 60, has_images=True)
    pipeline = Pipeline(Config(), problems.append)
    last = list(pipeline.run(drift.events()))[-1]
    assert sorted(last.tracks.ids) == list(range(1, 31))
    assert pipeline.many.tracker.motion.trusts_gyro and not problems


def test_ten_times_the_objects_make_no_more_than_twelve_times_the_graph():
    def nodes(objects):
        tracker = HdstTracker()
        for frame, (found, _) in enumerate(Drift(objects, (3840, 2160), 30, has_images=False).detected()):
            tracker.update(found.boxes, found.scores, time=frame / 30)
        return len(tracker._core.tracks)

    assert nodes(2000) <= 12 * nodes(200)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--objects 0", "--objects must be from 1"),
        ("--objects 2001", "max_objects, which is 2000"),
        ("--frames 100000", "--frames must be"),
        ("nowhere", "does not exist"),
        ("--objects 5 --tracker anchorformer", "nothing to time"),
        ("--size 480p --tracker anchorformer --through python --frames 10 --nanotrack nowhere", "of NanoTrack v3"),
    ],
)
def test_bad_work_is_refused(arguments, cause, capsys):
    if "--nanotrack" in arguments:
        pytest.importorskip("onnx")
    assert main(["bench", *arguments.split()]) == 2
    assert cause in capsys.readouterr().err


def test_a_folders_name_stays_in_its_cell():
    row = table.row(Work("hdst", "a|b\n<img>", None), "python", Timing(1, 1.0, 1.0, 1.0, {}))
    assert len(re.findall(r"(?<!\\)\|", row)) == table.HEADER.partition("\n")[0].count("|")
    assert r"a\|b \<img>" in row


def test_help_loads_nothing_heavy():
    code = "import sys; from hdst_tracker_ros.cli import make_parser; make_parser(); print(*sys.modules)"
    assert not {"numpy", "cv2", "onnxruntime"} & set(
        subprocess.check_output([sys.executable, "-c", code], text=True).split()
    )
