from pathlib import Path

import numpy as np
import pytest

from hdst_tracker_ros.cli import main
from hdst_tracker_ros.config import Config, HdstConfig
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.io.parameters import load_config, parameter_file

ROOT = Path(__file__).parents[1]


def load(tmp_path, text):
    (tmp_path / "parameters.yaml").write_text(text)
    return load_config([tmp_path / "parameters.yaml"])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("min_confidence", 1.5),
        ("min_confidence", float("nan")),
        ("min_confidence", "high"),
        ("min_confidence", True),
        ("max_objects", 2.5),
        ("use_imu", 1),
        ("model", None),
        ("detector_fit", "squash"),
        ("detector_size", [640, 0]),
        ("detector_size", 640),
        ("imu_bias", [0.0, 0.0]),
        ("imu_rotation", [1.0, 1.0, 0.0, 0.0]),
    ],
)
def test_an_invalid_value_is_refused_by_name(name, value):
    with pytest.raises(InputError, match=f"parameter {name} "):
        Config.from_values({name: value})


def test_python_callers_are_checked_and_converted():
    with pytest.raises(InputError, match="max_lost must be a number from 0 to 60, not -1"):
        HdstConfig(max_lost=-1)
    config = HdstConfig(max_lost=3, max_objects=np.int64(5), model=Path("weights"))
    assert (repr(config.max_lost), repr(config.max_objects), config.model) == ("3.0", "5", "weights")


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(InputError, match="did you mean max_lost"):
        Config.from_values({"max_lots": 1.0})


@pytest.mark.parametrize(
    "text",
    [
        "/**:\n  ros__parameters:\n    max_lost: 5e-1\n    model: 007\n    use_sim_time: true",
        "/uav/hdst_tracker:\n  ros__parameters: {max_lost: 0.5, model: '007'}\ncamera:\n  ros__parameters: {fps: 3}",
        "uav:\n  hdst_tracker:\n    ros__parameters: {max_lost: .5, model: 007}",
        "max_lost: 0.5\nmodel: 007",
    ],
)
def test_parameter_files_as_people_write_them(tmp_path, text):
    assert load(tmp_path, text) == Config(HdstConfig(max_lost=0.5, model="007"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not a parameter file"),
        ("a: [", "not valid YAML"),
        ("camera:\n  ros__parameters: {a: 1}", "but has /camera"),
    ],
)
def test_a_wrong_parameter_file_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        load(tmp_path, text)


def test_assignments_outrank_files_and_survive_writing(tmp_path):
    assignments = ["detector_size=[640, 384]", "use_imu=False", "imu_bias=1e-5,0,-0.1", "model=a: 'é' #b"]
    config = load_config([ROOT / "config/tracker.yaml"], assignments)
    assert (config.input.detector_size, config.motion.use_imu, config.motion.imu_bias) == (
        (640, 384),
        False,
        (1e-5, 0, -0.1),
    )
    assert load(tmp_path, parameter_file(config)) == config


@pytest.mark.parametrize(("path", "options"), [("config/tracker.yaml", []), ("docs/parameters.md", ["--markdown"])])
def test_generated_files_are_current(capsys, path, options):
    main(["parameters", *options])
    assert (ROOT / path).read_text() == capsys.readouterr().out, f"./dev hdst parameters {' '.join(options)} > {path}"
