"""The `paper` preset: absolute boxes, no motion model, and a wait of three frames."""

from __future__ import annotations

import numpy as np

from hdst_tracker_ros.hdst.follower import BOX, VELOCITY, overlaps
from hdst_tracker_ros.hdst.frame import Frame, Pairing, Verdict
from hdst_tracker_ros.hdst.graph import PAPER_FRAME_RATE, Topology, occlusion_confidence, similarities
from hdst_tracker_ros.hdst.table import AGE, CONFIDENCE, HITS, SCORE, UNSEEN, Table, decode
from hdst_tracker_ros.motion.ego import EgoMotion

PLAIN_NODE_SIZE, EDGE_SIZE = 10, 3
HIGH_SCORE, FRAMES_TO_CONFIRM, FRAMES_TO_FORGET, REID_DECAY = 0.6, 3, 30, 0.1
USUAL_IMAGE = (1920, 1080)
USUAL_SPREAD = 0.1


class PublishedRules:
    def __init__(self, look_size: int) -> None:
        self._look_size = look_size
        self.motion = EgoMotion()

    def reset(self) -> None:
        """These rules remember nothing but the tracks."""

    def predict(self, tracks: Table, found: Table, frame: Frame, dt: float) -> None:
        """Tracks stay where they were last seen."""

    def describe(self, nodes: Table, topology: Topology, frame: Frame) -> tuple[np.ndarray, np.ndarray]:
        first, lost = topology.detections, topology.detections + topology.tracklets
        image, life = np.tile(frame.image_size or USUAL_IMAGE, 2), nodes.life * PAPER_FRAME_RATE
        age = np.concatenate([life[AGE, :lost] / 100, life[UNSEEN, lost:] / FRAMES_TO_FORGET])
        gate = occlusion_confidence(nodes.life[SCORE], nodes.life[UNSEEN], first, topology.tracklets)
        boxes, velocities = decode(nodes.state) / image, nodes.state[VELOCITY].T / image
        velocities[:, 2:] *= np.exp(nodes.state[2:4].T)

        theirs, mine = nodes.state[BOX].take(topology.neighbours, axis=1), nodes.state[BOX][:, None, None]
        overlap = overlaps(np, theirs[:2] - mine[:2], np.exp(mine[2:]), np.exp(theirs[2:]))[0]
        overlap[..., lost:] = np.exp(-REID_DECAY * life[UNSEEN, lost:])
        return (
            np.column_stack([boxes, velocities, age, gate, nodes.looks_or_zeros(self._look_size)]).T.astype(np.float32),
            np.array([overlap, similarities(nodes.looks, topology.neighbours), topology.reach], dtype=np.float32),
        )

    def sort(self, nodes: Table, verdict: Verdict) -> tuple[np.ndarray, np.ndarray]:
        high = nodes.life[SCORE, : verdict.graph.topology.detections] >= HIGH_SCORE
        return high, high.copy()

    def follow(self, nodes: Table, verdict: Verdict, pairing: Pairing) -> tuple[Table, np.ndarray, np.ndarray]:
        tracks, matched = nodes.take(pairing.nodes), pairing.partners < verdict.graph.topology.detections
        boxes = nodes.state[BOX].take(pairing.partners, axis=1)
        velocity = (boxes - tracks.state[BOX]) / np.maximum(tracks.life[UNSEEN], 1e-3)
        np.copyto(tracks.state[VELOCITY], velocity, where=matched)
        tracks.state[BOX] = boxes
        tracks.absorb(nodes, pairing.partners, matched, 1 / PAPER_FRAME_RATE)
        tracks.looks = nodes.take(pairing.partners).looks
        confirmed = (tracks.ids > 0) | (tracks.life[HITS] >= FRAMES_TO_CONFIRM)
        tracks.life[CONFIDENCE] = confirmed & matched
        estimate = np.concatenate([boxes, np.full_like(boxes, USUAL_SPREAD)])
        remembered = tracks.life[UNSEEN] * PAPER_FRAME_RATE < FRAMES_TO_FORGET
        return tracks, estimate, matched | (confirmed & remembered)
