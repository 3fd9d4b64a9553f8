"""A figure that walks over textured ground, for the single-object tracker."""

import cv2
import numpy as np

SIZE, RATE = (480, 320), 15
RED, BLUE = (40, 40, 210), (210, 90, 30)
_NOISE = np.random.default_rng(0).normal(size=(2, 80, 110)).astype(np.float32)
GROUND = sum(cv2.resize(noise[: 80 // k, : 110 // k], (1100, 800)) for noise, k in zip(_NOISE, (1, 5), strict=True))
GROUND = (GROUND[..., None] * 13 + (105, 135, 130)).clip(0, 255).astype(np.uint8)


def draw(image, box, colour):
    """A head, a shirt and two legs that fill the box."""
    x, y, w, h = box

    def at(across, down):
        return round(x + across * w), round(y + down * h)

    for left in (0.15, 0.58):
        cv2.rectangle(image, at(left, 0.55), at(left + 0.27, 0.99), (45, 40, 35), -1)
    cv2.rectangle(image, at(0, 0.2), at(0.97, 0.58), colour, -1)
    cv2.rectangle(image, at(0.3, 0.3), at(0.7, 0.38), (240, 240, 240), -1)
    cv2.circle(image, at(0.5, 0.1), round(0.1 * h), (120, 150, 200), -1)


def picture(*figures, pan=(0, 0)):
    """`figures` are (box, colour) in the image. The scene is moved by `pan` pixels."""
    left, top = 310 - round(pan[0]), 240 - round(pan[1])
    image = GROUND[top : top + SIZE[1], left : left + SIZE[0]].copy()
    for box, colour in figures:
        draw(image, box, colour)
    return cv2.GaussianBlur(image, (3, 3), 0)


def walker(frame, speed=45.0):
    return np.array([90 + speed * frame / RATE, 130, 26, 60])
