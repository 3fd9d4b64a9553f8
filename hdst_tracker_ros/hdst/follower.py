"""Follows each track with a Kalman filter whose noise a small recurrent network sets.

Arrays have one column for each track. A box is its centre in pixels and the logarithms of its sides; variances are in
units of the box's size. Every function takes NumPy arrays or torch tensors, with `xp` the module of either, so that
training differentiates the very code that flies.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

Array = Any

# The rows of a state.
BOX, VELOCITY, BOX_VARIANCE, COVARIANCE, VELOCITY_VARIANCE, AGILITY, NOISE, RESIDUAL = (
    slice(row, row + 4) for row in range(0, 32, 4)
)
"""AGILITY is the process noise, NOISE the next detection's expected variance, RESIDUAL the last one's offset."""
MEMORY = slice(32, 64)
NEWBORN = [0.0] * 8 + [1.0] * 4 + [0.0] * 4 + [4.0, 4.0, 0.05, 0.05] + [0.0] * 44

# The rows of an observation. The first three lengths are in pixels.
DETECTION, MATCHED, SURPRISE, CROWD_INNOVATION, CROWD_VELOCITY, CAMERA_VARIANCE = (
    slice(0, 4), slice(4, 5), slice(5, 7), slice(7, 9), slice(9, 11), slice(11, 12)
)  # fmt: skip
CUES = slice(12, None)
"""Rows that go to the network as they are."""
OWN_FEATURES = 36

# The rows of an estimate.
ESTIMATE, SPREAD, CONFIDENCE, ALIVE = slice(0, 4), slice(4, 8), 8, 9
"""The box to publish; its standard deviations; and logits that it is right, and that the track is worth keeping."""

# The network's output is 24 logarithms, 16 plain numbers, 6 gates and 2 logits. It starts as a hand-set filter.
USUAL_LOGARITHMS = [
    *[-6.0] * 4,  # this detection's variance
    *[-9.0] * 4,  # variance to add to the box
    *[-4.0, -4.0, -7.0, -7.0],  # and to the velocity
    *[-1.0, -1.0, -4.0, -4.0],  # AGILITY
    *[-6.0] * 4,  # NOISE
    *[-3.0] * 4,  # SPREAD
]


def units(xp: Any, box: Array) -> Array:
    """What one unit of each of a box's four numbers is: its mean side for the centre, and 1 for the logarithms."""
    side = xp.exp((box[2:3] + box[3:4]) * 0.5)
    one = xp.ones_like(side)
    return xp.concatenate([side, side, one, one])


def overlaps(xp: Any, offset: Array, sides: Array, other_sides: Array) -> tuple[Array, Array, Array]:
    """From arrays of two rows: IoU, and the shares of the box and of the other that they have in common."""
    shared = xp.minimum(xp.minimum(sides, other_sides), ((sides + other_sides) * 0.5 - xp.abs(offset)).clip(0))
    common, own, other = shared[0] * shared[1], sides[0] * sides[1], other_sides[0] * other_sides[1]
    return common / (own + other - common), common / own, common / other


def advance(xp: Any, state: Array, dt: Array) -> Array:
    """Move each track on by its own velocity."""
    gained = state[AGILITY] * dt
    spread = state[VELOCITY_VARIANCE] * dt
    return xp.concatenate(
        [
            state[BOX] + state[VELOCITY] * dt,
            state[VELOCITY],
            state[BOX_VARIANCE] + dt * (2 * state[COVARIANCE] + spread + gained * (dt / 3)),
            state[COVARIANCE] + spread + gained * (dt / 2),
            state[VELOCITY_VARIANCE] + gained,
            state[AGILITY.start :],
        ]
    )


def correct(xp: Any, network: Callable[[Array], tuple[Array, Array]], state: Array, seen: Array) -> tuple[Array, Array]:
    """Take one frame's observation. Gives the new state and the estimate."""
    unit, matched = units(xp, state[BOX]), seen[MATCHED]
    side = unit[:1]
    innovation = (seen[DETECTION] - state[BOX]) / unit * matched
    velocity = state[VELOCITY] / unit
    others = seen[SURPRISE.start : CROWD_VELOCITY.stop] / side
    camera = seen[CAMERA_VARIANCE] / (side * side)
    variances = xp.concatenate([state[BOX_VARIANCE] + state[NOISE], state[VELOCITY_VARIANCE][:1], camera + 1e-5])
    signed = xp.arcsinh(
        xp.concatenate(
            [
                innovation * 20,
                (innovation - state[RESIDUAL]) * (matched * 20),
                innovation / xp.sqrt(variances[:4]),
                velocity * 2,
                others[:4] * 20,
                others[4:] * 2,
            ]
        )
    )
    features = [signed, xp.abs(signed[:8]), xp.log(variances) * 0.3 + 1.5, seen[CUES], state[MEMORY]]
    output, memory = network(xp.concatenate(features))
    size, plain, gate = xp.exp(output[:24]), output[24:40], output[40:46]

    # The network may see that the object has just swerved, or that the camera's estimate has dragged it.
    box_variance, velocity_variance = state[BOX_VARIANCE] + size[4:8], state[VELOCITY_VARIANCE] + size[8:12]
    nudge = plain[4:6] * others[:2] + plain[6:8] * others[2:4]
    nudge = xp.concatenate([nudge, xp.zeros_like(nudge)])
    innovation = innovation - nudge * matched
    weight = matched / (box_variance + size[:4])
    kept = (size[:4] + (1 - matched) * box_variance) / (box_variance + size[:4])
    velocity_gain = state[COVARIANCE] * weight
    residual = innovation * kept
    box = state[BOX] + (nudge + innovation - residual) * unit
    velocity = (velocity + velocity_gain * innovation) * (1 - gate[:4])
    velocity = xp.concatenate([velocity[:2] + gate[4:] * (others[4:] - velocity[:2]), velocity[2:]])
    new_state = [
        box,
        velocity * unit,
        box_variance * kept,
        state[COVARIANCE] * kept,
        xp.abs(velocity_variance - velocity_gain * state[COVARIANCE]) + 1e-6,
        size[12:16],
        size[16:20],
        residual + (1 - matched) * state[RESIDUAL],
        memory,
    ]
    published = box + (plain[:4] * residual + plain[8:12] * state[RESIDUAL] + 0.05 * plain[12:]) * unit
    return xp.concatenate(new_state), xp.concatenate([published, size[20:], output[46:]])
