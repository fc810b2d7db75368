"""The inbox, and what an operator does from it: renew a credential, take a run, add a note."""

from dataclasses import replace
from uuid import UUID

from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.debug import sensitive_post_parameters

from approvals import roles
from approvals.models import Role
from runs.bulk import offers, receipt
from runs.console.decorators import PageRequest, page
from runs.console.redirects import back, refusal_as_message
from runs.inbox import credential_renewal, groups, not_starting
from runs.lifecycle import ownership
from runs.models import Schedule
from runs.models.states import State
from runs.recovery.actions import ACTIONS
from runs.search.filters import ME, NOBODY, RunFilter
from runs.search.query import Search

_GOING = (State.RUNNING, State.QUEUED, State.RETRYING, State.WAITING)
GOING_ON = 20
_Button = tuple[str, str, int]


@page()
def inbox(request: PageRequest) -> HttpResponse:
    given = RunFilter.parse(request.GET)
    wanted = RunFilter(owner=given.owner, workflow=given.workflow)
    found = groups.inbox(request.user, wanted)
    everyones = Search(request.user, replace(wanted, owner="")).runs
    counts = dict(everyones.filter(state__in=_GOING).values_list("state").annotate(n=Count("*")))
    owned = groups.by_owner(request.user, everyones)
    going_on = groups.going_on(request.user, everyones)
    at_ease = going_on.count()
    listed = going_on.defer("input", "result").order_by("-changed_at")[:GOING_ON]
    context = {
        "going_on": list(listed) if wanted.owner == ME else [],
        "at_ease": at_ease,
        "inbox": found,
        "wanted": wanted,
        "tabs": [
            (None, "Everyone's", owned["all"]),
            (ME, "Mine", owned["mine"] + at_ease),
            (NOBODY, "No owner", owned["nobody"]),
        ],
        "groups": [_offered(request, group) for group in found.groups],
        "stats": [(state, counts.get(state, 0)) for state in _GOING],
        "holdups": [] if wanted.owner else _holdups(request, wanted.workflow),
        "has_runs": bool(found.groups) or everyones.exists(),
        "bulks": receipt.under_way(request.user),
    }
    return render(request, "runsconsole/inbox/inbox.html", context)


def _holdups(request: PageRequest, workflow: str) -> list[not_starting.Holdup]:
    visitor, only = request.visitor, {"workflow": workflow} if workflow else {}
    schedules = visitor.limit(Schedule.objects.filter(**only))
    return not_starting.holdups(visitor.runs().filter(**only), schedules, visitor.coverage)


def _offered(
    request: PageRequest, group: groups.Group
) -> tuple[groups.Group, bool, list[_Button], _Button | None]:
    """The group, whether the visitor may act, its bulk actions, and the action for a lone run."""
    may_act = any(request.visitor.may(Role.OPERATOR, name) for name in group.workflows)
    said = group.wording
    alone = said.on_its_page in group.legal and group.count == 1
    single = _button(said.on_its_page) if alone else None
    return group, may_act, [_button(name) for name in group.actions], single


def _button(name: str) -> _Button:
    return name, offers.LABELS[name], ACTIONS[name].tier if name in ACTIONS else 1


@page(Role.OPERATOR, methods=("POST",))
@sensitive_post_parameters("value")
def renew_credential(request: PageRequest) -> HttpResponse:
    with refusal_as_message(request):
        name, value = request.POST.get("name", ""), request.POST.get("value", "")
        return redirect(
            "runsconsole:bulk",
            credential_renewal.renew(request.user, name, value, back(request)).pk,
        )
    return redirect(back(request))


@page(Role.OPERATOR, methods=("POST",))
def hand_over(request: PageRequest, run_id: UUID) -> HttpResponse:
    run, name = request.visitor.run(run_id, Role.OPERATOR), request.POST.get("to", "")
    with refusal_as_message(request):
        to, note = roles.user_named(name) if name else None, request.POST.get("note", "")
        event = ownership.hand_over(run.pk, request.user, to, note, seen=request.POST.get("seen"))
        messages.success(request, event.message)
    return redirect("runsconsole:run", run.pk)


@page(methods=("POST",))
def add_note(request: PageRequest, run_id: UUID) -> HttpResponse:
    run = request.visitor.run(run_id)
    with refusal_as_message(request):
        ownership.add_note(run.pk, request.user, request.POST.get("text", ""))
        messages.success(request, "Added the note.")
    return redirect("runsconsole:run", run.pk)
