"""One call of a workflow: finding its record again, recording it, or stopping at it."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from ledger import paths
from ledger.common import clock
from ledger.common.text import clean
from ledger.models import Blocker, Checkpoint
from ledger.models.details import Failure
from runs.authoring import closures
from runs.authoring.errors import WorkflowMistake
from runs.engine import basis
from runs.engine.interrupts import ScopeSuspended
from runs.engine.journal import Saved
from runs.engine.passes import DryPass
from runs.engine.scope import Scope
from runs.engine.statements import Row
from runs.models import Run, causes
from runs.models.causes import Cause
from runs.serialization import spellings
from runs.serialization.codec import Codec
from runs.serialization.marked import unstash
from runs.serialization.plain import canonical, digest_text, has_opaque, without_marked
from runs.serialization.tagged import Unstorable

SHOWN_ARGUMENTS = 1000


class Call:
    given: spellings.Arguments | None = None
    """A step's or an effect's arguments, as the code wrote them."""
    catches: frozenset[str] = frozenset()
    """The kinds of failure that it raises as `Failed`."""
    error: BaseException | None = None
    """What its function raised."""

    def __init__(
        self, scope: Scope, path: str, name: str, kind: str, narrowing: basis.Narrowing = None
    ) -> None:
        self.scope, self.execution = scope, scope.execution
        self.path, self.name, self.kind, self.narrowing = path, name, kind, narrowing
        self.given_name = name
        self.named = False
        """It is a write with a `once` name."""
        self.digest = self.arguments = self.captured = self.redo_because = ""
        self.started = 0.0
        self.target: Any = None
        """The step's function, the probe or the effect."""
        self.remedies: Failure = {}
        """Tells recovery whether a person may put a value in this call's place."""

    @classmethod
    def begin(cls, scope: Scope, name: str, kind: str, narrowing: basis.Narrowing) -> Call:
        if not isinstance(name, str):
            raise WorkflowMistake(f"A call's first argument is its name, not {name!r}.")
        journal, workflow = scope.execution.journal, scope.execution.workflow
        number = scope.numbers[name] = scope.numbers.get(name, 0) + 1
        path = paths.of_call(scope.path, name, number)
        for former in workflow.aliases.get(name, ()) if workflow else ():
            older = paths.of_call(scope.path, former, number)
            if journal.kind_at(older) or journal.handled.has_exception_at(older):
                path = older
                break
        call = cls(scope, path, name if number == 1 else f"{name} #{number}", kind, narrowing)
        call.given_name = name
        scope.last_call = call
        if (was := journal.kind_at(path)) and was != kind:
            message = f"{call.name} was recorded as: {was}. In the code it is now: {kind}."
            raise call.stop(Cause.CHANGED_CALL, f"{message} Give the new call another name.")
        if scope.execution.is_resume:
            scope.reached.add(path)
        if isinstance(scope.execution, DryPass):
            scope.execution.called.add(path)
        return call

    def __str__(self) -> str:
        return paths.title(self.name, self.path, self.scope.key)

    def takes(self, arguments: Any, target: Any = None) -> None:
        self.target = target
        # A run of format 1 has no digest key, and its digests never covered these values.
        if (bound := closures.bound_to(target)) is not None and self.execution.run.digest_key:
            arguments = [arguments, bound]
        text = canonical(arguments)
        self.digest, self.arguments = digest_text(text), without_marked(arguments, text)
        if self.execution.interceptor:
            self.execution.interceptor.takes(self)

    def means(self, digest: str, *, amounts: bool = True) -> bool:
        """Whether that is the digest of these arguments, however they were spelt."""
        if digest == self.digest:
            return True
        return digest in (self.other_digests if amounts else self._digests(amounts=False))

    @cached_property
    def other_digests(self) -> list[str]:
        return self._digests(amounts=True)

    def _digests(self, *, amounts: bool) -> list[str]:
        if self.given is None or not self.execution.run.digest_key:
            return []
        bound = closures.bound_to(self.target)
        return spellings.digests_of(self.target, self.given, bound, amounts=amounts)

    @cached_property
    def basis(self) -> str:
        return basis.current(self.scope, self.narrowing)

    @property
    def prior(self) -> Blocker | None:
        """The blocker that this very call had stopped with."""
        prior = self.scope.prior
        return prior if prior and prior.path == self.path else None

    @property
    def released_by(self) -> str:
        """The action with which a person let this call go again."""
        return self.prior.released_by if self.prior else ""

    @property
    def supplied_by(self) -> str:
        """Who put a value in this call's place. Only the blocker holds it: record it at once."""
        return (
            self.prior.detail.get("supplied_by", "")
            if self.prior and not self.execution.dry
            else ""
        )

    @property
    def supplied(self) -> str | None:
        """The JSON that they gave."""
        return unstash(self.prior.detail.get("supplied")) if self.prior else None

    def may(self, action: str) -> bool:
        return action in self.execution.run.auto

    def saved(self) -> Saved | None:
        """Its checkpoint, if that still stands. Otherwise `redo_because` says why not."""
        saved = self.execution.journal.checkpoints.get(self.path)
        if saved is None:
            return None
        if isinstance(self.execution, DryPass) and self._takes_any_record(self.execution, saved):
            return saved
        if saved.epoch < self.execution.run.input_epoch and self.hides_arguments():
            self.redo_because = "the input changed"
        elif (
            saved.basis and saved.basis != self.basis and basis.has_changed(saved.basis, self.scope)
        ):
            self.redo_because = "an assumption that it rests on changed"
        elif saved.digest != self.digest and not self.means(
            saved.digest, amounts=saved.epoch >= self.execution.run.epoch
        ):
            if saved.epoch >= self.execution.run.epoch:
                raise self.mismatch(Checkpoint, saved.pk)
            self.redo_because = "its arguments changed"
        elif self.captures_other_values(saved):
            self.redo_because = "a value that its function closes over changed"
        else:
            self.reuse(saved)
            return saved
        return None

    def _takes_any_record(self, execution: DryPass, saved: Saved) -> bool:
        """A dry pass looks for writes, and uses even an outdated step's result to reach them."""
        return (
            self.scope.finished
            or self.scope.guessing
            or (not execution.strict and saved.epoch >= execution.run.epoch)
        )

    def captures_other_values(self, saved: Saved) -> bool:
        """A digest begins with that of the variables' names. If those differ, it says nothing."""
        return self.captured != saved.captured and self.captured[:8] == saved.captured[:8]

    def hides_arguments(self) -> bool:
        """Whether it has values that no digest shows, which may come from the input."""
        return self.kind == Checkpoint.Kind.STEP and (
            closures.carries_values(self.target) or has_opaque(self.arguments)
        )

    def reuse(self, saved: Saved) -> None:
        self.execution.report.note("reused", self)
        if saved.epoch < self.execution.run.epoch:
            stale = basis.is_stale(saved.basis, self.scope)
            changes = {"epoch": self.execution.run.epoch, "stale": stale}
            self.execution.renewed.append((Checkpoint, saved.pk, changes))

    def stored_in(self, saved: Saved) -> str:
        """The result in its checkpoint. A large one is read only now."""
        return self.execution.journal.result_of(saved, self.execution.writer.unfenced)

    def value_of(self, stored: str, codec: Codec) -> Any:
        try:
            return codec.loads(stored)
        except Unstorable as error:
            message = f"The recorded result of {self.name} cannot be used, as {error}."
            raise self.stop(Cause.CHANGED_CALL, message) from None

    def mismatch(self, model: type[Any], pk: int, **detail: bool) -> ScopeSuspended:
        rows = model.objects.with_ids([pk]).values_list("arguments", flat=True)
        old, new = self.execution.writer.unfenced(rows.get), clean(self.arguments, SHOWN_ARGUMENTS)
        return self.stop(
            Cause.CHANGED_CALL,
            f"{self.name} is now called with other arguments than it was recorded with.",
            detail={
                "changes": [{"where": "arguments", "old": old, "new": new}],
                "now": self.digest,
                **detail,
            },
        )

    def columns(self) -> dict[str, Any]:
        """The columns that every kind of record has for its call."""
        return {
            "scope": self.scope.path,
            "path": self.path,
            "name": clean(self.name),
            "item_key": self.scope.key,
            "seq": self.execution.next_seq(),
            "digest": self.digest,
            "at": clock.now(),
        }

    def checkpoint(self, value: str, supplied_by: str = "") -> Row:
        columns = self.columns()
        return "checkpoint", columns | {
            "kind": self.kind,
            "arguments": clean(self.arguments, SHOWN_ARGUMENTS),
            "captured": self.captured,
            "value": value,
            "basis": self.basis,
            "epoch": self.execution.run.epoch,
            "stale": basis.is_stale(self.basis, self.scope),
            "supplied_by": supplied_by,
            "started_at": clock.at(self.started) if self.started else columns["at"],
        }

    def record(self, value: str, supplied_by: str = "") -> None:
        if self.scope.stopped:  # The function made a call of its own, and hid the refusal.
            raise self.scope.stopped
        self.execution.reached("before_checkpoint", self.path)
        row = self.checkpoint(value, supplied_by)
        if self.redo_because:
            self.execution.writer.locked(self.supersede, row)
        else:
            self.execution.writer.commit(row)
        self.recorded()

    def supersede(self, run: Run) -> None:
        """Under the lock, make way for this call's new checkpoint."""
        if self.redo_because:
            Checkpoint.objects.of(run).at_path(self.path).supersede(self.redo_because)

    def recorded(self) -> None:
        self.execution.progressed = True
        if self.redo_because:
            self.execution.report.note("redone", self, self.redo_because)
        self.execution.reached("after_checkpoint", self.path)
        self.scope.moved_on()

    def stop(
        self, cause: Cause, message: str, state: Blocker.State | None = None, **fields: Any
    ) -> ScopeSuspended:
        """Stop this call's scope; raise what it returns."""
        return self.scope.stop(self.blocker(cause, message, state, **fields))

    def blocker(
        self,
        cause: Cause,
        message: str,
        state: Blocker.State | None = None,
        *,
        subject: str = "",
        **fields: Any,
    ) -> Blocker:
        failed = cause in causes.FAILURES and self.scope.parent is not None
        return Blocker(
            ledger_id=self.execution.run.ledger_id,
            scope=self.scope.path,
            item_key=self.scope.key,
            path=self.path,
            step=clean(self.name),
            state=state or (Blocker.State.FAILED if failed else Blocker.State.BLOCKED),
            cause=cause,
            subject=clean(subject or self.given_name, 200),
            message=clean(message),
            since=clock.now(),
            **fields,
        )
