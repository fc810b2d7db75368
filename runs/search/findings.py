"""What became of the items, names and writes that a search has hit."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, TypeVar

from django.db.models import QuerySet

from ledger.models import Adoption, Batch, Blocker, Checkpoint, Effect, Item, OnceName
from ledger.models.querysets import EntryQuerySet
from runs.models import ReconciliationEntry, Run
from runs.search import delegated, handled
from runs.search.keys import Hit

Rows = TypeVar("Rows", bound=EntryQuerySet[Any])


@dataclass
class Finding:
    """An item or a name with its writes, or a write that was found by its own key."""

    run: Run | None
    """None for a name whose write is in a run that was deleted, or that the role hides."""
    item: Item | None = None
    blocker: Blocker | None = None
    writes: list[Effect] = field(default_factory=list)
    adoptions: list[Adoption] = field(default_factory=list)
    """Its calls that took a write which was already made."""
    differences: list[ReconciliationEntry] = field(default_factory=list)
    delegates: bool = False
    """The item has a batch or a child run, so these may not be all the writes made for it."""
    undone_below: set[bool] = field(default_factory=set)
    """Of those other writes, as `delegated.undone` gives it."""
    name: str = ""
    near: bool = False

    @property
    def why(self) -> str:
        """What holds it up, or why it failed or was skipped. A released stop holds nothing up."""
        if self.blocker and self.blocker.state != Blocker.State.RELEASED:
            return self.blocker.message
        return self.item.reason if self.item else ""


def findings(hits: list[Hit], runs: QuerySet[Run]) -> list[Finding]:
    """In a fixed number of queries. `runs` are those that the person may see."""
    ids = {kind: [hit.pk for hit in hits if hit.kind == kind] for kind in ("item", "once", "write")}
    items = Item.objects.defer("result").in_bulk(ids["item"])
    names = OnceName.objects.in_bulk(ids["once"])
    by_key = Effect.objects.in_bulk(ids["write"])
    named = Effect.objects.with_keys([name.key for name in names.values()])
    holding = {(write.ledger_id, write.key): write for write in named}
    ledgers = [*(hit.ledger for hit in hits), *(name.ledger_id for name in names.values())]
    run_of = runs.defer("input", "result").in_bulk(ledgers, field_name="ledger_id")
    found = []
    for hit in hits:
        finding = Finding(run_of.get(hit.ledger), near=hit.near)
        if hit.kind == "once":
            name = names.get(hit.pk)
            finding.name, finding.run = hit.key, run_of.get(name.ledger_id) if name else None
            write = holding.get((name.ledger_id, name.key)) if name and finding.run else None
        else:
            finding.item = items.get(hit.pk) if hit.kind == "item" else None
            write = by_key.get(hit.pk) if hit.kind == "write" else None
        finding.writes = [write] if write else []
        if finding.name or (finding.run and (finding.item or write)):  # Or it was just pruned.
            found.append(finding)
    attach(found)
    mark_delegating(found)
    attach_differences(found)
    return found


def attach_differences(found: list[Finding]) -> None:
    keys = [write.key for each in found for write in each.writes]
    if not keys or not ReconciliationEntry.objects.filter(key__in=keys, is_latest=True).exists():
        return
    differing = {e.key: e for e in ReconciliationEntry.objects.standing().filter(key__in=keys)}
    for each in found:
        each.differences = [differing[w.key] for w in each.writes if w.key in differing]


def mark_delegating(found: list[Finding]) -> None:
    by_scope = _by_scope(found)
    inner = set(_within(Batch.objects.all(), by_scope).values_list("ledger", "scope"))
    if Run.objects.filter(parent__in=[each.run for each in found if each.item]).exists():
        children = _within(Checkpoint.objects.all(), by_scope).children()
        inner.update(children.values_list("ledger", "scope"))
    for scope in inner & by_scope.keys():
        by_scope[scope].delegates = True


def _by_scope(found: list[Finding]) -> dict[tuple[int, str], Finding]:
    return {(each.item.ledger_id, each.item.path): each for each in found if each.item}


def _within(rows: Rows, scopes: Collection[tuple[int, str]]) -> Rows:
    """The rows of these (ledger, item path) pairs, and perhaps a few more."""
    return rows.of_any({ledger for ledger, _ in scopes}).in_scopes({path for _, path in scopes})


def attach(found: list[Finding]) -> None:
    """Give each item its blocker, its writes, its adoptions and the fate of what it delegated."""
    by_scope = _by_scope(found)
    items = [(each.run, each.item) for each in found if each.run and each.item]
    for place, undone in delegated.undone(items).items():
        by_scope[place].undone_below = undone
    for blocker in _within(Blocker.objects.all(), by_scope).defer("detail", "traceback"):
        if finding := by_scope.get((blocker.ledger_id, blocker.scope)):
            finding.blocker = blocker
    keys = {each.item.key for each in found if each.item}
    writes = _within(Effect.objects.all(), by_scope).filter(item_key__in=keys)
    for write in writes.order_by("seq"):
        if finding := by_scope.get((write.ledger_id, write.scope)):
            finding.writes.append(write)
    handled.mark_failures(write for each in found for write in each.writes)
    for adoption in _within(Adoption.objects.current(), by_scope).defer("result").order_by("seq"):
        if finding := by_scope.get((adoption.ledger_id, adoption.scope)):
            finding.adoptions.append(adoption)
