from typing import Any
from uuid import UUID

from django.contrib import messages
from django.core.paginator import Page, Paginator
from django.db.models import OuterRef, Subquery
from django.http import HttpResponse
from django.shortcuts import redirect, render

from approvals.models import Role
from ledger.errors import NotFound
from runs.models import Firing, Schedule
from runs.pages.guard import PageRequest, page
from runs.schedules import firing, managing
from runs.schedules.timetable import MAX_COUNTED, Timetable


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
        "upcoming": managing.upcoming(found, 5),
        "page": Paginator(firings.order_by("-due_at"), 25).get_page(request.GET.get("page")),
        "may_manage": request.visitor.may(Role.OPERATOR, found.workflow),
        "max_counted": MAX_COUNTED,
    }
    return render(request, "runsconsole/schedules/detail.html", context)


@page(Role.OPERATOR, methods=("POST",))
def pause(request: PageRequest, schedule_id: UUID) -> HttpResponse:
    managing.pause(schedule_id, request.user)
    messages.success(request, "Paused the schedule. Runs that it has started go on.")
    return redirect("runsconsole:schedule", schedule_id)


@page(Role.OPERATOR, methods=("POST",))
def resume(request: PageRequest, schedule_id: UUID) -> HttpResponse:
    managing.resume(schedule_id, request.user)
    messages.success(request, "Resumed the schedule.")
    return redirect("runsconsole:schedule", schedule_id)


@page(Role.OPERATOR, methods=("GET", "POST"))
def remove(request: PageRequest, schedule_id: UUID) -> HttpResponse:
    found = find(request, schedule_id, Role.OPERATOR)
    if request.method != "POST":
        return render(request, "runsconsole/schedules/remove.html", {"schedule": found})
    managing.remove(schedule_id, request.user)
    messages.success(request, f"Removed the schedule {found}. Its runs are kept.")
    return redirect("runsconsole:schedules")


@page(Role.OPERATOR, methods=("POST",))
def start_late(request: PageRequest, firing_id: int) -> HttpResponse:
    run = firing.start_late(firing_id, request.user)
    messages.success(request, f"Started the run {run}.")
    return redirect("runsconsole:run", run.pk)


def find(request: PageRequest, schedule_id: UUID, role: str) -> Schedule:
    found = Schedule.objects.filter(pk=schedule_id).first()
    if found is None:
        raise NotFound("That schedule has been removed.")
    request.visitor.require(role, found.workflow)
    return found
