"""A pass: one worker's turn at a run, from its claim until it lets go."""

from __future__ import annotations

import itertools
import math
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

from ledger import clock, conf
from ledger.models import Blocker
from runs.authoring.effects import EffectDefinition
from runs.authoring.workflows import Workflow
from runs.engine.interceptor import Interceptor
from runs.engine.journal import Journal
from runs.engine.report import Report
from runs.engine.stops import Halt, Yield
from runs.engine.writer import Writer
from runs.models import Run

if TYPE_CHECKING:
    from runs.engine.dropped import Dropped
    from runs.engine.scope import Scope

CAREFUL_AFTER_CRASHES = 2
OWN_CODE = {"scope": "", "key": "", "path": "", "name": "The workflow"}


class Pass:
    watchers: ClassVar[list[Callable[[Pass, str, str], None]]] = []
    """Called with the pass, a moment (see `reached`) and a path. Drills interrupt runs here."""
    interceptor: ClassVar[Interceptor | None] = None

    def __init__(self, run: Run, *, dry: bool = False, revisits: bool = False) -> None:
        self.run = run
        self.workflow: Workflow[Any] | None = None
        self.journal, self.report = Journal(), Report()
        self.writer = Writer(run, self.halt)
        self.halted: Halt | None = None
        self.lease_until = run.lease_until.timestamp() if run.lease_until else math.inf
        self.began = self.active_at = time.monotonic()
        self.live_since = 0.0
        self.progressed = False
        self.disturbed = False
        self.yield_because = ""
        self.careful = run.crashes >= CAREFUL_AFTER_CRASHES and not dry
        self.calls: dict[int, tuple[float, dict[str, Any]]] = {}
        """By thread, the time limit and description of the call that it is in."""
        self.visited: set[str] = set()
        self.renewed: list[tuple[type[Any], int, dict[str, Any]]] = []
        """Changes to reused rows. They only keep pages exact, so they wait for the pass's end."""
        self.dry = dry
        """A rehearsal: it stops before all new work and writes nothing."""
        self.revisits = revisits
        """A rehearsal that enters finished items too."""
        self.dropped: Dropped | None = None
        self.would_stop: list[tuple[Scope, Blocker | None]] = []
        self.definitions: dict[str, EffectDefinition[..., Any]] = {}
        """In a rehearsal, the effect that each path was called with."""
        # The fence is in the high bits, so the order holds across passes without a query.
        self._seq = itertools.count((run.fence << 32) + 1)

    @property
    def is_resume(self) -> bool:
        return self.run.fence > 1

    def next_seq(self) -> int:
        return next(self._seq)

    def halt(self, halt: Halt) -> Halt:
        """Make a halt stick, for every thread and past any `except`. A yield is the weakest."""
        if self.halted is None or isinstance(self.halted, Yield):
            self.halted = halt
        return self.halted

    def before_new_work(self) -> None:
        if self.writer.pause_asked:
            raise self.halt(Yield("A person asked for a pause."))
        if self.run.is_overdue:
            raise self.halt(Yield("Its deadline has passed."))
        if self.yield_because:
            raise self.halt(Yield(self.yield_because))
        if not self.live_since:
            self.live_since = time.monotonic()
            if self.is_resume and self.report.counts:
                # Now, as well as at the end, which a crash may never reach.
                self.writer.locked(self.report.save)

    def reached(self, moment: str, path: str) -> None:
        """Moments: before_checkpoint, after_checkpoint, before_intent, after_intent,
        after_send and after_outcome."""
        self.active_at = time.monotonic()
        for watcher in self.watchers:
            watcher(self, moment, path)

    def entering(self, described: dict[str, Any], limit: float) -> None:
        """This thread is about to run user code, which keeps the lease for `limit` seconds."""
        self.calls[threading.get_ident()] = (clock.seconds() + limit, described)
        if self.careful:
            self.writer.locked(lambda run: _note_call(run, described))

    def leaving(self) -> None:
        self.active_at = time.monotonic()
        self.calls.pop(threading.get_ident(), None)

    def overdue(self) -> dict[str, Any] | None:
        """The call that has run past its time limit, or the workflow's own code, between calls."""
        calls = list(self.calls.values())
        if not calls and time.monotonic() - self.active_at > own_code_seconds():
            return OWN_CODE
        return next((call for until, call in calls if until < clock.seconds()), None)


def own_code_seconds() -> float:
    return conf.number("WORKFLOW_CODE_SECONDS", 3600)


def _note_call(run: Run, described: dict[str, Any]) -> None:
    run.current_call = described
    run.save_changes()
