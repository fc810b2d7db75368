"""Finds items and writes by their keys: the answer to "was invoice 4711 posted?"."""

import re
from dataclasses import dataclass, field

from django.db.models import Exists, Max, OuterRef, QuerySet

from ledger.models import Blocker, Effect, Item
from runs.models import Run
from runs.searching.text import holds

SHOWN = 10
RECENT_ITEMS = 200_000
"""No index finds a part of a key, so that search reads only so many of the newest items."""
_MAX_WORDS = 8
_MAX_PARTIAL = 200


@dataclass
class Finding:
    """An item with its writes, or a write that was found by its own key."""

    run: Run
    item: Item | None = None
    blocker: Blocker | None = None
    writes: list[Effect] = field(default_factory=list)


def candidates(text: str) -> list[str]:
    """The keys that a search may mean: the whole text, and each word of it that has a digit."""
    words = [text, *_numbered_words(text)]
    return sorted({form for word in words for form in (word, word.upper(), word.lower())})


def _numbered_words(text: str) -> list[str]:
    words = (word.strip("?!.,;:#\"'()") for word in text.split())
    return [word for word in words if re.search(r"[0-9]", word)][:_MAX_WORDS]


def items_meant(text: str, runs: QuerySet[Run]) -> QuerySet[Item]:
    """Items with such a key or, if these runs have none, recent ones whose key contains it."""
    exact = Item.objects.filter(key__in=candidates(text))
    part = max(_numbered_words(text), key=len, default=text)
    if len(part) < 3 or exact.filter(_of(runs)).exists():
        return exact
    newest = Item.objects.aggregate(newest=Max("pk", default=0))["newest"]
    near = Item.objects.filter(holds("key", part), _of(runs), pk__gt=newest - RECENT_ITEMS)
    found = near.order_by("-pk").values_list("pk", flat=True)[:_MAX_PARTIAL]
    return Item.objects.filter(pk__in=list(found))


def _of(runs: QuerySet[Run]) -> Exists:
    return Exists(runs.filter(ledger=OuterRef("ledger")))


def findings(runs: QuerySet[Run], items: QuerySet[Item], writes: QuerySet[Effect]) -> list[Finding]:
    """The newest of these items and writes that belong to these runs."""
    some_items = list(items.filter(_of(runs)).defer("result").order_by("-pk")[:SHOWN])
    some_writes = list(writes.filter(_of(runs)).order_by("-pk")[:SHOWN])
    ledgers = [row.ledger_id for row in (*some_items, *some_writes)]
    rows = Run.objects.filter(ledger__in=ledgers).defer("input", "result")
    run_of = {run.ledger_id: run for run in rows}
    found = [Finding(run_of[item.ledger_id], item) for item in some_items]
    attach(found)
    return found + [Finding(run_of[write.ledger_id], writes=[write]) for write in some_writes]


def attach(found: list[Finding]) -> None:
    """Give each item its blocker and its writes, in two queries."""
    by_scope = {(each.item.ledger_id, each.item.path): each for each in found if each.item}
    among = {
        "ledger__in": {ledger for ledger, _ in by_scope},
        "scope__in": {path for _, path in by_scope},
    }
    for blocker in Blocker.objects.filter(**among).defer("detail", "traceback"):
        if finding := by_scope.get((blocker.ledger_id, blocker.scope)):
            finding.blocker = blocker
    keys = {each.item.key for each in found if each.item}
    writes = Effect.objects.filter(item_key__in=keys, **among).exclude(item_key="")
    for write in writes.order_by("seq"):
        if finding := by_scope.get((write.ledger_id, write.scope)):
            finding.writes.append(write)
