import cv2
import numpy as np
import pytest
import street

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.io.frames import write_video
from hdst_tracker_ros.io.target_sequence import find_target_sequences


def lay_out(root, frames, **files):
    """Frame n of the folder `frames[0]` is grey n % 256. A file is given as its text, or as its number of boxes."""
    folder, count = frames
    (root / folder).mkdir(parents=True, exist_ok=True)
    for number in range(1, count + 1):
        cv2.imwrite(str(root / folder / f"{number}.png"), np.full((4, 4, 3), number % 256, np.uint8))
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("1,2,3,4\n" * content if isinstance(content, int) else content)
    return root


def spans(root):
    found = {one.name: [int(image[0, 0, 0]) for image in one.images()] for one in find_target_sequences(root)}
    return {name: (frames[0], len(frames)) for name, frames in found.items()}


def test_a_video_has_its_own_rate_and_must_fit_its_truth(tmp_path):
    write_video(tmp_path / "video.mp4", (street.image(index).decode() for index in range(3)), 12.5)
    assert find_target_sequences(tmp_path / "video.mp4")[0].truth is None
    (tmp_path / "groundtruth_rect.txt").write_text("1,2,3,4\nNaN,NaN,NaN,NaN\n0,0,0,0\n")
    (one,) = find_target_sequences(tmp_path)
    assert one.frame_rate == 12.5 and np.isnan(one.truth).all(axis=1).tolist() == [False, True, True]
    (tmp_path / "groundtruth_rect.txt").write_text("1,2,3,4\n" * 2)
    with pytest.raises(InputError, match="has 2 boxes, but .* has 3 frames"):
        find_target_sequences(tmp_path)


def test_otb(tmp_path):
    lay_out(tmp_path / "Jogging", ("img", 11), **{"groundtruth_rect.1.txt": 11, "groundtruth_rect.2.txt": 11})
    lay_out(tmp_path / "Human4", ("img", 3), **{"groundtruth_rect.1.txt": 0, "groundtruth_rect.2.txt": 3})
    lay_out(tmp_path / "David", ("img", 770), **{"groundtruth_rect.txt": 471})
    mixed = "1\t2\t3\t4\r\n1 2 3 4\r\n1, 2, 3, 4\r\n\r\n"
    lay_out(tmp_path / "Bolt", ("img", 3), **{"groundtruth_rect.txt": mixed, "fps.txt": "25\n"})
    lay_out(tmp_path, (".", 1))  # A picture beside the sequences does not make their folder one.
    expected = {"Bolt": (1, 3), "David": (300 % 256, 471), "Human4": (1, 3), "Jogging.1": (1, 11), "Jogging.2": (1, 11)}
    assert spans(tmp_path) == expected
    bolt, david, *_ = find_target_sequences(tmp_path)
    assert (bolt.frame_rate, david.frame_rate, bolt.truth.tolist()) == (25, 30, [[1, 2, 3, 4]] * 3)


def test_uav123_parts_share_a_folder_and_a_frame(tmp_path):
    labels = {"UAV123/car1_1": 5, "UAV123/car1_2": 4, "UAV123/car1_s": 2, "UAV123/att/car1_1": 1, "UAV20L/car1": 8}
    labels |= {"UAV123/uav1_1": 2, "UAV123/uav1_2": 2, "UAV123/uav1_3": 2}
    lay_out(tmp_path, ("data_seq/UAV123/car1", 8), **{f"anno/{name}.txt": count for name, count in labels.items()})
    lay_out(tmp_path, ("data_seq/UAV123/car1_s", 2))
    lay_out(tmp_path, ("data_seq/UAV123/uav1", 100))
    cars = {"car1_1": (1, 5), "car1_2": (5, 4), "car1_s": (1, 2)}
    assert spans(tmp_path) == cars | {"uav1_1": (1, 2), "uav1_2": (2, 2), "uav1_3": (99, 2)}
    assert spans(tmp_path / "anno/UAV20L") == {"car1": (1, 8)}
    (tmp_path / "anno/UAV123/car1_1.txt").unlink()
    with pytest.raises(InputError, match="span 4 frames, but .* has 8"):
        find_target_sequences(tmp_path)


def test_lasot_and_got10k_say_apart_where_the_target_is_absent(tmp_path):
    flags = {"full_occlusion.txt": "0,1,0,0", "out_of_view.txt": "0,0,1,0\n"}
    lay_out(tmp_path / "LaSOT/cat/cat-1", ("img", 4), **{"groundtruth.txt": 4}, **flags)
    meta = {"absence.label": "0\n1\n1\n0\n", "meta_info.ini": "[METAINFO]\nbegin: 00:00:01\nanno_fps: 10Hz\n"}
    got = lay_out(tmp_path / "got/train/GOT-10k_Train_000001", (".", 4), **{"groundtruth.txt": 4}, **meta)
    found = find_target_sequences(tmp_path)
    assert [(one.name, one.frame_rate) for one in found] == [("cat-1", 30), (got.name, 10)]
    assert all(np.isnan(one.truth[:, 0]).tolist() == [False, True, True, False] for one in found)
    (got / "absence.label").write_text("0\n1\n")
    with pytest.raises(InputError, match="each of 4 frames"):
        find_target_sequences(got)


def test_a_test_sequence_has_only_its_first_box(tmp_path):
    (one,) = find_target_sequences(lay_out(tmp_path, (".", 3), **{"groundtruth.txt": 1}))
    assert one.truth is None and one.first_box.tolist() == [1, 2, 3, 4] and one.length == 3
