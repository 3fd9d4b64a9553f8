from dataclasses import replace

import numpy as np
from street import rows

from hdst_tracker_ros.drawing import Painter, colour, label
from hdst_tracker_ros.pipeline import Target

BLACK = np.zeros((100, 200, 3), np.uint8)


def test_a_seen_box_is_whole_and_a_predicted_one_has_only_corners():
    tracks = rows([1, 2, 3], [[10, 30, 40, 40], [100, 30, 40, 40], [-1e9, 1e9, 5, 5]], seen=[True, False, True])
    drawn = Painter().draw(BLACK, replace(tracks, classes=np.array(["car", "a\0b", "车"])))
    assert tuple(drawn[70, 30]) == colour(1) != colour(2) == tuple(drawn[70, 102])
    assert not drawn[70, 120].any() and not BLACK.any()


def test_a_label_has_the_class_unless_that_is_a_number():
    assert [label(7, kind) for kind in ("car", "4", 4, "")] == ["7 car", "7", "7", "7"]


def test_a_trail_shows_the_objects_own_motion_and_not_the_cameras():
    painter = Painter()
    for frame in range(60):
        tracks = rows([1, 2], [[60 + 2 * frame, 20, 10, 10], [60 + 2 * frame, 70, 10, 10]])
        drawn = painter.draw(BLACK, replace(tracks, time=frame / 30, velocities=np.array([[60.0, 0], [0, 0]])))
    assert tuple(drawn[25, 110]) == colour(1) and not drawn[25, :88].any() and not drawn[75, :170].any()


def test_the_target_is_ringed_and_its_state_is_shown_even_when_lost():
    tracks = rows([1], [[100, 50, 20, 20]])
    plain = Painter().draw(BLACK, tracks, Target("idle"))
    np.testing.assert_array_equal(plain, Painter().draw(BLACK, tracks))
    assert (Painter().draw(BLACK, tracks, Target("tracking", 1)) != plain)[30:].any()
    lost = Painter().draw(BLACK, tracks, Target("lost", 2)) != plain
    assert lost[:30].any() and not lost[30:].any()
