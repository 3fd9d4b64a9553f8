import cv2
import numpy as np
import pytest
import street

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.events import DetectionsEvent
from hdst_tracker_ros.io.frames import write_video
from hdst_tracker_ros.io.rows import read_rows
from hdst_tracker_ros.io.sequence import by_frame, find_sequences

PLAIN = "2,-1,10.5,20,30,40,0.5,3\n1,-1,1,2,3,4,0.25,7\n"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace(",", ", "),
        PLAIN.replace(",", "  "),
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", ";"),
        PLAIN.replace("\n", ",\n\n,,,\n"),
        PLAIN.replace("10.5", '"1.05e1"'),
        "Detections of 3 May\n\nFrame;ID;X (px);Y (px);Width;Height\n" + PLAIN.replace(",", ";"),
        "# by our detector\nframe,id,bb_left,bb_top,bb_width,bb_height,conf,class\n" + PLAIN,
    ],
)
def test_rows_read_alike_however_they_were_saved(tmp_path, text):
    rows = read_rows(write(tmp_path / "det.txt", text))
    assert rows.tolist() == [[1, -1, 1, 2, 3, 4, 0.25, 7], [2, -1, 10.5, 20, 30, 40, 0.5, 3]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("frame,id,x1,y1,x2,y2,conf,class\n" + PLAIN, "line 1"),
        (PLAIN + "3,-1,1,2\n", "line 3: 4 columns"),
        (PLAIN + "3,-1,1,5,2,3,4,0,25,7\n", "line 3: 10 columns"),
        (PLAIN.replace(",", ";").replace(".", ","), "line 1.*10,5"),
        ("frame,id,center_x,center_y,w,h\n" + PLAIN, "line 1"),
        ("frame id cx cy w h\n" + PLAIN, "line 1"),
        ("frame,id,x,y,w,h,class,score\n" + PLAIN, "line 1"),
        (PLAIN + "#DIV/0!,-1,1,2,3,4,0.25,7\n", "line 3: '#DIV/0!' is not a number"),
        ("n/a -1 1 2 3 4\n1 -1 1 2 3 4\n", "line 1"),
        ("Nothing was detected.\n", "no rows"),
        ("1,-1,1,2\n", "fewer than 6"),
        ("0,-1,1,2,3,4\n", "count from 1"),
        (PLAIN.encode("utf-16"), "UTF-8"),
    ],
)
def test_rows_that_could_be_misread_are_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read_rows(write(tmp_path / "det.txt", text))


def test_short_rows_and_world_coordinates_have_no_class(tmp_path):
    assert read_rows(write(tmp_path / "a.txt", "1,2,3,4,5,6\n"))[0, 6:].tolist() == [1, -1]
    assert read_rows(write(tmp_path / "b.txt", "1,2,3,4,5,6,1,-4.15,-7.32,0\n"))[0, 7] == -1


def test_by_frame_keeps_empty_frames():
    rows = np.array([[2, 7], [2, 8], [4, 9]])
    assert [frame[:, 1].tolist() for frame in by_frame(rows, 5)] == [[], [7, 8], [], [9], []]


def test_a_folder_of_sequences(tmp_path):
    street.write_sequence(tmp_path / "b")
    write(street.write_sequence(tmp_path / "a", 5) / "gt/gt.txt", "1,1,0,0,9,9,1,1,1\n1,2,0,0,9,9,0,7,1\n")
    a, b = find_sequences(tmp_path)
    assert (a.name, a.length, a.frame_rate, a.image_size, a.images()) == ("a", 5, 25, street.SIZE, None)
    assert a.truth[:, 1].tolist() == [1]
    frames = [event for event in b.events() if isinstance(event, DetectionsEvent)]
    assert set(np.diff([frame.stamp for frame in frames])) == {street.PERIOD}
    np.testing.assert_array_equal(frames[7].detections.boxes, street.boxes(7))


def test_visdrone_has_no_ignored_regions_and_its_frames_are_in_numeric_order(tmp_path):
    lines = [
        f"1,{n},0,0,9,9,{flag},{category},0,0" for n, (flag, category) in enumerate([(1, 4), (1, 0), (1, 11), (0, 4)])
    ]
    write(tmp_path / "annotations/uav.txt", "\n".join(lines))
    (tmp_path / "sequences/uav").mkdir(parents=True)
    for number in (10, 2, 1):
        cv2.imwrite(str(tmp_path / f"sequences/uav/{number}.png"), np.full((6, 8, 3), number, np.uint8))
    (sequence,) = find_sequences(tmp_path)
    assert (sequence.name, sequence.length, sequence.image_size, sequence.detections) == ("uav", 3, (8, 6), None)
    assert sequence.truth[:, 1].tolist() == [0]
    assert [image[0, 0, 0] for image in sequence.images()] == [1, 2, 10]


def test_a_video_gives_what_seqinfo_does_not(tmp_path):
    write(tmp_path / "det/det.txt", PLAIN)
    write_video(tmp_path / "video.mp4", (street.image(index).decode() for index in range(4)), 12.5)
    (sequence,) = find_sequences(tmp_path)
    assert (sequence.length, sequence.frame_rate, sequence.image_size) == (4, 12.5, street.SIZE)
    write(tmp_path / "seqinfo.ini", "[Sequence]\nseqLength=6\n")
    with pytest.raises(InputError, match="ends after 4 frames"):
        list(find_sequences(tmp_path)[0].images())


@pytest.mark.parametrize(
    ("info", "cause"),
    [
        ("frameRate=30", r"\[Sequence\]"),
        ("[Sequence]\nframeRate=0", "frameRate"),
        ("[Sequence]\nseqLength=3", "frame 20"),
    ],
)
def test_a_wrong_seqinfo_is_refused(tmp_path, info, cause):
    write(street.write_sequence(tmp_path) / "seqinfo.ini", info)
    with pytest.raises(InputError, match=cause):
        find_sequences(tmp_path)


def test_uavdt_keeps_labels_and_frames_in_two_downloads(tmp_path):
    labels = write(tmp_path / "UAV-benchmark-MOTD_v1.0/GT/M0101_gt.txt", "2,5,1,1,4,4,1,1,-1\n")
    write(labels.with_name("M0101_gt_whole.txt"), "2,5,1,1,4,4,1,1,1\n")
    (tmp_path / "UAV-benchmark-M/M0101").mkdir(parents=True)
    for number in (1, 2, 3):
        cv2.imwrite(str(tmp_path / f"UAV-benchmark-M/M0101/img{number:06}.jpg"), np.zeros((6, 8, 3), np.uint8))
    for path in (tmp_path, labels.parent.parent, labels):
        (sequence,) = find_sequences(path)
        assert (sequence.name, sequence.length, sequence.image_size) == ("M0101", 3, (8, 6))
        assert sequence.truth.tolist() == [[2, 5, 1, 1, 4, 4, 1, -1]]
