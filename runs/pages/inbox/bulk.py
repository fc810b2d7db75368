"""A bulk action's one page: preview, progress, review and receipt in turn."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render

from approvals.models import Role
from ledger.errors import Invalid, NotFound
from ledger.text import counted
from runs.bulk import confirming, offers, receipt, reviewing
from runs.models import Bulk, BulkEntry
from runs.pages import polling
from runs.pages.guard import PageRequest, page
from runs.pages.inbox.returning import refusal_as_message
from runs.recovery.options import WHO
from runs.searching.filters import check_choice
from runs.states import MOVING, State

PER_PAGE = 100


def _find(request: PageRequest, bulk_id: UUID) -> Bulk:
    bulk = receipt.visible(request.user).filter(pk=bulk_id).first()
    if bulk is None:
        raise NotFound(
            "There is no such bulk action, or it is about workflows that you cannot see."
        )
    return bulk


@page()
def history(request: PageRequest) -> HttpResponse:
    bulks = receipt.visible(request.user).exclude(confirmed_at=None).order_by("-confirmed_at")
    shown = Paginator(bulks, 25).get_page(request.GET.get("page"))
    context = {"page": shown, "bulks": receipt.tallies(request.user, list(shown))}
    return render(request, "runsconsole/bulk/history.html", context)


@page()
def detail(request: PageRequest, bulk_id: UUID) -> HttpResponse:
    bulk = _find(request, bulk_id)
    (tally,) = receipt.tallies(request.user, [bulk])
    entries = receipt.visible_entries(request.user).filter(bulk=bulk)
    now = receipt.run_states(entries)
    tiers = receipt.by_tier(entries) if tally.phase == "preview" else {}
    context = {
        **_listed(request, tally, entries),
        "bulk": bulk,
        "tally": tally,
        "tiers": [
            (n, WHO[n], sum(row["count"] for row in rows), rows) for n, rows in tiers.items()
        ],
        "needs_reason": max(tiers, default=0) > 1,
        "not_done": receipt.not_done(entries),
        "now": [(State(state), count) for state, count in now.items()],
        "may_stop": request.visitor.limit(entries, Role.OPERATOR).filter(state="queued").exists(),
        "to_decide": bulk.requested_by != request.user
        and reviewing.asked(request.user).filter(bulk=bulk).count(),
    }
    still = tally.phase == "preview" or (
        tally.phase == "finished" and now.keys().isdisjoint(MOVING)
    )
    status = polling.status(request, over=still)
    return render(request, "runsconsole/bulk/bulk.html", context, status=status)


def _listed(request: PageRequest, tally: receipt.Tally, entries: Any) -> dict[str, Any]:
    # A reviewer opens the page on what is to be decided.
    state = request.GET.get("state", BulkEntry.State.ASKED if tally.phase == "asked" else "")
    check_choice("state", state, BulkEntry.State.values)
    rows = entries.filter(state=state) if state else entries
    rows = rows.select_related("run", "approval").defer("run__input", "run__result")
    shown = Paginator(rows.order_by("-tier", "pk"), PER_PAGE).get_page(request.GET.get("page"))
    return {
        "state": state,
        "tabs": [(each, n) for each in BulkEntry.State if (n := tally.of(each)) or each == state],
        "page": shown,
        "rows": [(entry, offers.LABELS[entry.action]) for entry in shown],
    }


@page(Role.OPERATOR, methods=("POST",))
def confirm(request: PageRequest, bulk_id: UUID) -> HttpResponse:
    bulk = _find(request, bulk_id)
    tiers = [tier for tier in WHO if str(tier) in request.POST.getlist("tier")]
    with refusal_as_message(request):
        confirming.confirm(bulk.pk, request.user, tiers, request.POST.get("reason", ""))
    return redirect("runsconsole:bulk", bulk.pk)


@page(Role.OPERATOR, methods=("POST",))
def stop(request: PageRequest, bulk_id: UUID) -> HttpResponse:
    bulk = _find(request, bulk_id)
    with refusal_as_message(request):
        confirming.stop(bulk.pk, request.user)
        messages.success(request, "Stopped. What was done stays done, and the rest is left out.")
    return redirect("runsconsole:bulk", bulk.pk)


@page(Role.REVIEWER, methods=("POST",))
def decide(request: PageRequest, bulk_id: UUID) -> HttpResponse:
    bulk, verdict = _find(request, bulk_id), request.POST.get("verdict")
    with refusal_as_message(request):
        if verdict not in ("approve", "reject"):
            raise Invalid("Choose to approve or to reject.")
        approve, note = verdict == "approve", request.POST.get("note", "")
        actions = counted(
            reviewing.decide(bulk.pk, request.user, approve=approve, note=note), "action"
        )
        messages.success(request, f"You {'approved' if approve else 'rejected'} {actions}.")
    return redirect("runsconsole:bulk", bulk.pk)
