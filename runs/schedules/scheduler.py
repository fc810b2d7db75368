"""Starts the runs that are due. A firing, its run and the schedule's next time commit together."""

import inspect
import logging
from collections import deque
from datetime import datetime, timedelta
from itertools import islice
from typing import Any
from zoneinfo import ZoneInfo

from django.db import InterfaceError, OperationalError, transaction

from approvals import roles
from approvals.models import Role
from ledger import transactions
from ledger.common import clock
from ledger.common.text import clean
from ledger.errors import Invalid, NotFound, Refused
from runs import starting
from runs.authoring.workflows import Workflow
from runs.models import Firing, Run, Schedule
from runs.registry import catalog, inputs, serving
from runs.schedules.overlap import run_in_the_way
from runs.schedules.timetable import Timetable

log = logging.getLogger(__name__)

AT_ONCE = 25
ON_TIME = timedelta(minutes=5)
MOMENT = "scheduled_for"
"""A workflow with a parameter of this name is told which time it runs for."""


def fire_due() -> None:
    """Those whose workflow this worker takes."""
    due = Schedule.objects.filter(next_at__lte=clock.now(), workflow__in=serving.workflows())
    # First without a transaction, which on SQLite would take the write lock.
    ready = (each for each in due.defer("input").order_by("next_at") if not run_in_the_way(each))
    left = deque(each.pk for each in islice(ready, AT_ONCE))
    for _ in range(AT_ONCE):
        if not left:
            return
        with transactions.atomic():
            schedule = due.select_for_update(skip_locked=True).filter(pk=left.popleft()).first()
            if schedule and not run_in_the_way(schedule):
                _fire(schedule, clock.now())
                left.append(schedule.pk)  # It may have more times to catch up on.


def start_late(firing_id: int, user: Any) -> Run:
    """Start the run of a firing that had none. Asking again gives the same run."""
    with transactions.atomic():
        firing = Firing.objects.select_for_update().filter(pk=firing_id).first()
        if firing is None:
            raise NotFound("That schedule has been removed.")
        roles.require(user, Role.OPERATOR, firing.schedule.workflow, "start this run")
        if firing.error:
            firing.run, firing.error = _start(firing.schedule, firing.due_at, user), ""
            firing.save()
        if firing.run is None:
            raise Refused("That firing has started its run, which is no longer kept.")
        return firing.run


def arguments(workflow: Workflow[Any], given: str, moment: datetime) -> dict[str, Any]:
    values = inputs.parse_json(given, "The input")
    if not isinstance(values, dict):
        raise Invalid(f"The input of {workflow.name} must be an object of named arguments.")
    wants_moment = MOMENT in inspect.signature(workflow.fn).parameters
    return values | {MOMENT: moment} if wants_moment else values


def _fire(schedule: Schedule, now: datetime) -> None:
    assert schedule.next_at is not None
    table = Timetable(schedule.cron, schedule.zone)
    firing = Firing(schedule=schedule, due_at=schedule.next_at)
    if schedule.catch_up != Schedule.CatchUp.ALL:
        firing.due_at, firing.missed = table.latest(schedule.next_at, now)
    schedule.next_at = table.next_after(firing.due_at)
    schedule.save(update_fields=["next_at"])
    if schedule.firings.filter(due_at=firing.due_at).exists():
        return  # The clock was set back, and the schedule changed or resumed since.
    if schedule.catch_up == Schedule.CatchUp.NONE and now - firing.due_at > ON_TIME:
        firing.error = (
            "No worker took it at the time, or its last run was still open, and this schedule "
            "does not catch up."
        )
    else:
        _try_to_start(firing)
    firing.save()


def _try_to_start(firing: Firing) -> None:
    try:
        with transaction.atomic():
            firing.run = _start(firing.schedule, firing.due_at, firing.schedule.run_as)
    except (OperationalError, InterfaceError):
        raise  # Nothing is committed, so the next sweep fires it.
    except Exception as error:  # A validator of the workflow's own may raise anything.
        refused = isinstance(error, Refused)
        firing.error = clean(error if refused else f"{type(error).__name__}: {error}")
        log.warning("The schedule %s could not start its run: %s", firing.schedule, firing.error)


def _start(schedule: Schedule, moment: datetime, user: Any) -> Run:
    workflow = catalog.find(schedule.workflow)
    return starting.start(
        workflow,
        arguments(workflow, schedule.input, moment.astimezone(ZoneInfo(schedule.zone))),
        key=f"schedule:{schedule.pk}:{moment:%Y-%m-%dT%H:%MZ}",
        user=user,
        goal=schedule.goal,
        auto=schedule.auto,
    )
