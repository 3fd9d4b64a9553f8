"""A tiny scene for the tests of the pipeline, the command line and the node: three cars that drive right."""

import numpy as np

from hdst_tracker_ros.config import Config
from hdst_tracker_ros.detections import Detections
from hdst_tracker_ros.events import SECOND, CameraInfoEvent, DetectionsEvent, ImageEvent, ImuEvent, OdometryEvent
from hdst_tracker_ros.pipeline import Pipeline
from hdst_tracker_ros.tracks import Tracks

SIZE = (320, 240)
PERIOD = SECOND // 25
START = 100 * SECOND
GROUND = np.random.default_rng(0).integers(60, 200, (30, 40, 3), np.uint8).repeat(8, axis=0).repeat(8, axis=1)


def stamp(index):
    return START + index * PERIOD


def boxes(index):
    return np.array([[20.0 + index, 30, 30, 20], [60 + 0.5 * index, 110, 36, 24], [150 + index, 180, 28, 18]])


def detections(index, *, delay=0, found=None, **header):
    found = boxes(index) if found is None else np.reshape(found, (-1, 4)).astype(float)
    header = {"stamp": stamp(index), "arrival": stamp(index) + delay, "frame_id": "camera"} | header
    return DetectionsEvent(**header, detections=Detections.from_arrays(found, [0.9] * len(found), [4] * len(found)))


def image(index, *, delay=0):
    pixels = GROUND.copy()
    for colour, (x, y, w, h) in zip(np.eye(3) * 255, boxes(index).astype(int), strict=True):
        pixels[y : y + h, x : x + w] = colour
        pixels[y + 3 : y + h - 3, x + w // 2 : x + w - 6] = 20  # The windscreen.
        pixels[y + 5 : y + h - 5, x + 4 : x + w // 3] = 240
    return ImageEvent.from_pixels(pixels, stamp=stamp(index), arrival=stamp(index) + delay, frame_id="camera")


def camera_info(**fields):
    k = np.array([[200, 0, 159.5], [0, 200, 119.5], [0, 0, 1]])
    return CameraInfoEvent(**{"stamp": START, "arrival": START, "frame_id": "camera", "size": SIZE, "k": k} | fields)


def start(**values):
    """A pipeline with these parameters, and the list of what it says."""
    said = []
    return Pipeline(Config.from_values(values), said.append), said


def in_order(events):
    return sorted(events, key=lambda event: event.arrival)


def ended(results):
    return sorted(np.concatenate([result.tracks.ended for result in results]).tolist())


def rows(ids, found, seen=True):
    count, ones = len(ids), np.ones(len(ids))
    still, found, ids = np.zeros((count, 2)), np.array(found, float), np.array(ids)
    return Tracks(0.0, ids, 0 * ids, ones, found, still, still, np.ones((count, 4)), ones, ones * seen > 0, ids[:0])


def imu(index):
    return ImuEvent(stamp=stamp(index), arrival=stamp(index), frame_id="camera", angular_velocity=np.zeros(3))


def hovering(when):
    """The calibration and odometry of a camera that looks straight down from 20 m."""
    pose = {"child_frame_id": "camera", "translation": np.array([0, 0, 20.0]), "rotation": np.array([1.0, 0, 0, 0])}
    return camera_info(stamp=when, arrival=when), OdometryEvent(stamp=when, arrival=when, frame_id="map", **pose)


def write_sequence(folder, length=20):
    """As a MOTChallenge folder without frames."""
    rows = [(index + 1, car + 1, *box) for index in range(length) for car, box in enumerate(boxes(index))]
    for name, line in (
        ("det/det.txt", "{0},-1,{2},{3},{4},{5},0.9,4,-1,-1\n"),
        ("gt/gt.txt", "{},{},{},{},{},{},1,4,1\n"),
    ):
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_text("".join(line.format(*row) for row in rows))
    info = f"[Sequence]\nframeRate=25\nseqLength={length}\nimWidth={SIZE[0]}\nimHeight={SIZE[1]}\n"
    (folder / "seqinfo.ini").write_text(info)
    return folder
