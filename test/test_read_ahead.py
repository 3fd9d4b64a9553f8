"""Reading ahead changes when images are decoded, and nothing else."""

import threading
from contextlib import closing
from dataclasses import replace
from itertools import count

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from street import detections, image, stamp

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.events import DetectionsEvent, ImageEvent, Tick
from hdst_tracker_ros.io.read_ahead import MOST_EVENTS, read_ahead

IMAGE = image(0)


def numbered(n, decoded):
    return replace(IMAGE, stamp=stamp(n), decode=lambda: decoded.append(n) or np.full((1, 1, 3), n))


@given(
    st.lists(st.tuples(st.booleans(), st.integers(0, 5)), max_size=30), st.sampled_from([ImageEvent, DetectionsEvent])
)
def test_events_keep_their_order_and_their_pixels(plan, needs_image):
    events = [numbered(n, []) if is_image else detections(n) for is_image, n in plan]
    found = list(read_ahead(lambda: events, needs_image))
    assert [(type(one), one.stamp) for one in found] == [(type(one), one.stamp) for one in events]
    for one, (is_image, n) in zip(found, plan, strict=True):
        assert not is_image or one.decode().max() == one.decode().max() == n


def test_only_images_with_detections_are_decoded_and_only_once():
    decoded = []
    events = [*(numbered(n, decoded) for n in range(4)), detections(1), detections(3)]
    found = list(read_ahead(lambda: events, DetectionsEvent))
    assert decoded == [1, 3]
    found[1].decode(), found[2].decode()
    assert decoded == [1, 3, 2]


def test_a_damaged_image_fails_when_it_is_asked_for_and_a_damaged_recording_when_it_is_read():
    def damaged():
        raise InputError("damaged")

    (event,) = read_ahead(lambda: [replace(IMAGE, decode=damaged)], ImageEvent)
    with pytest.raises(InputError, match="damaged"):
        event.decode()
    with pytest.raises(InputError, match="damaged"):
        list(read_ahead(lambda: iter(damaged, None), ImageEvent))


@pytest.mark.parametrize(("event", "most"), [(IMAGE, 4), (Tick(arrival=0), 2 * MOST_EVENTS)])
def test_it_reads_little_ahead_and_closes_the_recording_on_its_own_thread(event, most):
    read, threads = count(), set()

    def endless():
        try:
            while True:
                threads.add(threading.current_thread())
                next(read)
                yield event
        finally:
            threads.add(threading.current_thread())

    with closing(read_ahead(endless, DetectionsEvent)) as events:
        next(events)
    (thread,) = threads
    assert next(read) <= most and not thread.is_alive()
