"""A pass is one worker's turn at a run, from its claim to its release. A dry one sends nothing."""

from __future__ import annotations

import itertools
import math
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol

from ledger import paths
from ledger.common import clock
from ledger.common.settings import conf
from ledger.common.text import clean
from ledger.models import Blocker, Resume
from runs.authoring.effects import EffectDefinition
from runs.authoring.workflows import Workflow
from runs.engine.activity import Activity
from runs.engine.arrivals import Arrivals
from runs.engine.interrupts import PassAborted, PassYielded
from runs.engine.journal import Journal
from runs.engine.progress import Progress
from runs.engine.writer import DryWriter, Writer
from runs.lifecycle import once_names
from runs.models import Run

if TYPE_CHECKING:
    from runs.engine.basis import Held
    from runs.engine.rules.findings import Unrecorded
    from runs.engine.rules.surveys import Surveys
    from runs.engine.scope import Scope
    from runs.engine.standing_writes import Record
    from runs.engine.statements import Row
if TYPE_CHECKING:
    from runs.engine.call import Call

ISOLATE_AFTER_CRASHES = 2
MAX_DRY_CALLS = 200
_ONLY_READ = ("step", "assumption", "artifact", "credential", "spend", "sleep")
OWN_CODE = {"scope": "", "key": "", "path": "", "name": "The workflow"}
Purpose = Literal["", "lookup", "lookup test", "assumption"]
"""Why the user's code is called, if not to carry the call out."""
Heading = Literal["reused", "rechecked", "redone"]
HEADINGS: tuple[Heading, ...] = ("reused", "rechecked", "redone")
REPORT_EXAMPLES = 50


class Pass:
    watchers: ClassVar[list[Callable[[Pass, str, str], None]]] = []
    """Called with the pass, a moment (see `reached`) and a path. Drills interrupt runs here."""
    interceptor: ClassVar[Interceptor | None] = None
    dry: ClassVar[bool] = False
    runs_steps = True
    surveys: Surveys

    def __init__(self, run: Run) -> None:
        self.run = run
        self.workflow: Workflow[Any] | None = None
        self.journal, self.report = Journal(), Report()
        self.writer = Writer(run, self.halt)
        self.halted: PassAborted | None = None
        self.lease_until = run.lease_until.timestamp() if run.lease_until else math.inf
        self.began = self.active_at = time.monotonic()
        self.live_since = 0.0
        self.progressed = False
        self.disturbed = False
        self.yield_because = ""
        self.isolated = run.crashes >= ISOLATE_AFTER_CRASHES and not self.dry
        self.calls: dict[int, tuple[float, dict[str, Any]]] = {}
        """By thread, the time limit and description of the call that it is in."""
        self.visited: set[str] = set()
        self.renewed: list[tuple[type[Any], int, dict[str, Any]]] = []
        """Changes to reused rows. They only keep pages exact, so they wait for the pass's end."""
        self.met_no_change = False
        """This loaded code made every earlier pass, and no recovery action was taken."""
        self.entered: set[str] = set()
        """In a dry pass, the paths of the batches and items that it entered."""
        self.unentered: set[str] = set()
        """The paths of the batches whose finished or waiting items it left out."""
        self.kept_by_dry_passes: set[str] = set()
        self.passed_by: list[list[Record]] = []
        """Standing writes that the code has gone past without making them."""
        self.had_orphans = False
        self.offered: dict[str, str] = {}
        """By a write's key, the path of the call that a person may adopt it for."""
        self.named_at: dict[str, float] = {}
        """By label, when an effect's earlier writes were last given their `once` names."""
        self.held_back: list[Row] = []
        """The rows of items that returned without a write of theirs. They stay unfinished until
        the run ends, so that each pass finds that again."""
        self.progress, self.activity = Progress(run), Activity()
        self.next_input: str | None = None
        """Set by `continue_as_new`."""
        self.waits_seen: list[int] = []
        """The waits that its items came to; see `each.waiting`."""
        self.waits_for_parent = False
        self.children_waiting: set[str] | None = None
        """The lineages of the children that wait for a parent's word; read when first needed."""
        self.children_answered: list[str] = []
        # The fence is in the high bits, so the order holds across passes without a query.
        self._seq = itertools.count((run.fence << 32) + 1)

    @property
    def is_resume(self) -> bool:
        return self.run.fence > 1

    @cached_property
    def arrivals(self) -> Arrivals:
        return Arrivals(self.run, self.writer)

    @cached_property
    def open_restore(self) -> datetime | None:
        """Read once, since no restore begins while a worker runs."""
        return self.writer.unfenced(once_names.restored_at)

    def is_new_place(self, path: str) -> bool:
        """Whether no write of the run stands at that place in the code, in any item."""
        return paths.place_of(path) not in self.journal.writes.places

    def next_seq(self) -> int:
        return next(self._seq)

    def halt(self, halt: PassAborted) -> PassAborted:
        """Abort the pass in every thread, whatever `except` is in the way. A yield gives way."""
        if self.halted is None or isinstance(self.halted, PassYielded):
            self.halted = halt
        return self.halted

    def before_new_work(self) -> None:
        if self.writer.pause_asked:
            raise self.halt(PassYielded("A person asked for a pause or a cancel."))
        if self.run.is_overdue:
            raise self.halt(PassYielded("Its deadline has passed."))
        if self.yield_because:
            raise self.halt(PassYielded(self.yield_because))
        if not self.live_since:
            self.live_since = time.monotonic()
            if self.is_resume and self.report.counts:
                # Now, as well as at the end, which a crash may never reach.
                self.writer.locked(self.report.save)

    def reached(self, moment: str, path: str) -> None:
        """Moments: before_checkpoint, after_checkpoint, before_intent, after_intent,
        after_send and after_outcome. A transaction has before_commit for the middle two."""
        self.active_at = time.monotonic()
        for watcher in self.watchers:
            watcher(self, moment, path)

    def entering(self, described: dict[str, Any], limit: float) -> None:
        """This thread is about to run user code, which keeps the lease for `limit` seconds."""
        self.calls[threading.get_ident()] = (clock.seconds() + limit, described)
        if self.isolated:
            self.writer.locked(lambda run: _note_call(run, described))

    def leaving(self) -> None:
        self.active_at = time.monotonic()
        self.calls.pop(threading.get_ident(), None)

    def overdue(self) -> dict[str, Any] | None:
        """The call that has run past its time limit, or the workflow's own code, between calls."""
        calls = list(self.calls.values())
        if not calls and time.monotonic() - self.active_at > conf.workflow_code_seconds:
            return OWN_CODE
        return next((call for until, call in calls if until < clock.seconds()), None)


class DryPass(Pass):
    """A replay that enters finished items too, and sends nothing.

    With `runs_steps` it does the steps that it has no record of, as far as it needs them to reach a
    recorded write or, with `to_the_end`, the end of a finished item. With `strict`, a step whose
    arguments have changed stops it, as it would a live pass.
    """

    dry = True

    def __init__(
        self,
        run: Run,
        *,
        runs_steps: bool = True,
        to_the_end: bool = False,
        strict: bool = False,
        live: Pass | None = None,
        seeks: str = "",
    ) -> None:
        super().__init__(run)
        self.writer: DryWriter = DryWriter(run, self.halt)
        self.runs_steps, self.to_the_end, self.strict = runs_steps, to_the_end, strict
        self.holds_lease = live is not None
        self.seeks = seeks
        """The id of a child at whose call it ends."""
        self.held_there: list[Held] | None = None
        if live:
            self._seq, self.writer.kept = live._seq, live.kept_by_dry_passes
        self.called: set[str] = set()
        """The paths of all the calls that the code made."""
        self.unrecorded: list[Unrecorded] = []
        self.would_stop: list[tuple[Scope, Blocker | None]] = []
        self.definitions: dict[str, EffectDefinition[..., Any]] = {}
        """The effect that each path was called with."""

    @property
    def is_resume(self) -> bool:
        return True

    def reached(self, moment: str, path: str) -> None:
        pass

    def check_may_work(self, scope: Scope) -> None:
        """Before a call that has no record: stop the scope, unless the pass has to get past it."""
        kind = scope.last_call.kind if scope.last_call else ""
        scope.new_calls += 1
        needed = (scope.finished and self.to_the_end) or scope.writes_ahead()
        harmless = self.runs_steps and kind in _ONLY_READ and scope.new_calls <= MAX_DRY_CALLS
        if kind != "batch" and not (needed and harmless):
            raise scope.stop(None)


def edition_mark(workflow: Workflow[Any], fence: int) -> str:
    """What `Run.edition` holds once this code has made all of so many passes."""
    return f"{workflow.edition}:{fence}"


def _note_call(run: Run, described: dict[str, Any]) -> None:
    run.current_call = described
    run.save_changes()


class Interceptor(Protocol):
    def takes(self, call: Call) -> None:
        """A call was made with its arguments, whether or not it has a record."""

    def invoke(self, call: Call, purpose: Purpose, go: Callable[[], Any]) -> Any:
        """Run the user's function by calling `go`, or answer in its place."""


class Report:
    def __init__(self) -> None:
        self.at = clock.now()
        self.counts: Counter[str] = Counter()
        self.examples: defaultdict[str, list[list[str]]] = defaultdict(list)
        self._lock = threading.Lock()

    def note(self, heading: Heading, what: object, why: str = "", count: int = 1) -> None:
        with self._lock:
            self.counts[heading] += count
            if len(self.examples[heading]) < REPORT_EXAMPLES:
                self.examples[heading].append([clean(what, 300), clean(why, 300)])

    def save(self, run: Run) -> None:
        with self._lock:
            counts = {heading: self.counts[heading] for heading in HEADINGS}
            examples = {heading: list(self.examples[heading]) for heading in HEADINGS}
        row = Resume(
            ledger_id=run.ledger_id,
            fence=run.fence,
            at=self.at,
            worker=run.worker,
            counts=counts,
            examples=examples,
        )
        Resume.objects.bulk_create(
            [row],
            update_conflicts=True,
            unique_fields=["ledger", "fence"],
            update_fields=["counts", "examples"],
        )
