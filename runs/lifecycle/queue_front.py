"""Claims a run in one statement, where a transaction under its lock takes four round trips.

The first few queued runs are read without a lock, for all of the process's threads. Each is then
taken only if nobody has touched it since, and no run of a higher priority has come.
"""

import threading
import time
from collections import deque
from collections.abc import Callable
from uuid import UUID

from ledger import transactions
from runs.lifecycle.locking import change_if_untouched, first_queued
from runs.models import Run

AT_ONCE = 8
REST_SECONDS = 1.0
"""After a miss. Busy workers all read the same runs, so they do better with the lock."""
_PATIENCE_SECONDS = 0.1


class TakeTheLock(Exception):
    """There may be a run to claim, but not in this way."""


class QueueFront:
    def __init__(self) -> None:
        self._reading = threading.Lock()
        self._runs: deque[Run] = deque()
        self._being_taken: set[UUID] = set()
        self._rests_until = 0.0

    def take(self, claim: Callable[[Run], object]) -> Run | None:
        """`None` if nothing is queued."""
        if time.monotonic() < self._rests_until or not transactions.is_plain_session():
            raise TakeTheLock
        if (first := self._next()) is None:
            return None
        try:
            has_limits = first.lane or first.concurrency or first.is_overdue
            run = None if has_limits else change_if_untouched(first, claim, if_next=True)
        finally:
            self._being_taken.discard(first.pk)
        if run is None:
            self._rests_until = time.monotonic() + REST_SECONDS
            raise TakeTheLock
        return run

    def _next(self) -> Run | None:
        if not self._reading.acquire(timeout=_PATIENCE_SECONDS):  # A connection may hang.
            raise TakeTheLock
        try:
            if self._rests_until:
                self._rests_until = 0.0
                self._runs.clear()
            if not self._runs:
                taken = self._being_taken.copy()
                found = first_queued(AT_ONCE + len(taken))
                self._runs.extend(run for run in found if run.pk not in taken)
            if not self._runs:
                return None
            self._being_taken.add(self._runs[0].pk)
            return self._runs.popleft()
        finally:
            self._reading.release()


front = QueueFront()
