"""Many jobs through joblib. Each works in a hidden folder, whose files are moved into place once they are whole."""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs, parallel_config

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.evaluation.progress import counter, progress_bar
from hdst_tracker_ros.evaluation.replay.job import CLASSES, STATES, Job
from hdst_tracker_ros.evaluation.replay.logbook import Logbook
from hdst_tracker_ros.evaluation.replay.tracking import events_of, track

MOST_INCIDENTS, MOST_INCIDENTS_EACH = 1000, 100
"""How many a report shows with pictures."""


@dataclass
class Outcome:
    name: str
    folder: Path
    """Where its files are."""
    notes: list[str] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)
    tallies: list[Any] = field(default_factory=list)
    section: dict[str, Any] = field(default_factory=dict)
    """Its part of the report."""
    error: str | None = None

    def move_to(self, out: Path) -> None:
        """An earlier run's side files go, as they would be taken for this one's."""
        if files := list(self.folder.iterdir()):
            for ending in (STATES, CLASSES):
                (out / f"{self.name}{ending}").unlink(missing_ok=True)
        for file in files:
            file.replace(out / file.name)


def run_jobs(
    jobs: list[Job], scratch: Path, processes: int = -1, dask: str | None = None
) -> Generator[Outcome, None, None]:
    """In the order of the jobs. `dask` is the address of a scheduler whose workers see the same files."""
    folders = [scratch.absolute() / str(number) for number in range(len(jobs))]
    incidents = min(MOST_INCIDENTS_EACH, max(MOST_INCIDENTS // max(len(jobs), 1), 3))
    work = [delayed(_work)(job, folder, incidents) for job, folder in zip(jobs, folders, strict=True)]
    with ExitStack() as stack:
        if dask:
            from distributed import Client

            try:
                stack.enter_context(Client(dask))
            except ValueError as error:
                raise InputError(f"{dask} is not a Dask scheduler's address: {error}") from None
            stack.enter_context(parallel_config("dask"))
        else:
            processes = min(effective_n_jobs(processes), len(jobs))
        stack.enter_context(progress_bar(scratch, sum(job.length for job in jobs)))
        try:
            yield from Parallel(processes, return_as="generator", batch_size=1, max_nbytes=None)(work)
        except BrokenExecutor:
            raise InputError("a worker was killed, perhaps for want of memory; try fewer --jobs") from None


def _work(job: Job, folder: Path, incidents: int) -> Outcome:
    outcome, logbook = Outcome(job.recording.name, folder), Logbook(detailed=bool(job.options.protocol))
    try:
        folder.mkdir()
        if job.options.results:
            deque(logbook.watch(events_of(job.recording, outcome.notes.append, with_images=False)), 0)
        else:
            with counter(folder) as advance:
                outcome.counts = track(job, folder, logbook, outcome.notes.append, advance)
        if job.options.protocol:
            # SciPy, which only these need, takes as long to import as 200 frames take to track.
            from hdst_tracker_ros.evaluation.replay.review import review
            from hdst_tracker_ros.evaluation.report.section import section

            found = review(job, folder, logbook)
            outcome.notes += _caveats(job, bool(found.tallies))
            outcome.tallies, outcome.section = found.tallies, section(job, found, logbook, incidents)
    except (InputError, OSError) as error:
        outcome.error = f"{outcome.name}: {error}"
    except MemoryError:
        outcome.error = f"{outcome.name}: there is not enough memory"
    return outcome


def _caveats(job: Job, is_scored: bool) -> Iterator[str]:
    if job.truth and not is_scored:
        yield "It is not scored: no true object " + ("is under the box." if job.options.one_target else "counts.")
    elif job.truth and job.truth.labelled is not None and len(job.truth.labelled) < job.length:
        yield f"Only {len(job.truth.labelled)} of {job.length} frames have true boxes on the topic, and are scored."
