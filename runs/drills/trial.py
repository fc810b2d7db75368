"""One run of the workflow, with at most one fault, driven until it ends or needs a person."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from approvals.models import Approval
from ledger.common import clock
from ledger.errors import Invalid
from ledger.models import Blocker, Effect
from runs import starting, testing
from runs.drills import receiver_view, scratch
from runs.drills.faults import Fault
from runs.drills.io_hooks import listening
from runs.drills.people import People
from runs.drills.setup import Setup
from runs.drills.trace import Record, Trace
from runs.engine import failures
from runs.engine.invocation import completed
from runs.engine.passes import Pass
from runs.lifecycle import turns
from runs.lifecycle.signals import send_signal
from runs.models import Run, Worker
from runs.models.causes import Cause
from runs.models.states import State
from runs.recovery import decisions
from runs.serialization.plain import plain
from runs.system import liveness
from runs.worker import sweep
from runs.worker.loop import advance_one

MAX_WAITS = 2000
MAX_TURNS = 3
MAX_APPROVALS_OF_ONE_CALL = 3
_USER_CODE_SECONDS = 600


class Trial:
    def __init__(self, setup: Setup, people: People, fault: Fault | None = None) -> None:
        self.setup, self.people, self.fault = setup, people, fault
        self.trace = Trace(fault, sandbox=setup.sandbox)
        self.stops: dict[tuple[str, str], Blocker] = {}
        """Where it stands in the end, by cause and shape."""
        self.records_at: dict[tuple[str, str], Record | None] = {}
        self.measures: dict[str, Any] = {}
        self.endless = False
        self.continues = False
        """It, or a child, was left after `MAX_TURNS`."""
        self._left: set[Any] = set()
        self._undecided: set[Any] = set()

    def play(self, worth_waiting: Callable[[str], bool] = bool, *, beside: bool = False) -> "Trial":
        """`beside` keeps the ended runs of the trial before."""
        if not beside:
            scratch.forget_runs()
        fresh = _users("reset function", self.setup.reset)
        given = {**self.setup.given, **(fresh if isinstance(fresh, Mapping) else {})}
        before = plain(_users("observer", self.setup.observer))
        self.run = starting.start(self.setup.workflow, given)
        with clock.kept(), self._intercepted():
            self.endless = not self._drive(worth_waiting)
            self.run = turns.current(Run.objects.get(pk=self.run.pk))
            self.overdue = self.run.is_overdue
        on_others = [Cause.CHILD, Cause.PARENT, *([Cause.TURN] if self._left else [])]
        for run in Run.objects.filter(ended_at=None):
            for blocker in Blocker.objects.of(run).exclude(cause__in=on_others):
                stop = blocker.cause, self.trace.shape(run, blocker.path)
                self.stops[stop] = blocker
                self.records_at[stop] = self.trace.records.get((run.pk, blocker.path))
        if self.trace.true_result and (victim := self.trace.victim):
            # Its undo needs what the receiver really answered.
            write = Effect.objects.of(victim.call.execution.run)
            write.at_path(victim.call.path).update(result=self.trace.true_result)
        if self.setup.observer:
            after = plain(_users("observer", self.setup.observer))
            self.measures = receiver_view.added(before, after).measures()
        return self

    @property
    def course(self) -> Any:
        """Equal for two runs that made the same calls and ended in the same way."""
        reached = {point: len(calls) for point, calls in self.trace.points.items()}
        return reached, set(self.stops), self.closed

    @property
    def closed(self) -> bool:
        return bool(self.run.state == State.FAILED_CLOSED)

    @property
    def writes(self) -> list[Record]:
        return [record for record in self.trace.records.values() if record.landed]

    @contextmanager
    def _intercepted(self) -> Iterator[None]:
        Pass.interceptor = self.trace
        Pass.watchers.append(self.trace.watch)
        try:
            with listening(self.trace.whose):
                yield
        finally:
            Pass.watchers.remove(self.trace.watch)
            Pass.interceptor = None

    def _drive(self, worth_waiting: Callable[[str], bool]) -> bool:
        """Whether it came to rest. A sweep costs as much as a short pass, so it comes last."""
        for _ in range(MAX_WAITS):
            while advance_one() and not self.trace.crashed:
                if not self._leave_endless_runs():
                    return True
            if self.trace.crashed:
                self._replace_worker()
            sweep.sweep(everything=True)
            if Run.objects.filter(state=State.QUEUED).exists():
                continue
            if not (self._decide() or self._supply() or self._skip_time(worth_waiting)):
                return True
        return False

    def _leave_endless_runs(self) -> bool:
        """Whether there is more to drive. A child past `MAX_TURNS` is paused, and the rest goes on.

        Ending the trial there would catch its siblings halfway, at a timer or a write in doubt.
        """
        open_runs = list(Run.objects.filter(ended_at=None).values_list("pk", "turn", "parent"))
        for pk, turn, parent in open_runs:
            if turn > MAX_TURNS and pk not in self._left:
                self.continues = True
                if parent is None:
                    return False
                self._left.add(pk)
                self.people.act(Run.objects.get(pk=pk), "pause")
        return bool(open_runs)

    def _replace_worker(self) -> None:
        assert self.fault is not None
        name, self.trace.crashed = liveness.worker_name(), None
        liveness.forget()
        Worker.objects.filter(name=name).update(dead_at=clock.now())
        if self.fault.how == "cancelled":
            for run in Run.objects.filter(parent=None, ended_at=None):
                self.people.act(run, "cancel")
        if self.fault.how == "slow resume":
            time.sleep(1)  # The workflow's own code reads a clock that no drill can move.
        if self.fault.how == "drift" and self.trace.victim:
            clock.move(self.fault.after)

    def _decide(self) -> bool:
        pending = Approval.objects.pending()
        decided = False
        for approval in pending.exclude(pk__in=self._undecided).order_by("requested_at"):
            same_call = Approval.objects.of(approval).at_path(approval.path)
            run = Run.objects.get(ledger=approval.ledger_id)
            how = self.trace.strikes("approval", run, approval.path)
            left = (approval.expires_at - clock.now()).total_seconds()
            if how:
                # Others of a batch were asked for earlier. They must not lapse in its place.
                for other in pending.exclude(pk=approval.pk):
                    decisions.approve(other.pk, self.people.reviewer)
                testing.work()
                clock.move(left + 1 if how == "expired" else max(left * 0.9 - 60, 0))
            if how == "expired" or same_call.count() > MAX_APPROVALS_OF_ONE_CALL:
                self._undecided.add(approval.pk)
            elif pending.filter(pk=approval.pk, expires_at__gt=clock.now()).exists():
                decisions.approve(approval.pk, self.people.reviewer)
            decided = True
        return decided

    def _supply(self) -> bool:
        signals, answers = self.setup.signals, self.setup.answers
        waiting = Blocker.objects.reached().unreleased()
        for blocker in waiting.caused_by(Cause.SIGNAL, Cause.QUESTION):
            run, name = Run.objects.get(ledger=blocker.ledger_id), blocker.subject
            given = [each for each in signals if each in blocker.signals]
            if blocker.cause == Cause.SIGNAL and given:
                send_signal(run.pk, given[0], signals[given[0]])
                return True
            if blocker.cause == Cause.QUESTION and name in answers:
                if blocker.detail.get("answer_refused"):
                    raise Invalid(blocker.message)
                self.people.answer(run, answers[name], blocker.step, blocker.item_key)
                return True
        return False

    def _skip_time(self, worth_waiting: Callable[[str], bool]) -> bool:
        due = Run.objects.filter(due_at__isnull=False).order_by("due_at").first()
        if not (due and due.due_at):
            return False
        lags = [until for where, until in self.trace.lagging.items() if worth_waiting(where)]
        time.sleep(max(max(lags, default=0) - time.monotonic(), 0))
        clock.move(max((due.due_at - clock.now()).total_seconds(), 0) + 0.001)
        return True


def _users(name: str, fn: Callable[[], Any] | None) -> Any:
    try:
        return completed(fn(), _USER_CODE_SECONDS) if fn else None
    except Exception as error:
        raise Invalid(f"The drill's {name} failed: {failures.describe(error)}") from error
