"""Reconciliations: starting one, following it, and closing the differences that it finds."""

from itertools import islice
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render

from approvals.models import Role
from ledger.common.text import counted
from ledger.errors import Invalid, NotAllowed, Refused
from ledger.models import Adoption, Effect
from runs.console import redirects
from runs.console.decorators import PageRequest, page
from runs.console.forms.reconciliation import SpanForm
from runs.models import ReconciliationEntry
from runs.models.reconciliation import EntryQuerySet
from runs.reconciliation import differences, report, service
from runs.search.filters import check_text

LISTED, RECENT_WRITES = 50, 2000


@page(methods=("GET", "POST"))
def reconciliations(request: PageRequest) -> HttpResponse:
    form = SpanForm(request.POST if request.method == "POST" else None)
    if form.is_bound:
        request.visitor.require(Role.OPERATOR)
    if form.is_valid():
        given = form.cleaned_data
        try:
            job = service.of_effect(given["effect"], given["since"], given["until"], request.user)
            return redirect("runsconsole:reconciliation", job.pk)
        except Refused as refusal:
            form.add_error(None, str(refusal))
    may_start = request.visitor.may(Role.OPERATOR)
    context = {
        "form": form if may_start else None,
        "labels": _recent_labels(request) if may_start else (),
        "jobs": list(islice(service.visible(request.visitor.grants), LISTED)),
        "open": _open(request).count(),
    }
    status = 400 if form.is_bound else 200
    return render(request, "runsconsole/reconciliation/list.html", context, status=status)


def _recent_labels(request: PageRequest) -> list[str]:
    latest = Effect.objects.order_by("-pk").values_list("label", "ledger")[:RECENT_WRITES]
    pairs = set(latest)
    runs = request.visitor.runs(Role.OPERATOR).filter(ledger__in={pair[1] for pair in pairs})
    mine = set(runs.values_list("ledger", flat=True))
    return sorted({label for label, ledger in pairs if ledger in mine})


@page(Role.OPERATOR, methods=("POST",))
def of_run(request: PageRequest, run_id: UUID) -> HttpResponse:
    run = request.visitor.run(run_id, Role.OPERATOR)
    with redirects.refusal_as_message(request):
        return redirect("runsconsole:reconciliation", service.of_run(run, request.user).pk)
    return redirect("runsconsole:ledger", run.pk)


@page()
def detail(request: PageRequest, reconciliation_id: UUID) -> HttpResponse:
    job = service.find(reconciliation_id, request.visitor.grants)
    unchecked = request.GET.get("show") == "unchecked"
    rows = job.entries.unchecked() if unchecked else job.entries.differences()
    shown = _page_of(request, rows)
    pks = [entry.pk for entry in shown]
    context = {
        "job": job,
        "page": shown,
        "show_unchecked": unchecked,
        "standing": set(job.entries.standing().filter(pk__in=pks).values_list("pk", flat=True)),
        "open": job.entries.open().count(),
        "unchecked": report.unchecked(job),
        "shared": Adoption.objects.of_any(job.ledgers).current().shared().count(),
        "may_act": service.may(job, request.visitor.grants, Role.OPERATOR),
    }
    status = redirects.poll_status(request, over=bool(job.ended_at))
    return render(request, "runsconsole/reconciliation/detail.html", context, status=status)


@page(Role.OPERATOR, methods=("POST",))
def stop(request: PageRequest, reconciliation_id: UUID) -> HttpResponse:
    job = service.find(reconciliation_id, request.visitor.grants)
    with redirects.refusal_as_message(request):
        service.stop(job, request.user)
    return redirect("runsconsole:reconciliation", job.pk)


@page(methods=("GET", "POST"))
def open_differences(request: PageRequest) -> HttpResponse:
    """The page does not refresh itself, so that its form closes just what was ticked."""
    rows, context = _open(request), dict[str, Any]()
    if key := request.GET.get("key"):
        check_text("key", key)
        rows = rows.filter(key=key)
    if request.method == "POST":
        request.visitor.require(Role.OPERATOR)
        ticked = [
            int(pk) for pk in request.POST.getlist("entry") if pk.isdecimal() and len(pk) < 19
        ]
        context = {"note": request.POST.get("note", ""), "ticked": ticked}
        try:
            if not ticked:
                raise Invalid("Tick the differences to close.")
            closed = differences.close(rows.filter(pk__in=ticked), request.user, context["note"])
        except NotAllowed:
            raise
        except Refused as refusal:
            context["problem"] = refusal
        else:
            messages.success(request, f"Closed {counted(closed, 'difference')}.")
            return redirect(
                "runsconsole:differences" if _open(request).exists() else "runsconsole:inbox"
            )
    shown = _page_of(request, rows, 200)
    mine = {e.pk for e in shown if request.visitor.may(Role.OPERATOR, e.run.workflow)}
    context |= {"page": shown, "mine": mine, "narrowed": bool(key), "limit": differences.MAX_NOTE}
    status = 400 if "problem" in context else 200
    return render(request, "runsconsole/reconciliation/differences.html", context, status=status)


def _open(request: PageRequest) -> EntryQuerySet:
    return request.visitor.limit(ReconciliationEntry.objects.open(), by="run__workflow")


def _page_of(request: PageRequest, rows: EntryQuerySet, size: int = LISTED) -> Any:
    return Paginator(rows.with_runs().order_by("pk"), size).get_page(request.GET.get("page"))
