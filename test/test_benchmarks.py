"""The code behind the published figures."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from street import write_sequence

from hdst_tracker_ros.config import Config, HdstConfig
from hdst_tracker_ros.evaluation import accuracy, mahalanobis
from hdst_tracker_ros.hdst.tracker import HdstTracker
from hdst_tracker_ros.io.sequence import find_sequences
from hdst_tracker_ros.simulation.attitude import generated_rotations


@pytest.fixture
def street(tmp_path):
    return find_sequences(write_sequence(tmp_path / "street", length=120))


def test_the_mahalanobis_cost_tracks_and_is_what_matches(street):
    def score(cost):
        return accuracy.score_set(street, lambda: mahalanobis.MahalanobisTracker(HdstConfig(), cost))["HOTA"]

    assert score(mahalanobis.Cost()) > 90 and accuracy.score_set(street, HdstTracker)["HOTA"] > 90
    assert score(mahalanobis.Cost(gate=-1000)) < 30


def test_tuning_climbs_to_the_best_cost():
    tuned = mahalanobis.tune(lambda cost: -abs(np.log(cost.gate / 90)) - abs(np.log(cost.size / 0.15)))
    assert (tuned.gate, tuned.size) == pytest.approx((90, 0.15), rel=0.2)


def test_the_imu_keeps_ids_through_a_hard_shake_and_a_wrong_one_does_no_harm(street, tmp_path):
    times = np.arange(0, 8, 0.01)
    turns = Rotation.from_matrix(generated_rotations(5 * times, vigour=2)).as_quat()
    np.savetxt(tmp_path / "flight.txt", np.column_stack([times, np.zeros((len(times), 3)), turns]))
    scores = dict(accuracy.score_shaken(street, [tmp_path / "flight.txt"], Config()))
    right, none, _ = (scores.pop(case) for case in ("IMU", "no IMU", "unshaken"))
    assert right["HOTA"] > none["HOTA"] + 3
    assert len(scores) == 3 and all(wrong["HOTA"] > none["HOTA"] - 5 for wrong in scores.values())
