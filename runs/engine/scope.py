"""A scope: the run itself, or one item of a batch, during one pass."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from ledger.models import Blocker
from runs.engine.interrupts import ScopeSuspended
from runs.engine.passes import Pass
from runs.engine.standing_writes import Record, by_call

if TYPE_CHECKING:
    from runs.engine.basis import Held
    from runs.engine.call import Call
    from runs.engine.calls.namesakes import Namesakes
    from runs.engine.handled import Block, Unwinding
    from runs.engine.rules.findings import Withheld


class Scope:
    # Most scopes never set these.
    added_later = after_restore = False
    finished = False
    """In a dry pass: it had finished before, so its code should find every call on record."""
    was_finished = False
    """It is a finished item, which a recovery has the pass enter again."""
    guessing = False
    """In a dry pass: it went on with a guessed result, so what it leaves out proves nothing."""
    has_orphans = False
    new_calls = 0
    skip_reason: str | None = None
    stopped: ScopeSuspended | None = None
    last_call: Call | None = None
    calling = ""
    spending = ""
    """The budget that its current call will count against, by an amount that is not yet known."""
    blocks: tuple[Block, ...] = ()
    """The sagas that its code is in, the outermost first."""
    owed: Mapping[str, str] = MappingProxyType({})
    """The undone writes that it has replayed, by the path of the undo that it has yet to reach."""
    halting = ""
    """Why the items of the batch that it is in are being cancelled."""
    cancelled = False
    """It has been given its `Cancelled`, so its calls are clean-up."""
    undoing = False
    worked = False
    """Its last call was carried out in this pass, and not answered from a record."""

    def __init__(
        self,
        execution: Pass,
        parent: Scope | None = None,
        path: str = "",
        key: str = "",
        writes: Sequence[Record] = (),
    ) -> None:
        self.execution, self.parent, self.path, self.key = execution, parent, path, key
        self.chain: tuple[Scope, ...] = (*parent.chain, self) if parent else (self,)
        self.named_key = key
        """The innermost item key that says what the item is, and not only where it stands."""
        self.numbers: dict[str, int] = {}
        self.reached: set[str] = set()
        """On a resume, the paths of the calls that it has made."""
        self.patches: dict[str, bool] = {}
        self.namesakes: dict[str, Namesakes] = {}
        """By name, the steps that this pass has met in another order than they were recorded."""
        self.held: list[Held] = []
        self.written: dict[str, list[tuple[str, str, Any]]] = {}
        """By name, the path, kind and effect of each write that `run.undo` can still name."""
        self.ahead = by_call(writes, path) if writes else {}
        """Its standing writes, by the path of the call or batch that it has yet to reach."""
        self.withheld: list[Withheld] = []
        self.runs_on = running_on()
        self.busy = threading.Lock()
        self.probing = threading.Lock()
        self.prior = execution.journal.blockers.get(path)
        """The blocker that it was entered with."""
        self._prior_stands = self.prior is not None

    @property
    def is_excused(self) -> bool:
        return any(scope.path in self.execution.journal.writes.excused for scope in self.chain)

    @property
    def in_saga(self) -> bool:
        return bool(self.blocks or (self.parent and self.parent.in_saga))

    @property
    def history(self) -> Unwinding | None:
        """The saga around it that an earlier pass has undone. Its calls are only replayed."""
        for block in reversed(self.blocks):
            if block.record:
                return block.record
        return self.parent.history if self.parent else None

    @property
    def cancel_reason(self) -> str:
        """The message of the `Cancelled` that it has yet to be given, if there is one."""
        if self.cancelled or self.finished:
            return ""
        if self.parent:
            return self.parent.halting or self.parent.cancel_reason
        return self.execution.run.cancel_note

    def is_behind_its_record(self) -> bool:
        """Whether writes, undos or a cancel are on record further on."""
        handled = self.execution.journal.handled
        for scope in reversed(self.chain):
            if scope.halting:
                break
            if handled.ahead.get(scope.path) or scope.writes_ahead():
                return True
        return False

    def account_for(self, calls: Iterable[str]) -> None:
        """These calls ended in an exception, or were undone. Their writes are no orphans."""
        writes = self.execution.journal.writes
        with writes.lock:
            for record in (each for path in calls for each in self.ahead.pop(path, ())):
                writes.answers.setdefault(record.key, (record.path, record.digest))

    def writes_ahead(self) -> list[list[Record]]:
        """The standing writes that it has yet to reach, in groups that are not empty."""
        if not self.ahead:
            return []
        writes = self.execution.journal.writes
        with writes.lock:
            for path, group in list(self.ahead.items()):
                if not writes.any_due(group):
                    self.ahead.pop(path, None)
            return list(self.ahead.values())

    def pass_by(self, groups: list[list[Record]]) -> None:
        """The code has gone past these writes."""
        if groups and not any(scope.guessing for scope in self.chain):
            with self.execution.journal.writes.lock:
                self.execution.passed_by.extend(groups)
            for scope in self.chain:
                scope.has_orphans = True

    def assumptions(self) -> Iterator[Held]:
        for scope in self.chain:
            yield from scope.held

    def raise_if_stopped(self) -> None:
        """A scope that is suspended refuses all further calls, and so do those inside it."""
        if self.execution.halted:
            raise self.execution.halted
        for scope in self.chain:
            if scope.stopped:
                raise scope.stopped

    def stop(self, blocker: Blocker | None) -> ScopeSuspended:
        self.stopped = self.stopped or ScopeSuspended(self, blocker)
        return self.stopped

    def require_live_pass(self) -> None:
        """A dry pass goes no further, as the next thing would reach the world or a person.
        Nor does the replay of a saga that was undone."""
        if self.execution.dry or self.history:
            raise self.stop(None)

    @property
    def standing_blocker(self) -> Blocker | None:
        """The blocker that the database has for this scope now."""
        return self.prior if self._prior_stands else None

    def moved_on(self) -> None:
        """Delete its blocker, now that it has got past the call that it had stopped at."""
        self.worked = not self.execution.dry
        if self._prior_stands and not self.execution.dry:
            self.execution.writer.locked(lambda _: self.delete_blocker())

    def delete_blocker(self) -> None:
        """Under the lock."""
        if self._prior_stands:
            self._prior_stands = False
            Blocker.objects.of(self.execution.run).in_scope(self.path).delete()


def running_on() -> tuple[int, object]:
    """This thread, and the event loop that it is in, if any."""
    return threading.get_ident(), asyncio._get_running_loop()
