"""All database work of one pass, on the one connection of the thread that claimed the run.

Parallel items hand their work to that thread. Rows that arrive together share a commit.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from django.db import Error

from ledger import prepared
from ledger.common.settings import conf
from runs.authoring.errors import WorkflowMistake
from runs.engine import statements
from runs.engine.interrupts import DatabaseLost, LeaseLost, PassAborted
from runs.lifecycle.locking import locked
from runs.models import Run
from runs.models.states import State
from runs.system import connections, disk
from runs.system.watchdog import watched

T = TypeVar("T")

_DEFER_SECONDS = 0.02


def _taken() -> threading.Lock:
    lock = threading.Lock()
    lock.acquire()
    return lock


@dataclass(slots=True, eq=False)
class _Job:
    rows: Sequence[statements.Row] = ()
    task: Callable[[], Any] | None = None
    result: Any = None
    error: BaseException | None = None
    done: threading.Lock = field(default_factory=_taken)


class Writer:
    def __init__(self, run: Run, halt: Callable[[PassAborted], PassAborted]) -> None:
        self.run_id, self.ledger_id, self.fence = run.id, run.ledger_id, run.fence
        self.pause_asked = False
        """A pause or a cancel has come since the pass began."""
        self._halt = halt
        self._db = prepared.database()
        self._may_wait = self._db.vendor == "postgresql"
        self._owner = threading.get_ident()
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._deferred: deque[Sequence[statements.Row]] = deque()

    @property
    def on_own_thread(self) -> bool:
        return threading.get_ident() == self._owner

    def commit(self, *rows: statements.Row) -> None:
        """The fast path: one fenced statement, flushed before it returns."""
        if self.on_own_thread:
            self._guarded(lambda: self._write_alone(rows))
        else:
            self._submit(_Job(rows=rows))

    def commit_soon(self, *rows: statements.Row) -> None:
        """For rows that a resume could work out again. From an item's thread they go with a
        later commit: within moments, before any transaction, and before the batch returns."""
        if self.on_own_thread:
            self.commit(*rows)
        else:
            self._deferred.append(rows)

    def locked(self, change: Callable[[Run], T], *rows: statements.Row) -> T:
        """A fenced transaction under the run's lock, with any rows written after `change`."""

        def transact() -> T:
            with locked(self.run_id) as run:
                self.check_fence(run)
                result = change(run)
                if rows:
                    self._write(rows)
                return result

        return self.unfenced(transact)

    def check_fence(self, run: Run) -> None:
        """Under the run's lock."""
        if run.fence != self.fence or run.state != State.RUNNING:
            raise self._halt(LeaseLost())
        self.pause_asked = run.pause_asked or run.cancel_fence == run.fence

    def unfenced(self, task: Callable[[], T]) -> T:
        """For reads, and for the report of a worker that has lost its lease."""
        if self.on_own_thread:
            return self._guarded(task)
        result: T = self._submit(_Job(task=task))
        return result

    def serve(self, threads: int) -> None:
        """Do the database work of item threads, until each has called `leave`."""
        flush_at = 0.0
        while threads:
            jobs: list[_Job | None] = []
            with suppress(Empty):
                jobs.append(self._jobs.get(timeout=_DEFER_SECONDS))
            while not self._jobs.empty():
                jobs.append(self._jobs.get())
            threads -= jobs.count(None)
            # Deferred rows are batched, since each table in a statement has a fixed cost.
            if time.monotonic() >= flush_at or not all(job and job.rows for job in jobs):
                if count := len(self._deferred):
                    rows = [row for _ in range(count) for row in self._deferred.popleft()]
                    jobs.insert(0, _Job(rows=rows))
                flush_at = time.monotonic() + _DEFER_SECONDS
            if shared := [job for job in jobs if job and not job.task]:
                rows = [row for job in shared for row in job.rows]
                self._do(shared, lambda rows=rows: self._write_alone(rows))  # type: ignore[misc]
            for job in jobs:
                if job and job.task:
                    self._do([job], job.task)

    def leave(self) -> None:
        self._jobs.put(None)

    def _do(self, jobs: list[_Job], task: Callable[[], Any]) -> None:
        result = error = None
        try:
            result = self._guarded(task)
        except BaseException as raised:
            error = raised
        for job in jobs:
            job.result, job.error = result, error
            job.done.release()

    def _submit(self, job: _Job) -> Any:
        self._jobs.put(job)
        job.done.acquire()
        if job.error is not None:
            raise job.error
        return job.result

    def _write_alone(self, rows: Sequence[statements.Row]) -> None:
        """Outside a transaction. A statement whose connection broke may have committed, so it is
        sent again only if it holds a checkpoint: the database refuses a second one, with all
        the other rows."""
        try:
            self._write(rows)
        except Error as error:
            if not (connections.is_lost(error) and any(row[0] == "checkpoint" for row in rows)):
                raise
            self._db.close()
            self._connect()
            self._write(rows)

    def _connect(self) -> None:
        """Wait for the server as long as a lease lasts. Once that has failed, the pass ends."""
        if self._may_wait:
            self._may_wait = connections.connect_within(self._db, conf.lease_seconds)

    def _write(self, rows: Sequence[statements.Row]) -> None:
        asked = statements.write(self._db, self.run_id, self.ledger_id, self.fence, rows)
        if asked is None:
            raise self._halt(LeaseLost())
        self.pause_asked = asked

    def _guarded(self, task: Callable[[], T]) -> T:
        if self._db.in_atomic_block:
            raise WorkflowMistake(
                "A workflow's calls cannot be made inside transaction.atomic(): "
                "their checkpoints must commit at once."
            )
        if connections.close_if_dropped(self._db):
            self._connect()
        try:
            return watched(task, self._db)
        except Error as error:
            disk.note(error)
            raise self._halt(DatabaseLost(f"{type(error).__name__}: {error}")) from error


class DryWriter(Writer):
    def __init__(self, run: Run, halt: Callable[[PassAborted], PassAborted]) -> None:
        super().__init__(run, halt)
        self.keeps_steps_of: set[str] = set()
        """Finished items of a run whose lease this worker holds. A step that a deploy added to
        one is recorded, so that it is done once and not in every dry pass."""
        self.kept: set[str] = set()
        """The paths of those records. The dry passes of one live pass share it, as each may have
        read the journal before another wrote to it."""
        self.successor: Writer | None = None
        """The live pass's, for use from any thread but the one that made this writer."""

    def unfenced(self, task: Callable[[], T]) -> T:
        return self.successor.unfenced(task) if self.successor else super().unfenced(task)

    def commit(self, *rows: statements.Row) -> None:
        for table, row in rows:
            is_kept = table == "checkpoint" and row["kind"] in ("step", "patch")
            if is_kept and row["scope"] in self.keeps_steps_of and row["path"] not in self.kept:
                self.kept.add(row["path"])
                Writer.commit(self.successor or self, (table, row))

    def locked(self, change: Callable[[Run], Any], *rows: statements.Row) -> Any:
        return None
