"""A scope: the run itself, or one item of a batch, during one pass."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ledger.models import Blocker
from runs.engine.interrupts import ScopeSuspended
from runs.engine.passes import Pass
from runs.engine.standing_writes import Record, by_call

if TYPE_CHECKING:
    from runs.engine.basis import Held
    from runs.engine.call import Call
    from runs.engine.calls.namesakes import Namesakes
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
        """A dry pass goes no further, as the next thing would reach the world or a person."""
        if self.execution.dry:
            raise self.stop(None)

    @property
    def standing_blocker(self) -> Blocker | None:
        """The blocker that the database has for this scope now."""
        return self.prior if self._prior_stands else None

    def moved_on(self) -> None:
        """Delete its blocker, now that it has got past the call that it had stopped at."""
        if self._prior_stands and not self.execution.dry:
            self._prior_stands = False
            mine = Blocker.objects.of(self.execution.run).in_scope(self.path)
            self.execution.writer.locked(lambda _: mine.delete())


def running_on() -> tuple[int, object]:
    """This thread, and the event loop that it is in, if any."""
    return threading.get_ident(), asyncio._get_running_loop()
