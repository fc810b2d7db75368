from collections import Counter

from django.http import HttpResponse
from django.shortcuts import render

from approvals import roles
from approvals.models import Role
from ledger.text import clean
from runs.metrics import figures
from runs.metrics.window import LABELS, Window
from runs.pages.guard import PageRequest, page
from runs.pages.metrics.cards import cards
from runs.states import State


@page()
def metrics(request: PageRequest) -> HttpResponse:
    window = Window.named(request.GET.get("period") or "7d")
    workflows = roles.workflows_for(request.visitor.grants)
    counts = figures.by_state(workflows)
    if workflow := clean(request.GET.get("workflow", ""), 200):
        request.visitor.require(Role.VIEWER, workflow)
        workflows = {workflow}
    states: Counter[str] = Counter()
    for name, state, count in counts:
        states[state] += count if workflow in ("", name) else 0
    waiting, longest = figures.waiting_now(workflows)
    context = {
        "period": window.name,
        "periods": LABELS,
        "workflow": workflow,
        "workflows": sorted({name for name, _, _ in counts} | {workflow} - {""}),
        "cards": cards(window, figures.over_time(window, workflows)),
        "states": [
            (state, states[state], f"{max(100 * states[state] / max(states.values()), 0.5):.2f}%")
            for state in State
            if states[state]
        ],
        "total": states.total(),
        "waiting": waiting,
        "longest": longest,
    }
    return render(request, "runsconsole/metrics/page.html", context)
