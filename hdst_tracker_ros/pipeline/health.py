"""What went wrong with the inputs, for the log and for diagnostics."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable

MOST_KINDS = 200
_NUMBERS = re.compile(r"-?\d[\d.]*")


class Health:
    """Says each kind of problem once, and remembers it until someone asks. Kinds differ in more than their numbers."""

    def __init__(self, say: Callable[[str], object]) -> None:
        self.counts: Counter[str] = Counter()
        self._say = say
        self._said: set[str] = set()
        self._recent: dict[str, str] = {}

    def warn(self, problem: str, counter: str | None = None, amount: int = 1) -> None:
        if counter:
            self.counts[counter] += amount
        kind = _NUMBERS.sub("", problem)
        if len(self._recent) < MOST_KINDS:
            self._recent[kind] = problem
        if kind not in self._said and len(self._said) < MOST_KINDS:
            self._said.add(kind)
            self._say(problem)

    def take_recent(self) -> list[str]:
        """The problems since the last call."""
        recent, self._recent = self._recent, {}
        return list(recent.values())
