"""Work that does not start: runs that no worker takes, and schedules that do not fire."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, Min, OuterRef, Q, QuerySet, Subquery

from ledger.common import clock
from ledger.common.text import counted
from runs.models import Firing, Run, Schedule
from runs.models.states import State
from runs.schedules.overlap import run_in_the_way
from runs.system.coverage import Coverage

SHOWN = 20


@dataclass(frozen=True)
class Holdup:
    headline: str
    why: str
    since: datetime
    workflow: str
    schedule: Schedule | None = None
    behind: Run | None = None


def holdups(runs: QuerySet[Run], schedules: QuerySet[Schedule], fleet: Coverage) -> list[Holdup]:
    """The oldest first."""
    found = _of_runs(runs, fleet) + _of_schedules(schedules, fleet)
    return sorted(found, key=lambda each: each.since)


def _of_runs(runs: QuerySet[Run], fleet: Coverage) -> list[Holdup]:
    queued = runs.filter(state=State.QUEUED).values_list("workflow")
    return [
        Holdup(f"{counted(count, 'run')} of {workflow} cannot start", why, since, workflow)
        for workflow, count, since in queued.annotate(Count("pk"), Min("changed_at")).order_by()
        if (why := fleet.gap(workflow))
    ]


def _of_schedules(schedules: QuerySet[Schedule], fleet: Coverage) -> list[Holdup]:
    last = Firing.objects.filter(schedule=OuterRef("pk")).order_by("-due_at")
    active = (
        schedules.exclude(next_at=None)
        .defer("input")
        .annotate(
            error=Subquery(last.values("error")[:1]), fired_at=Subquery(last.values("due_at")[:1])
        )
    )
    now = clock.now()
    found: list[Holdup] = []
    for each in active.filter(Q(next_at__lte=now) | Q(error__gt="")).order_by("next_at")[:SHOWN]:
        due = each.next_at if each.next_at and each.next_at <= now else None
        name, about = f"The schedule {each}", (each.workflow, each)
        if due and (why := fleet.gap(each.workflow)):
            found.append(Holdup(f"{name} cannot fire", why, due, *about))
        elif due and (run := run_in_the_way(each)):
            why = "It fires once that run has ended."
            found.append(Holdup(f"{name} waits for its last run", why, due, *about, run))
        elif each.error:
            found.append(Holdup(f"{name} did not start its run", each.error, each.fired_at, *about))
    return found
