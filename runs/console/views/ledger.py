"""A run's ledger, as a page and as CSV."""

from typing import Any
from urllib.parse import urlencode
from uuid import UUID

from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import render

from approvals.models import Role
from ledger.common import spreadsheet
from runs.bulk import offers
from runs.console import redirects
from runs.console.decorators import PageRequest, page
from runs.console.presenters import adoptions, effects
from runs.models import Run
from runs.search import csv_export, findings, handled, reasons, records
from runs.search.pagination import page_of
from runs.search.records import LedgerFilter

_FEW = 2000


@page()
def ledger(request: PageRequest, run_id: UUID) -> HttpResponse:
    run, wanted = request.visitor.run(run_id), LedgerFilter.parse(request.GET)
    place = {name: request.GET.get(name, "") for name in ("after", "before")}
    counts = records.item_counts(run, wanted) if wanted.show == "items" else {}
    if not request.GET and not any(counts.values()):
        wanted = LedgerFilter(show="effects")
    if wanted.show == "effects":
        counts = records.effect_counts(run, wanted)
        shown = _effects(run, wanted, place, sum(counts.values()))
        shown["adoptions"] = adoptions.listed(records.adoptions(run, wanted), request.visitor, 50)
    else:
        shown = _items(run, wanted, place)
    context = {
        **shown,
        "run": run,
        "wanted": wanted,
        "query": urlencode(wanted.params()),
        "everything": sum(counts.values()),
        "tabs": [
            (state, label, counts.get(state, 0))
            for state, label in wanted.states.items()
            if counts.get(state) or state == wanted.state
        ],
        "causes": reasons.offered(run, wanted.cause),
        "may_reconcile": request.visitor.may(Role.OPERATOR, run.workflow),
        "menu": wanted.show == "items"
        and request.visitor.may(Role.OPERATOR, run.workflow)
        and bool(run.needs_person_since or not run.ended_at)
        and offers.menu(offers.ON_ITEMS),
    }
    status = redirects.poll_status(request, over=bool(run.ended_at))
    return render(request, "runsconsole/ledger/ledger.html", context, status=status)


def _items(run: Run, wanted: LedgerFilter, place: dict[str, Any]) -> dict[str, Any]:
    shown = page_of(records.items(run, wanted), "pk", **place)
    rows = [findings.Finding(run, item) for item in shown.rows]
    findings.attach(rows)
    findings.attach_differences(rows)
    undone = handled.undone_among(run, {item.batch for item in shown.rows})
    return {"page": shown, "rows": rows, "undone_batches": undone}


def _effects(run: Run, wanted: LedgerFilter, place: dict[str, Any], count: int) -> dict[str, Any]:
    rows = records.effects(run, wanted, are_few=count <= _FEW)
    # An earlier try shows within its write, and by itself only to whoever asks for its key.
    shown = page_of(rows.without_earlier_tries(but=wanted.q), "pk", **place)
    return {"page": shown, "rows": effects.detailed(run, shown.rows)}


@page()
def export(request: PageRequest, run_id: UUID) -> StreamingHttpResponse:
    run, wanted = request.visitor.run(run_id), LedgerFilter.parse(request.GET)
    return spreadsheet.download(
        f"run-{run.short_id}-{wanted.show}.csv",
        *csv_export.table(run, wanted, request.visitor.runs()),
    )
