"""The moments worth a look: where an id switched, or an object or the target was lost."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from hdst_tracker_ros.boxes import centres, extent, iou
from hdst_tracker_ros.io.sequence import by_frame

MATCH = 0.5
"""The overlap at which CLEAR matches a track to an object."""
LOSS = 0.5
"""Seconds without a track after which a true object counts as lost."""
HANDOVER = 2.0
"""Seconds within which a new id nearby may be the object whose track has ended."""


@dataclass(frozen=True)
class Incident:
    kind: str
    text: str
    frame: int
    views: list[tuple[int, np.ndarray]]
    """The frames that show it, each with the box to look at."""
    ids: tuple[int, ...] = ()
    """The tracks that take part."""
    weight: float = 0.0
    """Heavier ones are shown first where there are too many."""


def against_truth(truth: np.ndarray, tracks: np.ndarray, times: np.ndarray) -> Iterator[Incident]:
    """Each switch that CLEAR counts, and each object that stays in view after its track has left it."""
    holders = _holders(truth, tracks, len(times))
    for index in by_id(truth):
        rows, holder = truth[index], holders[index]
        frames, held = rows[:, 0].astype(int), np.flatnonzero(np.isfinite(holder))
        changes = (np.diff(held, append=len(rows)) > 1) | (np.diff(holder[held], append=holder[held[-1:]]) != 0)
        for before, after in zip(held[changes], np.append(held[1:], len(rows))[: len(held)][changes], strict=True):
            old, back = int(holder[before]), min(after, len(rows) - 1)
            away = times[frames[back] - 1] - times[frames[before] - 1]
            if after < len(rows) and holder[after] != old:
                shown, ids = {before, (before + after) // 2, after}, (old, int(holder[after]))
                text = f"Object {rows[0, 1]:.0f} went from id {old} to id {ids[1]}."
                yield Incident("switch", text, frames[after], _views(rows, shown), ids, 1e9 + len(rows))
            elif times[frames[after - 1] - 1] - times[frames[before + 1] - 1] >= LOSS:
                text = f"Id {old} left object {rows[0, 1]:.0f} for {away:.1f} s."
                shown = {before, (before + back) // 2, back}
                yield Incident("loss", text, frames[before + 1], _views(rows, shown), (old,), away)


def without_truth(tracks: np.ndarray, times: np.ndarray, image_size: tuple[int, int] | None) -> Iterator[Incident]:
    """Each track that ends before the recording does and away from the image's edge."""
    paths = [tracks[index] for index in by_id(tracks)]
    firsts = np.array(sorted((path[0] for path in paths), key=lambda row: row[0])).reshape(-1, 8)
    size = image_size or extent(tracks[:, 2:6])
    for path in paths:
        old, frame, box = int(path[0, 1]), int(path[-1, 0]), path[-1, 2:6]
        time, margin = times[frame - 1], box[2:] / 2
        if times[-1] - time < LOSS or (box[:2] < margin).any() or (box[:2] + box[2:] + margin > size).any():
            continue
        age, earlier = time - times[int(path[0, 0]) - 1], np.searchsorted(path[:, 0], _frame_at(times, time - LOSS))
        views = _views(path, {min(int(earlier), len(path) - 1), len(path) - 1})
        soon = firsts[slice(*np.searchsorted(firsts[:, 0], [frame + 1, _frame_at(times, time + HANDOVER) + 1]))]
        distances = np.hypot(*(centres(soon[:, 2:6]) - centres(box)).T) / np.hypot(*box[2:])
        if distances.min(initial=np.inf) < 1:
            new = soon[distances.argmin()]
            text = f"Id {old} ended after {age:.1f} s, and id {new[1]:.0f} began beside it."
            yield Incident(
                "possible switch", text, frame, [*views, (int(new[0]), new[2:6])], (old, int(new[1])), 1e9 + age
            )
        else:
            text = f"Id {old} ended in view after {age:.1f} s."
            yield Incident("loss", text, frame, [*views, (_frame_at(times, time + LOSS), box)], (old,), age)


def of_target(boxes: np.ndarray, states: np.ndarray, truth: np.ndarray | None, times: np.ndarray) -> Iterator[Incident]:
    """Each spell out of tracking that came to `lost`, and each spell off the target in which it claimed to track."""
    places = boxes if truth is None else np.where(np.isfinite(truth), truth, boxes)

    def incident(kind: str, text: str, start: int, end: int, views: list[tuple[int, np.ndarray]]) -> Incident:
        seconds, before = times[min(end, len(times) - 1)] - times[start], max(start - 1, 0)
        text += f" for {seconds:.2f} s." if end < len(times) else " until the end."
        shown = [(index + 1, box) for index, box in [(before, places[before]), *views] if np.isfinite(box).all()]
        return Incident(kind, text, start + 1, shown, (1,), seconds)

    for start, end in runs(np.isin(states, ("predicted", "lost"))):
        if (states[start:end] == "lost").any():
            views = [(index, places[index]) for index in sorted({start, min(end, len(times) - 1)})]
            yield incident("loss", "The target was lost", start, end, views)
    for start, end in [] if truth is None else runs(np.isfinite(truth[:, 0]) & ~(iou(truth, boxes) > 0)):
        if (claimed := states[start:end] == "tracking").any():
            index = start + int(claimed.argmax())
            views = [(index, places[index]), (index, boxes[index])]
            yield incident("wrong object", "The box was off the target", start, end, views)


def runs(flags: np.ndarray) -> list[tuple[int, int]]:
    """Where each run of true starts, and where it stops."""
    return [
        (start, stop) for start, stop in np.flatnonzero(np.diff(flags, prepend=0, append=0)).reshape(-1, 2).tolist()
    ]


def by_id(rows: np.ndarray) -> list[np.ndarray]:
    """The indices of each id's rows, in their order."""
    order = np.argsort(rows[:, 1], kind="stable")
    return np.split(order, np.flatnonzero(np.diff(rows[order, 1])) + 1) if len(rows) else []


def _holders(truth: np.ndarray, tracks: np.ndarray, length: int) -> np.ndarray:
    """The track's id for each true row, or NaN. TrackEval counts these matches but does not give them out."""
    holders = []
    previous: dict[float, float] = {}
    for true, tracked in zip(by_frame(truth, length), by_frame(tracks, length), strict=True):
        holder = np.full(len(true), np.nan)
        if len(true) and len(tracked):
            overlap = iou(true[:, None, 2:6], tracked[None, :, 2:6])
            continues = np.array([previous.get(one, np.nan) for one in true[:, 1].tolist()])[:, None] == tracked[:, 1]
            gain = np.where(overlap >= MATCH - np.finfo(float).eps, 1000 * continues + overlap, 0)
            rows, columns = linear_sum_assignment(-gain)
            holder[rows] = np.where(gain[rows, columns] > 0, tracked[columns, 1], np.nan)
            previous = dict(zip(true[:, 1].tolist(), holder.tolist(), strict=True))
        holders.append(holder)
    return np.concatenate(holders)


def _views(rows: np.ndarray, indices: set[int]) -> list[tuple[int, np.ndarray]]:
    return [(int(rows[index, 0]), rows[index, 2:6]) for index in sorted(indices)]


def _frame_at(times: np.ndarray, time: float) -> int:
    return min(int(np.searchsorted(times, time)) + 1, len(times))
