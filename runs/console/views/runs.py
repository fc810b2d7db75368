"""The run list, with its search."""

from typing import Any

from django.contrib.auth import get_user_model
from django.http import HttpResponse
from django.shortcuts import redirect, render

from approvals.models import Role, RoleGrant
from ledger.errors import Invalid
from runs.bulk import offers
from runs.console.decorators import PageRequest, page
from runs.lifecycle.finders import BY_KEY, find_run
from runs.models.causes import Cause
from runs.models.states import State
from runs.search import filters
from runs.search.filters import RunFilter
from runs.search.progress import progress_of
from runs.search.query import Search, workflow_names

_FOLDED = ("workflow", "cause", "owner", "since", "until", "input", "item", "key")


@page()
def by_key(request: PageRequest, key: str) -> HttpResponse:
    return redirect("runsconsole:run", find_run(BY_KEY + key, request.user).pk)


@page()
def runs(request: PageRequest) -> HttpResponse:
    context: dict[str, Any] = {
        "given": request.GET,
        "unfolded": any(request.GET.get(name) for name in _FOLDED),
        "workflows": workflow_names(request.user),
        "causes": sorted(Cause.choices, key=lambda choice: choice[1]),
        "owners": _operators(),
    }
    try:
        context |= _found(request, Search(request.user, RunFilter.parse(request.GET)))
    except Invalid as problem:  # the form stays, with what was typed
        return render(
            request, "runsconsole/list/list.html", context | {"problem": problem}, status=400
        )
    return render(request, "runsconsole/list/list.html", context)


def _found(request: PageRequest, search: Search) -> dict[str, Any]:
    wanted, counts = search.wanted, search.counts
    shown = search.page(request.GET.get("after", ""), request.GET.get("before", ""))
    progress = progress_of(shown.rows)
    return {
        "wanted": wanted,
        "chips": [
            (phrase, wanted.without(name).query_string())
            for name, phrase in filters.phrases(wanted).items()
            if name not in ("q", "state") and getattr(wanted, name)
        ],
        "everything": sum(counts.values()),
        "total": search.total,
        "tabs": [(s, counts.get(s, 0)) for s in State if s in counts or s == wanted.state],
        "page": shown,
        "rows": [(run, progress.get(run.ledger_id)) for run in shown.rows],
        "findings": search.findings(),
        "menu": offers.menu(offers.ON_RUNS) if request.visitor.may(Role.OPERATOR) else None,
    }


def _operators() -> list[str]:
    name = f"user__{get_user_model().USERNAME_FIELD}"
    grants = RoleGrant.objects.filter(role=Role.OPERATOR)
    return list(grants.values_list(name, flat=True).distinct().order_by(name)[:200])
