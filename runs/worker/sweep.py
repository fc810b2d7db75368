"""Finds what is due. Every worker sweeps, so there is no scheduler to lose."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from django.db import Error, connection, transaction
from django.db.models import OuterRef, Q, QuerySet, Subquery

from approvals.models import Approval, ApprovalQuerySet
from ledger import audit
from ledger.common import clock
from ledger.models import Blocker, Effect
from ledger.models.blocker import BlockerQuerySet
from runs.authoring import credentials
from runs.bulk import queue
from runs.engine import lease
from runs.engine.calls import children
from runs.engine.calls.effect import throttle
from runs.lifecycle import admission, status
from runs.lifecycle.locking import for_update
from runs.maintenance import retention, shared_writes
from runs.metrics import write_counts
from runs.models import Run, Schedule, Throttle, Worker
from runs.models.causes import Cause
from runs.models.states import MOVING, State
from runs.notices import delivery
from runs.reconciliation import jobs as reconciliations
from runs.recovery import decisions
from runs.registry import serving
from runs.schedules import scheduler
from runs.search import run_text
from runs.system import liveness
from runs.worker import auto_resume, background_lookups, fleet, lost_senders
from runs.worker.probes import Probe, Rows

log = logging.getLogger(__name__)

AT_ONCE = 200


@dataclass
class PeriodicJob:
    do: Callable[[], None]
    every: float
    probe: Probe | None = None
    next_at: float = 0.0


JOBS: list[PeriodicJob] = []


def periodic(
    every: float = 0.0, *, if_any: Rows | None = None
) -> Callable[[Callable[[], None]], Callable[[], None]]:
    """Have every worker do this every so many seconds or, by default, whenever a run is due.

    It must be quick, and safe to do twice. It is left out while `if_any` finds no row.
    """

    def register(do: Callable[[], None]) -> Callable[[], None]:
        JOBS.append(PeriodicJob(do, every, Probe(if_any) if if_any else None))
        return do

    return register


def sweep(*, everything: bool = False) -> bool:
    """Do the jobs whose time has come. Returns whether a run or a lookup was due."""
    clock.sync()
    due = everything or anything_due()
    for each in JOBS:
        if everything or (time.monotonic() >= each.next_at if each.every else due):
            each.next_at = time.monotonic() + each.every
            try:
                if each.probe is None or each.probe.finds_any():
                    each.do()
            except Error:
                raise
            except Exception:  # one job's fault must not stop the timers of every run
                if everything:
                    raise
                log.exception("The sweep could not %s.", each.do.__name__)
                connection.close()
    return due


def for_each_locked(runs: QuerySet[Run], change: Callable[[Run], object]) -> None:
    """Change each run under its lock, if it still is one of them and nobody else has it."""
    for run_id in list(runs.values_list("pk", flat=True)[:AT_ONCE]):
        with transaction.atomic():
            run = for_update(skip_locked=True).filter(pk=run_id).first()
            if run and runs.filter(pk=run_id).exists():
                change(run)


def anything_due() -> bool:
    """One cheap look, which spares an idle worker the queries of most rounds."""
    run, effect = Run._meta.db_table, Effect._meta.db_table
    now = connection.ops.adapt_datetimefield_value(clock.now())
    names = serving.workflows() or [""]
    ours = f"rolling_back OR workflow IN ({', '.join(['%s'] * len(names))})"
    with connection.cursor() as cursor:
        cursor.execute(
            f"SELECT EXISTS (SELECT 1 FROM {run} WHERE state = 'queued' AND ({ours})) "  # noqa: S608
            f"OR (SELECT min(due_at) FROM {run} WHERE due_at IS NOT NULL) <= %s "
            f"OR (SELECT min(lookup_due_at) FROM {effect} WHERE lookup_due_at IS NOT NULL) <= %s",
            [*names, now, now],
        )
        return bool(cursor.fetchone()[0])


def is_idle() -> bool:
    """Runs that this worker does not take are none of its business."""
    moving = Q(state__in=MOVING) | Q(due_at__lte=clock.now())
    due = (moving & serving.runs()) | Q(tell_parent=True)
    return not (
        Run.objects.filter(due).exists()
        or background_lookups.due().exists()
        or queue.due().exists()
        or reconciliations.under_way().exists()
    )


def _lapsed(now: datetime) -> QuerySet[Run]:
    dead = Worker.objects.filter(dead_at__isnull=False).values("name")
    return Run.objects.filter(Q(lease_until__lt=now) | Q(worker__in=dead), state=State.RUNNING)


periodic(every=0.5)(liveness.notice_deaths)


@periodic(every=0.5, if_any=_lapsed)
def take_back_lapsed_leases() -> None:
    def take_back(run: Run) -> None:
        if lease.lapsed_for_want_of_room(run):
            lease.excuse(run)
            return
        if run.current_call.get("hung"):
            why = f"{run.current_call['name']} ran past its time limit."
        else:
            why = f"The worker {run.worker} {'stopped answering' if run.stalled else 'died'}."
        lease.interrupt(run, why)

    for_each_locked(_lapsed(clock.now()), take_back)


periodic(every=2)(fleet.survey)
periodic(every=2)(lost_senders.look_again)


@periodic(every=1, if_any=lambda now: Schedule.objects.filter(next_at__lte=now))
def fire_schedules() -> None:
    scheduler.fire_due()


@periodic(every=1)
def send_notices() -> None:
    delivery.dispatch()


@periodic(every=600)
def forget_old_notices() -> None:
    delivery.tidy()


@periodic(if_any=lambda now: Run.objects.filter(due_at__lte=now).order_by("due_at"))
def queue_due_runs() -> None:
    due = Run.objects.filter(due_at__lte=clock.now()).order_by("due_at")
    for_each_locked(due, lambda run: status.recompute(run, audit.ENGINE, "Its time has come."))


def _expired(now: datetime) -> ApprovalQuerySet:
    return Approval.objects.live().filter(expires_at__lte=now)


@periodic(every=1, if_any=_expired)
def expire_approvals() -> None:
    def expire(run: Run) -> None:
        for approval in lapsed.of(run):
            decisions.expire(run, approval)

    lapsed = _expired(clock.now())
    for_each_locked(Run.objects.filter(ledger__in=lapsed.values("ledger")), expire)


def _overdue(now: datetime) -> QuerySet[Run]:
    return Run.objects.filter(deadline__lte=now, ended_at=None, rolling_back=False)


@periodic(every=1, if_any=_overdue)
def end_overdue_runs() -> None:
    """A running run is left to its worker, which stops at the next checkpoint."""
    overdue = _overdue(clock.now()).filter(unwinding=False, cancel_note="")
    for_each_locked(overdue.exclude(state=State.RUNNING), admission.end_overdue)


@periodic(every=2, if_any=lambda _: admission.first_in_line())
def call_up_runs_whose_turn_has_come() -> None:
    for_each_locked(admission.first_in_line(), admission.call_up)


@periodic(every=1, if_any=lambda _: Throttle.objects.filter(interval__gt=0))
def call_up_runs_whose_rate_allows() -> None:
    """A rate was raised, or runs that were ahead have ended."""

    def call_up(run: Run) -> None:
        if early.of(run).update(wake_at=clock.now()):
            status.recompute(run, audit.ENGINE, "Its turn has come.")

    early = throttle.early_turns(within=2)
    in_line_since = Subquery(early.filter(ledger=OuterRef("ledger")).values("since")[:1])
    runs = Run.objects.filter(ledger__in=early.values("ledger")).order_by(in_line_since)
    for_each_locked(runs, call_up)


periodic(every=0.5, if_any=lambda _: queue.unfinished())(queue.work_in_background)
periodic(every=1, if_any=lambda _: reconciliations.under_way())(
    reconciliations.background.start_if_due
)
periodic(every=300)(write_counts.background.start_if_due)
periodic(every=600)(queue.forget_old_previews)
periodic(every=2)(run_text.catch_up)
periodic(every=3600)(run_text.tidy)
periodic(every=3600)(retention.prune_in_background)


def _with_news() -> QuerySet[Run]:
    # In the order of its index, or a table without fresh statistics is read whole.
    return Run.objects.filter(tell_parent=True).order_by("parent_id")


@periodic(every=1, if_any=lambda _: _with_news())
def tell_parents() -> None:
    for child in _with_news()[:AT_ONCE]:
        children.tell_parent(child)


@periodic(every=2)
def look_for_stops_to_mend() -> None:
    auto_resume.look_for_stops(liveness.worker_name())


@periodic(every=0.5, if_any=lambda _: Blocker.objects.caused_by(Cause.NAME_HELD))
def wake_runs_that_wait_for_a_name() -> None:
    for name in shared_writes.settled_names():
        for_each_locked(shared_writes.runs_waiting_for(name), partial(shared_writes.go_on, name))


@periodic(every=5)
def let_held_undos_go() -> None:
    for_each_locked(shared_writes.runs_free_to_undo(), shared_writes.go_on_undoing)


@periodic(every=1, if_any=lambda _: shared_writes.runs_to_tell())
def tell_runs_of_undone_writes() -> None:
    for_each_locked(shared_writes.runs_to_tell(), shared_writes.tell_of_undo)


@periodic(every=2)
def resume_on_renewed_credentials() -> None:
    blocked = Blocker.objects.caused_by(Cause.CREDENTIAL).in_state(Blocker.State.BLOCKED)
    for name, detail in blocked.values_list("subject", "detail").distinct():
        if detail["resumes_itself"] and credentials.fingerprint(name) not in (
            "",
            detail["unusable"],
        ):
            freed = blocked.filter(subject=name, detail=detail)
            runs = Run.objects.filter(ledger__in=freed.values("ledger"))
            for_each_locked(runs, partial(_renewed, freed, name))


def _renewed(freed: BlockerQuerySet, name: str, run: Run) -> None:
    freed.of(run).release(dormant=False)
    # If other failures tripped it, the next pass trips it again before any new item is tried.
    Blocker.objects.of(run).stuck().caused_by(Cause.BREAKER).filter(request=None).release()
    run.disturbed = True
    status.wake(run, audit.ENGINE, f"The credential {name} was renewed.")
