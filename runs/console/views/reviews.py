"""The reviewer's queue, and the page on which one request is decided."""

from collections.abc import Callable, Iterable
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Exists, F, OuterRef
from django.http import HttpResponse
from django.shortcuts import redirect, render

from approvals import policy
from approvals.models import Approval, Role
from ledger.errors import Invalid, NotFound, Refused
from runs.console import redirects
from runs.console.decorators import PageRequest, page
from runs.console.errors import status_of
from runs.console.presenters import requests, terms, values
from runs.console.presenters.artifacts import preview
from runs.console.presenters.lists import names_with_role
from runs.models import BulkEntry, Run
from runs.recovery import decisions

PER_PAGE = 25
RECENT = 10
_DECISIONS: dict[str, tuple[Callable[[UUID, Any, str], Approval], str]] = {
    "approve": (decisions.approve, "You approved it."),
    "reject": (decisions.reject, "You rejected it."),
    "reject_and_stop": (decisions.reject_and_stop, "You rejected it, and the run stops."),
    "send_back": (decisions.send_back, "You sent it back with a new direction."),
    "revoke": (decisions.revoke, "You took it back. It covers nothing from now on."),
}


@page()
def reviews(request: PageRequest) -> HttpResponse:
    approvals = request.visitor.limit(Approval.objects.all())
    waiting = approvals.pending().order_by("requested_at", "pk")
    of_a_bulk = Exists(BulkEntry.objects.filter(approval=OuterRef("pk")))
    still_open, waiting = waiting.count(), waiting.filter(~of_a_bulk)  # A bulk shows as one.
    closed = approvals.exclude(state=Approval.State.PENDING)
    closed = closed.order_by(F("decided_at").desc(nulls_last=True), "-requested_at", "pk")
    history = request.GET.get("show") == "closed"
    listed = (closed if history else waiting).values_list("pk", flat=True)
    shown = Paginator(listed, PER_PAGE).get_page(request.GET.get("page"))
    lists = {"waiting": [] if history else _whole(shown)}
    lists["closed"] = _whole(shown if history else closed.values_list("pk", flat=True)[:RECENT])
    ledgers = [approval.ledger_id for each in lists.values() for approval in each]
    found = Run.objects.filter(ledger__in=ledgers).only("ledger", "workflow", "title", "goal")
    runs = {run.ledger_id: run for run in found}
    context = {
        "page": shown,
        "history": history,
        "asked_again": requests.rejected_before(lists["waiting"]),
        "open": still_open,
        **{name: [(a, runs.get(a.ledger_id)) for a in each] for name, each in lists.items()},
    }
    return render(request, "runsconsole/reviews/queue.html", context)


def _whole(ids: Iterable[UUID]) -> list[Approval]:
    """The ids are sorted by themselves, which takes a fraction of the time of sorting rows."""
    rows = Approval.objects.select_related("requested_by", "decided_by")
    found = rows.defer("terms", "details", "basis").in_bulk(ids := list(ids))
    return [found[pk] for pk in ids if pk in found]


@page(methods=("GET", "POST"))
def review(request: PageRequest, approval_id: UUID) -> HttpResponse:
    approval = _find(request, approval_id)
    if request.method != "POST":
        return _show(request, approval)
    try:
        if (chosen := _DECISIONS.get(request.POST.get("decision", ""))) is None:
            raise Invalid("Choose a decision with one of the buttons.")
        chosen[0](approval.pk, request.user, request.POST.get("note", ""))
    except Refused as refusal:
        return _show(request, _find(request, approval_id), refusal)
    messages.success(request, chosen[1])
    return redirect("runsconsole:review", approval.pk)


def _find(request: PageRequest, approval_id: UUID) -> Approval:
    found = Approval.objects.select_related("requested_by", "decided_by").filter(pk=approval_id)
    if (approval := found.first()) is None:
        raise NotFound(f"There is no request with the id {approval_id}.")
    request.visitor.require(Role.VIEWER, approval.workflow)
    return approval


def _show(request: PageRequest, approval: Approval, refusal: Refused | None = None) -> HttpResponse:
    run = Run.objects.get(ledger=approval.ledger_id)
    own = approval.kind == Approval.Kind.ACTION and approval.requested_by_id == request.user.pk
    draft = requests.draft_of(approval)
    context = {
        "run": run,
        "input": values.fields_of(run.input),
        "history": requests.history(approval, run),
        "approval": approval,
        "terms": terms.listed(approval.terms, approval.basis),
        "fate": policy.fate(approval),
        "lapsed": policy.why_void(approval) if approval.state == Approval.State.APPROVED else "",
        "refusal": refusal,
        "note": request.POST.get("note", ""),
        "why_not": _why_not(approval, request.user),
        "reviewers": names_with_role(Role.REVIEWER, run.workflow).without(approval.requested_by),
        "own": own,
        "goes_on": approval.state == "pending" and decisions.is_caught(approval),
        "is_live": approval.state in Approval.LIVE,
        "may_revoke": request.visitor.may(Role.OPERATOR if own else Role.REVIEWER, run.workflow)
        and (approval.state == Approval.State.APPROVED or (own and approval.state == "pending")),
        "draft": draft,
        "last_decided": draft and requests.last_decided(draft),
        "preview": draft and preview(draft),
    }
    status = redirects.poll_status(request, over=approval.state not in Approval.LIVE)
    status = status_of(refusal) if refusal else status
    return render(request, "runsconsole/reviews/decision.html", context, status=status)


def _why_not(approval: Approval, user: Any) -> str:
    try:
        policy.check_decider(approval, user)
    except Refused as refusal:
        return str(refusal)
    return ""
