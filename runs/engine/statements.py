"""The fenced write, which every step, effect and item goes through.

On PostgreSQL any mix of rows is one statement and one flush. It holds a share lock on the run's
row, so a takeover either waits for it and sees its rows, or wins and makes it write nothing.
"""

from collections.abc import Iterable
from datetime import datetime
from functools import cache
from typing import Any, Literal
from uuid import UUID

from django.db import transaction
from django.db.models import Model

from ledger import prepared, transactions
from ledger.models import Batch, Checkpoint, Effect, Item
from runs.models import Run

Table = Literal["checkpoint", "intent", "effect", "item", "tally"]
Row = tuple[Table, dict[str, Any]]
"""A checkpoint is inserted, and so is an intent, the first row of an effect: the database refuses
one for a write that it knows. An effect or an item is inserted or updated. A tally holds `path` and
the changes to that batch's counters."""

_MODELS: dict[str, type[Model]] = {
    "checkpoint": Checkpoint,
    "intent": Effect,
    "effect": Effect,
    "item": Item,
}
_UPSERTS = {
    "effect": (("key", "ledger_id"), ("state", "attempts", "writes", "result", "at")),
    "item": (
        ("ledger_id", "path"),
        (
            *("key", "state", "digest", "result", "reason", "skipped_by", "epoch", "at"),
            *("added_later", "after_restore", "passed_by"),
        ),
    ),
}


@cache
def _fields(table: str) -> tuple[str, ...]:
    return prepared.columns(_MODELS[table])[1:]


@cache
def _defaults(table: str) -> dict[str, Any]:
    return {name: prepared.defaults(_MODELS[table])[name] for name in _fields(table)}


def row_of(effect: Effect, table: Table = "effect") -> Row:
    """Its attempts stay a list, which the server takes as text where the rows travel as JSON."""
    held = vars(effect)
    return table, {name: held[name] for name in _fields(table)}


def _values(row: dict[str, Any]) -> Iterable[Any]:
    if "attempts" in row:
        row = row | {"attempts": prepared.as_json(row["attempts"])}
    return row.values()


def write(db: Any, run_id: UUID, ledger_id: int, fence: int, rows: Iterable[Row]) -> bool | None:
    """Commit the rows. Returns whether the pass should yield, or `None` if the lease is lost."""
    tables: dict[str, list[dict[str, Any]]] = {}
    tallies: dict[str, dict[str, Any]] = {}
    for table, row in rows:
        if table == "tally":
            if (total := tallies.get(row["path"])) is None:
                total = tallies[row["path"]] = dict.fromkeys(Item.COUNTED, 0)
            for state in total.keys() & row.keys():
                total[state] += row[state]
        elif "ledger_id" in row:  # It is whole.
            tables.setdefault(table, []).append(row)
        else:
            tables.setdefault(table, []).append({**_defaults(table), **row, "ledger_id": ledger_id})
    if tallies:
        tables["tally"] = [{**total, "path": path} for path, total in tallies.items()]
    on = _on_postgresql if db.vendor == "postgresql" else _on_sqlite
    ordered = dict(sorted(tables.items()))
    return transactions.single(lambda: on(db, run_id, ledger_id, fence, ordered))


def _insert(table: str, values: str) -> str:
    columns = prepared.quoted(_fields(table))
    sql = f"INSERT INTO {_MODELS[table]._meta.db_table} ({columns}) {values.format(columns)}"
    if table in _UPSERTS:
        key, changing = _UPSERTS[table]
        changes = ", ".join(f'"{name}" = excluded."{name}"' for name in changing)
        sql += f" ON CONFLICT ({', '.join(key)}) DO UPDATE SET {changes}"
    return sql


def _held(id_: str, fence: str, also: str = "NULL") -> str:
    return (
        f"SELECT (pause_asked OR cancel_fence = fence) AS pause_asked, {also} "  # noqa: S608
        f"FROM {Run._meta.db_table} WHERE id = {id_} AND fence = {fence} AND state = 'running'"
    )


@cache
def _statement(tables: tuple[str, ...], *, one_row: bool = False) -> str:
    parts = [f"held AS ({_held('$1', '$2', transactions.FLUSH)} FOR SHARE)"]
    for number, table in enumerate(tables, 3):
        name = (_MODELS.get(table) or Batch)._meta.db_table
        source = f"json_populate_recordset(NULL::{name}, ${number}::json) r, held"
        if table == "tally":
            sums = ", ".join(f"{state} = b.{state} + r.{state}" for state in Item.COUNTED)
            where = f"b.ledger_id = ${len(tables) + 3} AND b.path = r.path"
            sql = f"UPDATE {name} b SET {sums} FROM {source} WHERE {where}"  # noqa: S608
        elif one_row:
            places = ", ".join(f"${number + n}" for n in range(len(_fields(table))))
            sql = _insert(table, f"SELECT {places} FROM held")  # noqa: S608
        else:
            sql = _insert(table, f"SELECT {{}} FROM {source}")  # noqa: S608
        parts.append(f"{table}_rows AS ({sql})")
    return f"WITH {', '.join(parts)} SELECT pause_asked FROM held"  # noqa: S608


def _on_postgresql(
    db: Any, run_id: UUID, ledger_id: int, fence: int, tables: dict[str, list[dict[str, Any]]]
) -> bool | None:
    (table, rows), *more = tables.items()
    if len(rows) == 1 and not more and table != "tally":  # the usual case, spared the JSON
        statement = _statement((table,), one_row=True)
        held = prepared.fetch(db, statement, [run_id, fence, *_values(rows[0])])
    else:
        values = [run_id, fence, *map(prepared.as_json, tables.values())]
        values += [ledger_id] if "tally" in tables else []
        held = prepared.fetch(db, _statement(tuple(tables)), values)
    return None if held is None else bool(held[0])


@cache
def _sqlite_statement(table: str) -> str:
    if table != "tally":
        return _insert(table, f"VALUES ({', '.join(['%s'] * len(_fields(table)))})")
    sums = ", ".join(f"{state} = {state} + %s" for state in Item.COUNTED)
    return f"UPDATE {Batch._meta.db_table} SET {sums} WHERE path = %s AND ledger_id = %s"  # noqa: S608


def _on_sqlite(
    db: Any, run_id: UUID, ledger_id: int, fence: int, tables: dict[str, list[dict[str, Any]]]
) -> bool | None:
    def column(value: Any) -> Any:
        if type(value) is datetime:
            return db.ops.adapt_datetimefield_value(value)
        return value.hex if type(value) is UUID else value

    with transaction.atomic(), db.cursor() as cursor:
        found = cursor.execute(_held("%s", "%s"), [run_id.hex, fence]).fetchone()
        if found is None:
            return None
        for table, rows in tables.items():
            tail = [ledger_id] if table == "tally" else []
            values = [[*map(column, _values(row)), *tail] for row in rows]
            cursor.executemany(_sqlite_statement(table), values)
    return bool(found[0])
