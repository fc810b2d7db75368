"""An agent's own page, with its whole transcript, and the form that directs it."""

from typing import Any
from uuid import UUID

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render

from approvals.models import Role
from ledger.errors import NotFound
from runs.agents import conversation, directions, streams
from runs.console.decorators import PageRequest, page
from runs.console.redirects import say_once
from runs.models import Run

CONVERSATIONS = 25


def panel(request: PageRequest, run: Run) -> dict[str, Any]:
    """What the panel's template needs; `agent` is None in a run without one."""
    agent = conversation.find(run, _number(request, "agent"))
    if agent is None:
        return {"agent": None}
    lines, earlier = agent.transcript(_number(request, "before"))
    return {
        "request": request,
        "run": run,
        "agent": agent,
        "writing": streams.being_written(run, agent.item),
        "lines": lines,
        "earlier": earlier,
        "conversations": directions.agents_of(run).count(),
        "may_direct": request.visitor.may(Role.OPERATOR, run.workflow),
        "max_length": directions.MAX_LENGTH,
    }


def _number(request: PageRequest, name: str) -> int | None:
    text = request.GET.get(name, "")
    return int(text) if text.isdecimal() and len(text) <= 18 else None


@page()
def transcript(request: PageRequest, run_id: UUID) -> HttpResponse:
    run = request.visitor.run(run_id)
    context = panel(request, run)
    if context["agent"] is None:
        raise NotFound("No agent has started in this run.")
    markers = directions.agents_of(run).only("name", "item_key").order_by("seq")
    context["page"] = Paginator(markers, CONVERSATIONS).get_page(request.GET.get("page"))
    return render(request, "runsconsole/agent/transcript.html", context)


@page()
def writing(request: PageRequest, run_id: UUID) -> HttpResponse:
    """The part of the panel that is polled more often than the page."""
    run = request.visitor.run(run_id)
    if (agent := conversation.find(run)) is None:
        raise NotFound("No agent has started in this run.")
    context = {"run": run, "agent": agent, "writing": streams.being_written(run, agent.item)}
    return render(request, "runsconsole/agent/writing.html", context)


@page(Role.OPERATOR, methods=("POST",))
def direct(request: PageRequest, run_id: UUID) -> HttpResponse:
    run = request.visitor.run(run_id, Role.OPERATOR)
    directions.direct(run.pk, request.POST.get("text", ""), request.user)
    say_once(request, "The agent reads this at its next model call.")
    return redirect("runsconsole:run", run.pk)
