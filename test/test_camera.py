import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.events import CameraInfoEvent
from hdst_tracker_ros.motion.camera import Camera

SIZE = (800, 600)
K = np.array([[500.0, 0, 390], [0, 505, 310], [0, 0, 1]])
LENSES = [
    ("plumb_bob", []),
    ("plumb_bob", [-0.27, 0.07, 0.001, -0.002, 0.0]),
    ("rational_polynomial", [0.6, 0.05, 0.001, 0.0005, 0.01, 0.9, 0.02, 0.01]),
    ("equidistant", [-0.02, 0.01, -0.004, 0.001]),
    ("equidistant", [0.0, 0.0, 0.0, 0.0]),
]
PIXELS = np.random.default_rng(0).uniform((0, 0), SIZE, (500, 2))


def from_info(size, k, *more, rectified=False, image_size=None, **fields):
    fields |= dict(zip(("distortion_model", "d", "r", "p"), more, strict=False))
    return Camera.from_event(CameraInfoEvent(stamp=1, arrival=1, size=size, k=k, **fields), rectified, image_size)


@pytest.mark.parametrize(("model", "d"), LENSES)
def test_agrees_with_opencv_in_both_directions(model, d):
    camera = from_info(SIZE, K.ravel(), model, d)
    rays = camera.rays(PIXELS)
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    expected = project(rays[:, None], np.zeros(3), np.zeros(3), K, np.array(d or [0.0] * 5))[0].reshape(-1, 2)
    np.testing.assert_allclose(np.linalg.norm(rays, axis=1), 1)
    np.testing.assert_allclose(expected, PIXELS, atol=0.02)
    np.testing.assert_allclose(camera.pixels(rays * 7), expected, atol=1e-3)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.sampled_from([*LENSES, ("plumb_bob", [-0.15, 0, 0, 0, 0])]), st.floats(75, 180), st.floats(0, 6.3))
def test_a_ray_out_of_view_never_folds_back_into_the_image(lens, degrees, side):
    angle = np.radians(degrees)
    ray = [np.sin(angle) * np.cos(side), np.sin(angle) * np.sin(side), np.cos(angle)]
    pixel = Camera(SIZE, K, *lens).pixels(ray)[0]
    assert np.isfinite(pixel).all()
    assert (pixel < 0).any() or (pixel > SIZE).any()


@pytest.mark.parametrize("lens", LENSES)
def test_odd_points_stay_finite(lens):
    camera = Camera(SIZE, K, *lens)
    assert np.isfinite(camera.rays([[1e9, -1e9], [390, 310]])).all()
    assert np.isfinite(camera.pixels([[0, 0, 0], [0, 0, -1], [1, 0, 0]])).all()
    assert camera.pixels(camera.rays(np.empty((0, 2)))).shape == (0, 2)
    np.testing.assert_allclose(camera.rays(np.asfortranarray(PIXELS)), camera.rays(PIXELS))


def test_roi_binning_and_resizing_keep_each_ray():
    full = from_info(SIZE, K, *LENSES[1])
    part = from_info(SIZE, K, *LENSES[1], binning=(2, 2), roi=(100, 60, 400, 300))
    resized = from_info(SIZE, K, *LENSES[1], image_size=(400, 200))
    assert (part.size, resized.size) == ((200, 150), (400, 200))
    np.testing.assert_allclose(part.rays([[0, 0]]), full.rays([[100.5, 60.5]]), atol=1e-6)
    np.testing.assert_allclose(resized.rays([[10, 10]]), full.rays([[20.5, 31]]), atol=1e-6)


def test_a_rectified_image_gives_rays_in_the_same_optical_frame():
    model, d = LENSES[1]
    r = Rotation.from_rotvec([0.02, -0.03, 0.01]).as_matrix()
    p = np.array([[420.0, 0, 400, -40], [0, 420, 300, 0], [0, 0, 1, 0]])
    maps = cv2.initUndistortRectifyMap(K, np.array(d), r, p[:, :3], SIZE, cv2.CV_32FC1)
    rectified = from_info(SIZE, K, model, d, r, p, rectified=True)
    ray = from_info(SIZE, K, model, d, r, p).rays([[maps[0][100, 200], maps[1][100, 200]]])
    np.testing.assert_allclose(rectified.rays([[200, 100]]), ray, atol=1e-5)
    np.testing.assert_allclose(rectified.pixels(ray), [[200, 100]], atol=0.01)


def test_uncalibrated_is_none():
    assert from_info(SIZE, np.zeros(9), "") is None


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ((SIZE, K, "double_sphere", [0.1, 0.2]), "double_sphere"),
        ((SIZE, K, "equidistant", [0.1] * 5), "4 distortion coefficients"),
        ((SIZE, K * np.nan), "finite"),
        (((0, 0), K), "0x0"),
    ],
)
def test_bad_calibrations_are_refused_by_cause(fields, cause):
    with pytest.raises(InputError, match=cause):
        from_info(*fields)
