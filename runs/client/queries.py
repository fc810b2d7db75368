"""Lists and shows runs and approvals."""

from dataclasses import fields
from typing import Any

from approvals import roles
from approvals.models import Approval
from ledger.errors import Invalid
from runs.client import schema
from runs.client.references import Ref, approval_for, run_for, workflows_of
from runs.handoff import Handoff, handoff, serializers
from runs.models import Run
from runs.search.filters import RunFilter, check_choice
from runs.search.pagination import SIZE, page_of
from runs.search.query import EVERYONE, Search


def list_runs(
    *, after: str | None = None, limit: int = SIZE, user: Any = None, **filters: Any
) -> schema.RunPage:
    """The newest first. The filters are those of the run list's page."""
    known = [each.name for each in fields(RunFilter)]
    if unknown := sorted(filters.keys() - known):
        raise Invalid(f"{unknown[0]!r} is no filter. There are: {', '.join(known)}.")
    workflows_of(user)
    search = Search(EVERYONE if user is None else user, RunFilter.parse(filters))
    page = search.page(after=after or "", size=limit)
    return {
        "runs": listed(search, page.rows),
        "next": page.next or None,
        "keys": [] if after else found_keys(search),
        "keys_complete": not (search.wanted.q and search.keys.too_many),
    }


def listed(search: Search, runs: list[Run]) -> list[schema.ListedRun]:
    matches = search.matches(runs)
    return [
        {
            **serializers.run_brief(run),
            "matches": [
                {"where": match.where, "text": match.text, "near": match.near}
                for match in matches.get(run.ledger_id, [])
            ],
        }
        for run in runs
    ]


def found_keys(search: Search) -> list[schema.FoundKey]:
    hits = search.hits if search.wanted.q else []
    runs = Run.objects.filter(ledger__in={hit.ledger for hit in hits if hit.kind != "once"})
    run_of = {ledger: str(pk) for ledger, pk in runs.values_list("ledger", "pk")}
    return [
        {
            "kind": hit.kind,
            "key": hit.key,
            "near": hit.near,
            "run": None if hit.kind == "once" else run_of.get(hit.ledger),
        }
        for hit in hits
    ]


def show(run: Ref, *, user: Any = None) -> Handoff:
    """The hand-off: where the run stands, what is done, and what is safe next."""
    return handoff(run_for(run, user), user)


def approvals(
    *,
    run: Ref | None = None,
    state: str = "pending",
    after: str | None = None,
    limit: int = SIZE,
    user: Any = None,
) -> schema.ApprovalPage:
    """The oldest first. An empty `state` stands for all."""
    check_choice("state", state, Approval.State.values)
    rows = Approval.objects.select_related("requested_by", "decided_by")
    rows = roles.within(rows, workflows_of(user))
    rows = rows.in_state(state) if state else rows
    rows = rows.of(run_for(run, user)) if run else rows
    page = page_of(rows, "requested_at", after=after or "", size=limit)
    return {"approvals": with_runs(page.rows), "next": page.next or None}


def approval(approval: Ref, *, user: Any = None) -> schema.RunApproval:
    return with_runs([approval_for(approval, user)])[0]


def with_runs(rows: list[Approval]) -> list[schema.RunApproval]:
    runs = Run.objects.filter(ledger__in={row.ledger_id for row in rows})
    run_of = dict(runs.values_list("ledger", "pk"))
    return [
        {**serializers.approval(row), "run": str(run_of[row.ledger_id]), "workflow": row.workflow}
        for row in rows
    ]
