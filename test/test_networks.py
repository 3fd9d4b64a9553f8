"""The networks against the paper's equations, and their ONNX files against torch."""

from dataclasses import replace

import numpy as np
import pytest

torch = pytest.importorskip("torch")

import onnx  # noqa: E402
from torch_geometric.nn import MessagePassing  # noqa: E402
from torch_geometric.utils import softmax  # noqa: E402

from hdst_tracker_ros import HdstConfig, HdstTracker  # noqa: E402
from hdst_tracker_ros.hdst.architecture import PRESETS, SHIPPED  # noqa: E402
from hdst_tracker_ros.inference.network import Network  # noqa: E402
from hdst_tracker_ros.training.follower_network import INPUT_SIZE  # noqa: E402
from hdst_tracker_ros.training.graph_loss import sinkhorn  # noqa: E402
from hdst_tracker_ros.training.graph_network import INCOMING, RELATIONS, GatedAttention, GraphNetwork  # noqa: E402
from hdst_tracker_ros.training.model import Model  # noqa: E402

SMALL_PAPER = replace(PRESETS["paper"], hidden=16, output=8, neighbours=3)


def random_graph(network, sizes):
    torch.manual_seed(0)
    count = sum(sizes)
    slots = (2, network.architecture.neighbours, count)
    mask = (torch.rand(slots) < 0.7).float()
    mask[1, :, count - sizes[2] :] = 0
    return {
        "nodes": torch.randn(network.node_size, count),
        "sizes": torch.tensor(sizes),
        "edges": torch.randn(network.edge_size, *slots),
        "neighbours": torch.randint(count, slots),
        "mask": mask,
        "gate": torch.rand(count),
        "named": torch.rand(count).round(),
    }


class PapersRelation(MessagePassing):
    """Equations 5 and 6 for one relation, on a list of edges."""

    def __init__(self, layer, relation):
        super().__init__(aggr="sum", node_dim=0)
        self.layer, self.relation = layer, RELATIONS.index(relation)

    def forward(self, h, phi, edge_index, a):
        return self.propagate(edge_index, h=h, phi=phi, a=a).flatten(1)

    def message(self, h_i, h_j, phi_j, a, index):
        matrices = (self.layer.query, self.layer.key, self.layer.message[self.relation])
        q, k, m = (torch.einsum("adh,eh->ead", w, h) for w, h in zip(matrices, (h_i, h_j, h_j), strict=True))
        alpha = softmax((q * k).sum(2) / q.shape[2] ** 0.5 + (a @ self.layer.edge_bias[self.relation])[:, None], index)
        return alpha[:, :, None] * phi_j[:, None, None] * m


@torch.no_grad()
def test_the_gathering_layer_equals_the_papers_message_passing():
    graph = random_graph(GraphNetwork(SMALL_PAPER), (6, 5, 4))
    layer, h, kind = (
        GatedAttention(SMALL_PAPER, 3),
        torch.randn(15, 16),
        torch.arange(3).repeat_interleave(graph["sizes"]),
    )
    layer.edge_bias.normal_()
    heard = torch.zeros_like(h)
    for target_kind, relations in enumerate(INCOMING):
        for group, relation in enumerate(relations):
            slot, target = (graph["mask"][group] * (kind == target_kind)).nonzero(as_tuple=True)
            edge_index = torch.stack([graph["neighbours"][group, slot, target], target])
            heard += PapersRelation(layer, relation)(
                h, graph["gate"], edge_index, graph["edges"][:, group, slot, target].T
            )
    middle = layer.first_norm(h + heard)
    expected = layer.second_norm(
        middle + torch.stack([layer.feed[k](row) for k, row in zip(kind, middle, strict=True)])
    )

    index, mask = graph["neighbours"].unsqueeze(3), graph["mask"][..., None, None]
    bias = layer.bias(graph["edges"], graph["sizes"]) + (mask - 1) * 1e4
    torch.testing.assert_close(layer(h, graph["sizes"], h[index], bias, mask * graph["gate"][index, None]), expected)


@pytest.mark.parametrize("on", [True, False])
@torch.no_grad()
def test_the_switches_take_out_the_gate_and_the_types(on):
    network = GraphNetwork(replace(SMALL_PAPER, occlusion_gate=on, typed_nodes=on))
    graph = random_graph(network, (6, 5, 4))
    assert torch.equal(network(**graph)[0], network(**graph | {"gate": graph["gate"] / 2})[0]) != on
    assert len(network.project) == len(network.layers[0].feed) == (3 if on else 1)


def test_sinkhorn_shares_one_detection_between_rivals_and_dustbins():
    affinities, candidates = torch.tensor([[6.0, 4.0, -6.0], [-50, -50, -50]]), torch.tensor([[0, 0, 1], [0, 0, 0]])
    shares = sinkhorn(affinities, candidates, 2, steps=200).exp()
    assert shares.sum(0).tolist() == pytest.approx([1, 1, 1])
    assert shares[0, :2].sum() == pytest.approx(1, abs=0.01) and shares[0, 0] > 2 * shares[0, 1]
    assert shares[-1, 2] > 0.99


@pytest.fixture(scope="module", params=["shipped", "paper"])
def folder(request, tmp_path_factory):
    if request.param == "shipped":
        return SHIPPED
    folder = tmp_path_factory.mktemp("paper")
    Model(SMALL_PAPER).save(folder)
    return folder


def assert_onnx_equals(path, module, inputs):
    with torch.no_grad():
        expected = module.eval()(*inputs.values())
    found = Network(path)(**{name: tensor.numpy() for name, tensor in inputs.items()})
    for ours, theirs in zip(found, expected if isinstance(expected, tuple) else [expected], strict=False):
        np.testing.assert_allclose(ours, theirs.numpy(), atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize("sizes", [(30, 25, 7), (1, 0, 0), (0, 2, 0), (0, 0, 3), (2, 1, 0)])
def test_the_onnx_graph_equals_torch(folder, sizes):
    network = Model.load(folder).graph
    assert_onnx_equals(folder / "graph.onnx", network, random_graph(network, sizes))


def test_the_other_onnx_networks_equal_torch(folder):
    model = Model.load(folder)
    crops = torch.rand(5, *model.architecture.crop[::-1], 3) * 255
    assert_onnx_equals(folder / "looks.onnx", model.looks, {"crops": crops})
    if model.follower is not None:
        assert_onnx_equals(folder / "follower.onnx", model.follower, {"inputs": torch.randn(INPUT_SIZE, 9)})


def test_the_files_suit_old_runtimes_and_nothing_scatters(folder):
    files = list(folder.glob("*.onnx"))
    assert len(files) >= 2
    for model in map(onnx.load, files):
        assert (model.ir_version, model.opset_import[0].version) == (8, 17)
        assert not [node.op_type for node in model.graph.node if "Scatter" in node.op_type]


def test_the_paper_preset_publishes_no_track_before_its_third_frame(tmp_path):
    model = Model(SMALL_PAPER)
    model.graph.dustbin.data.fill_(-100)  # Every edge is then a match.
    model.save(tmp_path)
    tracker = HdstTracker(HdstConfig(model=str(tmp_path)))
    boxes, image = [[10, 10, 20, 20], [400, 10, 20, 20]], np.zeros((100, 500, 3), np.uint8)
    assert [len(tracker.update(boxes, [0.9, 0.5], time=i / 30, image=image)) for i in range(4)] == [0, 0, 1, 1]
