"""Finds items, `once` names and writes by their keys: the answer to "was invoice 4711 posted?"."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import Any, Literal, NamedTuple

from django.db.models import Exists, Max, Min, OuterRef, Q, QuerySet

from ledger.models import Adoption, Effect, Item, OnceName
from runs.models import Run
from runs.search import holders
from runs.search.matching import any_of
from runs.search.run_text import has_any, within
from runs.search.terms import Query

Kind = Literal["item", "once", "write"]
MANY = 5000
"""Of more keys than this, none is listed: some of them would be a sample."""
_FEW_RUNS, _NEWEST = 25, 4000


class Hit(NamedTuple):
    kind: Kind
    pk: int
    ledger: int
    key: str
    near: bool = False
    is_done: bool = True


class Keys:
    """The keys that a query means, among some runs."""

    def __init__(self, query: Query, runs: QuerySet[Run], workflows: set[str] | None) -> None:
        self._query, self._runs, self._workflows = query, runs, workflows
        self._terms = query.for_keys
        self.too_many: dict[Kind, bool] = {}
        """By kind, where keys are not listed: whether even the true matches are too many."""
        self.hits = [*self._writes(), *self._items(), *self._names()]
        self.hits.sort(key=self._rank)

    def _rank(self, hit: Hit) -> tuple[Any, ...]:
        """What is not done comes first, so that no page of green hides the one in doubt."""
        return hit.near, hit.key != self._query.text, hit.is_done, hit.kind, -hit.pk

    def _like(self, column: str, *, indexed: bool = True) -> Q:
        terms = [term.resembles(column, indexed=indexed) for term in self._terms]
        return Q(*terms, _connector=Q.OR) if terms else self._typed(column)

    def _true(self, column: str, *, indexed: bool = True) -> Q:
        terms = [term.matches(column, indexed=indexed) for term in self._terms]
        return Q(*terms, _connector=Q.OR) if terms else self._typed(column)

    def _is_true(self, key: str) -> bool:
        return not self._terms or self._pattern.search(key) is not None

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile("|".join(term.pattern for term in self._terms))

    def _typed(self, column: str) -> Q:
        return Q(**{f"{column}__in": self._query.as_typed})

    def _read(self, kind: Kind, rows: QuerySet[Any], column: str, *more: str) -> list[Any]:
        """All that match or are near. If those are too many, a narrower set, but all of that."""
        rows = rows.values_list("pk", "ledger_id", column, *more)
        found = list(rows.filter(self._like(column))[: MANY + 1])
        if len(found) > MANY:
            self.too_many[kind] = False
            if not all(self._is_true(row[2]) for row in found):
                found = list(rows.filter(self._true(column))[: MANY + 1])
        if len(found) > MANY:
            self.too_many[kind] = True
            found = list(rows.filter(self._typed(column))[: MANY + 1])
        return found if len(found) <= MANY else []

    def _writes(self) -> list[Hit]:
        rows = within(Effect.objects.with_keys(self._query.as_typed), self._runs)
        return [Hit("write", *row) for row in rows.values_list("pk", "ledger", "key")]

    def _items(self) -> list[Hit]:
        rows = self._read("item", within(Item.objects.all(), self._runs), "key", "state")
        done = Item.State.COMPLETED.value
        return [
            Hit("item", pk, ledger, key, not self._is_true(key), state == done)
            for pk, ledger, key, state in rows
        ]

    def _names(self) -> list[Hit]:
        """One hit for each run that made the write, took it for its own, or is stopped at it."""
        names = OnceName.objects.all()
        if self._runs.query.where:
            sharing = within(Adoption.objects.with_key(OuterRef("key")).shared(), self._runs)
            own = Exists(self._runs.filter(ledger=OuterRef("ledger_id")))
            names = names.filter(Q(own) | Q(Exists(sharing)) | holders.pruned(self._workflows))
        rows = self._read("once", names, "name", "key")
        ledgers: dict[str, set[int]] = defaultdict(set)
        if rows and Adoption.objects.exists():
            sharers = Adoption.objects.with_keys([row[-1] for row in rows]).shared()
            for ledger, name in within(sharers, self._runs).values_list("ledger", "once"):
                ledgers[name].add(ledger)
        for _, ledger, name, *_ in rows:
            ledgers[name].add(ledger)
        latest = {name: (pk, not self._is_true(name)) for pk, _, name, _ in sorted(rows)}
        for stop in within(holders.stopped_at(self._query.as_typed), self._runs):
            latest.setdefault(name := holders.name_in(stop), (0, False))
            ledgers[name].add(stop.ledger_id)
        return [
            Hit("once", pk, ledger, name, near)
            for name, (pk, near) in latest.items()
            for ledger in sorted(ledgers[name])
        ]

    @cached_property
    def has_true(self) -> bool:
        return any(self.too_many.values()) or any(not hit.near for hit in self.hits)

    @cached_property
    def leading(self) -> list[Hit]:
        """Those whose runs are listed: a near match only where there is no true one."""
        return [hit for hit in self.hits if not (hit.near and self.has_true)]

    @cached_property
    def unlisted(self) -> list[Kind]:
        """The kinds of key that lead to more runs than `leading` has."""
        return [kind for kind, even_true in self.too_many.items() if even_true or not self.has_true]

    def _wanted(self, column: str, *, indexed: bool) -> Q:
        return (self._true if self.has_true else self._like)(column, indexed=indexed)

    def condition(self) -> Q:
        """On runs."""
        found = any_of("ledger", {hit.ledger for hit in self.leading})
        if "item" in self.unlisted:
            found |= self._having(Item.objects.all(), "key")
        if "once" in self.unlisted:
            sharing = Adoption.objects.shared().filter(self._wanted("once", indexed=False))
            found |= self._having(OnceName.objects.all(), "name")
            found |= Q(ledger__in=sharing.values("ledger"))
        return found

    def _having(self, rows: QuerySet[Any], column: str) -> Q:
        """The runs with one of very many keys. Both ways give the same runs.

        If the keys are spread over many runs, testing run by run soon fills a page. If they are
        not, that would read every key, so the index is asked for their runs.
        """
        by_index = rows.filter(self._wanted(column, indexed=True)).values_list("ledger_id")
        by_reading = rows.filter(self._wanted(column, indexed=False))
        last = rows.aggregate(last=Max("pk", default=0))["last"]
        newest = by_reading.filter(pk__gt=last - _NEWEST).values_list("ledger_id").distinct()
        if newest.count() >= _FEW_RUNS or len(set(by_index[:MANY])) >= _FEW_RUNS:
            return has_any(by_reading)
        return any_of("ledger", [ledger for (ledger,) in by_index.distinct()])

    def first_in(self, ledgers: Collection[int]) -> list[Hit]:
        """Where keys are too many to list: one for each of these runs that has any."""
        sources: dict[Kind, list[tuple[QuerySet[Any], str]]] = {
            "item": [(Item.objects.all(), "key")],
            "once": [(OnceName.objects.all(), "name"), (Adoption.objects.shared(), "once")],
        }
        return [
            Hit(kind, 0, ledger, key, not self.has_true)
            for kind in self.unlisted
            for rows, column in sources[kind]
            for ledger, key in rows.filter(
                self._wanted(column, indexed=False), ledger_id__in=ledgers
            )
            .values_list("ledger_id")
            .annotate(first=Min(column))
        ]


def distinct(hits: Iterable[Hit]) -> list[Hit]:
    """A name is one thing, however many runs use it."""
    return list(
        {(hit.kind, hit.key if hit.kind == "once" else hit.pk): hit for hit in hits}.values()
    )
