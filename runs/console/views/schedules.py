"""The pages on which schedules are read and managed."""

import json
from itertools import islice
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.core.paginator import Page, Paginator
from django.db.models import OuterRef, Subquery
from django.http import HttpResponse
from django.shortcuts import redirect, render

from approvals.models import Role
from ledger.common import clock
from ledger.errors import NotFound, Refused
from runs.authoring.workflows import Workflow
from runs.console.decorators import PageRequest, page
from runs.console.forms import workflow_schema
from runs.console.forms.schedules import TimesForm
from runs.console.forms.schema import SchemaForm
from runs.console.forms.start import OptionsForm
from runs.console.presenters import values
from runs.console.redirects import say_once
from runs.models import Firing, Schedule
from runs.registry import catalog, inputs
from runs.schedules import overlap, scheduler, service
from runs.schedules.timetable import MAX_COUNTED, Timetable
from runs.serialization.plain import plain


@page()
def schedules(request: PageRequest) -> HttpResponse:
    newest = Firing.objects.filter(schedule=OuterRef("pk")).order_by("-due_at").values("pk")[:1]
    rows = request.visitor.limit(Schedule.objects.defer("input")).annotate(last=Subquery(newest))
    listed: Page[Any] = Paginator(rows.order_by("name"), 50).get_page(request.GET.get("page"))
    firings = Firing.objects.select_related("run").defer("run__input", "run__result")
    last = firings.in_bulk([each.last for each in listed if each.last])
    context = {
        "page": listed,
        "rows": [(s, Timetable(s.cron, s.zone).in_words(), last.get(s.last)) for s in listed],
        "may_add": request.visitor.may(Role.OPERATOR),
    }
    return render(request, "runsconsole/schedules/list.html", context)


@page()
def schedule(request: PageRequest, schedule_id: UUID) -> HttpResponse:
    found = find(request, schedule_id, Role.VIEWER)
    firings = found.firings.select_related("run").defer("run__input", "run__result")
    context = {
        "schedule": found,
        "words": Timetable(found.cron, found.zone).in_words(),
        "input": values.in_words(json.loads(found.input, parse_float=str), 2000),
        "upcoming": service.upcoming(found, 5),
        "page": Paginator(firings.order_by("-due_at"), 25).get_page(request.GET.get("page")),
        "may_manage": request.visitor.may(Role.OPERATOR, found.workflow),
        "waits_for": overlap.waits_for(found),
        "not_taken": request.visitor.coverage.gap(found.workflow),
        "max_counted": MAX_COUNTED,
    }
    return render(request, "runsconsole/schedules/detail.html", context)


@page(Role.OPERATOR, methods=("POST",))
def pause(request: PageRequest, schedule_id: UUID) -> HttpResponse:
    service.pause(schedule_id, request.user)
    say_once(request, "Paused the schedule. Runs that it has started go on.")
    return redirect("runsconsole:schedule", schedule_id)


@page(Role.OPERATOR, methods=("POST",))
def resume(request: PageRequest, schedule_id: UUID) -> HttpResponse:
    service.resume(schedule_id, request.user)
    say_once(request, "Resumed the schedule.")
    return redirect("runsconsole:schedule", schedule_id)


@page(Role.OPERATOR, methods=("GET", "POST"))
def remove(request: PageRequest, schedule_id: UUID) -> HttpResponse:
    found = find(request, schedule_id, Role.OPERATOR)
    if request.method != "POST":
        return render(request, "runsconsole/schedules/remove.html", {"schedule": found})
    service.remove(schedule_id, request.user)
    messages.success(request, f"Removed the schedule {found}. Its runs are kept.")
    return redirect("runsconsole:schedules")


@page(Role.OPERATOR, methods=("POST",))
def start_late(request: PageRequest, firing_id: int) -> HttpResponse:
    run = scheduler.start_late(firing_id, request.user)
    messages.success(request, f"Started the run {run}.")
    return redirect("runsconsole:run", run.pk)


def find(request: PageRequest, schedule_id: UUID, role: str) -> Schedule:
    found = Schedule.objects.filter(pk=schedule_id).first()
    if found is None:
        raise NotFound("That schedule has been removed.")
    request.visitor.require(role, found.workflow)
    return found


@page(Role.OPERATOR, methods=("GET", "POST"))
def add(request: PageRequest) -> HttpResponse:
    if name := request.GET.get("workflow"):
        return _edit(request, workflow_schema.chosen(request.visitor, name), None)
    context = {"workflows": workflow_schema.startable(request.visitor), "heading": "Add a schedule"}
    return render(request, "runsconsole/start/choose.html", context)


@page(Role.OPERATOR, methods=("GET", "POST"))
def change(request: PageRequest, schedule_id: UUID) -> HttpResponse:
    schedule = find(request, schedule_id, Role.OPERATOR)
    return _edit(request, catalog.find(schedule.workflow), schedule)


def _edit(request: PageRequest, workflow: Workflow[Any], old: Schedule | None) -> HttpResponse:
    data = request.POST if request.method == "POST" else None
    kept = inputs.parse_json(old.input, "The input") if old else {}
    schema, initial = (
        workflow_schema.schema_of(workflow, scheduler.MOMENT),
        vars(old) if old else None,
    )
    given = SchemaForm(schema, data, initial=kept, prefix="input")
    times, options = TimesForm(data, initial=initial), OptionsForm(data, initial=initial)
    seen = data.get("seen", "") if data is not None else service.version_of(old) if old else ""
    refusal, outdated = "", False
    if data is not None and all(form.is_valid() for form in (times, given, options)):
        # What a workflow takes as **kwargs has no field, and must not be lost.
        open_ended = schema.get("additionalProperties")
        others = {name: v for name, v in kept.items() if open_ended and name not in given.fields}
        text = json.dumps(plain(others | given.json()), ensure_ascii=False)
        plan = service.Plan(
            workflow=workflow.name, input=text, **times.cleaned_data, **options.cleaned_data
        )
        try:
            if "preview" not in data:
                return _save(request, plan, old, seen)
        except service.Outdated as error:
            refusal, outdated, seen = str(error), True, error.version
        except Refused as error:
            refusal = "Correct the marked fields." if given.show_at_fields(error) else str(error)
    elif data is not None:
        refusal = "Correct the marked fields."
    context = {
        "workflow": workflow.name,
        "schedule": old,
        "times": times,
        "given": given,
        "options": options,
        "refusal": refusal,
        "outdated": outdated,
        "seen": seen,
        "upcoming": list(islice(times.table.after(clock.now()), 5)) if times.table else [],
    }
    status = 409 if outdated else 400 if refusal else 200
    return render(request, "runsconsole/schedules/form.html", context, status=status)


def _save(
    request: PageRequest, plan: service.Plan, old: Schedule | None, seen: str
) -> HttpResponse:
    if old:
        saved = service.change(old.pk, plan, request.user, seen=seen)
    else:
        saved = service.add(plan, request.user, exist_ok=True)
    say_once(request, f"Saved the schedule {saved}.")
    return redirect("runsconsole:schedule", saved.pk)
