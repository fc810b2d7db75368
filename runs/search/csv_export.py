"""A run's items or writes as the rows of a table, read a piece at a time."""

import json
from collections.abc import Iterator
from itertools import chain
from typing import Any, TypeVar

from django.db.models import Model, QuerySet

from ledger.common.text import clean
from ledger.models import Adoption, Blocker, Effect, Item
from runs import descriptions
from runs.engine.calls.effect.write import named_arguments
from runs.models import Run
from runs.search import delegated, records
from runs.serialization.plain import readable, shown

M = TypeVar("M", bound=Model)
Row = tuple[Any, ...]
_PIECE = 900
_CELL = 32_000  # Spreadsheets take no more.
_ITEMS = ("batch", "key", "state", "reason", "skipped by", "result", "time")
_EFFECTS = (
    *("item", "step", "write", "state", "idempotency key", "attempts", "times written"),
    *("arguments", "result", "time", "undoes", "undone at", "superseded at", "description"),
    *("made as", "made by run", "once name", "adopted by"),
)


def table(
    run: Run, wanted: records.LedgerFilter, visible: QuerySet[Run]
) -> tuple[tuple[str, ...], Iterator[Row]]:
    """The header and the rows. Of other runs, only those in `visible` are named."""
    if wanted.show == "items":
        return _ITEMS, _items(run, wanted)
    pieces = _pieces(records.effects(run, wanted))
    writes = (_effect(effect) for piece in pieces for effect in piece)
    return _EFFECTS, chain(writes, _adoptions(run, wanted, visible))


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
        undone = _undone(run, piece)
        for item in piece:
            reason, state = item.reason or stops.get(item.path), item.state
            if state == item.State.COMPLETED and item.path in undone:
                state, reason = "undone", "A write of it was undone since."
            result = value_of(item.result)
            yield item.batch, item.key, state, reason, item.skipped_by, result, item.at


def _undone(run: Run, items: list[Item]) -> set[str]:
    """The paths of those for which any write was undone."""
    writes = Effect.objects.of(run).current().undone().in_scopes([item.path for item in items])
    below = delegated.undone((run, item) for item in items)
    scopes = {scope for (_, scope), fates in below.items() if any(fates)}
    return scopes.union(writes.values_list("scope", flat=True))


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
        *("", "", "", ""),
    )


def _adoptions(run: Run, wanted: records.LedgerFilter, visible: QuerySet[Run]) -> Iterator[Row]:
    for piece in _pieces(records.adoptions(run, wanted)):
        makers = visible.filter(ledger__in={each.made_in for each in piece})
        ids = dict(makers.values_list("ledger", "pk"))
        yield from (_adoption(each, ids.get(each.made_in or 0, "another run")) for each in piece)


def _adoption(row: Adoption, maker: object) -> Row:
    """The call sent nothing, so it adds nothing to the sums of attempts and of writes."""
    return (
        *(row.item_key, row.name, row.label, "already_made", row.key, 0, 0, ""),
        *(adopted_result(row), row.at, "", row.undone_at, row.superseded_at, ""),
        *(row.made_as, maker, row.once, row.by),
    )


def adopted_result(row: Adoption) -> str:
    if not (row.typed and row.result):
        return value_of(row.result)
    typed = json.loads(row.result)
    return "<hidden>" if isinstance(typed, dict) else clean(typed or "", _CELL)


def value_of(stored: str | None, limit: int = _CELL) -> str:
    value = readable(stored or None)
    return "" if value is None else shown(value, limit)
