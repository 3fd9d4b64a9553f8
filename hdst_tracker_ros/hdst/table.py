"""Everything that is known about the tracks, as arrays with one column for each."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hdst_tracker_ros.boxes import centres, from_centres
from hdst_tracker_ros.detections import Detections
from hdst_tracker_ros.hdst.follower import BOX, NEWBORN

# The rows of `Table.life`.
AGE, UNSEEN, HITS, SCORE, VOTE, CONFIDENCE, ALIVE = range(7)
"""Seconds since the first and the last detection; detections in a row; the last score; the class's lead in the vote;
the probabilities that the box is right and that the track is worth keeping."""

LOST_AFTER = 0.25
"""Seconds unseen after which a tracklet node becomes a lost node."""
VOTE_KEPT = 0.9
LOOK_RATE = 0.15

_NEWBORN = np.array(NEWBORN, dtype=np.float32)[:, None]


@dataclass
class Table:
    state: np.ndarray
    """The follower's rows."""
    life: np.ndarray
    ids: np.ndarray
    """0 until a track is first published."""
    classes: np.ndarray
    looks: np.ndarray
    """(n, d) unit appearance embeddings, or zeros where there was no image."""

    @classmethod
    def of(cls, detections: Detections, looks: np.ndarray) -> Table:
        """Each detection as the track that it would start."""
        state = _NEWBORN.repeat(len(detections), axis=1)
        state[BOX] = encode(detections.boxes)
        life = np.zeros((ALIVE + 1, len(detections)), dtype=np.float32)
        life[SCORE] = detections.scores.clip(0, 1)
        return cls(state, life, np.zeros(len(detections), dtype=np.int64), detections.classes, looks)

    def __len__(self) -> int:
        return len(self.ids)

    def __add__(self, other: Table) -> Table:
        classes = [table.classes for table in (self, other) if len(table)] or [self.classes]
        return Table(
            np.concatenate([self.state, other.state], axis=1),
            np.concatenate([self.life, other.life], axis=1),
            np.concatenate([self.ids, other.ids]),
            np.concatenate(classes),
            np.concatenate([self.looks, other.looks]),
        )

    def take(self, index: np.ndarray) -> Table:
        return Table(
            self.state.take(index, axis=1),
            self.life.take(index, axis=1),
            self.ids[index],
            self.classes[index],
            self.looks.take(index, axis=0),
        )

    def absorb(self, source: Table, index: np.ndarray, matched: np.ndarray) -> None:
        """Where `matched`, take the score, class and look of the detection at `index` in `source`."""
        life, score, classes = self.life, source.life[SCORE, index], source.classes[index]
        life[UNSEEN] *= ~matched
        life[HITS] = (life[HITS] + 1) * matched
        np.copyto(life[SCORE], score, where=matched)
        lead = VOTE_KEPT * life[VOTE] + np.where(classes == self.classes, score, -score)
        np.copyto(life[VOTE], np.abs(lead), where=matched)
        np.copyto(self.classes, classes, where=matched & (lead < 0))
        if source.looks.any():
            looks = self.looks + source.looks[index] * (LOOK_RATE * matched * (score + 0.1))[:, None]
            self.looks = looks / np.sqrt(np.einsum("nd,nd->n", looks, looks) + 1e-12)[:, None]


def encode(boxes: np.ndarray) -> np.ndarray:
    """(n, 4) x, y, w, h as the follower's four rows."""
    return np.concatenate([centres(boxes), np.log(boxes[:, 2:])], axis=1).T


def decode(rows: np.ndarray) -> np.ndarray:
    return from_centres(rows[:2].T, np.exp(rows[2:4].T)).astype(np.float64)


def places(rows: np.ndarray) -> np.ndarray:
    """The first two rows as complex numbers."""
    return np.ascontiguousarray(rows[:2].T, dtype=np.float64).view(complex)[:, 0]
