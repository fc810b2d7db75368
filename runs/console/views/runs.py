"""The run list, with its search."""

from typing import Any

from django.contrib.auth import get_user_model
from django.core.paginator import Paginator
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
from runs.search.keys import MANY
from runs.search.progress import progress_of
from runs.search.query import FINDINGS, Search, workflow_names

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
    wanted = search.wanted
    counts = None if search.is_broad else search.counts
    shown = search.page(request.GET.get("after", ""), request.GET.get("before", ""))
    progress, matches = progress_of(shown.rows), search.matches(shown.rows)
    hits = Paginator(search.hits, FINDINGS).get_page(request.GET.get("found"))
    return {
        "wanted": wanted,
        "chips": [
            (phrase, wanted.without(name).query_string())
            for name, phrase in filters.phrases(wanted).items()
            if name not in ("q", "state") and getattr(wanted, name)
        ],
        "everything": None if counts is None else sum(counts.values()),
        "total": None if counts is None else search.total,
        "tabs": [
            (state, None if counts is None else counts.get(state, 0))
            for state in State
            if counts is None or state in counts or state == wanted.state
        ],
        "page": shown,
        "rows": [(run, progress.get(run.ledger_id)) for run in shown.rows],
        "matches": matches,
        "findings": search.findings(hits.object_list),
        "keys": _keys(search, hits),
        "is_filtered": bool(wanted.without("q").params()),
        "menu": offers.menu(offers.ON_RUNS) if request.visitor.may(Role.OPERATOR) else None,
    }


def _keys(search: Search, hits: Any) -> dict[str, Any]:
    near = sum(hit.near for hit in search.hits)
    too_many = search.keys.too_many if search.wanted.q else {}
    return {
        "page": hits,
        "true": len(search.hits) - near,
        "near": near,
        "too_many": bool(too_many),
        "too_many_true": any(too_many.values()),
        "limit": MANY,
    }


def _operators() -> list[str]:
    name = f"user__{get_user_model().USERNAME_FIELD}"
    grants = RoleGrant.objects.filter(role=Role.OPERATOR)
    return list(grants.values_list(name, flat=True).distinct().order_by(name)[:200])
