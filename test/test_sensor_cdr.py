"""Our own reader of images and IMU samples, held equal to rclpy's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.io.messages import COMPRESSED_IMAGE, IMAGE, IMU, header, to_events, vector
from hdst_tracker_ros.io.sensor_cdr import unpack_sensor
from hdst_tracker_ros.io.serialize import typestore

serialization = pytest.importorskip("rclpy.serialization")

from hdst_tracker_ros.ros.outputs import new_message as new  # noqa: E402

texts = st.text(st.characters(min_codepoint=1, codec="utf-8"), max_size=9)
headers = st.builds(header, st.just(new), st.integers(-(2**31) * 10**9, 2**31 * 10**9 - 1), texts)
words, numbers = st.integers(0, 2**32 - 1), st.floats(allow_nan=False, allow_infinity=False)
octets = st.binary(max_size=30).map(lambda data: np.frombuffer(data, np.uint8))
FIELDS = {
    IMAGE: dict(height=words, width=words, encoding=texts, is_bigendian=st.integers(0, 1), step=words, data=octets),
    COMPRESSED_IMAGE: dict(format=texts, data=octets),
    IMU: dict(
        angular_velocity=st.builds(vector, st.just(new), st.just("Vector3"), st.tuples(*[numbers] * 3)),
        angular_velocity_covariance=st.lists(numbers, min_size=9, max_size=9),
        linear_acceleration=st.builds(vector, st.just(new), st.just("Vector3"), st.tuples(*[numbers] * 3)),
        linear_acceleration_covariance=st.lists(numbers, min_size=9, max_size=9),
    ),
}


def plain(value):
    if hasattr(value, "stamp"):
        return value.stamp.sec, value.stamp.nanosec, value.frame_id
    if hasattr(value, "x"):
        return value.x, value.y, value.z
    return value if isinstance(value, str | int) else list(value)


@pytest.mark.parametrize("kind", FIELDS)
@given(data=st.data(), big_endian=st.booleans())
def test_we_read_what_rclpy_writes(kind, data, big_endian):
    message = new(kind, **data.draw(st.fixed_dictionaries({"header": headers, **FIELDS[kind]})))
    raw = serialization.serialize_message(message)
    if big_endian:
        raw = bytes(typestore().serialize_cdr(typestore().deserialize_cdr(raw, kind), kind, little_endian=False))
    ours = vars(unpack_sensor(kind, raw))
    assert ours.keys() == {"header", *FIELDS[kind]}
    assert {name: plain(value) for name, value in ours.items()} == {
        name: plain(getattr(message, name)) for name in ours
    }


def test_pixels_are_not_copied():
    pixels = np.arange(24, dtype=np.uint8)
    raw = serialization.serialize_message(new(IMAGE, height=2, width=4, step=12, encoding="bgr8", data=pixels))
    decoded = to_events(IMAGE, raw, 0)[0].decode()
    assert decoded.ravel().tolist() == pixels.tolist() and np.shares_memory(decoded, np.frombuffer(raw, np.uint8))


@pytest.mark.parametrize("kind", FIELDS)
@given(data=st.data())
def test_damage_gives_an_input_error_or_an_event(kind, data):
    whole = bytearray(serialization.serialize_message(new(kind, **data.draw(st.fixed_dictionaries(FIELDS[kind])))))
    with pytest.raises(InputError):
        to_events(kind, bytes(whole[: data.draw(st.integers(0, len(whole) - 8))]), 0)
    whole[data.draw(st.integers(0, len(whole) - 1))] = data.draw(st.integers(0, 255))
    try:
        (event,) = to_events(kind, bytes(whole), 0)
        assert kind == IMU or event.decode().ndim == 3
    except InputError:
        return
