"""The conditions that all kinds of ledger rows share. Each model adds its own."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import compress
from typing import Any, Protocol, Self, TypeVar

from django.db import connection, models

from ledger.common import clock


class HasLedger(Protocol):
    """A ledger, its run, or any of its rows."""

    @property
    def ledger_id(self) -> int: ...


M = TypeVar("M", bound=models.Model)


class EntryQuerySet(models.QuerySet[M]):
    """Each method that takes `values` takes a collection or a subquery."""

    def of(self, owner: HasLedger | int) -> Self:
        """The rows of one ledger."""
        return self.filter(ledger_id=owner if isinstance(owner, int) else owner.ledger_id)

    def of_any(self, ledgers: Iterable[Any]) -> Self:
        return self.filter(ledger__in=ledgers)

    def at_path(self, path: str) -> Self:
        return self.filter(path=path)

    def at_paths(self, values: Iterable[Any]) -> Self:
        return self.filter(path__in=values)

    def in_scope(self, scope: str) -> Self:
        return self.filter(scope=scope)

    def in_scopes(self, values: Iterable[Any]) -> Self:
        return self.filter(scope__in=values)

    def top_level(self) -> Self:
        """Those of the run itself, and of none of its items."""
        return self.filter(scope="")

    def in_state(self, *states: str) -> Self:
        return self.filter(state=states[0]) if len(states) == 1 else self.filter(state__in=states)

    def of_kind(self, *kinds: str) -> Self:
        return self.filter(kind=kinds[0]) if len(kinds) == 1 else self.filter(kind__in=kinds)

    def with_key(self, key: str | models.OuterRef) -> Self:
        return self.filter(key=key)

    def with_keys(self, values: Iterable[Any]) -> Self:
        return self.filter(key__in=values)

    def with_ids(self, values: Iterable[Any]) -> Self:
        return self.filter(pk__in=values)

    def id_range(self) -> tuple[int, int]:
        found = self.aggregate(low=models.Min("pk", default=0), high=models.Max("pk", default=0))
        return found["low"], found["high"]


CURRENT = models.Q(superseded_at__isnull=True)


class CallQuerySet(EntryQuerySet[M]):
    def made_since(self, seq: int) -> Self:
        return self.filter(seq__gte=seq)

    def current(self) -> Self:
        """Without the records that a later one has replaced."""
        return self.filter(CURRENT)

    def superseded_since(self, moment: datetime) -> Self:
        return self.filter(superseded_at__gte=moment)

    def supersede(self, why: str = "") -> int:
        """Keep the current records as history, so that their calls are made anew."""
        reason = {"superseded_why": why} if why else {}
        return self.current().update(superseded_at=clock.now(), **reason)


def with_rows_of(owner: HasLedger, kinds: Sequence[type[models.Model]]) -> set[type[models.Model]]:
    """The kinds of which a ledger has any row, by one query that the ORM need not build."""
    tests = (f"EXISTS (SELECT 1 FROM {k._meta.db_table} WHERE ledger_id = %s)" for k in kinds)  # noqa: S608
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {', '.join(tests)}", [owner.ledger_id] * len(kinds))
        return set(compress(kinds, cursor.fetchone()))
