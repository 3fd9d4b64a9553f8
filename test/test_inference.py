"""What can be checked of the back ends without a GPU. ONNX Runtime stands in for TensorRT's builder and engines."""

import logging
import shutil
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import create_autospec

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hdst_tracker_ros
from hdst_tracker_ros import HdstConfig, HdstTracker, InferenceConfig, InputError
from hdst_tracker_ros.cli import main
from hdst_tracker_ros.hdst.architecture import SHIPPED
from hdst_tracker_ros.hdst.padding import GRAPH_LENGTHS, run_padded
from hdst_tracker_ros.inference import runtime, samples, tensorrt
from hdst_tracker_ros.inference.network import Network
from hdst_tracker_ros.inference.shapes import Shapes

onnx = pytest.importorskip("onnx")

from hdst_tracker_ros.inference.parity import TOLERANCES, mismatch  # noqa: E402
from hdst_tracker_ros.inference.precision import PRODUCTS, converted  # noqa: E402

MODELS = Path(hdst_tracker_ros.__file__).with_name("models")
every_network = pytest.mark.parametrize(
    "path", sorted(MODELS.rglob("*.onnx")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
FOLLOWER = SHIPPED / "follower.onnx"
CALL = samples.load(FOLLOWER)[-1]

# Those that TensorRT 10 imports without a plugin or a shape that depends on data, by onnx-tensorrt's operators.md.
OPERATORS = set(
    """Abs Add And ArgMax ArgMin Asinh Atan AveragePool BatchNormalization Cast Ceil Clip Concat Constant Conv
    ConstantOfShape ConvTranspose Cos DepthToSpace DequantizeLinear Div Einsum Equal Erf Exp Expand Flatten Floor Gather
    GatherElements Gemm GlobalAveragePool GlobalMaxPool Greater GreaterOrEqual GridSample HardSigmoid HardSwish Identity
    LayerNormalization LeakyRelu Less LessOrEqual Log LogSoftmax MatMul Max MaxPool Min Mod Mul Neg Not Or Pad Pow
    QuantizeLinear Range Reciprocal ReduceL1 ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd
    ReduceSum Relu Reshape Resize Round Shape Sigmoid Sign Sin Size Slice Softmax Softplus SpaceToDepth Split Sqrt
    Squeeze Sub Sum Tanh Tile TopK Transpose Unsqueeze Where""".split()
)
CONSTANT_INPUTS = {"Slice": 3, "Pad": 3, "Squeeze": 1, "Unsqueeze": 1, "ReduceSum": 1, "TopK": 1}


def on_cpu(model):
    return runtime.as_function(runtime.open_session(model))


@every_network
@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_each_graph_is_one_that_tensorrt_imports_and_matches_the_plain_file(path, precision):
    calls = samples.load(path)
    written = converted(path, precision, calls)
    model = onnx.load_from_string(written)
    onnx.checker.check_model(model, full_check=True)  # Strong typing allows no mixed operands either.
    assert (model.ir_version, [(one.domain, one.version) for one in model.opset_import]) == (8, [("", 17)])
    assert {node.op_type for node in model.graph.node} <= OPERATORS
    weights = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    assert not [name for name, array in weights.items() if array.dtype in (np.float64, np.uint8)]
    octets = {one.name for one in model.graph.input if one.type.tensor_type.elem_type == onnx.TensorProto.UINT8}
    for node in model.graph.node:
        assert node.op_type == "Cast" or not octets & set(node.input)
        assert {name for name in node.input[CONSTANT_INPUTS.get(node.op_type, 99) :][:1] if name} <= set(weights)
        if node.op_type == "QuantizeLinear":
            assert (weights[node.input[1]] > 0).all() and not weights[node.input[2]].any()
    assert mismatch(on_cpu(written), path, calls) < TOLERANCES[precision]


@every_network
def test_fp16_holds_in_true_half_arithmetic(path):
    """ONNX Runtime's CPU widens half products, but the reference evaluator does not."""
    pytest.importorskip("onnx", "1.24")  # Older evaluators take minutes over a Resize.
    from onnx.reference import ReferenceEvaluator

    calls = samples.load(path)[-1:]
    evaluator = ReferenceEvaluator(converted(path, "fp16", calls))
    assert mismatch(lambda call: evaluator.run(None, call), path, calls) < TOLERANCES["fp16"]


def test_the_check_forgives_reordered_anchors_and_nothing_else():
    path = MODELS / "anchorformer/nano/backbone.onnx"
    calls, plain = samples.load(path), on_cpu(path)

    def spoilt(change):
        return mismatch(lambda call: [change(output) for output in plain(call)], path, calls)

    assert spoilt(lambda anchors: anchors[:, ::-1]) == 0
    assert spoilt(lambda anchors: anchors * 1.02) > TOLERANCES["fp16"]
    assert spoilt(lambda anchors: anchors[:, :1] + 0 * anchors) > TOLERANCES["int8"]


def test_int8_takes_heads_and_mlps_and_leaves_attention_and_backbones_in_fp16():
    quantised, halved = [], []
    for path in (SHIPPED / "graph.onnx", SHIPPED / "looks.onnx"):
        for node in onnx.load_from_string(converted(path, "int8", samples.load(path))).graph.node:
            if node.op_type in PRODUCTS:
                (halved if node.output[0].endswith("/half") else quantised).append(node.name)
    parts = ("feed", "opine", "pair", "encode_edge", "head")
    assert all(any(part in name for part in parts) or name == "/Gemm" for name in quantised)
    assert all(any(part in name for name in quantised) for part in parts)
    assert not [name for name in halved if "feed" in name or "head" in name]
    assert sum("backbone" in name for name in halved) == 3


@given(st.tuples(*[st.integers(0, 40)] * 3).filter(any), st.integers(0, 99))
def test_padding_changes_no_answer_and_stays_within_the_engines_shapes(sizes, seed):
    rng, count, network = np.random.default_rng(seed), sum(sizes), Network(SHIPPED / "graph.onnx")
    like = samples.load(SHIPPED / "graph.onnx")[0]
    inputs = {name: rng.random((*array.shape[:-1], count), np.float32) for name, array in like.items()}
    inputs |= {"sizes": np.array(sizes), "neighbours": rng.integers(0, count, inputs["mask"].shape)}
    inputs["mask"] = inputs["mask"].round()
    shapes = Shapes(runtime.open_session(SHIPPED / "graph.onnx"), GRAPH_LENGTHS)

    def checked(**padded):
        assert shapes.admit(padded) and padded["sizes"].min() >= shapes.profile["sizes"][0][0]
        return network(**padded)

    for padded, plain in zip(run_padded(checked, inputs), network(**inputs), strict=True):
        np.testing.assert_allclose(padded, plain, atol=1e-3)


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    """An engine's plan is its ONNX. `spoil` changes its outputs."""
    state = SimpleNamespace(platform="TensorRT 10.3.0 on Orin (8.7)", builds=0, calls=0, folder=tmp_path / "engines")
    state.spoil = lambda plan, outputs: outputs
    state.config = lambda **values: InferenceConfig(engine_cache=state.folder, **values)

    def build(model, profile):
        state.builds += 1
        return model

    def engine(plan, names):
        run = on_cpu(plan)

        def call(inputs):
            state.calls += 1
            return state.spoil(plan, run(inputs))

        return call

    monkeypatch.setattr(runtime, "has_cuda", lambda: False)
    monkeypatch.setattr(tensorrt, "is_installed", lambda: True)
    monkeypatch.setattr(tensorrt, "platform", lambda: state.platform)
    monkeypatch.setattr(tensorrt, "build", build)
    monkeypatch.setattr(tensorrt, "Engine", engine)
    return state


def test_auto_takes_tensorrt_in_fp16_says_so_and_tracks_alike(gpu, caplog):
    caplog.set_level(logging.INFO)
    ours, plain = HdstTracker(inference=gpu.config()), HdstTracker(inference=InferenceConfig(backend="cpu"))
    assert "running hdst/graph.onnx on tensorrt in fp16" in caplog.text
    proving, image = gpu.calls, np.random.default_rng(0).integers(0, 255, (240, 320, 3), np.uint8)
    for frame in range(20):
        boxes = [[20 + frame + 60 * index, 40 * index + 10, 30, 20] for index in range(4)] if frame % 7 else []
        found, expected = (tracker.update(boxes, time=frame / 30, image=image) for tracker in (ours, plain))
        assert found.ids.tolist() == expected.ids.tolist()
        np.testing.assert_allclose(found.boxes, expected.boxes, atol=0.05)
    assert len(found) == 4 and gpu.calls > proving + 50


def test_an_engine_is_built_once_for_each_model_platform_and_precision(gpu, tmp_path):
    for _ in range(2):
        HdstTracker(inference=gpu.config())
    assert gpu.builds == 3
    Network(FOLLOWER, gpu.config(precision="fp32"))
    for gpu.platform in ("TensorRT 11.0.0 on Orin (8.7)", "TensorRT 11.0.0 on Thor (11.0)"):
        Network(FOLLOWER, gpu.config())
    retrained = onnx.load(FOLLOWER)
    retrained.graph.initializer[0].raw_data = bytes(len(retrained.graph.initializer[0].raw_data))
    onnx.save(retrained, tmp_path / FOLLOWER.name)
    shutil.copy(samples.path_of(FOLLOWER), tmp_path)
    Network(tmp_path / FOLLOWER.name, gpu.config())
    assert gpu.builds == len(list(gpu.folder.iterdir())) == 7


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[:-1] + b"\xff"])
def test_a_damaged_engine_is_rebuilt(gpu, damage):
    Network(FOLLOWER, gpu.config())
    (path,) = gpu.folder.iterdir()
    whole = path.read_bytes()
    path.write_bytes(damage(whole))
    assert Network(FOLLOWER, gpu.config()).backend == "tensorrt"
    assert (gpu.builds, path.read_bytes()) == (2, whole)


def test_a_stored_engine_that_has_gone_wrong_is_rebuilt(gpu):
    Network(FOLLOWER, gpu.config())
    gpu.spoil = lambda plan, outputs: [one + (gpu.builds == 1) for one in outputs]
    assert (Network(FOLLOWER, gpu.config()).precision, gpu.builds) == ("fp16", 2)


def test_an_interrupted_write_leaves_nothing(gpu, monkeypatch):
    def interrupted(path, data):
        path.touch()
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "write_bytes", interrupted)
    with pytest.raises(KeyboardInterrupt):
        Network(FOLLOWER, gpu.config())
    assert not list(gpu.folder.iterdir())


def test_a_cache_that_cannot_be_written_costs_only_a_warning(gpu, caplog):
    gpu.folder.write_text("a file")
    assert Network(FOLLOWER, gpu.config()).backend == "tensorrt"
    assert "cannot keep the engine" in caplog.text


@pytest.mark.parametrize("spoil", [lambda one: one * 1.02, lambda one: one * np.nan, lambda one: one[:, :-1]])
def test_a_wrong_engine_is_neither_run_nor_stored(gpu, caplog, spoil):
    gpu.spoil = lambda plan, outputs: [outputs[0], spoil(outputs[1])]
    assert Network(FOLLOWER, gpu.config()).backend == "cpu"
    assert "cannot run hdst/follower.onnx on tensorrt in fp32: its outputs are" in caplog.text
    with pytest.raises(InputError, match="on tensorrt in fp32: its outputs are"):
        Network(FOLLOWER, gpu.config(backend="tensorrt"))
    assert not gpu.folder.exists()


def test_fp32_replaces_an_fp16_that_overflows_unless_fp16_was_asked_for(gpu):
    gpu.spoil = lambda plan, outputs: [one + (np.inf if b"/half" in plan else 0) for one in outputs]
    network = Network(FOLLOWER, gpu.config())
    assert (network.backend, network.precision) == ("tensorrt", "fp32")
    with pytest.raises(InputError, match="on tensorrt in fp16"):
        Network(FOLLOWER, gpu.config(backend="tensorrt", precision="fp16"))


def test_in_flight_the_cpu_takes_what_the_engine_cannot(gpu, caplog):
    network, plain = Network(FOLLOWER, gpu.config()), Network(FOLLOWER)
    calls = gpu.calls
    for tracks in (0, 3000):
        assert network(inputs=np.zeros((len(CALL["inputs"]), tracks), np.float32))[0].shape[1] == tracks
    assert gpu.calls == calls

    gpu.spoil = lambda plan, outputs: [one * np.inf for one in outputs]
    for _ in range(2):
        np.testing.assert_array_equal(network(**CALL)[0], plain(**CALL)[0])
    assert (caplog.text.count("overflowed"), network.backend) == (1, "tensorrt")

    gpu.spoil = lambda plan, outputs: 1 / 0
    for _ in range(2):
        np.testing.assert_array_equal(network(**CALL)[0], plain(**CALL)[0])
    assert (caplog.text.count("the CPU takes over"), network.backend) == (1, "cpu")


@pytest.mark.parametrize(
    "samples_file",
    [None, b"", b"PK\x03\x04 cut off", (SHIPPED / "looks.npz").read_bytes()],
    ids=["none", "empty", "cut", "other"],
)
def test_a_model_without_samples_runs_on_the_cpu_and_names_the_cure(gpu, tmp_path, caplog, samples_file):
    path = Path(shutil.copy(FOLLOWER, tmp_path))
    if samples_file is not None:
        samples.path_of(path).write_bytes(samples_file)
    assert Network(path, gpu.config()).backend == "cpu"
    assert f"run `hdst export {tmp_path}`" in caplog.text


@pytest.mark.skipif(tensorrt.is_installed() or runtime.has_cuda(), reason="a GPU back end is installed")
def test_without_a_gpu_auto_is_the_cpu_and_a_named_back_end_is_an_error(caplog, capsys):
    assert Network(FOLLOWER, InferenceConfig()).is_plain and not caplog.text
    for backend, cause in (("tensorrt", "the package tensorrt is not installed"), ("cuda", "onnxruntime-gpu")):
        assert main(["export", "--set", f"backend={backend}"]) == 2
        assert cause in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore:Specified provider")
@pytest.mark.skipif(runtime.has_cuda(), reason="CUDA may really start")
def test_onnx_runtime_cannot_pass_the_cpu_off_as_cuda(monkeypatch):
    monkeypatch.setattr(runtime, "has_cuda", lambda: True)
    with pytest.raises(InputError, match="could not start its CUDAExecutionProvider"):
        Network(FOLLOWER, InferenceConfig(backend="cuda"))


def test_our_calls_fit_polygraphy_and_outputs_outlast_its_buffers(monkeypatch):
    trt = pytest.importorskip("polygraphy.backend.trt")
    for name in ("network_from_onnx_bytes", "engine_bytes_from_network", "engine_from_bytes", "TrtRunner"):
        monkeypatch.setattr(trt, name, create_autospec(getattr(trt, name)))
    trt.engine_bytes_from_network.return_value = memoryview(b"plan")
    assert (
        tensorrt.build(b"model", Shapes(runtime.open_session(SHIPPED / "graph.onnx"), GRAPH_LENGTHS).profile) == b"plan"
    )
    (profile,) = trt.engine_bytes_from_network.call_args.args[1].profiles
    assert [sum(sizes) for sizes in profile["sizes"]] == [shape[-1] for shape in profile["edges"]] == [96, 192, 6144]

    trt.TrtRunner.return_value.output_allocator = SimpleNamespace(buffers={})
    buffers = trt.TrtRunner.return_value.infer.return_value = {"second": np.full(2, 2), "first": np.full(2, 1)}
    outputs = tensorrt.Engine(b"plan", ["first", "second"])({})
    buffers["first"][:] = 0
    assert np.array(outputs).tolist() == [[1, 1], [2, 2]]
    trt.TrtRunner.return_value.deactivate.assert_called_once()


@pytest.mark.parametrize(
    "shipped", sorted({path.parent for path in MODELS.rglob("*.onnx")})[::-1][:2], ids=lambda p: p.name
)
def test_export_makes_onnx_samples_and_engines_from_the_weights(gpu, tmp_path, shipped):
    pytest.importorskip("torch_geometric")
    folder = shutil.copytree(shipped, tmp_path / "model", ignore=shutil.ignore_patterns("*.onnx", "*.npz"))
    assert main(["export", str(folder), "--set", f"engine_cache={gpu.folder}"]) == 0
    networks = sorted(shipped.glob("*.onnx"))
    for path in networks:
        assert mismatch(on_cpu(folder / path.name), path, samples.load(folder / path.name)) < 0.01
    assert len(list(gpu.folder.iterdir())) == len(networks)


def test_export_refuses_what_is_no_model(tmp_path, capsys):
    assert main(["export", str(tmp_path)]) == 2
    assert "is not a model" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_broken_network_is_named(tmp_path):
    folder = shutil.copytree(SHIPPED, tmp_path / "model")
    (folder / "graph.onnx").write_text("not a network")
    with pytest.raises(InputError, match="cannot load the network .*graph.onnx"):
        HdstTracker(HdstConfig(model=folder))
