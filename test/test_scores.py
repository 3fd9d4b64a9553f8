import numpy as np
import pytest

from hdst_tracker_ros.errors import InputError

score = pytest.importorskip("hdst_tracker_ros.evaluation.mot", exc_type=ModuleNotFoundError).score

TRUTH = np.array([[frame, 7, 10 * frame, 0, 20, 20] for frame in range(1, 11)], float)


def test_a_switch_halfway():
    tracks = TRUTH.copy()
    tracks[5:, 1] = 99
    expected = {"HOTA": 70.71, "DetA": 100, "AssA": 50, "MOTA": 90, "IDF1": 50, "IDSW": 1, "FP": 0, "FN": 0}
    assert score([(TRUTH, tracks[::-1])]) == expected


def test_sequences_are_pooled_and_one_may_have_no_tracks():
    scores = score([(TRUTH, TRUTH), (TRUTH[:5], TRUTH[:0]), (TRUTH[:5], TRUTH[:7])])
    assert (scores["FN"], scores["FP"], scores["MOTA"]) == (5, 2, 65)


def test_an_id_twice_in_a_frame_is_refused():
    with pytest.raises(InputError, match="id 7 is twice in frame 3 of the tracks"):
        score([(TRUTH, TRUTH[[0, 2, 2]])])
