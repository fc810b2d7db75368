"""One attempt at a transaction: its rows and its record commit together, or neither does.

The function runs on its own thread's connection. The run's lock is taken last, so a slow
transaction holds up no other item, signal or heartbeat, and a worker that has lost its lease
commits nothing.
"""

import copy
import logging
import re
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

from django.db import DEFAULT_DB_ALIAS, Error, connection, transaction
from django.db import connections as databases

from approvals.models import Approval
from ledger import transactions
from ledger.common import clock
from ledger.models import Effect
from ledger.models.effect import Outcome
from runs.authoring.errors import Rejected, WorkflowMistake
from runs.engine import failures
from runs.engine.calls.effect import evidence, send
from runs.engine.calls.effect.write import operation
from runs.engine.interrupts import DatabaseLost, Interrupt
from runs.engine.invocation import completed, invoke
from runs.lifecycle.locking import locked
from runs.models import Run
from runs.serialization import aftermath, row_changes
from runs.serialization.codec import codec_of
from runs.system import connections, disk
from runs.system.watchdog import watched

log = logging.getLogger(__name__)

_WRITES = re.compile(r"\s*(INSERT|UPDATE|DELETE|REPLACE|MERGE|TRUNCATE)\b", re.IGNORECASE)
# SQLite has one writer, and those that wait for it poll, so one of many could wait for ever.
_sqlite_turn = threading.RLock()


class _Outdated(Exception):
    """The approval, the `once` name or the write's own row has changed meanwhile."""


def attempt(
    intent: send.Intent, approval: Approval | None
) -> tuple[Effect, BaseException | None] | None:
    """As `send.send`, but the outcome is never unknown."""
    write, execution, path = intent.write, intent.write.call.execution, intent.write.call.path
    watch = write.watch = aftermath.watch(write.definition, write.args, write.kwargs)
    trial = _Attempt(intent, approval)
    go = partial(invoke, write.call, write.definition.timeout, trial.make)
    execution.reached("before_intent", path)
    try:
        watch.during(go) if watch else go()
    except BaseException as error:
        if isinstance(error, Interrupt) or failures.is_shutdown(error):
            raise
        if not trial.committed:
            return trial.failed(error)
        log.exception("%s has committed, but a function given to on_commit failed.", write.call)
    assert trial.committed is not None
    execution.progressed = True
    execution.reached("after_outcome", path)
    return trial.committed, None


class _Attempt:
    def __init__(self, intent: send.Intent, approval: Approval | None) -> None:
        self.intent, self.approval, self.write = intent, approval, intent.write
        self.execution = intent.write.call.execution
        self.attempt = send.new_attempt(intent.write, approval)
        self.attempt["transaction"] = True
        self.recorded: Effect | None = None
        self.committed: Effect | None = None

    def make(self) -> None:
        connections.close_if_dropped(connection)
        turn = _sqlite_turn if connection.vendor == "sqlite" else nullcontext()
        with turn, transactions.atomic(flush=False):
            # Before any of the function's own, as one of those may raise.
            transaction.on_commit(self._note_commit)
            watched(partial(self._record_success, self._call()))
            self.execution.reached("before_commit", self.write.call.path)

    def _note_commit(self) -> None:
        self.committed = self.recorded

    def _call(self) -> str:
        write, definition, row = self.write, self.write.definition, copy.copy(self.intent.effect)
        row.attempts = [*row.attempts, self.attempt]
        op, codec = operation(row, len(row.attempts), write.undoes), codec_of(definition.fn)
        with _only_this_database():
            value = completed(definition.fn(op, *write.args, **write.kwargs), definition.timeout)
            if write.call.scope.stopped:  # It made a call of its own, and hid the refusal.
                raise write.call.scope.stopped
            if transaction.get_rollback():
                raise WorkflowMistake(
                    "Its transaction is marked for rollback. To go on after a database error, "
                    "put that query in a transaction.atomic() of its own."
                )
            stored = codec.dumps(value)
        codec.loads(stored)
        return write.watch.noted(stored) if write.watch else stored

    def _record_success(self, result: str) -> None:
        with locked(self.execution.run.pk) as run:
            self.execution.writer.check_fence(run)
            self.recorded = self._record(run, Outcome.HAPPENED, result=result)
        if self.recorded is None:
            raise _Outdated

    def _record(self, run: Run, outcome: Outcome, **said: Any) -> Effect | None:
        # On copies, as the commit may yet fail.
        effect, attempt = copy.copy(self.intent.effect), self.attempt.copy()
        if not send.intend(run, replace(self.intent, effect=effect), attempt, self.approval):
            return None
        number = len(effect.attempts)
        evidence.Reply(effect.key, number, attempt, outcome, clock.seconds(), **said).apply(effect)
        evidence.save(effect)
        return effect

    def failed(self, error: BaseException) -> tuple[Effect, BaseException] | None:
        if isinstance(error, Error) and (
            disk.note(error) or (self.recorded and connections.is_lost(error))
        ):
            # It may have committed. The next pass reads whether it has, behind the run's lock.
            raise self.execution.halt(DatabaseLost(f"{type(error).__name__}: {error}")) from error
        if watch := self.write.watch:
            watch.take_back()
            row_changes.take_back(watch.saves)
        if isinstance(error, _Outdated):
            return None
        outcome = Outcome.REJECTED if isinstance(error, Rejected) else Outcome.NOT_SENT
        detail = failures.describe(error)
        effect = self.execution.writer.locked(lambda run: self._record(run, outcome, detail=detail))
        self.execution.progressed = True
        return (effect, error) if effect else None


@contextmanager
def _only_this_database() -> Iterator[None]:
    """A write to any other would commit by itself, and be made again after a crash."""
    with ExitStack() as stack:
        for db in databases.all():
            if db.alias != DEFAULT_DB_ALIAS:
                stack.enter_context(db.execute_wrapper(_refuse_writes))
        yield


def _refuse_writes(execute: Any, sql: Any, params: Any, many: bool, context: Any) -> Any:
    if _WRITES.match(str(sql)):
        raise WorkflowMistake(
            f"It writes to the database {context['connection'].alias!r}, which cannot commit "
            "together with the run's record. Make that write in an effect."
        )
    return execute(sql, params, many, context)
