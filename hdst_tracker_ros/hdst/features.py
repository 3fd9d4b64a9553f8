"""The default preset's inputs. None is an absolute position, or depends on our own confidence."""

from __future__ import annotations

import numpy as np

from hdst_tracker_ros.hdst import habits
from hdst_tracker_ros.hdst.follower import BOX, BOX_VARIANCE, NOISE, RESIDUAL, VELOCITY, overlaps
from hdst_tracker_ros.hdst.graph import Topology, similarities
from hdst_tracker_ros.hdst.table import HITS, PRESENCE, SCORE, STRENGTH, UNSEEN, Table

NODE_SIZE = 21 + habits.SIZE
SCORES, OF_DETECTION, OF_HISTORY = 6, 8, 15
"""Among node features: the first of two scores, how many describe a box alone, and how many that and its history."""
EDGE_SIZE = 22
IOU, COVERED, SAME_CLASS, LIKENESS, RELATIVE_LIKENESS, SCORE_GAP = 12, 13, 15, 16, 17, 18

_MOTION, _VARIANCE, _SIDES, _ROOT_SIDE, _SCORE, _UNSEEN = slice(0, 10), slice(10, 14), slice(14, 16), 16, 17, 18
_LIFE_SCALE = np.array([[15.0], [30.0], [1.0]], dtype=np.float32)


def variances(nodes: Table, detections: int, camera_variance: np.ndarray, side: np.ndarray) -> np.ndarray:
    """Four rows: how far from each track its detection may lie. A detection has next to none."""
    variance = nodes.state[BOX_VARIANCE] + nodes.state[NOISE]
    variance[:2, detections:] += camera_variance / side[detections:] ** 2
    variance[:, :detections] = 0
    return variance + 1e-4


def node_features(
    nodes: Table,
    variance: np.ndarray,
    side: np.ndarray,
    surprise: np.ndarray,
    image_size: tuple[int, int] | None,
    usual_score: float,
    context: np.ndarray,
) -> np.ndarray:
    """In order: room to the image's edges, size, shape, scores, history, variances, velocity, surprise, context."""
    box, life, rows = nodes.state[BOX], nodes.life, np.empty((NODE_SIZE, len(nodes)), dtype=np.float32)
    if image_size is None:
        rows[:4] = 1.5
    else:  # The image's edge cuts boxes short and ends tracks.
        room = np.concatenate([box[:2], np.array(image_size, dtype=np.float32)[:, None] - box[:2]])
        room /= np.exp(np.concatenate([box[2:], box[2:]]))
        rows[:4] = np.arcsinh(np.minimum(np.maximum(room * 10 - 5, -10), 10)) * 0.33
    log_side = np.log(side)
    rows[4] = log_side - log_side.sum() / len(nodes)
    rows[5] = np.arcsinh(box[2] - box[3])
    rows[SCORES] = life[SCORE] * 4 - 2
    rows[SCORES + 1] = (life[SCORE] - usual_score) * 4
    rows[8:11] = np.log1p(np.minimum(life[: HITS + 1] * _LIFE_SCALE, 60)) * 0.5
    rows[11] = np.minimum(12 / side, 3)
    rows[12:14] = np.sqrt(life[PRESENCE : STRENGTH + 1]) * 2 - 1
    rows[14] = ((life[STRENGTH] + 0.001 * life[SCORE]) / (life[PRESENCE] + 0.001) - usual_score) * 4
    rows[15:18] = np.log(variance[:3]) * 0.3 + 1.5
    rows[18:20] = np.arcsinh(nodes.state[VELOCITY][:2] * (2 / side)) * 0.5
    rows[20] = 0
    rows[20, len(nodes) - len(surprise) :] = np.abs(surprise)
    rows[20] = np.arcsinh(rows[20] * (10 / side)) * 0.5
    rows[21:] = context[:, None]
    return rows


def edge_features(
    nodes: Table, variance: np.ndarray, side: np.ndarray, topology: Topology, usual_likeness: float
) -> np.ndarray:
    """In order: offsets in box sizes and in standard deviations, distances to the prediction and to the last
    detection, overlaps, class, looks, score, time unseen, reach, and whether the offset lies along the motion."""
    state, source = nodes.state, topology.neighbours
    last_seen = state[RESIDUAL].copy()
    last_seen[:2] *= side
    # One gather fetches all that an edge needs of its source.
    known = [state[BOX], state[BOX] + last_seen, state[VELOCITY][:2], variance, np.exp(state[BOX][2:])]
    table = np.concatenate([*known, [np.sqrt(side), nodes.life[SCORE], nodes.life[UNSEEN]]])
    theirs, mine = table.take(source, axis=1), table[:, None, None]

    rows = np.empty((EDGE_SIZE, *source.shape), dtype=np.float32)
    offset = theirs[_MOTION] - mine[_MOTION]
    rows[IOU], rows[COVERED], rows[COVERED + 1] = overlaps(np, offset[:2], mine[_SIDES], theirs[_SIDES])
    offset.reshape(5, 2, *source.shape)[::2] /= theirs[_ROOT_SIDE] * mine[_ROOT_SIDE]  # The pairs that are in pixels.
    standard = offset[:4] / np.sqrt(theirs[_VARIANCE] + mine[_VARIANCE])
    rows[:4], rows[4:8] = offset[:4] * 4, standard * 0.5
    squares = np.concatenate([standard * standard * 0.5, offset[4:8] * offset[4:8] * 400])
    rows[8:12] = squares[::2] + squares[1::2]
    np.arcsinh(rows[:12], out=rows[:12])
    rows[8:12] *= 0.3

    rows[SAME_CLASS] = nodes.classes[source] == nodes.classes
    rows[LIKENESS] = likeness = similarities(nodes.looks, source)
    rows[RELATIVE_LIKENESS] = (likeness - usual_likeness) * (likeness != 0) * 4
    rows[SCORE_GAP] = theirs[_SCORE] - mine[_SCORE]
    rows[19] = np.exp((theirs[_UNSEEN] + mine[_UNSEEN]) * -3)
    rows[20] = topology.reach
    rows[21] = np.arcsinh(offset[0] * offset[8] + offset[1] * offset[9]) * -0.5
    return rows
