"""Fixes a selection as a preview. Runs that match later are no part of it."""

import re
from collections.abc import Iterable
from typing import Any

from django.db.models import QuerySet

from approvals import roles
from approvals.models import Role
from ledger import transactions
from ledger.common import clock
from ledger.common.text import clean
from ledger.errors import Invalid, NotAllowed
from ledger.models import Blocker, Item
from ledger.models.item import ItemQuerySet
from runs.bulk import offers
from runs.models import Bulk, BulkEntry, Run

MAX_RUNS = 20_000
MAX_ITEMS = 100_000
ITEMS_AT_ONCE = 500


def of_runs(
    user: Any,
    action: str,
    runs: QuerySet[Run],
    selection: str,
    *,
    cause: str = "",
    subject: str | None = None,
    **about: Any,
) -> Bulk:
    """`runs` are ones that the user may see. `about` holds further columns of the bulk.

    With a cause, the action covers only those of each run's stops that have it and the subject.
    """
    offers.check(action, offers.WITH_INPUT if about.get("input") else offers.ON_RUNS)
    grants = roles.grants_of(user)
    if not roles.covers(grants, Role.OPERATOR):
        raise NotAllowed(f"{user} may not recover runs: that takes the operator role.")
    oldest_first = runs.order_by("needs_person_since", "created_at")
    rows = list(oldest_first.values_list("pk", "workflow")[: MAX_RUNS + 1])
    _check_size(len(rows), MAX_RUNS, "run")
    stops = {"cause": cause, "subject": subject if cause else None}
    entries = [BulkEntry(run_id=pk, workflow=workflow, **stops) for pk, workflow in rows]
    for entry in entries:
        if not roles.covers(grants, Role.OPERATOR, entry.workflow):
            leave_out(entry, f"It takes the operator role for the workflow {entry.workflow}.")
    return _save(user, action, selection, entries, about)


def budget_limit(text: str) -> str:
    if not re.fullmatch(r"[0-9]{1,18}(\.[0-9]{1,9})?", text.strip()):
        raise Invalid("A budget's limit is a number of 0 or more, such as 2500 or 12.50.")
    return text.strip()


def of_items(
    user: Any, action: str, run: Run, items: ItemQuerySet, selection: str, **about: Any
) -> Bulk:
    """Items that stand alike share an entry, so that the planner's answer holds for each."""
    offers.check(action, offers.ON_ITEMS)
    roles.require(user, Role.OPERATOR, run.workflow, "recover these items")
    rows = items.of(run).order_by("pk").values_list("path", "key", "state")
    chosen = list(rows[: MAX_ITEMS + 1])
    _check_size(len(chosen), MAX_ITEMS, "item")
    blockers = Blocker.objects.of(run).values_list("scope", "cause", "subject", "state")
    stops = {scope: stop for scope, *stop in blockers}
    shared = _shared_keys(run, {path for path, _, _ in chosen})
    alike: dict[tuple[str, ...], list[str]] = {}
    for path, key, state in chosen:
        why_not = _why_not(state, action, is_shared=key in shared)
        alike.setdefault((why_not, *stops.get(path, ())), []).append(key)
    entries = []
    for (why_not, *stop), keys in alike.items():
        cause, subject = stop[:2] if stop else ("", None)
        for entry in entries_for(run, keys, counted=True, cause=cause, subject=subject):
            entries.append(entry)
            if why_not:
                leave_out(entry, why_not)
    return _save(user, action, selection, entries, {**about, "noun": "item"})


def _shared_keys(run: Run, chosen: set[str]) -> set[str]:
    """A request names items by key, so it would also reach a namesake in another batch."""
    unfinished = Item.objects.of(run).unfinished()
    return {key for path, key in unfinished.values_list("path", "key") if path not in chosen}


def _why_not(state: str, action: str, *, is_shared: bool) -> str:
    if is_shared:
        return "An unfinished item of another batch has the same key. Select both, or neither."
    # A skipped item can still have a write in doubt.
    if state in Item.UNFINISHED or (state == Item.State.SKIPPED and action == "verify"):
        return ""
    return f"The item is {Item.State(state).label.lower()}."


def entries_for(run: Run, keys: list[str], *, counted: bool, **stops: Any) -> Iterable[BulkEntry]:
    for start in range(0, len(keys), ITEMS_AT_ONCE):
        some = keys[start : start + ITEMS_AT_ONCE]
        size = len(some) if counted else 1
        yield BulkEntry(run=run, workflow=run.workflow, items=some, size=size, **stops)


def leave_out(entry: BulkEntry, why: str) -> None:
    entry.state, entry.outcome, entry.ended_at = BulkEntry.State.LEFT_OUT, clean(why), clock.now()


def _check_size(count: int, limit: int, noun: str) -> None:
    if not count:
        raise Invalid(f"No {noun} is selected, or none matches any more.")
    if count > limit:
        raise Invalid(f"A bulk action covers at most {limit:,} {noun}s. Narrow the filter.")


def _save(
    user: Any, action: str, selection: str, entries: list[BulkEntry], about: dict[str, Any]
) -> Bulk:
    with transactions.atomic():
        bulk = Bulk.objects.create(
            action=action,
            selection=clean(selection),
            requested_by=user,
            created_at=clock.now(),
            **about,
        )
        for entry in entries:
            entry.bulk, entry.action = bulk, action
        BulkEntry.objects.bulk_create(entries, batch_size=1000)
    return bulk
