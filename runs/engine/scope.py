"""A scope: the run itself, or one item of a batch, during one pass."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ledger.models import Blocker
from runs.engine.passes import Pass
from runs.engine.stops import Stop

if TYPE_CHECKING:
    from runs.engine.basis import Held
    from runs.engine.dropped import Record


class Scope:
    def __init__(
        self, turn: Pass, parent: Scope | None = None, path: str = "", key: str = ""
    ) -> None:
        self.turn, self.parent, self.path, self.key = turn, parent, path, key
        self.chain: tuple[Scope, ...] = (*parent.chain, self) if parent else (self,)
        self.numbers: dict[str, int] = {}
        self.held: list[Held] = []
        self.unreached = turn.journal.guarded.get(path, {})
        self.finished_batches: list[str] = []
        self.displaced: dict[tuple[str, str], list[Record]] | None = None
        self.added_later = False
        self.skip_reason: str | None = None
        self.stopped: Stop | None = None
        self.busy = threading.Lock()
        self.calling = ""
        self.probing = threading.Lock()
        self.prior = turn.journal.blockers.get(path)
        """The blocker that it was entered with."""
        self._prior_stands = self.prior is not None

    def assumptions(self) -> Iterator[Held]:
        for scope in self.chain:
            yield from scope.held

    def raise_if_stopped(self) -> None:
        """A scope that has paused refuses all further calls, and so do those inside it."""
        if self.turn.halted:
            raise self.turn.halted
        for scope in self.chain:
            if scope.stopped:
                raise scope.stopped

    def stop(self, blocker: Blocker | None) -> Stop:
        self.stopped = self.stopped or Stop(self, blocker)
        return self.stopped

    @property
    def standing_blocker(self) -> Blocker | None:
        """The blocker that the database has for this scope now."""
        return self.prior if self._prior_stands else None

    def moved_on(self) -> None:
        """It got past what it had stopped at."""
        if self._prior_stands and not self.turn.dry:
            self._prior_stands = False
            mine = Blocker.objects.filter(ledger_id=self.turn.run.ledger_id, scope=self.path)
            self.turn.writer.locked(lambda _: mine.delete())
