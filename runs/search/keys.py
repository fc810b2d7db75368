"""Finds items and writes by their keys: the answer to "was invoice 4711 posted?"."""

import re
import string
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, TypeVar

from django.db.models import Exists, OuterRef, QuerySet

from ledger.models import Batch, Blocker, Checkpoint, Effect, Item
from ledger.models.effect import EffectQuerySet
from ledger.models.item import ItemQuerySet
from ledger.models.querysets import EntryQuerySet
from runs.models import Run
from runs.search import handled
from runs.search.matching import holds

Rows = TypeVar("Rows", bound=EntryQuerySet[Any])
SHOWN = 10
RECENT_ITEMS = 100_000
"""No index finds a part of a key, so that search reads only so many of the newest items."""
_SAMPLED = 50
_MAX_WORDS = 8
_MAX_PARTIAL = 200
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@dataclass
class Finding:
    """An item with its writes, or a write that was found by its own key."""

    run: Run
    item: Item | None = None
    blocker: Blocker | None = None
    writes: list[Effect] = field(default_factory=list)
    delegates: bool = False
    """The item has a batch or a child run, so these may not be all the writes made for it."""


def candidates(text: str) -> list[str]:
    """The keys that a search may mean: the whole text, and each word of it that has a digit."""
    words = [text, *_numbered_words(text)]
    return sorted({form for word in words for form in (word, word.upper(), word.lower())})


def _numbered_words(text: str) -> list[str]:
    words = (word.strip("?!.,;:#\"'()") for word in text.split())
    return [word for word in words if re.search(r"[0-9]", word)][:_MAX_WORDS]


def items_meant(text: str, runs: QuerySet[Run], *, partly: bool) -> ItemQuerySet:
    """Items with such a key. If these runs have none, `partly` looks inside recent keys."""
    oldest, newest = Item.objects.id_range()
    forms = _in_usual_forms(text, oldest, newest)
    exact = Item.objects.with_keys([*candidates(text), *forms])
    part = max(_numbered_words(text), key=len, default=text)
    if not partly or len(part) < 3 or _UUID.fullmatch(part) or exact.filter(_of(runs)).exists():
        return exact
    near = Item.objects.newer_than(newest - RECENT_ITEMS).filter(holds("key", part), _of(runs))
    found = near.order_by("-pk").values_list("pk", flat=True)[:_MAX_PARTIAL]
    return Item.objects.with_ids(list(found))


def _in_usual_forms(text: str, oldest: int, newest: int) -> set[str]:
    """4711 as INV-4711 or INV-004711, if keys are written so. The index finds those at any age."""
    numbers = [word for word in _numbered_words(text) if word.isdecimal()][:2]
    spread = range(newest, oldest - 1, -max((newest - oldest) // _SAMPLED, 1)) if numbers else ()
    sample = Item.objects.with_ids(spread).values_list("key", flat=True)
    forms = {(prefix := key.rstrip(string.digits), len(key) - len(prefix)) for key in sample}
    return {
        prefix + digits
        for prefix, width in forms
        for number in numbers
        for digits in (number, number.zfill(width))
        if width
    }


def _of(runs: QuerySet[Run]) -> Exists:
    return Exists(runs.filter(ledger=OuterRef("ledger")))


def findings(runs: QuerySet[Run], items: ItemQuerySet, writes: EffectQuerySet) -> list[Finding]:
    """The newest of these items and writes that belong to these runs."""
    some_items = list(items.filter(_of(runs)).defer("result").order_by("-pk")[:SHOWN])
    some_writes = list(writes.filter(_of(runs)).order_by("-pk")[:SHOWN])
    ledgers = [row.ledger_id for row in (*some_items, *some_writes)]
    rows = Run.objects.filter(ledger__in=ledgers).defer("input", "result")
    run_of = {run.ledger_id: run for run in rows}
    found = [Finding(run_of[item.ledger_id], item) for item in some_items]
    attach(found)
    _mark_delegating(found)
    return found + [Finding(run_of[write.ledger_id], writes=[write]) for write in some_writes]


def _mark_delegating(found: list[Finding]) -> None:
    by_scope = _by_scope(found)
    inner = set(_within(Batch.objects.all(), by_scope).values_list("ledger", "scope"))
    if Run.objects.filter(parent__in=[each.run for each in found]).exists():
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
    """Give each item its blocker and its writes."""
    by_scope = _by_scope(found)
    for blocker in _within(Blocker.objects.all(), by_scope).defer("detail", "traceback"):
        if finding := by_scope.get((blocker.ledger_id, blocker.scope)):
            finding.blocker = blocker
    keys = {each.item.key for each in found if each.item}
    writes = _within(Effect.objects.all(), by_scope).filter(item_key__in=keys)
    for write in writes.order_by("seq"):
        if finding := by_scope.get((write.ledger_id, write.scope)):
            finding.writes.append(write)
    handled.mark_failures(write for each in found for write in each.writes)
