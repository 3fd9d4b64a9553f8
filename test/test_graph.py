"""The graph's edges, and matching on them."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from hdst_tracker_ros.hdst import graph
from hdst_tracker_ros.hdst.architecture import PRESETS
from hdst_tracker_ros.hdst.matching import match
from hdst_tracker_ros.hdst.table import decode, encode

SEEDS = st.integers(0, 10**6)


def test_the_radius_shrinks_with_altitude_within_the_papers_limits():
    assert graph.radius(400) == pytest.approx(150)
    assert graph.radius(120) == pytest.approx(150 * 0.3**0.3, rel=1e-4)
    assert (graph.radius(0.01), graph.radius(1e6)) == (30, 500)


def test_occlusion_confidence_is_equation_9():
    frames = np.array([0, 2, 30, 10, 60])
    gate = graph.occlusion_confidence(np.full(5, 0.7), frames / 30, detections=1, tracklets=2)
    assert gate == pytest.approx([0.7, 0.8, 0.1, 0.5 * np.exp(-0.8), 0.05])


@given(SEEDS, st.tuples(*[st.sampled_from([0, 1, 5, 30, 200])] * 3).filter(any), st.booleans())
def test_edges_are_the_nearest_nodes_of_each_relation_within_the_radius(seed, sizes, adaptive):
    architecture = replace(PRESETS["paper"], neighbours=3, adaptive_radius=adaptive)
    rng, kind = np.random.default_rng(seed), np.repeat([0, 1, 2], sizes)
    boxes = np.column_stack([rng.uniform(0, 600, (len(kind), 2)), np.full((len(kind), 2), 10.0)])
    topology = graph.connect(encode(boxes).astype(np.float32), np.ones(len(kind), np.float32), *sizes[:2], architecture)
    radius = graph.radius(100) if adaptive else 150
    for node, group in product(rng.permutation(len(kind))[:20], (0, 1)):
        source = [(1, 0), (0, 1), (0, None)][kind[node]][group]
        distances = np.linalg.norm(boxes[:, :2] - boxes[node, :2], axis=1)
        reached = (kind == source) & (distances > 0) & (distances < radius * (2 if kind[node] == 2 else 1))
        nearest = [other for other in np.argsort(distances) if reached[other]][:3]
        assert sorted(topology.neighbours[group, :, node][topology.mask[group, :, node]]) == sorted(nearest)


def test_a_cloud_of_faint_boxes_does_not_hide_a_firm_one():
    boxes = np.array([[100.0 + offset, 100, 40, 40] for offset in (1, 2, 3, 4, 5, 6, 12, 0)])
    scores = np.array([0.1] * 6 + [0.9, 0.9], dtype=np.float32)
    topology = graph.connect(encode(boxes).astype(np.float32), scores, 7, 1, PRESETS["default"])
    assert 6 in topology.neighbours[0, :, 7]


@given(SEEDS)
def test_boxes_survive_encoding(seed):
    boxes = np.random.default_rng(seed).uniform(1, 900, (5, 4))
    assert decode(encode(boxes)) == pytest.approx(boxes)


@given(SEEDS, st.integers(0, 5))
def test_matching_finds_the_most_gain(seed, tracks):
    rng = np.random.default_rng(seed)
    candidates = np.array([rng.permutation(4)[:2] for _ in range(tracks)], dtype=int).reshape(-1, 2).T
    gains = rng.normal(0.5, 1, candidates.shape)
    track, slot = match(gains, candidates, np.ones(4, bool))
    assert len(set(track)) == len(set(candidates[slot, track])) == len(track)
    choices = ([(s, t) for t, s in enumerate(slots) if s >= 0] for slots in product((-1, 0, 1), repeat=tracks))
    best = max(
        sum(gains[pair] for pair in pairs) for pairs in choices if len({candidates[p] for p in pairs}) == len(pairs)
    )
    assert gains[slot, track].sum() == pytest.approx(best)


@given(SEEDS, st.integers(1, 60), st.integers(8, 60), st.sampled_from([0, 9]))
def test_matching_gains_what_scipy_gains_in_a_crowd(seed, tracks, detections, decimals):
    rng = np.random.default_rng(seed)
    candidates = np.array([rng.permutation(detections)[:8] for _ in range(tracks)]).T
    gains, matrix = rng.normal(1, 2, candidates.shape).round(decimals), np.zeros((tracks, detections))
    matrix[np.arange(tracks), candidates] = gains.clip(0)
    track, slot = match(gains, candidates, np.ones(detections, bool))
    assert len(set(track)) == len(set(candidates[slot, track])) == len(track)
    assert gains[slot, track].sum() == pytest.approx(matrix[linear_sum_assignment(matrix, True)].sum())


def test_a_confident_detection_chooses_before_a_better_fitting_doubtful_one():
    gains, candidates = np.array([[5.0, -1], [1.0, -1]]), np.array([[0, 0], [1, 1]])
    assert [array.tolist() for array in match(gains, candidates, np.array([False, True]))] == [[0], [1]]
    gains[0, 1] = 0.5
    track, slot = match(gains, candidates, np.array([False, True]))
    assert dict(zip(track, slot, strict=True)) == {0: 1, 1: 0}
