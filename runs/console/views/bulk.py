"""Bulk actions: the selection, and then one page for preview, progress, review and receipt."""

from collections import Counter
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect, render

from approvals.models import Role
from ledger.common.text import counted
from ledger.errors import Invalid, NotFound
from ledger.models import Item
from runs.bulk import confirmation, entry_status, offers, queue, receipt, review, selections
from runs.bulk.entry_status import EntryStatus
from runs.console import redirects
from runs.console.decorators import PageRequest, page
from runs.console.presenters import badges
from runs.console.redirects import back, refusal_as_message
from runs.models import Bulk, BulkEntry
from runs.models.causes import Cause
from runs.models.states import MOVING
from runs.recovery.options import WHO
from runs.search import filters, reasons, records
from runs.search.filters import RunFilter, check_choice
from runs.search.query import Search

PER_PAGE = 100
# A small preview is complete when its page opens. Workers finish a large one.
PLANNING_SECONDS = 1.5
_TONES = {
    EntryStatus.DONE: "good",
    EntryStatus.UNDER_WAY: "busy",
    EntryStatus.FOR_REVIEWER: "review",
    EntryStatus.STOPPED: "warn",
    EntryStatus.FAILED_CLOSED: "bad",
}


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
    now = badges.counted(receipt.run_states(entries))
    moving = any(badge.phase in MOVING for badge in now)
    tiers = receipt.by_tier(entries) if tally.phase == "preview" else {}
    operated = request.visitor.limit(entries, Role.OPERATOR)
    context = {
        **_listed(request, tally, entries),
        "bulk": bulk,
        "tally": tally,
        "tiers": [
            (n, WHO[n], sum(row["count"] for row in rows), rows) for n, rows in tiers.items()
        ],
        "needs_reason": max(tiers, default=0) > 1,
        "not_done": receipt.not_done(entries),
        "now": list(now.items()),
        "may_stop": confirmation.stoppable(bulk, operated).exists(),
        "to_decide": bulk.requested_by != request.user
        and review.asked(request.user).filter(bulk=bulk).count(),
    }
    still = tally.phase == "preview" or (
        tally.phase == "finished" and not moving and not tally.under_way
    )
    status = redirects.poll_status(request, over=still)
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
        "rows": [_row(entry, tally) for entry in shown],
    }


def _row(entry: BulkEntry, tally: receipt.Tally) -> dict[str, Any]:
    parts = tally.behind.get(entry.pk, Counter())
    now = entry_status.worst(parts) if entry.state == BulkEntry.State.DONE else None
    return {
        "entry": entry,
        "label": offers.LABELS[entry.action],
        "about": Cause(entry.cause).label if entry.cause else "",
        "now": now,
        "tone": now and _TONES[now],
        "parts": list(parts.items()) if len(parts) > 1 else [],
    }


@page(Role.OPERATOR, methods=("POST",))
def confirm(request: PageRequest, bulk_id: UUID) -> HttpResponse:
    bulk = _find(request, bulk_id)
    tiers = [tier for tier in WHO if str(tier) in request.POST.getlist("tier")]
    with refusal_as_message(request):
        confirmation.confirm(bulk.pk, request.user, tiers, request.POST.get("reason", ""))
    return redirect("runsconsole:bulk", bulk.pk)


@page(Role.OPERATOR, methods=("POST",))
def stop(request: PageRequest, bulk_id: UUID) -> HttpResponse:
    bulk = _find(request, bulk_id)
    with refusal_as_message(request):
        left_out = counted(confirmation.stop(bulk.pk, request.user), "entry", "entries")
        others = " Runs that may resume unasked go on all the same." * bool(bulk.credential)
        messages.success(request, f"Left out {left_out}. What was done stays done.{others}")
    return redirect("runsconsole:bulk", bulk.pk)


@page(Role.REVIEWER, methods=("POST",))
def decide(request: PageRequest, bulk_id: UUID) -> HttpResponse:
    bulk, verdict = _find(request, bulk_id), request.POST.get("verdict")
    with refusal_as_message(request):
        if verdict not in ("approve", "reject"):
            raise Invalid("Choose to approve or to reject.")
        approve, note = verdict == "approve", request.POST.get("note", "")
        actions = counted(
            review.decide(bulk.pk, request.user, approve=approve, note=note), "action"
        )
        messages.success(request, f"You {'approved' if approve else 'rejected'} {actions}.")
    return redirect("runsconsole:bulk", bulk.pk)


@page(Role.OPERATOR, methods=("POST",))
def of_runs(request: PageRequest) -> HttpResponse:
    with refusal_as_message(request):
        wanted = RunFilter.parse(QueryDict(request.POST.get("filter", "")))
        if request.POST.get("scope") == "all":
            runs, selection = Search(request.user, wanted).runs, filters.in_words(wanted)
        else:
            ticked = _ticked(request, "run", UUID)
            runs = request.visitor.runs().filter(pk__in=ticked)
            selection = counted(len(ticked), "ticked run")
        action = request.POST.get("action", "")
        about: dict[str, Any] = {"cause": wanted.cause, "subject": wanted.subject}
        about |= {"back": back(request), "input": _limit(request, wanted)}
        return _open_preview(selections.of_runs(request.user, action, runs, selection, **about))
    return redirect(back(request))


@page(Role.OPERATOR, methods=("POST",))
def of_items(request: PageRequest, run_id: UUID) -> HttpResponse:
    run = request.visitor.run(run_id, Role.OPERATOR)
    with refusal_as_message(request):
        wanted = records.LedgerFilter.parse(QueryDict(request.POST.get("filter", "")))
        if request.POST.get("scope") == "all":
            labels = {each.value: each.label for each in reasons.offered(run, wanted.cause)}
            given = wanted.params() | ({"cause": labels[wanted.cause]} if wanted.cause else {})
            said = [f"{name}: {value}" for name, value in given.items() if name != "show"]
            items, selection = records.items(run, wanted), "; ".join([f"All items of {run}", *said])
        else:
            ticked = _ticked(request, "item", int)
            items = Item.objects.with_ids(ticked)
            selection = f"{counted(len(ticked), 'ticked item')} of {run}"
        action = request.POST.get("action", "")
        return _open_preview(
            selections.of_items(request.user, action, run, items, selection, back=back(request))
        )
    return redirect(back(request))


def _ticked(request: PageRequest, noun: str, kind: Any) -> set[Any]:
    try:
        ticked = {kind(each) for each in request.POST.getlist(noun)}
    except ValueError:
        raise Invalid(f"One of the ticked values is no {noun}'s id.") from None
    if not ticked:
        raise Invalid(f"Tick at least one {noun}, or choose all that match.")
    return ticked


def _limit(request: PageRequest, wanted: RunFilter) -> dict[str, Any]:
    if request.POST.get("action") not in offers.WITH_INPUT or not wanted.subject:
        return {}
    return {wanted.subject: selections.budget_limit(request.POST.get("limit", ""))}


def _open_preview(bulk: Bulk) -> HttpResponse:
    queue.work_off(bulk, PLANNING_SECONDS)
    return redirect("runsconsole:bulk", bulk.pk)
