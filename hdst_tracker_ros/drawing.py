"""Tracks drawn on an image."""

from __future__ import annotations

import colorsys

import cv2
import numpy as np

from hdst_tracker_ros.tracks import Tracks

_GOLDEN = 0.6180339887
"""Hues this far apart never bunch, so neighbouring ids look different."""
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def colour(track_id: int) -> tuple[int, int, int]:
    """BGR, and always the same for an id."""
    red, green, blue = colorsys.hsv_to_rgb(track_id * _GOLDEN % 1, 0.75, 255)
    return round(blue), round(green), round(red)


def draw_tracks(image: np.ndarray, tracks: Tracks) -> np.ndarray:
    """A copy of a BGR image with each track's box and id. A box that is only predicted shows only its corners."""
    canvas = image.copy()
    thickness, scale = max(1, round(max(image.shape) / 900)), max(0.35, max(image.shape) / 2600)
    corners = np.hstack([tracks.boxes[:, :2], tracks.boxes[:, :2] + tracks.boxes[:, 2:]]).clip(-1e5, 1e5)
    for track_id, box, seen in zip(tracks.ids.tolist(), corners.round().astype(int).tolist(), tracks.seen, strict=True):
        left, top, right, bottom = box
        ink = colour(track_id)
        if seen:
            cv2.rectangle(canvas, (left, top), (right, bottom), ink, thickness)
        else:
            across, down = (right - left) // 4, (bottom - top) // 4
            brackets = [
                np.array([(x + dx, y), (x, y), (x, y + dy)], np.int32)
                for x, dx in ((left, across), (right, -across))
                for y, dy in ((top, down), (bottom, -down))
            ]
            cv2.polylines(canvas, brackets, False, ink, thickness)
        (width, height), _ = cv2.getTextSize(str(track_id), _FONT, scale, thickness)
        base = max(top, height + 3)
        cv2.rectangle(canvas, (left, base - height - 3), (left + width + 1, base), ink, cv2.FILLED)
        cv2.putText(canvas, str(track_id), (left + 1, base - 2), _FONT, scale, (0, 0, 0), thickness, cv2.LINE_AA)
    return canvas
