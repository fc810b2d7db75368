"""Adds, changes, pauses and removes schedules. A `user` of None is the host's own shell."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, fields
from datetime import datetime
from itertools import islice
from typing import Any
from uuid import UUID

from django.db import IntegrityError

from approvals import roles
from approvals.models import Role
from ledger import admin_events, transactions
from ledger.common import clock
from ledger.common.text import clean, secret_in
from ledger.errors import Invalid, NotFound, Refused
from runs import starting
from runs.models import Schedule
from runs.registry import catalog, inputs
from runs.schedules.scheduler import arguments
from runs.schedules.timetable import Timetable

MAX_NAME = 100
_LABELS = {
    "name": "its name",
    "workflow": "its workflow",
    "cron": "its cron expression",
    "zone": "its time zone",
    "input": "its input",
    "goal": "its goal",
    "auto": "what the engine may do unasked",
    "catch_up": "its rule for missed times",
    "overlap": "overlapping",
}


@dataclass(frozen=True)
class Plan:
    name: str
    workflow: str
    cron: str
    zone: str = "UTC"
    input: str = "{}"
    goal: str = ""
    auto: Iterable[str] | str = "all"
    catch_up: str = Schedule.CatchUp.LATEST
    overlap: bool = False


class Outdated(Refused):
    """The schedule has changed since the person saw it."""

    def __init__(self, schedule: Schedule, seen: str) -> None:
        terms, then = _planned(schedule), seen.split(".")
        changed = [name for name, mark in _marks(schedule).items() if mark not in then]
        now = "; ".join(f"{_LABELS[name]} is now {_in_words(terms[name])}" for name in changed)
        by = schedule.run_as.get_username() if schedule.run_as else "A command"
        super().__init__(f"{by} has changed the schedule since you opened this form: {now}.")
        self.version = version_of(schedule)


def version_of(schedule: Schedule) -> str:
    """Stands for its terms, one by one, so that a refusal can name those that changed."""
    return ".".join(_marks(schedule).values())


def add(plan: Plan, user: Any, *, exist_ok: bool = False) -> Schedule:
    """With `exist_ok`, a schedule that this user has saved with just these terms is returned."""
    schedule = Schedule()
    _apply(plan, schedule, user)
    try:
        _save(schedule, user, {})
    except Refused:
        twin = Schedule.objects.filter(name=schedule.name).first()
        if exist_ok and twin and _terms(twin) == _terms(schedule):
            return twin
        raise
    return schedule


def change(schedule_id: UUID, plan: Plan, user: Any, *, seen: str = "") -> Schedule:
    """Its runs then start as whoever changed it: no edit runs in another's name.

    With `seen`, a `version_of` it, the change is refused if it would overwrite a later one.
    """
    with _locked(schedule_id, user) as schedule:
        if plan.workflow != schedule.workflow and _renamed(schedule.workflow) != plan.workflow:
            raise Invalid(f"{schedule} starts {schedule.workflow}. Add a schedule for another.")
        stored = copy(schedule)
        _apply(plan, schedule, user)
        if seen and version_of(stored) not in (seen, version_of(schedule)):
            raise Outdated(stored, seen)
        _save(schedule, user, _terms(stored))
        return schedule


def pause(schedule_id: UUID, user: Any) -> None:
    with _locked(schedule_id, user) as schedule:
        if schedule.next_at:
            schedule.next_at = None
            schedule.save()
            _record(schedule, user, "Paused")


def resume(schedule_id: UUID, user: Any) -> None:
    """Times that passed during the pause are not made up for."""
    with _locked(schedule_id, user) as schedule:
        if not schedule.next_at:
            schedule.next_at = Timetable(schedule.cron, schedule.zone).next_after(clock.now())
            schedule.save()
            _record(schedule, user, "Resumed")


def remove(schedule_id: UUID, user: Any) -> None:
    with _locked(schedule_id, user) as schedule:
        terms = _terms(schedule)
        schedule.delete()
        _record(schedule, user, "Removed", before=terms)


def named(name: str) -> Schedule:
    if schedule := Schedule.objects.filter(name=clean(name)).first():
        return schedule
    raise NotFound(f"There is no schedule named {name[:MAX_NAME]!r}.")


def upcoming(schedule: Schedule, count: int) -> list[datetime]:
    if schedule.next_at is None:
        return []
    later = Timetable(schedule.cron, schedule.zone).after(max(schedule.next_at, clock.now()))
    return [schedule.next_at, *islice(later, count - 1)]


def _renamed(workflow: str) -> str:
    try:
        return catalog.find(workflow).name
    except NotFound:
        return workflow


def _apply(plan: Plan, schedule: Schedule, user: Any) -> None:
    clock.sync()
    workflow, now, name = catalog.find(plan.workflow), clock.now(), plan.name.strip()
    _require(user, workflow.name)
    if not (name and name.isprintable() and name == clean(name, MAX_NAME)):
        raise Invalid(f"A schedule's name is one line of 1 to {MAX_NAME} characters.")
    if plan.catch_up not in Schedule.CatchUp.values:
        raise Invalid(f"The catch-up rule is one of {', '.join(Schedule.CatchUp.values)}.")
    table = Timetable.checked(plan.cron, plan.zone, now)
    inputs.store(workflow, arguments(workflow, plan.input, now))
    if marked := inputs.marked_names(workflow, inputs.parse_json(plan.input, "The input")):
        raise Invalid(
            f"A schedule keeps and shows its input as typed, so it cannot give {min(marked)}, "
            "which is marked. Use a credential, or read it in a step."
        )
    if credential := secret_in(plan.input):
        raise Invalid(f"The input may not hold the credential {credential}.")
    retimed = table != Timetable(schedule.cron, schedule.zone)
    if schedule._state.adding or (retimed and schedule.next_at):
        schedule.next_at = table.next_after(now)
    schedule.name, schedule.workflow, schedule.run_as = name, workflow.name, user
    schedule.cron, schedule.zone, schedule.catch_up = table.cron, table.zone, plan.catch_up
    schedule.overlap = plan.overlap
    schedule.input = clean(plan.input, inputs.MAX_INPUT_BYTES)
    schedule.goal, schedule.auto = clean(plan.goal, 1000), starting.auto_actions(plan.auto)


def _save(schedule: Schedule, user: Any, before: dict[str, Any]) -> None:
    try:
        with transactions.atomic():
            schedule.save()
            if (after := _terms(schedule)) != before:
                _record(
                    schedule, user, "Changed" if before else "Added", before=before, after=after
                )
    except IntegrityError:
        raise Refused(f"A schedule named {schedule.name!r} exists already.") from None


def _planned(schedule: Schedule) -> dict[str, Any]:
    return {field.name: getattr(schedule, field.name) for field in fields(Plan)}


def _terms(schedule: Schedule) -> dict[str, Any]:
    run_as = schedule.run_as.get_username() if schedule.run_as else None
    return _planned(schedule) | {"run_as": run_as}


def _marks(schedule: Schedule) -> dict[str, str]:
    return {
        name: hashlib.sha256(json.dumps([name, value]).encode()).hexdigest()[:12]
        for name, value in _planned(schedule).items()
    }


def _in_words(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    text = ", ".join(value) if isinstance(value, list) else value
    return f"“{clean(text, 200)}”" if text else "empty"


def _record(schedule: Schedule, user: Any, verb: str, **terms: dict[str, Any]) -> None:
    before, after = terms.get("before", {}), terms.get("after", {})
    changed = ", ".join(name for name in before if after and before[name] != after[name])
    admin_events.record(
        admin_events.Kind.SCHEDULE,
        f"{verb} the schedule {schedule}{f': {changed}' if changed else ''}.",
        actor=user,
        subject=schedule.name,
        workflow=schedule.workflow,
        data=terms,
    )


def _require(user: Any, workflow: str) -> None:
    if user is not None:
        roles.require(user, Role.OPERATOR, workflow, "manage this schedule")


@contextmanager
def _locked(schedule_id: UUID, user: Any) -> Iterator[Schedule]:
    clock.sync()
    with transactions.atomic():
        schedule = Schedule.objects.select_for_update().filter(pk=schedule_id).first()
        if schedule is None:
            raise NotFound("That schedule has been removed.")
        _require(user, schedule.workflow)
        yield schedule
