from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from hdst_tracker_ros.cli import main
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.events import CameraInfoEvent, ImuEvent
from hdst_tracker_ros.io.bag import write_bag
from hdst_tracker_ros.io.parameters import load_config
from hdst_tracker_ros.motion.calibration import calibrate
from hdst_tracker_ros.motion.camera import Camera
from hdst_tracker_ros.motion.footage import Footage, Pair, gather
from hdst_tracker_ros.simulation.attitude import generated_rotations
from hdst_tracker_ros.simulation.flight import generate
from hdst_tracker_ros.simulation.imu import Imu

MOUNTING = Rotation.from_rotvec([1.0, -0.6, 1.9])
IMU = Imu(bias=(0.03, -0.02, 0.05), R_camera_from_imu=MOUNTING.as_matrix(), time_offset=-0.037)
SWAY = partial(generated_rotations, seed=2, vigour=1.5)
DEPTHS = {
    "close": lambda rays, rng: rng.uniform(1.5, 8, len(rays)),
    "flat": lambda rays, rng: 10 / (rays @ (0, 0.4, 0.9)),
    "distant": lambda rays, rng: np.full(len(rays), 1e5),
}


def footage(scene="close", attitude=SWAY, imu=IMU, seconds=6):
    """A camera that keeps flying toward the top of its image, and weaves."""
    rng, camera, pairs = np.random.default_rng(0), Camera.pinhole((640, 480), 450), []
    for start in np.arange(0.1, seconds - 0.2, 0.1):
        earlier, later = attitude(np.array([start, start + 0.1]))
        before = camera.rays(rng.uniform(0, camera.size, (80, 2)))
        world = before @ earlier.T
        points = world * DEPTHS[scene](world, rng)[:, None] - 0.1 * np.array([0.5 * np.sin(start), -1, 0.4])
        after = camera.pixels(points @ later) + rng.normal(0, 0.15, (80, 2))
        after[:8] += rng.normal(0, 3, (8, 2))
        pairs.append(Pair(start, start + 0.1, before, camera.rays(after)))
    times, rates = imu.measure(attitude, seconds, rng)
    return Footage(pairs, times - imu.time_offset, rates)


def degrees_off(rotation):
    return np.degrees((rotation * MOUNTING.inv()).magnitude())


@pytest.mark.parametrize("scene", DEPTHS)
def test_finds_each_axis_and_sign_in_any_scene(scene):
    found = calibrate(footage(scene))
    assert degrees_off(Rotation.from_matrix(found.R_camera_from_imu)) < 0.5
    assert found.time_offset == pytest.approx(IMU.time_offset, abs=0.001)
    np.testing.assert_allclose(found.bias, IMU.bias, atol=0.003)


def one_axis(times):
    return Rotation.from_rotvec(np.outer(np.sin(3 * times), (0, 0.2, 0))).as_matrix()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"attitude": partial(generated_rotations, vigour=0)}, "too poor"),
        ({"attitude": one_axis}, "second axis"),
        ({"seconds": 2}, "pairs of frames"),
        ({"imu": replace(IMU, rate=2)}, "runs at 2.0 Hz"),
    ],
)
def test_refuses_a_flight_that_cannot_tell(options, cause):
    with pytest.raises(InputError, match=cause):
        calibrate(footage(**options))


@pytest.mark.parametrize("fault", ["gimbal", "degrees", "left-handed"])
def test_refuses_a_gyro_that_no_mounting_explains(fault):
    good = footage(seconds=4)
    bad = {
        "gimbal": replace(good, pairs=footage(attitude=partial(generated_rotations, vigour=0.05), seconds=4).pairs),
        "degrees": replace(good, imu_rates=np.degrees(good.imu_rates)),
        "left-handed": replace(good, imu_rates=good.imu_rates * (1, 1, -1)),
    }
    with pytest.raises(InputError, match="no mounting"):
        calibrate(bad[fault])


def test_names_what_a_recording_lacks():
    events = list(generate(0, 0.2, (64, 48), frame_rate=10).events())
    uncalibrated = [replace(e, k=np.zeros((3, 3))) if isinstance(e, CameraInfoEvent) else e for e in events]
    for cause, broken in {
        "angular velocities": [event for event in events if not isinstance(event, ImuEvent)],
        "after a camera_info": events[1:],
        "uncalibrated": uncalibrated,
        "go back": [*events, replace(events[3], stamp=1)],
    }.items():
        with pytest.raises(InputError, match=cause):
            gather(broken)


def test_the_command_writes_parameters_from_a_bag_whose_imu_has_its_own_clock(tmp_path, capsys):
    imu, out = replace(IMU, time_offset=-1234.5), tmp_path / "imu.yaml"
    write_bag(tmp_path / "bag", generate(0, 7, (480, 270), frame_rate=10, vigour=2, imu=imu).events())
    assert main(["calibrate", str(tmp_path / "bag"), "--out", str(out)]) == 0
    found = load_config([out], []).motion
    assert degrees_off(Rotation.from_quat(found.imu_rotation)) < 1
    assert found.imu_time_offset == pytest.approx(-1234.5, abs=0.002)
    np.testing.assert_allclose(found.imu_bias, IMU.bias, atol=0.015)  # Small images of flat ground tell it poorly.

    assert main(["calibrate", str(tmp_path / "bag"), "--out", str(tmp_path / "bag/metadata.yaml")]) == 2
    assert "is an input" in capsys.readouterr().err


def test_a_refusal_writes_nothing(tmp_path, capsys):
    write_bag(tmp_path / "bag", generate(0, 4, (320, 180), frame_rate=10, vigour=0).events())
    assert main(["calibrate", str(tmp_path / "bag"), "--out", str(tmp_path / "imu.yaml")]) == 2
    assert "too poor" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["bag"]
