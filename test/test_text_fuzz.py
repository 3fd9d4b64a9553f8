"""Any text gives the right numbers or an InputError, in each of our parsers."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.io.euroc import euroc_events
from hdst_tracker_ros.io.rows import as_detections, class_number, read_rows
from hdst_tracker_ros.io.sequence import find_sequences
from hdst_tracker_ros.io.storage.parts import find_parts
from hdst_tracker_ros.io.target_rows import has_four_columns, read_boxes

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
WORDS = [
    "1",
    "2",
    "0",
    "-1",
    "3.5",
    "1e400",
    "1e30",
    "nan",
    "inf",
    "",
    '"',
    "x",
    "frame",
    "\0",
    "\u0661",
    "[",
    "#",
    ": ",
]
NOISE = st.one_of(st.sampled_from(WORDS), st.text(max_size=3))
CAMERA = (
    "intrinsics: [ 9 , 9 , 4 , 3 ]\nresolution: [ 8 , 6 ]\ndistortion_model: radtan\ndistortion_coefficients: [ 0 ]\n"
)
CAMERA += "T_BS: {data: [ 1 , 0 , 0 , 0 , 0 , 1 , 0 , 0 , 0 , 0 , 1 , 0 , 0 , 0 , 0 , 1 ] }"
SAMPLES = {
    "det/det.txt": "1 , -1 , 1 , 2 , 3 , 4 , 0.5 , 7 \n 2 , -1 , 1 , 2 , 3 , 4 , 0.5 , 7",
    "seqinfo.ini": "[Sequence] \n frameRate= 30 \n seqLength= 2 \n imWidth= 8 \n imHeight= 6 \n imDir= img1",
    "boxes.txt": "1 , 2 , 3 , 4 \n 5 , 6 , 7 , 8",
    "metadata.yaml": "rosbag2_bagfile_information: { relative_file_paths: [ a_0.mcap , a_1.mcap ] }",
    "a_0.mcap": "",
    "camera.yaml": CAMERA,
    "imu.csv": "5 , 0 , 0 , 1 \n 6 , 0 , 0 , 1",
    "frame_stamps_ns.txt": "5 \n 6",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("fuzz")
    (path / "det").mkdir()
    return path


def check_sequence(folder):
    (sequence,) = find_sequences(folder)
    assert 0 < sequence.frame_rate < np.inf and (sequence.detections[:, 0] <= sequence.length).all()
    assert min(sequence.image_size or [1]) > 0 and len(as_detections(sequence.detections)) <= 4
    assert next(sequence.events()).stamp > 0


def check_boxes(folder):
    has_four_columns(folder / "boxes.txt")
    boxes = read_boxes(folder / "boxes.txt")
    assert (np.isnan(boxes).all(axis=1) | (np.isfinite(boxes).all(axis=1) & (boxes[:, 2:] > 0).all(axis=1))).all()


def check_parts(folder):
    assert find_parts(folder)[0] == [folder / "a_0.mcap"]


def check_euroc(folder):
    assert list(euroc_events(folder)) is None, "there is no video, so it must be refused"


CHECKS = {"det/det.txt": check_sequence, "seqinfo.ini": check_sequence, "boxes.txt": check_boxes}
CHECKS |= {"metadata.yaml": check_parts, "camera.yaml": check_euroc, "imu.csv": check_euroc}


@pytest.mark.parametrize("name", CHECKS)
@settings(max_examples=150)
@given(changes=st.lists(st.tuples(st.integers(0, 99), NOISE), max_size=3))
def test_a_spoilt_file_is_read_or_refused(folder, name, changes):
    for file, text in SAMPLES.items():
        words = text.split(" ")
        for place, word in changes if file == name else ():
            words[place % len(words)] = word
        (folder / file).write_text(" ".join(words), encoding="utf-8")
    with suppress(InputError):
        CHECKS[name](folder)


@given(
    boxes=st.lists(st.tuples(*[st.floats(-1e4, 1e4)] * 2, *[st.floats(0.01, 1e4)] * 2), min_size=1, max_size=4),
    delimiter=st.sampled_from([",", ", ", ";", "\t", " ", "   "]),
    end=st.sampled_from(["\n", "\r\n", "\r", "\n\n", ",\n", " \n,,,\n"]),
    quote=st.sampled_from(["", '"']),
    top=st.sampled_from(["", "\ufeff", "# made today\n", "Flight 3, north field\n"]),
)
def test_numbers_survive_any_way_of_saving(folder, boxes, delimiter, end, quote, top):
    def save(rows):
        text = top + "".join(delimiter.join(f"{quote}{value!r}{quote}" for value in row) + end for row in rows)
        (folder / "saved.txt").write_bytes(text.encode())
        return folder / "saved.txt"

    assert read_boxes(save(boxes)).tolist() == list(map(list, boxes)) and has_four_columns(folder / "saved.txt")
    rows = [[frame, 7, *box, 0.5, 3] for frame, box in enumerate(boxes, 1)]
    assert read_rows(save(rows)).tolist() == rows and not has_four_columns(folder / "saved.txt")


@given(st.text())
def test_any_class_has_a_number_that_a_float_holds(label):
    assert float(class_number(label)) == class_number(label)
