"""`hdst train anchorformer` in miniature, the scenes that it draws, and the networks' own rules."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
from street import write_sequence
from yard import BLUE, RATE, RED, picture, walker

from hdst_tracker_ros import AnchorFormerConfig, AnchorFormerTracker
from hdst_tracker_ros.anchorformer.architecture import PRESETS, folder_of
from hdst_tracker_ros.boxes import iou
from hdst_tracker_ros.cli import main
from hdst_tracker_ros.config import Config
from hdst_tracker_ros.evaluation import target_accuracy
from hdst_tracker_ros.inference.network import recording
from hdst_tracker_ros.io.frames import write_video
from hdst_tracker_ros.io.target_sequence import find_target_sequences

torch = pytest.importorskip("torch")

from safetensors.torch import load_file  # noqa: E402

from hdst_tracker_ros.inference.network import Network  # noqa: E402
from hdst_tracker_ros.training.anchorformer import library, pairs, stages  # noqa: E402
from hdst_tracker_ros.training.anchorformer.backbone import Anchors  # noqa: E402
from hdst_tracker_ros.training.anchorformer.matching import Matcher  # noqa: E402
from hdst_tracker_ros.training.anchorformer.model import Model  # noqa: E402
from hdst_tracker_ros.training.anchorformer.pursuit import Pursuit  # noqa: E402
from hdst_tracker_ros.training.anchorformer.temporal import State  # noqa: E402

ONE_STEP_EACH = ["--backbone", "1e-6", "--temporal", "1e-6", "--joint", "1e-6", "--batch", "8", "--rate", "1e-4"]
CUDA = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """A video whose target is absent for three frames, and a still with an outline."""
    root = tmp_path_factory.mktemp("data")
    (video := root / "videos" / "walk").mkdir(parents=True)
    truth = np.array([walker(frame) * (np.nan if 8 <= frame < 11 else 1) for frame in range(20)])
    write_video(video / "video.mp4", (picture(*[(box, RED)] * int(box[0] > 0)) for box in truth), RATE)
    np.savetxt(video / "groundtruth_rect.txt", truth, "%g", ",")
    (stills := root / "stills").mkdir()
    cv2.imwrite(str(stills / "one.png"), picture((walker(40), BLUE)))
    x, y, w, h = walker(40).tolist()
    label = {"image_id": 1, "category_id": 1, "bbox": [x, y, w, h]}
    label["segmentation"] = [[x, y, x + w, y, x + w, y + h, x, y + h]]
    labels = {"images": [{"id": 1, "file_name": "one.png"}], "annotations": [label, label | {"iscrowd": 1}]}
    (stills / "instances.json").write_text(json.dumps(labels))
    return [root / "videos", stills]


def train(data, out, *options):
    return main(["train", "anchorformer", *map(str, data), "--out", str(out), *ONE_STEP_EACH, *options])


def test_the_library_holds_each_object_with_its_path_over_the_ground(data):
    shelf = library.gather(data, 100, seed=0)
    assert shelf.frames.tolist() == [17, 1] and shelf.masked.tolist() == [False, True]
    assert shelf.boxes[16, :2].tolist() == pytest.approx([walker(19)[0] - walker(0)[0], 0], abs=6)
    assert len(library.gather(data, 6, seed=0).chips) <= 8


def test_rendered_boxes_hold_the_target_and_the_shipped_backbone_finds_it(data):
    torch.manual_seed(0)
    shelf, backbone = library.gather(data, 100, seed=0), Model.load(folder_of("nano")).backbone.eval()
    with torch.no_grad():
        assert pairs.pair_losses(backbone, shelf, shelf.weight, 16)["_IoU"] > 0.6


@pytest.mark.parametrize("device", ["cpu", CUDA])
def test_all_stages_go_on_from_the_shipped_weights_and_resume(data, tmp_path, monkeypatch, device):
    lessons, begun = stages._lessons, []

    def until_interrupted(stage, *arguments):
        begun.append(stage)
        if len(begun) == 2:
            raise KeyboardInterrupt
        yield from lessons(stage, *arguments)

    monkeypatch.setattr(stages, "_lessons", until_interrupted)
    assert [train(data, tmp_path, "--from", "nano", "--device", device) for _ in range(2)] == [130, 0]
    assert begun == ["backbone", "temporal", "temporal", "joint"]
    before, after = (load_file(folder / "weights.safetensors") for folder in (folder_of("nano"), tmp_path))
    moved = {name.split(".")[0] for name in before if before[name].ndim > 1 and (after[name] != before[name]).any()}
    assert moved == {"backbone", "temporal"}
    tracker = AnchorFormerTracker(AnchorFormerConfig(target_model=str(tmp_path)))
    tracker.select(picture((walker(0), RED)), walker(0), time=0)
    assert iou(tracker.update(picture((walker(2), RED)), time=0.1).boxes[0], walker(2)) > 0.5


def test_the_last_stage_carries_the_consensus_loss_into_the_encoder(data):
    torch.manual_seed(0)
    model = Model.load(folder_of("nano"))
    next(stages._lessons("joint", model, library.gather(data, 100, seed=0), 16))["consensus"].backward()
    assert next(model.backbone.encoder.parameters()).grad.abs().sum() > 0


def test_bad_requests_get_one_line(data, tmp_path, capsys):
    (broken := tmp_path / "broken").mkdir()
    (broken / "instances.json").write_text('{"images": []}')
    for sources, options, cause in (
        (data, ["--from", "nano", "--batch", "1"], "--batch"),
        (data, ["--temporal", "0"], "--temporal"),
        (data, ["--from", str(broken), "--size", "small"], "is missing"),
        ([broken], ["--from", "nano"], "COCO"),
        (data[:1], ["--from", "nano"], "two labelled objects"),
    ):
        assert train(sources, tmp_path / "out", *options) == 2
        assert cause in capsys.readouterr().err


@pytest.mark.parametrize("tracker", ["anchorformer", "hdst"])
def test_two_workers_under_torchrun_write_one_model(data, tmp_path, tracker):
    if tracker == "hdst":
        street, start = write_sequence(tmp_path / "street", length=40), folder_of("tiny").parents[1] / "hdst"
        options = [street, "--from", "shipped", "--rounds", "1", "--frames", "80", "--drawn", "8", "--look-steps", "1"]
    else:
        options, start = [*data, "--from", "nano", *ONE_STEP_EACH], folder_of("nano")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", "--rdzv-backend", "c10d"]
    torchrun += ["--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1", "-m", "hdst_tracker_ros.cli"]
    command = [*torchrun, "train", tracker, *options, "--device", "cpu", "--out", tmp_path / "out"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=environment, timeout=240)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("wrote") == 1
    before, after = (load_file(folder / "weights.safetensors") for folder in (start, tmp_path / "out"))
    assert any((after[name] != before[name]).any() for name in before if before[name].ndim > 1)


@pytest.mark.parametrize(
    "change",
    [{"without": (name,)} for name in (*target_accuracy.MODULES, *target_accuracy.PLACES[1:])]
    + [{"precision_weighted": False}],
    ids=str,
)
def test_every_module_and_every_entry_of_the_cameras_motion_changes_the_answers(data, change):
    shelf, whole, losses = library.gather(data, 100, seed=0), PRESETS["nano"], []
    for architecture in (whole, whole, replace(whole, **change)):
        model = Model.load(folder_of("nano"), architecture).eval()
        torch.manual_seed(0)
        with torch.no_grad():
            lessons = Pursuit(model, shelf, shelf.weight, 3).lessons(joint=False)
            losses.append([next(lessons)["consensus"].item() for _ in range(2)])
    assert losses[0] == losses[1] != losses[2]


@pytest.mark.parametrize("size", PRESETS)
def test_the_shipped_onnx_files_are_the_shipped_weights(size):
    with recording() as calls:
        tracker = AnchorFormerTracker(AnchorFormerConfig(target_model=size))
        tracker.select(picture((walker(0), RED)), walker(0), time=0)
        for frame in range(1, 4):
            tracker.update(picture((walker(frame), RED)), time=frame / RATE)
    model = Model.load(folder_of(size)).eval()
    (first, seen), (second, judged) = ((path, some[-1]) for path, some in sorted(calls.items()))
    with torch.no_grad():
        anchors = model.backbone(**{name: torch.from_numpy(array) for name, array in seen.items()})
        tensors = {name: torch.from_numpy(array) for name, array in judged.items()}
        parts = (kind(*(tensors[name] for name in kind._fields)) for kind in (Anchors, State))
        answer = model.temporal(next(parts), tensors["motion"], next(parts))[0]
    np.testing.assert_allclose(Network(first)(**seen)[0][0, 0], anchors.boxes[0, 0], atol=0.01)
    np.testing.assert_allclose(Network(second)(**judged)[0], answer, atol=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_matches_stay_within_the_gate_and_share_out_each_anchor_at_most_once(seed):
    torch.manual_seed(seed)
    architecture = replace(PRESETS["tiny"], sinkhorn_steps=200)
    count, matcher = architecture.anchors, Matcher(architecture)
    tokens, distances = torch.randn(2, 3, count, architecture.token), torch.rand(3, count, count, 1) * 4
    matches = matcher(*tokens, [(1, torch.randn(3, count, count, 8))], distances, torch.zeros(1))
    assert ((matches > 1e-8).sum(2) <= architecture.neighbours).all()
    assert (matches.sum(2) < 1).all() and (matches.sum(1) < 1.01).all() and matches.sum(2).mean() > 0.3


def test_the_benchmark_scores_absences_returns_and_shaking(data, tmp_path):
    times = np.arange(0, 3, 0.01)
    half = 0.12 * np.sin(9 * times)
    np.savetxt(
        tmp_path / "flight.txt", np.column_stack([times, np.zeros((300, 4)), np.sin(half), 0 * half, np.cos(half)])
    )
    config = Config.from_values({"target_model": "nano"})
    scores = dict(target_accuracy.report(find_target_sequences(data[0]), [tmp_path / "flight.txt"], config, False))
    assert scores["plain"]["absent counted"] == 3 and scores["plain"]["returns counted"] == 1
    assert scores["plain"]["absent"] == scores["plain"]["returns"] == 100
    assert scores["best anchor alone"]["absent"] == 0
    assert scores["best anchor alone"]["wrong"] > 0 == scores["plain"]["wrong"]
    assert scores["from five starts"]["correct counted"] > 2 * scores["plain"]["correct counted"]
    assert scores["IMU alone"]["AUC"] > 55
