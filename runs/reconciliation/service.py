"""Starts, stops and finds reconciliations, and says which writes one covers."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Count, Exists, Max, Min, OuterRef, Q

from approvals import roles
from approvals.models import Role
from ledger import admin_events, audit, transactions
from ledger.common import clock
from ledger.common.text import clean, counted
from ledger.errors import Invalid, NotAllowed, NotFound, Refused
from ledger.models import Effect
from ledger.models.effect import EffectQuerySet
from runs.authoring.identity import is_from_factory
from runs.lifecycle import family
from runs.models import Reconciliation, Run

Grants = set[tuple[str, str]]


def of_run(run: Run, user: Any = None) -> Reconciliation:
    """Its own writes, and those of the child runs whose workflows the user operates."""
    if user is not None:
        roles.require(user, Role.OPERATOR, run.workflow, "reconcile this run")
    latest = run
    while restart := latest.restarts.first():  # Not its later turns, which have other children.
        latest = restart
    ledgers = {run.ledger_id, latest.ledger_id, *family.ledgers_below(latest)}
    return _start(Reconciliation(run=run, ledgers=sorted(ledgers)), user)


def of_effect(
    label: str, since: datetime | None, until: datetime | None = None, user: Any = None
) -> Reconciliation:
    """The writes that last changed in this span. An empty label stands for every effect."""
    if since is None:
        raise Invalid("Say since when: a date, a time, or an age such as 24h.")
    if until is not None and until < since:
        raise Invalid("The span of time ends before it begins.")
    job = Reconciliation(label=clean(label, 300), since=since, until=until or clock.now())
    if label and (known := Effect.objects.labelled(job.label).only("source").last()):
        job.source = "" if is_from_factory(known.source) else known.source
    return _start(job, user)


def _start(job: Reconciliation, user: Any) -> Reconciliation:
    runs = (
        Run.objects.all() if user is None else roles.limit(Run.objects.all(), user, Role.OPERATOR)
    )
    found = runs.filter(ledger__in=_chosen(job).values("ledger"))
    job.workflows = sorted(found.values_list("workflow", flat=True).distinct())
    span = writes_of(job).aggregate(total=Count("*"), first=Min("pk"), last=Max("pk"))
    if not span["total"]:
        raise Refused(
            "This run has no write of its own to check. One that was undone, or that another run "
            "had already made, does not count."
            if job.run
            else f"There is no write{f' of “{job.label}”' if job.label else ''} in that time. "
            "An effect goes by its label, as the ledger shows it."
        )
    if job.run:
        job.workflows = sorted({*job.workflows, job.run.workflow})
        job.ledgers = list(runs.filter(ledger__in=job.ledgers).values_list("ledger", flat=True))
    job.total, job.position, job.last = span["total"], span["first"] - 1, span["last"]
    job.requested_by = admin_events.SYSTEM if user is None else audit.name_of(user)
    job.created_at = job.due_at = clock.now()
    with transactions.atomic():
        job.save(force_insert=True)
        _record(job, user, f"Began to reconcile {counted(job.total, 'write')}.")
    return job


def _record(job: Reconciliation, user: Any, message: str) -> None:
    admin_events.record(
        admin_events.Kind.UPKEEP,
        message,
        actor=user,
        subject=f"run {job.run_id}" if job.run_id else job.label,
        workflow=job.workflows[0] if len(job.workflows) == 1 else "",
        data={"reconciliation": str(job.pk)},
    )


def _chosen(job: Reconciliation) -> EffectQuerySet:
    # A receiver may keep a write that was undone, as a charge stays beside its refund.
    # A transaction has no receiver: it commits together with its record.
    rows = Effect.objects.not_undone().exclude(attempts__contains='"transaction":true')
    if job.ledgers:
        return rows.of_any(job.ledgers)
    rows = rows.filter(at__gte=job.since, at__lte=job.until)
    relabelled = Q(source=job.source) if job.source else Q()
    return rows.filter(Q(label=job.label) | relabelled) if job.label else rows


def writes_of(job: Reconciliation) -> EffectQuerySet:
    """A restart copies its run's writes, and only the last copy is kept up to date."""
    permitted = Run.objects.filter(ledger=OuterRef("ledger"), workflow__in=job.workflows)
    copies = Effect.objects.with_key(OuterRef("key")).filter(pk__gt=OuterRef("pk"), inherited=True)
    return _chosen(job).filter(Exists(permitted), ~Exists(copies))


def stop(job: Reconciliation, user: Any = None) -> None:
    """What it has found stays."""
    if user is not None and not may(job, roles.grants_of(user), Role.OPERATOR):
        raise NotAllowed(
            f"{user} may not stop this: that takes the operator role for each of its workflows."
        )
    who = admin_events.SYSTEM if user is None else audit.name_of(user)
    with transactions.atomic():
        going = Reconciliation.objects.filter(pk=job.pk, ended_at=None)
        if not going.update(ended_at=clock.now(), due_at=None, stopped_by=who):
            raise Refused("It has ended already.")
        _record(job, user, "Stopped a reconciliation.")


def may(job: Reconciliation, grants: Grants, role: str = Role.VIEWER) -> bool:
    """Its totals span its workflows, so it takes the role for them all."""
    return all(roles.covers(grants, role, workflow) for workflow in job.workflows)


def visible(grants: Grants) -> Iterator[Reconciliation]:
    """The newest first."""
    jobs = Reconciliation.objects.select_related("run").defer("run__input", "run__result")
    return (job for job in jobs.order_by("-created_at").iterator(100) if may(job, grants))


def find(pk: UUID, grants: Grants) -> Reconciliation:
    job = Reconciliation.objects.filter(pk=pk).first()
    if job is None or not may(job, grants):
        raise NotFound("There is no such reconciliation among those that you may see.")
    return job
