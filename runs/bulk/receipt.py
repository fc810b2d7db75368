"""Where a bulk action stands, as far as one person may see it."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.db.models import Count, Max, Min, Q, QuerySet, Sum

from approvals import roles
from ledger.common.text import counted
from runs.bulk import entry_status, offers
from runs.bulk.entry_status import EntryStatus
from runs.models import Bulk, BulkEntry

State = BulkEntry.State


def title_of(bulk: Bulk) -> str:
    name = bulk.credential
    return f"Renew the credential {name}" if name else offers.LABELS[bulk.action]


@dataclass
class Tally:
    bulk: Bulk
    sizes: dict[str, int] = field(default_factory=dict)
    """How many runs, items or single actions are in each state."""
    ended_at: datetime | None = None
    now: Counter[EntryStatus] = field(default_factory=Counter)
    """How those stand now whose action was taken."""
    behind: dict[int, Counter[EntryStatus]] = field(default_factory=dict)
    """The same by entry, without those that are surely done."""

    def of(self, *states: str) -> int:
        return sum(self.sizes.get(state, 0) for state in states)

    @property
    def title(self) -> str:
        return title_of(self.bulk)

    @property
    def total(self) -> int:
        return sum(self.sizes.values())

    @property
    def done(self) -> int:
        return self.now[EntryStatus.DONE]

    @property
    def under_way(self) -> int:
        return self.now[EntryStatus.UNDER_WAY]

    @property
    def for_reviewer(self) -> int:
        return self.of(State.ASKED) + self.now[EntryStatus.FOR_REVIEWER]

    @property
    def troubled(self) -> int:
        return (
            self.of(State.REFUSED)
            + self.now[EntryStatus.STOPPED]
            + self.now[EntryStatus.FAILED_CLOSED]
        )

    @property
    def handled(self) -> int:
        return self.total - self.of(*BulkEntry.FOR_WORKERS)

    @property
    def phase(self) -> str:
        if not self.bulk.confirmed_at:
            return "planning" if self.of(State.PLANNING) else "preview"
        if self.handled < self.total:
            return "working"
        return "asked" if self.of(State.ASKED) else "finished"

    def __str__(self) -> str:
        counts: list[tuple[State | EntryStatus, int]] = []
        for state in State:
            taken = [(each, self.now[each]) for each in EntryStatus]
            counts += taken if state == State.DONE else [(state, self.of(state))]
        parts = [f"{n:,} {state.label.lower()}" for state, n in counts if n]
        return ", ".join(parts) or counted(0, self.bulk.noun)


def visible_entries(user: Any) -> QuerySet[BulkEntry]:
    return roles.limit(BulkEntry.objects.all(), user)


def visible(user: Any) -> QuerySet[Bulk]:
    """The user's own, and the confirmed ones that touch a workflow which the user may see."""
    touched = Q(pk__in=visible_entries(user).values("bulk"), confirmed_at__isnull=False)
    return Bulk.objects.filter(Q(requested_by=user) | touched).select_related("requested_by")


def tallies(user: Any, bulks: list[Bulk]) -> list[Tally]:
    if not bulks:
        return []
    found = {bulk.pk: Tally(bulk) for bulk in bulks}
    entries = visible_entries(user).filter(bulk__in=list(found))
    rows = entries.values_list("bulk", "state")
    for pk, state, size, ended_at in rows.annotate(Sum("size"), Max("ended_at")):
        tally = found[pk]
        tally.sizes[state] = size
        tally.ended_at = max(filter(None, (tally.ended_at, ended_at)), default=None)
    taken = any(tally.of(State.DONE) for tally in found.values())
    for entry, parts in entry_status.not_through(entries) if taken else ():
        found[entry.bulk_id].behind[entry.pk] = parts
        found[entry.bulk_id].now.update(parts)
    for tally in found.values():
        tally.now[EntryStatus.DONE] += max(tally.of(State.DONE) - tally.now.total(), 0)
    return list(found.values())


def under_way(user: Any) -> list[Tally]:
    unfinished = visible_entries(user).filter(ended_at=None).values("bulk")
    bulks = Bulk.objects.filter(pk__in=unfinished, confirmed_at__isnull=False)
    return tallies(user, list(bulks.select_related("requested_by").order_by("created_at")[:10]))


def by_tier(entries: QuerySet[BulkEntry]) -> dict[int, list[dict[str, Any]]]:
    """For each tier and action: how many are ready, and the first as an example."""
    ready = entries.filter(state=State.READY).values("tier", "action")
    groups = list(ready.annotate(count=Sum("size"), first=Min("pk")).order_by("tier", "action"))
    examples = BulkEntry.objects.select_related("run").in_bulk([row["first"] for row in groups])
    tiers: dict[int, list[dict[str, Any]]] = {}
    for row in groups:
        whole = {**row, "label": offers.LABELS[row["action"]], "example": examples[row["first"]]}
        tiers.setdefault(row["tier"], []).append(whole)
    return tiers


def not_done(entries: QuerySet[BulkEntry]) -> list[dict[str, Any]]:
    """The commonest reasons why entries were left out or refused."""
    rows = entries.filter(state__in=(State.LEFT_OUT, State.REFUSED)).values("outcome")
    return [
        dict(row) for row in rows.annotate(count=Sum("size")).order_by("-count", "outcome")[:12]
    ]


def run_states(entries: QuerySet[BulkEntry]) -> list[tuple[str, str, str, int]]:
    """How many of the runs that were acted on now have each state, ending and next action."""
    columns = ("run__state", "run__ending", "run__next_action")
    rows = entries.filter(state=State.DONE).values_list(*columns)
    return list(rows.annotate(Count("run", distinct=True)).order_by(*columns))
