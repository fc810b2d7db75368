"""The items and writes of one run, filtered."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self

from django.db.models import Count, Q, QuerySet

from ledger.models import Adoption, Batch, Effect, Item
from ledger.models.adoption import AdoptionQuerySet
from ledger.models.effect import EffectQuerySet
from ledger.models.item import ItemQuerySet
from runs.models import Run
from runs.models.causes import Cause
from runs.search import reasons
from runs.search.filters import check_choice, check_text
from runs.search.matching import holds


@dataclass(frozen=True)
class LedgerFilter:
    show: str = "items"
    state: str = ""
    cause: str = ""
    """Of the item's blocker: one of `reasons.choices`."""
    q: str = ""
    """Part of an item's key or, for writes, also a whole idempotency key."""

    def __post_init__(self) -> None:
        check_choice("show", self.show, ["items", "effects"])
        check_choice("state", self.state, list(self.states))
        check_text("cause", self.cause)
        check_choice("cause", self.cause.partition(":")[0] or self.cause, Cause.values)
        check_text("q", self.q)

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        found = {each.name: str(given.get(each.name) or "").strip() for each in fields(cls)}
        return cls(**{name: value for name, value in found.items() if value})

    @property
    def states(self) -> dict[str, Any]:
        return dict(Item.State.choices if self.show == "items" else Effect.State.choices)

    def params(self) -> dict[str, str]:
        return {name: value for name, value in asdict(self).items() if value}


def items(run: Run, wanted: LedgerFilter) -> ItemQuerySet:
    rows = Item.objects.of(run)
    rows = rows.in_state(wanted.state) if wanted.state else rows
    rows = rows.at_paths(_stopped(run, wanted.cause)) if wanted.cause else rows
    return rows.filter(holds("key", wanted.q)) if wanted.q else rows


def effects(run: Run, wanted: LedgerFilter, *, are_few: bool = False) -> EffectQuerySet:
    """If they `are_few`, their keys are first picked from an index, and no other row is read."""
    rows = Effect.objects.of(run)
    rows = rows.in_state(wanted.state) if wanted.state else rows
    rows = rows.in_scopes(_stopped(run, wanted.cause)) if wanted.cause else rows
    if not wanted.q:
        return rows
    mine, found = Effect.objects.of(run), holds("item_key", wanted.q)
    if are_few:
        found = Q(item_key__in=mine.filter(found).values("item_key"))
    # Without the idempotency key, an index has all that is tested.
    return rows.filter(found | Q(key=wanted.q) if mine.with_key(wanted.q).exists() else found)


def adoptions(run: Run, wanted: LedgerFilter) -> AdoptionQuerySet:
    """The calls whose write was already made, which count as having happened."""
    rows = Adoption.objects.of(run).current()
    rows = rows if wanted.state in ("", Effect.State.HAPPENED) else rows.none()
    rows = rows.in_scopes(_stopped(run, wanted.cause)) if wanted.cause else rows
    return rows.filter(Q(key=wanted.q) | holds("item_key", wanted.q)) if wanted.q else rows


def _stopped(run: Run, cause: str) -> QuerySet[Any]:
    return reasons.stopped(run, cause).values("scope")


def item_counts(run: Run, wanted: LedgerFilter) -> dict[str, int]:
    """By state, of those that the rest of the filter lets through."""
    if wanted.cause or wanted.q:
        return _by_state(items(run, replace(wanted, state="")))
    removed = Item.objects.of(run).in_state(Item.State.REMOVED).count()
    return Batch.objects.of(run).totals() | {"removed": removed}


def effect_counts(run: Run, wanted: LedgerFilter) -> dict[str, int]:
    """Earlier tries are taken off afterwards, so that the rest is counted from an index alone."""
    rows = effects(run, replace(wanted, state=""))
    return dict(Counter(_by_state(rows)) - Counter(_by_state(rows.earlier_tries())))


def _by_state(rows: QuerySet[Any]) -> dict[str, int]:
    return dict(rows.order_by().values_list("state").annotate(total=Count("*")))
