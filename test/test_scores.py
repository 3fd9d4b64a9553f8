import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.evaluation import incidents, protocols
from hdst_tracker_ros.evaluation.oracle import noisy
from hdst_tracker_ros.evaluation.sot import score_target

score = pytest.importorskip("hdst_tracker_ros.evaluation.mot", exc_type=ModuleNotFoundError).score

TRUTH = np.array([[frame, 7, 10 * frame, 0, 20, 20] for frame in range(1, 11)], float)


def test_a_switch_halfway():
    tracks = TRUTH.copy()
    tracks[5:, 1] = 99
    expected = {"HOTA": 70.71, "DetA": 100, "AssA": 50, "MOTA": 90, "IDF1": 50, "IDSW": 1, "FP": 0, "FN": 0}
    expected |= {"MT": 1, "ML": 0}
    assert score([(TRUTH, tracks[::-1])]) == expected


def test_sequences_are_pooled_and_one_may_have_no_tracks():
    scores = score([(TRUTH, TRUTH), (TRUTH[:5], TRUTH[:0]), (TRUTH[:5], TRUTH[:7])])
    assert (scores["FN"], scores["FP"], scores["MOTA"]) == (5, 2, 65)


def test_an_id_twice_in_a_frame_is_refused():
    with pytest.raises(InputError, match="id 7 is twice in frame 3 of the tracks"):
        score([(TRUTH, TRUTH[[0, 2, 2]])])


def test_one_target_is_averaged_over_sequences_and_skips_its_absence():
    truth = np.array([[0, 0, 100, 100]] * 4 + [[np.nan] * 4])
    boxes = np.array([[0, 0, 100, 100], [0, 0, 100, 62], [30, 0, 100, 100], [np.nan] * 4, [0, 0, 1, 1]])
    overlap, above = np.array([1, 0.62, 70 / 130, 0]), np.array([20, 13, 11, 0])
    expected = {"AUC": 100 * above.mean() / 21, "P20": 50, "NormP": 50, "mIoU": 100 * overlap.mean()}
    assert score_target([(truth, boxes)]) == pytest.approx(expected, abs=0.01)
    assert score_target([(truth, boxes), (truth[:1], truth[:1])])["P20"] == 75
    with pytest.raises(InputError, match="4 boxes for 5 frames"):
        score_target([(truth, boxes[:4])])


def test_visdrone_scores_five_categories_apart_and_outside_ignored_regions():
    def row(identity, x, category, flag=1):
        return [1, identity, x, 0, 10, 10, flag, category]

    regions = [[1, 0, 100, 0, 3, 10, 0, 0], [1, 0, 101, 0, 4, 10, 0, 11], [1, 0, 200, 0, 3, 10, 0, 0]] * 2
    labels = np.array([row(1, 0, 4), row(2, 20, 1), row(3, 40, 2), row(4, 100, 4), row(5, 200, 4), *regions], float)
    tracks = np.array([row(1, 0, 4), row(2, 20, 4), row(3, 60, 3), row(4, 96, 4), row(5, 200, 4)], float)
    scores = score(protocols.scored_pairs("visdrone", labels, tracks))
    assert (scores["FP"], scores["FN"], scores["MT"], scores["ML"]) == (1, 1, 2, 1)
    assert score(protocols.scored_pairs("agnostic", labels, tracks))["FN"] == 2
    tracks[:, 7] = -1
    with pytest.raises(InputError, match="category numbers"):
        list(protocols.scored_pairs("visdrone", labels, tracks))


def test_the_papers_noise():
    truth = np.array([[frame, 1, 5000, 5000, 30, 40, 1, 4] for frame in range(1, 20001)], float)
    rows = noisy(truth, (4000, 4000))
    true = rows[rows[:, 2] > 4500]
    assert (len(true), len(rows) - len(true), true[:, 2].std()) == pytest.approx((17000, 2000, 5), rel=0.04)
    assert (rows[:, 1] == -1).all() and (truth[:, 2] == 5000).all()


@given(st.integers(0, 2**32 - 1))
def test_the_report_shows_the_switches_that_trackeval_counts(seed):
    rng = np.random.default_rng(seed)
    truth = np.array([[frame, n, 6 * n, 0, 20, 20, 1, 1] for frame in range(1, 31) for n in range(4)], float)
    tracks = truth + rng.normal(size=truth.shape) * [0, 0, 3, 2, 0, 0, 0, 0]
    tracks[:, 1] += 4 * (rng.random(len(tracks)) < 0.1)
    truth, tracks = (rows[rng.random(len(rows)) < rng.uniform(0.3, 1)] for rows in (truth, tracks))
    found = list(incidents.against_truth(truth, tracks, np.arange(30) / 5))
    assert sum(one.kind == "switch" for one in found) == score([(truth, tracks)])["IDSW"]


def test_without_truth_a_track_that_ends_in_view_is_an_incident():
    def path(identity, frames, x):
        return [[frame, identity, x, 100, 20, 20, 1, 1] for frame in frames]

    rows = path(1, range(1, 11), 100) + path(2, range(14, 41), 105) + path(3, range(1, 21), 200)
    rows = np.array(sorted(rows + path(4, range(1, 11), 298)), float)
    found = incidents.without_truth(rows, np.arange(40) / 10, (320, 240))
    assert [(one.kind, one.frame, one.ids) for one in found] == [("possible switch", 10, (1, 2)), ("loss", 20, (3,))]


def test_a_target_is_lost_or_off_on_another_object():
    truth = np.tile([0.0, 0, 10, 10], (10, 1))
    boxes = truth + np.outer([0, 0, 0, 0, 0, 50, 50, 50, 0, 0], [1, 0, 0, 0])
    states = np.array(
        "tracking predicted lost tracking tracking predicted tracking tracking predicted tracking".split()
    )
    found = list(incidents.of_target(boxes, states, truth, np.arange(10) / 2))
    assert [(one.kind, one.frame, one.weight) for one in found] == [("loss", 2, 1), ("wrong object", 6, 1.5)]
    assert [(frame, box[0]) for frame, box in found[1].views] == [(5, 0), (7, 0), (7, 50)]


def test_too_many_ids_are_refused():
    rows = np.array([[1 + n // 100, n, 0, 0, 9, 9] for n in range(5001)], float)
    with pytest.raises(InputError, match="10002 true and tracked ids"):
        score([(rows, rows)])
