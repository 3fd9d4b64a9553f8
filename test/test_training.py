"""`hdst train` in miniature, and the detectors that it trains on."""

import shutil

import numpy as np
import pytest
from street import boxes, image, write_sequence

from hdst_tracker_ros import HdstConfig, HdstTracker
from hdst_tracker_ros.boxes import iou
from hdst_tracker_ros.cli import main
from hdst_tracker_ros.io.frames import write_video
from hdst_tracker_ros.simulation.detector import Detector

torch = pytest.importorskip("torch")

from safetensors.torch import load_file  # noqa: E402

from hdst_tracker_ros.hdst.architecture import SHIPPED  # noqa: E402
from hdst_tracker_ros.training import hdst  # noqa: E402

TRUTH = np.array([[frame + 1, car, *box, 1, 4] for frame in range(100) for car, box in enumerate(boxes(frame))])


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_sequence(tmp_path_factory.mktemp("data") / "street", length=40)


def train(data, out, *options):
    return main(
        ["train", "hdst", str(data), "--out", str(out), "--frames", "80", "--drawn", "8", "--device", "cpu", *options]
    )


def weights(folder):
    return load_file(folder / "weights.safetensors")


def test_an_interrupted_run_resumes_to_the_weights_of_an_unbroken_one(data, tmp_path, monkeypatch):
    options = ("--rounds", "3", "--look-steps", "2")
    assert train(data, tmp_path / "whole", *options) == 0
    teach, calls = hdst._teach_graph, iter(range(9))

    def teach_until_interrupted(*arguments):
        if next(calls) == 2:
            raise KeyboardInterrupt
        return teach(*arguments)

    monkeypatch.setattr(hdst, "_teach_graph", teach_until_interrupted)
    assert train(data, tmp_path / "broken", *options) == 130
    assert train(data, tmp_path / "broken", *options) == 0
    assert next(calls) == 4
    torch.testing.assert_close(weights(tmp_path / "broken"), weights(tmp_path / "whole"), rtol=0, atol=0)


def test_training_goes_on_from_the_shipped_weights_on_visdrone_folders_and_videos(tmp_path):
    annotations, video = tmp_path / "visdrone" / "annotations", tmp_path / "videos" / "car"
    for folder in (annotations, video):
        folder.mkdir(parents=True)
    np.savetxt(annotations / "street.txt", np.column_stack([TRUTH, np.zeros((len(TRUTH), 2))]), "%g", ",")
    write_video(video / "video.mp4", (image(index).decode() for index in range(20)), 25)
    np.savetxt(video / "groundtruth_rect.txt", [boxes(index)[0] for index in range(20)], "%g", "\t")
    options = (
        "--from",
        "shipped",
        "--rounds",
        "1",
        "--rate",
        "1e-4",
        "--look-steps",
        "1",
        "--videos",
        str(video.parent),
    )
    assert train(annotations.parent, tmp_path / "out", *options) == 0

    before, after = weights(SHIPPED), weights(tmp_path / "out")
    learnt = [name for name in before if "running" not in name and "num_batches" not in name]
    assert all(0 < (after[name] - before[name]).abs().max() < 0.01 for name in learnt)
    tracker = HdstTracker(HdstConfig(model=str(tmp_path / "out")))
    assert [tracker.update(boxes(index), time=index / 25) for index in range(9)][-1].ids.tolist() == [1, 2, 3]


def test_bad_requests_get_one_line_and_lose_nothing(data, tmp_path, capsys):
    (tmp_path / "mine.txt").write_text("keep")
    assert train(data, tmp_path, "--rounds", "1") == 2
    assert train(tmp_path / "absent", tmp_path / "out") == 2
    assert train(data, tmp_path / "out", "--rounds", "0") == 2
    assert train(data, tmp_path / "out", "--from", "shipped", "--rounds", "1") == 0
    assert train(data, tmp_path / "out", "--from", "shipped", "--rounds", "2") == 2
    errors = [line for line in capsys.readouterr().err.splitlines() if line.startswith("hdst train:")]
    for line, cause in zip(errors, ("is not empty", "does not exist", "--rounds", "other settings"), strict=True):
        assert cause in line
    assert (tmp_path / "mine.txt").read_text() == "keep"


def test_damaged_weights_get_one_line(data, tmp_path, capsys):
    shutil.copytree(SHIPPED, tmp_path / "model")
    (tmp_path / "model/weights.safetensors").write_bytes(b"cut off")
    assert train(data, tmp_path / "out", "--from", str(tmp_path / "model")) == 2
    assert "weights.safetensors is missing, damaged" in capsys.readouterr().err


def test_a_perfect_detector_gives_the_truth():
    rows = Detector.perfect().detect(TRUTH, 25, (320, 240), np.random.default_rng(0))
    assert rows[np.lexsort((rows[:, 1], rows[:, 0]))] == pytest.approx(TRUTH, abs=1e-4)


@pytest.mark.parametrize("seed", range(20))
def test_any_detector_gives_usable_boxes_with_their_true_ids(seed):
    rng = np.random.default_rng(seed)
    rows = Detector.random(rng).detect(TRUTH, 25, (320, 240), rng)
    assert np.isfinite(rows).all() and (rows[:, 4:6] > 0).all() and (np.diff(rows[:, 0]) >= 0).all()
    true = rows[rows[:, 1] >= 0]
    assert len(np.unique(true[:, :2], axis=0)) == len(true) > 30
    assert iou(true[:, 2:6], TRUTH[((true[:, 0] - 1) * 3 + true[:, 1]).astype(int), 2:6]).mean() > 0.4
