import numpy as np

from hdst_tracker_ros.drawing import colour, draw_tracks
from hdst_tracker_ros.tracks import Tracks


def test_a_seen_box_is_whole_and_a_predicted_one_has_only_corners():
    boxes = np.array([[10.0, 30, 40, 40], [100, 30, 40, 40], [-1e9, 1e9, 5, 5]])
    unused = dict.fromkeys(
        ("classes", "confidences", "velocities", "image_velocities", "uncertainties", "ages", "ended")
    )
    tracks = Tracks(time=0, ids=np.array([1, 2, 3]), boxes=boxes, seen=np.array([True, False, True]), **unused)
    image = np.zeros((100, 200, 3), np.uint8)
    drawn = draw_tracks(image, tracks)
    assert tuple(drawn[70, 30]) == colour(1) != colour(2) == tuple(drawn[70, 102])
    assert not drawn[70, 120].any() and not image.any()
