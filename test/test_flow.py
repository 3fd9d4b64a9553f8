import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from hdst_tracker_ros.motion.camera import Camera
from hdst_tracker_ros.motion.flow import Flow
from hdst_tracker_ros.motion.gyro import Turn
from hdst_tracker_ros.motion.hasty_flow import HastyFlow
from hdst_tracker_ros.simulation.flight import generate
from hdst_tracker_ros.simulation.shaken import turn_image

CAMERA = Camera.pinhole((960, 540), 600)
NO_BOXES = np.empty((0, 4))


@pytest.fixture(scope="module")
def ground():
    return next(generate(seconds=0.01, exposure=0).images())


def turned(image, rotation_vector):
    rotation = Rotation.from_rotvec(rotation_vector).as_matrix()
    return turn_image(image, CAMERA, rotation.T), Turn(CAMERA, rotation, 0, 1)


@pytest.fixture(scope="module", params=[Flow, HastyFlow])
def follow(request):
    def matches(earlier, later, boxes=NO_BOXES, guess=None):
        flow = request.param()
        assert flow.update(earlier, boxes) is None
        return flow.update(later, boxes, guess)

    return matches


def misses(matches, turn):
    return np.linalg.norm(turn(matches[0]) - matches[1], axis=1)


def with_bars(image):
    image = image.copy()
    for top in (0, 470):
        image[top : top + 70] = 0
        cv2.putText(image, "ALT 120 BAT 87 GPS 14 SPD 3.2 REC 00:12:31 HOME", (5, top + 48), 0, 1.3, (255,) * 3, 3)
    return image


@pytest.mark.parametrize("vector", [(0, 0, 0), (0.002, 0.003, 0), (0.03, -0.04, 0.02), (0, 0.22, 0), (0, 0, 0.15)])
@pytest.mark.parametrize("guess", ["none", "right", "backward", "nan"])
def test_follows_small_and_large_turns_whatever_the_guess(follow, ground, vector, guess):
    later, turn = turned(ground, vector)
    guesses = {"right": turn, "backward": lambda p: 2 * p - turn(p), "nan": lambda p: p * np.nan}
    errors = misses(follow(ground, later, guess=guesses.get(guess)), turn)
    assert len(errors) >= 25
    assert np.median(errors) < 1.2
    assert errors.max() < 12


@pytest.mark.parametrize("size", [(320, 180), (641, 363), (3840, 2160)])
def test_answers_in_full_size_pixels(ground, size):
    earlier = cv2.resize(cv2.cvtColor(ground, cv2.COLOR_BGR2GRAY), size)
    shift, flow = size[0] // 40, Flow()
    flow.update(earlier, NO_BOXES)
    before, after = flow.update(np.roll(earlier, shift, axis=1), NO_BOXES)
    assert flow.pixel == pytest.approx(size[0] / 320, rel=0.01)
    np.testing.assert_allclose(np.median(after - before, axis=0), (shift, 0), atol=0.1 * flow.pixel)


def test_an_overlay_does_not_outvote_a_faint_scene(follow, ground):
    faint = ground // 3 + 80
    later, turn = turned(faint, (0.02, 0.03, 0))
    assert np.percentile(misses(follow(with_bars(faint), with_bars(later)), turn), 80) < 2


def test_an_overlay_alone_is_not_a_still_scene(follow, ground):
    blank = with_bars(np.full_like(ground, 120))
    assert follow(blank, blank) is None
    assert follow(with_bars(ground), with_bars(ground[::-1, ::-1])) is None


def test_a_moving_object_does_not_outvote_a_still_scene(follow, ground):
    earlier, later = ground.copy(), ground.copy()
    earlier[150:400, 300:640] = later[150:400, 315:655] = ground[::-1][100:350, 100:440]
    before, after = follow(earlier, later)
    assert np.percentile(np.abs(after - before), 90) < 0.5


def test_objects_are_masked_off(follow, ground):
    boxes = np.array([[200, 100, 500, 300], [np.nan, 0, 5, 5], [-1e12, -1e12, 10, 10]])
    for points in follow(ground, turned(ground, (0.01, 0.01, 0))[0], boxes):
        assert not ((points > (200, 100)) & (points < (700, 400))).all(axis=1).any()


def test_gives_nothing_across_a_blank_frame_a_cut_a_new_size_or_a_reset(ground):
    noise = np.random.default_rng(0).integers(0, 256, ground.shape, dtype=np.uint8)
    for other in (np.zeros_like(ground), noise, ground[:400], ground.astype(float)):
        flow = Flow()
        answers = [flow.update(image, NO_BOXES) is None for image in (ground, other, ground, ground)]
        assert answers == [True, True, True, False]
    flow.reset()
    assert flow.update(ground, NO_BOXES) is None


def test_the_same_images_give_the_same_points(follow, ground):
    later = turned(ground, (0.05, 0.1, 0.05))[0]
    np.testing.assert_array_equal(follow(ground, later), follow(ground, later))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, 300), st.integers(0, 3000), st.sampled_from([(), (1,), (2,), (3,), (4,)]), st.integers(0, 9))
def test_any_image_gives_finite_points_or_none(follow, height, width, channels, shift):
    image = np.random.default_rng(0).integers(0, 256, (height, width, *channels), dtype=np.uint8)
    matches = follow(image, np.roll(image, shift, axis=1)[:, ::1])
    assert matches is None or np.isfinite(matches).all()


def test_a_hasty_flow_goes_from_its_grid_to_corners_and_back(ground):
    large, flow = cv2.resize(ground, (1920, 1080)), HastyFlow(176 * 99, 45)
    flow.update(large, NO_BOXES)
    for place, step, by_grid in ((20, 20, True), (520, 500, False), (540, 20, True)):
        before, after = flow.update(np.roll(large, place, axis=1), NO_BOXES)
        assert (flow._corners is None) == by_grid
        np.testing.assert_allclose(np.median(after - before, axis=0), (step, 0), atol=3)
