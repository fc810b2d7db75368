"""Prepared statements on PostgreSQL, for the few writes and reads that every run makes.

Compiling a query costs the ORM more than running it costs the server, and Django's own cursor
binds in the client, so nothing of its can be prepared.
"""

# ruff: noqa: S608 - the names in these statements are our own

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import count
from typing import Any, NamedTuple, NoReturn, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Model
from django.db.models.base import ModelState
from pydantic_core import to_json

from ledger import libpq
from ledger.fields import JSONText
from ledger.transactions import FLUSH

M = TypeVar("M", bound=Model)


class Saving(NamedTuple):
    """The rows of one `save_together`."""

    shape: tuple[tuple[str, bool, tuple[str, ...]], ...]
    values: list[Any]


class NeedsDatabase(BaseException):
    """See `held_back`. It is no `Exception`, so that no handler takes it for a failed query."""


def database() -> Any:
    """This thread's connection. The `connection` proxy would look it up at every use."""
    return connections[DEFAULT_DB_ALIAS]


def fetch(db: Any, sql: str, values: Sequence[object]) -> tuple[Any, ...] | None:
    """For a statement that has one row at most."""
    rows = fetch_all(db, sql, values)
    return rows[0] if rows else None


def fetch_all(db: Any, sql: str, values: Sequence[object]) -> list[tuple[Any, ...]]:
    """The rows of a statement with $1, $2... placeholders. Each value goes as its text."""
    if _refuse in db.execute_wrappers:
        _refuse()
    if libpq.is_usable(db):
        return libpq.rows_of(db, sql, values)
    cursor = getattr(db, "runsconsole_cursor", None)
    if cursor is None or cursor.connection is not db.connection:
        import psycopg  # slow to import, and the embedded default has no use for it

        db.ensure_connection()
        cursor = db.runsconsole_cursor = psycopg.RawCursor(db.connection)
    texts = [None if value is None else str(value) for value in values]
    with db.wrap_database_errors:
        rows: list[tuple[Any, ...]] = cursor.execute(sql, texts).fetchall()
    return rows


def as_json(rows: object) -> str:
    """Lets a statement take any number of rows. The standard library's encoder is much slower."""
    return to_json(rows, fallback=str).decode()


@cache
def columns(model: type[Model]) -> tuple[str, ...]:
    return tuple(field.attname for field in model._meta.concrete_fields)


@cache
def _json_fields(model: type[Model]) -> dict[str, JSONText]:
    return {f.attname: f for f in model._meta.concrete_fields if isinstance(f, JSONText)}


def values_of(row: Model, names: Sequence[str]) -> dict[str, Any]:
    """Some of a row's columns, as the database holds them."""
    held = vars(row)
    values = {name: held[name] for name in names}
    for name, field in _json_fields(type(row)).items():
        if name in values:
            values[name] = field.get_prep_value(values[name])
    return values


@cache
def defaults(model: type[Model]) -> dict[str, Any]:
    """In the order of the columns. Shared, so give your own value for a list or a key."""
    return {field.attname: field.get_default() for field in model._meta.concrete_fields}


def new(model: type[M], **values: Any) -> M:
    """`model(**values)` for plain columns, at a fraction of its cost. No signal is sent."""
    row = model.__new__(model)
    vars(row).update(defaults(model), _state=ModelState(), **values)
    return row


def built(model: type[M], **values: Any) -> M:
    """Like `new`, for any field, and with a list, dict or key of its own where that is due."""
    row = new(model, **{name: make() for name, make in _made_defaults(model).items()})
    for name, value in values.items():
        setattr(row, name, value)
    return row


@cache
def _made_defaults(model: type[Model]) -> dict[str, Any]:
    fields = model._meta.concrete_fields
    return {f.attname: f.default for f in fields if f.has_default() and callable(f.default)}


def instance(model: type[M], row: Sequence[Any]) -> M:
    """Like `new`, for a row that was read with all its columns."""
    found = model.__new__(model)
    values = vars(found)
    values.update(zip(columns(model), row, strict=True))
    for name in _json_fields(model):
        values[name] = json.loads(values[name])
    found._state = ModelState()
    found._state.adding, found._state.db = False, DEFAULT_DB_ALIAS
    return found


def copy_of(row: M) -> M:
    """Shallow, as by `copy.copy`, and without the related rows."""
    copied = row.__new__(type(row))
    vars(copied).update(vars(row), _state=ModelState())
    copied._state.adding, copied._state.db = row._state.adding, row._state.db
    return copied


def quoted(names: Sequence[str], prefix: str = "") -> str:
    return ", ".join(f'{prefix}"{name}"' for name in names)


def with_key(row: M) -> M:
    """Give a new row its generated key, for `save_together` to insert with others."""
    db, table = database(), row._meta.db_table
    if db.vendor == "postgresql":
        (row.pk,) = fetch(db, f"SELECT nextval(pg_get_serial_sequence('{table}', 'id'))", ()) or ()
    else:
        row.save()
    return row


def save_together(added: Sequence[Model], changed: Sequence[tuple[Model, Sequence[str]]]) -> str:
    """Insert some rows and update these fields of others, in the caller's transaction.

    On PostgreSQL it is one statement, and a new row does not learn a generated key. There it
    returns the transaction's id, which is each row's `xmin` until somebody changes that row.
    """
    db = database()
    if db.vendor != "postgresql":
        for row in added:
            row.save(force_insert=row._state.adding)
        for row, names in changed:
            row.save(update_fields=names)
        return ""
    writes = [(row, True, columns(type(row))[row.pk is None :]) for row in added]
    writes += [(row, False, ("id", *names)) for row, names in changed if names]
    shape = tuple((row._meta.db_table, is_new, names) for row, is_new, names in writes)
    values = [each for row, _, names in writes for each in values_of(row, names).values()]
    saving = Saving(shape, values)
    if _refuse in db.execute_wrappers:
        if db.runsconsole_held_back:
            _refuse()
        db.runsconsole_held_back.append(saving)
        return ""
    version, _ = fetch(db, _together(shape), values) or ()
    for row in added:
        row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS
    return str(version)


@contextmanager
def held_back(db: Any) -> Iterator[list[Saving]]:
    """On PostgreSQL: keeps what one `save_together` is given, for `save_if`. Nothing reaches the
    database meanwhile, as any other query raises `NeedsDatabase`."""
    db.runsconsole_held_back = []
    with db.execute_wrapper(_refuse):
        yield db.runsconsole_held_back


def _refuse(*_: Any) -> NoReturn:
    raise NeedsDatabase


def save_if(db: Any, saving: Saving, query: str, values: Sequence[object]) -> str:
    """In one statement, save the rows if the query, with $1, $2... for its values, has a row.
    Returns the transaction's id if so."""
    saved = fetch(db, _together(saving.shape, query, len(values)), [*values, *saving.values])
    return str(saved[0]) if saved else ""


@cache
def _together(
    shape: tuple[tuple[str, bool, tuple[str, ...]], ...], query: str = "", places: int = 0
) -> str:
    parts = [f"allowed AS ({query})"] if query else []
    numbers, if_allowed = count(places + 1), "EXISTS (SELECT FROM allowed)" if query else "true"
    for number, (table, is_new, names) in enumerate(shape):
        given = [f"${next(numbers)}" for _ in names]
        if is_new:
            row = f"SELECT {', '.join(given)} WHERE {if_allowed}"
            sql = f"INSERT INTO {table} ({quoted(names)}) {row}"
        else:
            changes = ", ".join(map('"{}" = {}'.format, names[1:], given[1:]))
            sql = f"UPDATE {table} SET {changes} WHERE id = {given[0]} AND {if_allowed}"
        parts.append(f"write_{number} AS ({sql})")
    result = f"pg_current_xact_id()::xid::text, {FLUSH} WHERE {if_allowed}"
    return f"WITH {', '.join(parts)} SELECT {result}"
