"""The back ends on a real GPU: `pytest test/test_gpu.py`. A test skips only if the GPU or its back end is not there."""

import logging
import shutil
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import hdst_tracker_ros
from hdst_tracker_ros import InferenceConfig, InputError
from hdst_tracker_ros.hdst.padding import GRAPH_LENGTHS
from hdst_tracker_ros.inference import runtime, samples, tensorrt
from hdst_tracker_ros.inference.network import Network

try:
    GPU = tensorrt.gpu_name()
except (OSError, InputError) as error:
    pytest.skip(f"there is no GPU: {error}", allow_module_level=True)

from hdst_tracker_ros.inference import parity  # noqa: E402  These need onnx.
from hdst_tracker_ros.inference.precision import converted  # noqa: E402

NETWORKS = sorted(Path(hdst_tracker_ros.__file__).with_name("models").rglob("*.onnx"))
every_network = pytest.mark.parametrize("path", NETWORKS, ids=lambda path: f"{path.parent.name}/{path.stem}")
needs_tensorrt = pytest.mark.skipif(not tensorrt.is_installed(), reason="TensorRT is not installed")
needs_cuda = pytest.mark.skipif(not runtime.has_cuda(), reason="onnxruntime-gpu is not installed")
every_backend = pytest.mark.parametrize(
    ("backend", "precision"),
    [pytest.param("tensorrt", precision, marks=needs_tensorrt) for precision in ("fp32", "fp16", "int8")]
    + [pytest.param("cuda", precision, marks=needs_cuda) for precision in ("fp32", "fp16")],
)


@pytest.fixture(scope="module")
def engines(tmp_path_factory):
    return tmp_path_factory.mktemp("engines")


def start(path, engines, **values):
    lengths = GRAPH_LENGTHS if path.parent.name == "hdst" else None
    return Network(path, InferenceConfig(engine_cache=engines, **values), lengths)


def mismatch(network, path):
    return parity.mismatch(lambda call: network(**call), path, samples.load(path))


@pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="nvidia-smi is not installed")
def test_the_gpu_in_an_engines_key_is_one_that_the_driver_lists():
    query = ["nvidia-smi", "--query-gpu=name,compute_cap", "--format=csv,noheader"]
    listed = [line.rsplit(", ", 1) for line in subprocess.check_output(query, text=True).splitlines()]
    name, capability = GPU.rstrip(")").rsplit(" (", 1)
    assert any(name in theirs and capability == their_capability for theirs, their_capability in listed)


@every_network
def test_auto_takes_the_best_installed_back_end(path, engines):
    network = start(path, engines)
    assert network.backend == ("tensorrt" if tensorrt.is_installed() else "cuda" if runtime.has_cuda() else "cpu")
    assert mismatch(network, path) < parity.TOLERANCES[network.precision]


@every_network
@every_backend
def test_each_network_matches_the_cpu_and_starts_again_without_a_build(path, engines, backend, precision, caplog):
    start(path, engines, backend=backend, precision=precision)
    caplog.clear()
    network = start(path, engines, backend=backend, precision=precision)
    assert mismatch(network, path) < parity.TOLERANCES[precision]
    assert network.backend == backend
    assert not [one for one in caplog.records if one.name.startswith("hdst") and one.levelno >= logging.WARNING]


@every_network
def test_fp16_holds_with_the_gpus_own_half_products(path):
    """It needs neither back end: ONNX's reference evaluator runs the graph, and hands its products to torch."""
    torch = pytest.importorskip("torch")
    from onnx.reference import ReferenceEvaluator
    from onnx.reference.op_run import OpRun

    products = []

    def on_gpu(product, *operands):
        products.append(product(*(one if one is None else torch.tensor(one, device="cuda") for one in operands)))
        return (products[-1].cpu().numpy(),)

    class MatMul(OpRun):
        def _run(self, a, b):
            return on_gpu(torch.matmul, a, b)

    class Gemm(OpRun):
        def _run(self, a, b, c=None, *, alpha, beta, transA, transB):
            c = np.zeros(1, a.dtype) if c is None else c
            return on_gpu(partial(torch.addmm, alpha=alpha, beta=beta), c, a.T if transA else a, b.T if transB else b)

    class Conv(OpRun):
        def _run(self, maps, weights, bias=None, *, strides, pads, dilations, group, **_):
            options = {"stride": strides, "padding": pads[:2], "dilation": dilations, "groups": group}
            return on_gpu(partial(torch.conv2d, **options), maps, weights, bias)

    calls = samples.load(path)
    evaluator = ReferenceEvaluator(converted(path, "fp16", calls), new_ops=[MatMul, Gemm, Conv])
    error = parity.mismatch(lambda call: evaluator.run(None, call), path, calls)
    print(f"{error:.2%}")
    assert error < parity.TOLERANCES["fp16"]
    assert {one.dtype for one in products} == {torch.float16}


@needs_tensorrt
def test_a_damaged_engine_is_rebuilt(tmp_path):
    start(NETWORKS[0], tmp_path, backend="tensorrt")
    (engine,) = tmp_path.iterdir()
    engine.write_bytes(engine.read_bytes()[:100])
    assert start(NETWORKS[0], tmp_path, backend="tensorrt").backend == "tensorrt"
    assert engine.stat().st_size > 100


@every_backend
def test_both_trackers_follow_as_on_the_cpu(engines, backend, precision, caplog):
    from hdst_tracker_ros import AnchorFormerTracker, HdstTracker

    configs = InferenceConfig(backend, precision, engines), InferenceConfig("cpu")
    many, one = ([kind(inference=config) for config in configs] for kind in (HdstTracker, AnchorFormerTracker))
    rng = np.random.default_rng(0)
    ground, car = (rng.integers(0, 255, (*size, 3), np.uint8).repeat(8, 0).repeat(8, 1) for size in ((60, 80), (4, 4)))
    for frame in range(40):
        image, x, time = ground.copy() // 4, 100 + 2 * frame, frame / 30
        image[200:232, x : x + 32] = car
        boxes = [[frame + 55 * (n % 10), 60 * (n // 10), 30, 20] for n in range(min(3 * frame, 70))]  # Shapes grow.
        found, expected = (tracker.update(boxes, time=time, image=image) for tracker in many)
        target = [t.update(image, time=time) if frame else t.select(image, [x, 200, 32, 32], time=0) for t in one]
        np.testing.assert_allclose(target[0].boxes, target[1].boxes, atol=3)
    assert len(found) == len(expected) == 70
    np.testing.assert_allclose(np.sort(found.boxes, axis=0), np.sort(expected.boxes, axis=0), atol=1)
    assert "CPU" not in caplog.text
