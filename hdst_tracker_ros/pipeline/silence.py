"""Notices that an input has stopped."""

from __future__ import annotations


class Silence:
    """Times are arrival times."""

    def __init__(self, timeout: int) -> None:
        self._timeout = timeout
        self._heard_at: int | None = None
        self._noticed_at = 0

    def hear(self, now: int) -> None:
        self._heard_at = self._noticed_at = now

    def holds(self, now: int) -> bool:
        return self._heard_at is None or now - self._heard_at >= self._timeout

    def notice(self, now: int) -> int | None:
        """Once in each timeout of a silence, how long it has lasted."""
        if self._heard_at is None:
            return None
        if now < self._noticed_at:  # The clock went back.
            self.hear(now)
        if now - self._noticed_at < self._timeout:
            return None
        self._noticed_at = now
        return now - self._heard_at
