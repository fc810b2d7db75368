"""A run's items or writes as the rows of a table, read a piece at a time."""

from collections.abc import Iterator
from typing import Any, TypeVar

from django.db.models import Model, QuerySet

from ledger.models import Blocker, Effect
from runs import descriptions
from runs.engine.calls.effect.write import named_arguments
from runs.models import Run
from runs.search import records
from runs.serialization.plain import readable, shown

M = TypeVar("M", bound=Model)
Row = tuple[Any, ...]
_PIECE = 900
_CELL = 32_000  # Spreadsheets take no more.
_ITEMS = ("batch", "key", "state", "reason", "skipped by", "result", "time")
_EFFECTS = (
    *("item", "step", "write", "state", "idempotency key", "attempts", "times written"),
    *("arguments", "result", "time", "undoes", "undone at", "superseded at", "description"),
)


def table(run: Run, wanted: records.LedgerFilter) -> tuple[tuple[str, ...], Iterator[Row]]:
    """The header and the rows."""
    if wanted.show == "items":
        return _ITEMS, _items(run, wanted)
    pieces = _pieces(records.effects(run, wanted))
    return _EFFECTS, (_effect(effect) for piece in pieces for effect in piece)


def _pieces(rows: QuerySet[M]) -> Iterator[list[M]]:
    """Each is a query of its own, so a slow download holds no cursor and no snapshot."""
    last = 0
    while piece := list(rows.filter(pk__gt=last).order_by("pk")[:_PIECE]):
        yield piece
        last = piece[-1].pk


def _items(run: Run, wanted: records.LedgerFilter) -> Iterator[Row]:
    for piece in _pieces(records.items(run, wanted)):
        pending = [item.path for item in piece if item.state == item.State.PENDING]
        blockers = Blocker.objects.of(run).in_scopes(pending)
        stops = dict(blockers.values_list("scope", "message"))
        undone = _undone(run, [item.path for item in piece]) if run.rolling_back else ()
        for item in piece:
            reason, state = item.reason or stops.get(item.path), item.state
            if state == item.State.COMPLETED and item.path in undone:
                state, reason = "undone", "A write of it was undone since."
            result = value_of(item.result)
            yield item.batch, item.key, state, reason, item.skipped_by, result, item.at


def _undone(run: Run, scopes: list[str]) -> set[str]:
    writes = Effect.objects.of(run).current().undone().in_scopes(scopes)
    return set(writes.values_list("scope", flat=True))


def _effect(effect: Effect) -> Row:
    return (
        *(effect.item_key, effect.name, effect.label, effect.state, effect.key),
        *(len(effect.attempts), effect.writes, shown(named_arguments(effect.arguments), _CELL)),
        *(
            value_of(effect.result),
            effect.at,
            effect.undoes,
            effect.undone_at,
            effect.superseded_at,
            descriptions.of_write(effect),
        ),
    )


def value_of(stored: str | None, limit: int = _CELL) -> str:
    value = readable(stored or None)
    return "" if value is None else shown(value, limit)
