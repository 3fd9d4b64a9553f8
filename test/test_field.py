"""What happens in the field, to the real node over DDS: a target, bad messages, restarts, and a second drone."""

import os
import signal
import struct
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import street

pytest.importorskip("rclpy")

from drone import Drone, flying
from geometry_msgs.msg import Point, PointStamped, Vector3Stamped
from hdst_tracker_ros.msg import Target
from hdst_tracker_ros.srv import SelectTarget
from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from std_srvs.srv import Trigger
from vision_msgs.msg import Detection2DArray
from visualization_msgs.msg import MarkerArray

from hdst_tracker_ros.boxes import centres, iou
from hdst_tracker_ros.events import SECOND, ImageEvent
from hdst_tracker_ros.io.detection_cdr import pack_detections
from hdst_tracker_ros.io.messages import stamp_of
from hdst_tracker_ros.ros.sandbox import GLOBAL_TOPICS, sandbox

CARS = street.boxes(0)
ON_THE_GROUND = (centres(CARS) - (160, 120)) / 200 * (20, -20)


def is_on(target, car):
    return target.state == Target.TRACKING and iou(np.array(target.box), CARS[car]) > 0.5


def test_a_target_is_chosen_followed_without_the_detector_and_lost_without_the_camera():
    with flying("tracker:=both", "max_lost:=60.0", "detector_timeout:=1.0") as drone:
        targets, bearings = drone.listen(Target, "target"), drone.listen(Vector3Stamped, "target/bearing")
        points = drone.listen(PointStamped, "target/ground_point")
        assert "no image has come" in drone.call(SelectTarget, "select_target", track_id=1).message
        drone.drive_until(lambda: drone.sees_the_cars() and targets, extra=street.hovering)
        assert targets[-1].state == Target.IDLE and not bearings
        shown = drone.tracks[-1]
        wanted = shown.ids[int(np.argmin(shown.boxes[::4]))]
        drone.drive_until(lambda: stamp_of(targets[-1].header.stamp) > stamp_of(shown.header.stamp) + SECOND // 2)

        reply = drone.call(SelectTarget, "select_target", track_id=wanted, stamp=shown.header.stamp)
        assert (reply.success, reply.id, reply.state) == (True, wanted, Target.TRACKING)
        for request, reason in (
            ({"box": [900.0, 5.0, 9.0, 9.0]}, "outside"),
            ({"box": [9.0, 5.0, 0.0, 9.0]}, "no size"),
            ({"track_id": 2**64 - 1}, "no track with id"),
            ({"point": [30.0, 40.0], "stamp": Time(seconds=1).to_msg()}, "max_selection_delay"),
        ):
            drone.drive_until(lambda: True)
            reply = drone.call(SelectTarget, "select_target", **request)
            assert not reply.success and reason in reply.message

        drone.drive_until(lambda: list(drone.tracks[-1].ids) == [wanted] and points, False, street.hovering)
        assert targets[-1].id == wanted and is_on(targets[-1], 0) and not drone.tracks[-1].stale
        ray, place = bearings[-1].vector, points[-1].point
        assert (bearings[-1].header.frame_id, points[-1].header.frame_id) == ("camera", "map")
        assert [20 * ray.x / ray.z, -20 * ray.y / ray.z] == pytest.approx(ON_THE_GROUND[0], abs=0.6)
        assert [place.x, place.y, place.z] == pytest.approx([*ON_THE_GROUND[0], 0], abs=1.2)

        drone.wait(lambda: targets[-1].state == Target.LOST and drone.tracks[-1].stale)
        bearings.clear(), points.clear()
        assert drone.values()["target state"] == "lost" and not (targets[-1].box or bearings or points)
        assert drone.call(Trigger, "release_target").success
        drone.wait(lambda: targets[-1].state == Target.IDLE)


def test_a_click_on_a_marker_the_ground_or_the_image_chooses_the_target():
    with flying("tracker:=both", "detector_timeout:=60") as drone:
        targets, markers = drone.listen(Target, "target"), drone.listen(MarkerArray, "tracks/markers")
        drone.drive_until(lambda: markers and len(markers[-1].markers) == 5, extra=street.hovering)
        spheres = markers[-1].markers[1]
        assert spheres.header.frame_id == "map"
        drone.publish(
            "clicked_point", PointStamped(header=spheres.header, point=max(spheres.points, key=lambda p: p.x))
        )
        drone.wait(lambda: is_on(targets[-1], 2))

        x, y = centres(CARS[1]).tolist()
        drone.publish("tracks/image_mouse_left", Point(x=x, y=y))
        drone.wait(lambda: is_on(targets[-1], 1))
        assert targets[-1].id in drone.tracks[-1].ids

        drone.publish("clicked_point", PointStamped(header=Header(frame_id="elsewhere")))
        drone.publish("clicked_point", PointStamped(header=Header(frame_id="map"), point=Point(x=10.0, y=5.0)))
        drone.wait(lambda: not is_on(targets[-1], 1))
        assert np.abs(centres(np.array(targets[-1].box)) - (260, 70)).max() < max(targets[-1].box[2:])


def test_no_message_stops_the_node_or_makes_it_publish_a_nan():
    with flying("tracker:=both", "detector_timeout:=60") as drone:
        drone.listen(Image, "tracks/image"), drone.listen(MarkerArray, "tracks/markers")
        tracked = drone.listen(Detection2DArray, "tracked_detections")
        drone.drive_until(drone.sees_the_cars, extra=street.hovering)
        assert drone.call(SelectTarget, "select_target", box=CARS[0].tolist()).success
        whole = pack_detections(street.START, "camera", street.detections(0).detections)
        latest = whole[:4] + struct.pack("<iI", 2**31 - 1, 2**32 - 1) + whole[12:]
        for data in (whole[:100], bytes(8), latest):
            drone.publish("detections", data)
        for fields in (
            {},
            {"width": 320, "height": 240, "step": 960, "encoding": "bgr8"},
            {"width": 2**31, "height": 2**31, "encoding": "mono8"},
            {"width": 1, "height": 1, "step": 4, "encoding": "32FC1", "data": bytes(4)},
        ):
            drone.publish("image", Image(header=Header(stamp=Time(seconds=101).to_msg()), **fields))
        info, odometry = street.hovering(street.START)
        wild = [[np.nan] * 4, [np.inf, 0, 9, 9], [1e300, 0, 1e300, 9], *CARS, *CARS]
        drone.send(replace(info, k=np.full((3, 3), np.nan)), replace(odometry, translation=np.full(3, np.inf)))
        drone.send(replace(street.imu(0), angular_velocity=np.full(3, np.inf)))
        for when in (0, 0, -5 * SECOND, street.START, street.START, 1):
            drone.send(street.detections(0, stamp=when, found=wild))

        drone.drive_until(lambda: drone.sees_the_cars() and tracked[-1].header.stamp.sec >= 101, extra=street.hovering)
        values = drone.values()
        assert int(values["unreadable messages"]) == 3 and "internal errors" not in values
        for message in drone.tracks:
            assert len(set(message.ids)) == len(message.ids)
            assert np.isfinite([*message.boxes, *message.velocities, *message.bearings, *message.ground_points]).all()


def test_a_looping_bag_zero_stamps_and_each_input_restarting():
    with flying("tracker:=both", "detector_timeout:=60") as drone:
        sensors = lambda when: (*street.hovering(when), replace(street.imu(0), stamp=when))  # noqa: E731
        drone.drive_until(drone.sees_the_cars, extra=sensors)
        ids = sorted(drone.tracks[-1].ids)
        assert drone.call(SelectTarget, "select_target", track_id=ids[0]).success
        for topic in ("image", "detections", "imu"):  # Each comes back with the other reliability.
            drone.box.node.destroy_publisher(drone.publishers.pop(topic))
            drone.reliable, before = False, int(drone.value(topic, "messages"))
            drone.drive_until(lambda: int(drone.value(topic, "messages")) > before, extra=sensors)  # noqa: B023
            assert sorted(drone.tracks[-1].ids) == ids
        assert drone.value("tracker", "target state") == "tracking"

        drone.frames = iter(range(-500, 0))
        drone.drive_until(lambda: drone.sees_the_cars() and min(drone.tracks[-1].ids) > ids[-1])
        assert sorted(one for message in drone.tracks for one in message.ended) == ids
        drone.send(street.detections(0, stamp=0))
        drone.wait(lambda: drone.tracks[-1].header.stamp.sec == 0)
        assert drone.sees_the_cars() and drone.values()["target state"] == "idle"


def test_a_burst_of_imu_samples_is_taken_whole_and_a_late_detector_is_paired_and_timed():
    with flying("detector_timeout:=60", "max_backlog_time:=60.0") as drone:
        drone.drive_until(drone.sees_the_cars, extra=lambda when: [replace(street.imu(0), stamp=when)])
        before = drone.values() | drone.values("imu")
        now = drone.box.node.get_clock().now().nanoseconds - 2 * SECOND // 5
        stamps = [now + n * street.PERIOD for n in range(5)]
        drone.send(*(replace(street.imu(0), stamp=now + n * SECOND // 1000) for n in range(180)))
        drone.send(*(replace(street.image(0), stamp=when) for when in stamps))
        drone.send(*(street.detections(0, stamp=when) for when in stamps))
        drone.wait(lambda: stamp_of(drone.tracks[-1].header.stamp) == stamps[-1])
        after = drone.values() | drone.values("imu")
        assert drone.tracks[-5].latency >= 0.4 and int(after["messages"]) == int(before["messages"]) + 180
        assert after.get("frames without an image") == before.get("frames without an image")


def test_two_drones_do_not_cross_and_their_runs_differ():
    with flying("detector_timeout:=60") as first, sandbox(["-p", "tracker:=anchorformer"]) as box:
        second = Drone(box, True, "raw")
        targets = second.listen(Target, "target")
        first.drive_until(first.sees_the_cars)
        assert "Nothing publishes" in second.status("image").message and not second.tracks
        heard = len(first.tracks)
        second.drive_until(lambda: targets, detector=False)
        assert second.call(SelectTarget, "select_target", box=CARS[1].tolist()).success
        second.drive_until(lambda: is_on(targets[-1], 1), detector=False)
        assert not first.call(SelectTarget, "select_target", box=CARS[1].tolist()).success
        assert len(first.tracks) <= heard + 1 and first.tracks[-1].run != second.tracks[-1].run == targets[-1].run

        names = Node.get_topic_names_and_types(box.node)
        outside = {name for name, _ in names if not name.startswith("/sandbox_")}
        assert outside <= {"/rosout", "/parameter_events", *(f"/{name}" for name in GLOBAL_TOPICS)}
    assert box.process.returncode == 0


def test_under_overload_the_target_takes_the_newest_image():
    with flying("tracker:=anchorformer", "detector_timeout:=60", "max_backlog_time:=0.0") as drone:
        targets = drone.listen(Target, "target")
        drone.drive_until(lambda: targets, detector=False)
        assert drone.call(SelectTarget, "select_target", box=CARS[0].tolist()).success
        pixels, first = street.image(0).decode(), next(drone.frames)
        with drone.frozen():
            drone.send(*(ImageEvent.from_pixels(pixels, stamp=street.stamp(first + n), arrival=0) for n in range(5)))
        drone.wait(lambda: stamp_of(targets[-1].header.stamp) == street.stamp(first + 4))
        assert is_on(targets[-1], 0) and drone.count("skipped images") > 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_tracks_and_exits_cleanly_however_often_it_comes(number):
    with flying("detector_timeout:=60") as drone:
        drone.drive_until(drone.sees_the_cars)
        ids, process = drone.tracks[-1].ids, drone.box.process
        process.send_signal(number)
        while process.poll() is None:
            process.send_signal(signal.SIGINT)
            drone.box.executor.spin_once(timeout_sec=0.005)
        drone.box.executor.spin_once(timeout_sec=0.2)
        assert drone.tracks[-1].stale and sorted(drone.tracks[-1].ended) == sorted(ids)


CAMERA = """
import array, sys, time, rclpy
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image
rclpy.init()
camera = rclpy.create_node("camera", namespace=sys.argv[1]).create_publisher(Image, "image", qos_profile_sensor_data)
while True:
    camera.publish(Image(width=1920, height=1080, step=5760, encoding="bgr8", data=array.array("B", bytes(6220800))))
    time.sleep(0.1)
"""


def test_frames_that_a_best_effort_camera_loses_are_reported_with_the_cure(tmp_path):
    with flying() as drone:
        small = Path(os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"]).read_text()
        (tmp_path / "small.xml").write_text(small.replace("8388608", "65500").replace("25165824", "70000"))
        environment = os.environ | {"FASTRTPS_DEFAULT_PROFILES_FILE": str(tmp_path / "small.xml")}
        with subprocess.Popen(
            [sys.executable, "-c", CAMERA, drone.box.node.get_namespace()], env=environment
        ) as camera:
            try:
                drone.wait(lambda: "large_images.xml" in drone.status("image").message)
            finally:
                camera.terminate()
    assert (Path(__file__).parents[1] / "config/large_images.xml").exists()
