"""Motion blur from the camera's turn while its shutter is open."""

from __future__ import annotations

from collections.abc import Callable

import cv2
import numpy as np

from hdst_tracker_ros.motion.camera import Camera
from hdst_tracker_ros.simulation.attitude import Attitude, turn_rates

MOST_DOUBLINGS = 4


def expose(
    sharp: Callable[[np.ndarray], np.ndarray], camera: Camera, attitude: Attitude, time: float, exposure: float
) -> np.ndarray:
    """The mean of the views during `exposure` seconds around `time`. `sharp` draws the view for one rotation.

    It draws once. Each further warp doubles the number of views, until they are two pixels apart at most.
    """
    rotation = attitude(np.array([time]))[0]
    if exposure <= 0:
        return sharp(rotation)
    sweep = turn_rates(attitude, np.array([time]), exposure)[0] * exposure
    streak = max(float(np.linalg.norm(sweep)) * camera.focal, 1)
    doublings = min(int(np.log2(streak)), MOST_DOUBLINGS)
    step = sweep / 2**doublings
    image = sharp(rotation @ cv2.Rodrigues((step - sweep) / 2)[0])
    for doubling in range(doublings):
        later = homography(camera, cv2.Rodrigues(-step * 2**doubling)[0])
        turned = cv2.warpPerspective(image, later, camera.size, borderMode=cv2.BORDER_REPLICATE)
        image = cv2.addWeighted(image, 0.5, turned, 0.5, 0)
    return image


def homography(camera: Camera, R_new_from_old: np.ndarray) -> np.ndarray:
    """Where a pinhole camera's pixels go when it turns."""
    return camera.matrix @ R_new_from_old @ np.linalg.inv(camera.matrix)
