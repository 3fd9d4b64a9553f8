import pickle
import subprocess
import sys
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.io.images import ENCODINGS, decode_compressed, decode_raw, image_fields

BLUE, GREEN, RED = 40, 120, 200
Y, U, V = 133, 78, 170  # The same colour by BT.601.


def message(encoding, rows, width=8, height=4, padding=0, big_endian=False):
    rows = np.ascontiguousarray(rows).reshape(len(rows), -1).view(np.uint8)
    padded = np.pad(rows, ((0, 0), (0, padding)), constant_values=255)
    return SimpleNamespace(
        encoding=encoding,
        width=width,
        height=height,
        step=padded.shape[1],
        is_bigendian=big_endian,
        data=padded.tobytes(),
    )


def tiled(pattern, across, down=4):
    return np.tile(np.array(pattern, np.uint8), (down, across))


def mosaic(pattern):
    return tiled(np.reshape([{"b": BLUE, "g": GREEN, "r": RED}[letter] for letter in pattern], (2, 2)), 4, 2)


ORANGE = {
    "bgr8": tiled([BLUE, GREEN, RED], 8),
    "rgb8": tiled([RED, GREEN, BLUE], 8),
    "bgra8": tiled([BLUE, GREEN, RED, 9], 8),
    "rgba8": tiled([RED, GREEN, BLUE, 9], 8),
    "rgb16": tiled([RED, GREEN, BLUE], 8).astype("<u2") * 257,
    "yuv422": tiled([U, Y, V, Y], 4),
    "yuv422_yuy2": tiled([Y, U, Y, V], 4),
    "nv12": np.vstack([tiled([Y], 8), tiled([U, V], 4, 2)]),
    "nv21": np.vstack([tiled([Y], 8), tiled([V, U], 4, 2)]),
    **{f"bayer_{pattern}8": mosaic(pattern) for pattern in ("rggb", "bggr", "gbrg", "grbg")},
}


@pytest.mark.parametrize("padding", [0, 3])
@pytest.mark.parametrize("encoding", ORANGE)
def test_each_encoding_gives_the_same_colour(encoding, padding):
    pixels = decode_raw(message(encoding, ORANGE[encoding], padding=padding))
    np.testing.assert_allclose(pixels, np.full((4, 8, 3), (BLUE, GREEN, RED)), atol=8 if "v" in encoding else 0)


@pytest.mark.parametrize("order", "<>")
def test_sixteen_bits_in_either_byte_order(order):
    rows = np.full((4, 8), 0x8000, f"{order}u2")
    assert np.unique(decode_raw(message("mono16", rows, big_endian=order == ">"))).tolist() == [128]


def test_other_encodings_are_refused_by_name():
    with pytest.raises(InputError, match="32FC1"):
        decode_raw(message("32FC1", np.zeros((4, 8), np.float32)))


@given(st.sampled_from(sorted(ENCODINGS)), *[st.integers(0, 9)] * 2, st.integers(0, 40), st.integers(0, 400))
def test_any_header_gives_an_image_of_its_size_or_an_input_error(encoding, width, height, step, length):
    odd = SimpleNamespace(encoding=encoding, width=width, height=height, step=step, is_bigendian=0, data=bytes(length))
    try:
        assert decode_raw(odd).shape == (height, width, 3)
    except InputError as error:
        assert encoding in str(error)


@pytest.mark.parametrize(
    ("label", "stored"),
    [
        ("png", ORANGE["bgr8"].reshape(4, 8, 3)),
        ("rgb8; png compressed bgr8", ORANGE["bgr8"].reshape(4, 8, 3)),
        ("rgb8; png compressed rgb8", ORANGE["rgb8"].reshape(4, 8, 3)),
        ("bayer_rggb8; png compressed ", mosaic("rggb")),
    ],
)
def test_compressed_images(label, stored):
    pixels = decode_compressed(SimpleNamespace(format=label, data=cv2.imencode(".png", stored)[1].tobytes()))
    assert pixels[2, 3].tolist() == [BLUE, GREEN, RED]


@pytest.mark.parametrize("data", [b"", b"\0\0\0\1 not a picture"])
def test_other_codecs_are_refused_by_name(data):
    with pytest.raises(InputError, match="h264"):
        decode_compressed(SimpleNamespace(format="h264", data=data))


BRIDGE = """
import pickle, sys, types, cv_bridge, numpy
bridge, (ours, arrays) = cv_bridge.CvBridge(), pickle.load(sys.stdin.buffer)
names = "encoding width height step is_bigendian".split()
theirs = [bridge.cv2_to_imgmsg(numpy.array(values, kind), encoding) for encoding, kind, values in arrays]
answer = bridge.imgmsg_to_cv2(types.SimpleNamespace(**ours), "bgr8").tolist(), [
    ({name: getattr(one, name) for name in names}, bytes(one.data), bridge.imgmsg_to_cv2(one, "bgr8").tolist())
    for one in theirs
]
pickle.dump(answer, sys.stdout.buffer)
"""


def test_images_are_interchangeable_with_cv_bridge():
    """cv_bridge runs in a Python of its own, since its builds are tied to the system's NumPy."""
    check = "import cv_bridge, sensor_msgs.msg"
    commands = [["/usr/bin/python3", "-I"], ["/usr/bin/python3"], [sys.executable]]
    python = next(
        (c for c in commands if subprocess.run(["env", *c, "-c", check], capture_output=True).returncode == 0), None
    )
    if python is None:
        pytest.skip("needs cv_bridge: apt install python3-cv-bridge python3-sensor-msgs")
    rng = np.random.default_rng(0)
    picture = rng.integers(0, 256, (6, 8, 3), np.uint8)
    arrays = [
        (encoding, f"u{depth}", rng.integers(0, 256**depth, (6, 8, channels)).squeeze().tolist())
        for encoding in ("bgr8", "rgb8", "bgra8", "rgba8", "mono8", "mono16", "rgb16", "yuv422", *list(ORANGE)[-4:])
        for depth, channels, _ in [ENCODINGS[encoding]]
    ]
    sent = pickle.dumps((image_fields(picture) | {"data": picture.tobytes()}, arrays))
    ours, theirs = pickle.loads(subprocess.check_output([*python, "-c", BRIDGE], input=sent))
    assert ours == picture.tolist()
    assert len(theirs) == len(arrays)
    for fields, data, expected in theirs:
        decoded = decode_raw(SimpleNamespace(**fields, data=data))
        np.testing.assert_allclose(decoded, expected, atol=1, err_msg=fields["encoding"])
