"""Everything that is known about the tracks, as arrays with one column for each."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hdst_tracker_ros.detections import Detections
from hdst_tracker_ros.hdst.follower import BOX, NEWBORN
from hdst_tracker_ros.motion.field import as_complex

# The rows of `Table.life`.
AGE, UNSEEN, HITS, SCORE, PRESENCE, STRENGTH, VOTE, CONFIDENCE, ALIVE = range(9)
"""Seconds since the first and the last detection; detections in a row; the last score; running means of being detected
and of the score, 0 when missed; the class's lead in the vote; the probabilities that the box is right and that the
track is worth keeping."""

LOST_AFTER = 0.25
"""Seconds unseen after which a tracklet node becomes a lost node."""
VOTE_KEPT = 0.9
RECENT = 1.0
"""Seconds over which the running means run."""
LOOK_RATE = 0.3

_NEWBORN = np.array(NEWBORN, dtype=np.float32)[:, None]
_TO_CENTRES = np.eye(4) + np.eye(4, k=2) / 2
_FROM_CENTRES = np.linalg.inv(_TO_CENTRES).T


@dataclass
class Table:
    state: np.ndarray
    """The follower's rows."""
    life: np.ndarray
    ids: np.ndarray
    """0 until a track is first published."""
    classes: np.ndarray
    looks: np.ndarray | None
    """(n, d) unit appearance embeddings, zeros for a track that has none; None until there has been an image."""

    @classmethod
    def of(cls, detections: Detections, looks: np.ndarray | None) -> Table:
        """Each detection as the track that it would start."""
        state = _NEWBORN.repeat(len(detections), axis=1)
        state[BOX] = encode(detections.boxes)
        life = np.zeros((ALIVE + 1, len(detections)), dtype=np.float32)
        life[SCORE] = np.minimum(np.maximum(detections.scores, 0), 1)
        return cls(state, life, np.zeros(len(detections), dtype=np.int64), detections.classes, looks)

    def __len__(self) -> int:
        return len(self.ids)

    def __add__(self, other: Table) -> Table:
        classes = [table.classes for table in (self, other) if len(table.ids)] or [self.classes]
        looks = other.looks if self.looks is None else self.looks
        return Table(
            np.concatenate([self.state, other.state], 1),
            np.concatenate([self.life, other.life], 1),
            np.concatenate([self.ids, other.ids]),
            np.concatenate(classes),
            None
            if looks is None
            else np.concatenate([table.looks_or_zeros(looks.shape[1]) for table in (self, other)]),
        )

    def looks_or_zeros(self, size: int) -> np.ndarray:
        return np.zeros((len(self), size), dtype=np.float32) if self.looks is None else self.looks

    def take(self, index: np.ndarray) -> Table:
        looks = None if self.looks is None else self.looks.take(index, 0)
        return Table(self.state.take(index, 1), self.life.take(index, 1), self.ids[index], self.classes[index], looks)

    def absorb(self, source: Table, index: np.ndarray, matched: np.ndarray, dt: float) -> None:
        """Take the score, class and look of the node at `index` in `source`: a detection, else the track itself."""
        life, classes, hit = self.life, source.classes[index], matched.astype(np.float32)
        life[SCORE] = source.life[SCORE][index]
        score, rate = life[SCORE] * hit, min(max(dt / RECENT, 0.02), 0.5)
        life[UNSEEN][matched] = 0
        life[HITS] = (life[HITS] + 1) * hit
        means = life[PRESENCE : STRENGTH + 1]
        means += rate * (np.array([hit, score]) - means)
        lead = VOTE_KEPT * life[VOTE] + np.where(classes == self.classes, score, -score)
        life[VOTE], self.classes = np.abs(lead), np.where(lead < 0, classes, self.classes)
        if self.looks is not None and source.looks is not None:
            looks = self.looks + source.looks[index] * (LOOK_RATE * (score + 0.1 * hit))[:, None]
            self.looks = looks / np.sqrt(np.einsum("nd,nd->n", looks, looks) + 1e-12)[:, None]


def encode(boxes: np.ndarray) -> np.ndarray:
    """(n, 4) x, y, w, h as the follower's four rows."""
    rows = _TO_CENTRES.dot(boxes.T)
    rows[2:] = np.log(rows[2:])
    return rows


def decode(rows: np.ndarray) -> np.ndarray:
    return np.concatenate([rows[:2], np.exp(rows[2:4])]).T.dot(_FROM_CENTRES)


def places(rows: np.ndarray) -> np.ndarray:
    """The first two rows as complex numbers."""
    return as_complex(rows[:2].T)
