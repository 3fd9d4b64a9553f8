"""What a drone steers by: each track's bearing, its place on the ground, and its box at a later time.

Call `predict` first, if at all, then `with_bearings`, and `with_ground_points` with the pose at the tracks' time.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from hdst_tracker_ros.boxes import centres, from_centres
from hdst_tracker_ros.motion.camera import Camera
from hdst_tracker_ros.motion.gyro import Turn
from hdst_tracker_ros.motion.poses import Pose
from hdst_tracker_ros.tracks import Tracks

LEAST_DEPRESSION = np.radians(2.0)
"""Nearer the horizon than this, half a degree of attitude error moves a ground point by a quarter of its range."""
SPEED_ERROR = 0.2
"""The share of a predicted movement that may be wrong."""
OBJECT_ACCELERATION = 2.0
"""In the box's sizes a square second."""
CAMERA_ACCELERATION = 1000.0
"""Of the image, in pixels a square second, when no gyro measures it."""
SIZE_DRIFT = 0.2
"""The share by which a box's size may change in a second."""


def with_bearings(tracks: Tracks, camera: Camera) -> Tracks:
    """Add unit vectors toward the boxes' centres, in the optical frame."""
    return replace(tracks, bearings=camera.rays(_centre_pixels(tracks)))


def with_ground_points(tracks: Tracks, camera: Camera, world_from_camera: Pose, ground_height: float = 0.0) -> Tracks:
    """Add where each object stands on the plane z = `ground_height` of a world whose z is up.

    `world_from_camera` is the odometry's pose times the optical frame's pose on the body. Seen from above, an object
    stands under its box's centre; seen from the side, at the box's lower edge. So the ray goes through a point that
    lies from the centre toward the edge, along gravity, by the squared cosine of the angle below the horizon.
    It is NaN within LEAST_DEPRESSION of the horizon, above it, and when the camera is not above the ground.
    """
    centre, down = _centre_pixels(tracks), -world_from_camera.rotation[2]
    rays = camera.rays(centre)
    downward = camera.pixels(rays + 1e-3 * down) - camera.pixels(rays)
    to_edge = downward / np.maximum(np.abs(2 * downward / tracks.boxes[:, 2:]).max(axis=1, keepdims=True), 1e-12)
    foot = centre + to_edge * (1 - (rays @ down) ** 2)[:, None]

    directions = camera.rays(foot) @ world_from_camera.rotation.T
    altitude, descent = world_from_camera.translation[2] - ground_height, -directions[:, 2:]
    ranges = altitude / np.where((descent > np.sin(LEAST_DEPRESSION)) & (altitude > 0), descent, np.nan)
    return replace(tracks, ground_points=world_from_camera.translation + ranges * directions)


def predict(tracks: Tracks, time: float, turn: Turn | None = None, last_turn: Turn | None = None) -> Tracks:
    """The tracks at a later `time`, with larger uncertainties. An earlier time changes nothing.

    Without a gyro, boxes continue at their `image_velocities`. With `turn`, the gyro's from `tracks.time` to `time`,
    they follow that and their `velocities`. Those are net of the drone's travel too, so also give `last_turn`, the
    gyro's between the last two frames: what it leaves unexplained of `image_velocities` then continues instead.
    Bearings and ground points are cleared. `seen` still says whether a detection backed the box.
    """
    ahead = time - tracks.time
    if not ahead > 0:
        return tracks
    centre, size = _centre_pixels(tracks), tracks.boxes[:, 2:]
    if turn is None:
        travel, camera_error = tracks.image_velocities * ahead, CAMERA_ACCELERATION * ahead**2 / 2
        centre = centre + travel
    else:
        drift = tracks.velocities
        if last_turn is not None and last_turn.end > last_turn.start:
            back = replace(last_turn, R_later_from_earlier=last_turn.R_later_from_earlier.T)
            drift = tracks.image_velocities - (centre - back(centre)) / (last_turn.end - last_turn.start)
        travel, camera_error = drift * ahead, turn.sigma
        centre = turn(centre + travel)

    swerve = OBJECT_ACCELERATION * size.mean(axis=1, keepdims=True) * ahead**2 / 2
    centre_variance = (SPEED_ERROR * travel) ** 2 + swerve**2 + camera_error**2
    added = np.hstack([centre_variance, (SIZE_DRIFT * size * ahead) ** 2])
    return replace(
        tracks,
        time=time,
        boxes=from_centres(centre + 0.5, size),
        uncertainties=np.sqrt(tracks.uncertainties**2 + added),
        ages=tracks.ages + ahead,
        bearings=None,
        ground_points=None,
    )


def _centre_pixels(tracks: Tracks) -> np.ndarray:
    """Boxes count from the first pixel's corner, and calibrations from its middle."""
    return centres(tracks.boxes) - 0.5
