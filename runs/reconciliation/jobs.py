"""Works through reconciliations, a few writes at a time, in a worker or in the command.

Findings commit together with the position, and only if that has not moved. So a process that dies
or freezes costs some lookups again, and no write is counted twice.
"""

import time
from collections.abc import Iterator
from contextlib import closing, suppress
from uuid import UUID

from django.db.models import F, QuerySet

from ledger import transactions
from ledger.common import clock
from ledger.errors import Refused
from runs.models import Reconciliation
from runs.models.reconciliation import DIFFERENCES
from runs.reconciliation import differences, service
from runs.reconciliation.checking import Checker
from runs.registry import catalog, serving
from runs.system.background import Background
from runs.system.process import Process

AT_ONCE = 250
TURN_SECONDS = 2.0
LEASE_SECONDS = 120


def due() -> QuerySet[Reconciliation]:
    return Reconciliation.objects.filter(due_at__lte=clock.now())


def next_for_this_worker() -> Reconciliation | None:
    """Another may have code that this one lacks, or be the only one that reaches the receiver."""
    jobs = due().order_by("due_at")
    return next((job for job in jobs if serving.is_best_placed_for(job.workflows)), None)


def under_way() -> QuerySet[Reconciliation]:
    return Reconciliation.objects.filter(due_at__isnull=False)


def claim(job: Reconciliation) -> bool:
    return bool(due().filter(pk=job.pk).update(due_at=clock.after(LEASE_SECONDS)))


def advance(job: Reconciliation, checker: Checker, *, keep: bool = False) -> None:
    """One turn at a job that the caller has claimed. With `keep`, it stays claimed."""
    rest = service.writes_of(job).filter(pk__gt=job.position, pk__lte=job.last)
    writes = list(rest.order_by("pk")[:AT_ONCE])
    checks = checker.check(writes, TURN_SECONDS)
    next_turn = max(checker.wait_until, clock.seconds()) + (LEASE_SECONDS if keep else 0)
    ending = {"ended_at": clock.now(), "due_at": None, "total": F("asked")}
    moved = {
        "position": checks[-1].write.pk if checks else job.position,
        "asked": F("asked") + len(checks),
        "agreed": F("agreed") + sum(check.verdict is None for check in checks),
        "differed": F("differed") + sum(check.verdict in DIFFERENCES for check in checks),
        "due_at": clock.at(next_turn),
    }
    with transactions.atomic():
        ours = Reconciliation.objects.filter(pk=job.pk, position=job.position, ended_at=None)
        if ours.update(**moved if writes else ending):
            differences.record(job, checks)


def work_off() -> None:
    """Until none is due. They take turns, so that a short one never waits for a long one's end."""
    with suppress(Refused):  # Its writes are then reported as code that is not loaded.
        catalog.load()
    checkers: dict[UUID, Checker] = {}
    try:
        while not Process.stopping and (job := next_for_this_worker()):
            if claim(job):
                advance(job, checkers.setdefault(job.pk, Checker()))
    finally:
        for checker in checkers.values():
            checker.close()


background = Background("reconciliation", lambda: next_for_this_worker() is not None, work_off)


def follow(job: Reconciliation) -> Iterator[Reconciliation]:
    """Do one in this process, or watch the worker that was quicker. Yields it after each turn."""
    with closing(Checker()) as checker:
        is_ours = False
        while job.ended_at is None:
            if is_ours := is_ours or claim(job):
                job.refresh_from_db()
                advance(job, checker, keep=True)
            job.refresh_from_db()
            yield job
            time.sleep(max(checker.wait_until - clock.seconds(), 0) if is_ours else 0.5)
