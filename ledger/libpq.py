"""Runs a prepared statement straight through libpq, at a fifth of the cost of psycopg's cursor."""

import hashlib
from collections.abc import Sequence
from typing import Any

from ledger.transactions import READ_COMMITTED

_SQLSTATE, _NOT_PREPARED = ord("C"), b"26000"
_BEGIN = b"BEGIN ISOLATION LEVEL READ COMMITTED"


class _Session:
    """What one connection has prepared."""

    def __init__(self, raw: Any) -> None:
        from psycopg.adapt import Transformer  # Slow to import, and SQLite has no use for it.

        self.names: dict[str, bytes] = {}
        self.prepared = 0
        self.rows = Transformer(raw)


def is_usable(db: Any) -> bool:
    """psycopg drops all prepared statements at a rollback, if it has any of its own. Outside a
    transaction ours are then prepared again. Inside one that would be too late, so there it takes
    a session of the stand-alone site, on which psycopg prepares none."""
    raw = db.connection
    if raw is None or raw.prepare_threshold is None:
        return False
    has_begun = bool(raw.pgconn.transaction_status)
    if raw.autocommit and not has_begun:
        return True
    is_ours = db.settings_dict.get("OWN_SESSIONS", False)
    return bool(is_ours and (has_begun or raw.isolation_level == READ_COMMITTED))


def rows_of(db: Any, sql: str, values: Sequence[object]) -> list[tuple[Any, ...]]:
    raw = db.connection
    try:
        session = vars(raw).get("runsconsole") or vars(raw).setdefault("runsconsole", _Session(raw))
        texts = [None if value is None else str(value).encode() for value in values]
        if b"\0" in b"".join(filter(None, texts)):  # libpq would cut the text off there.
            raise raw.DataError("PostgreSQL's text cannot hold a NUL.")
        result = _execute(raw, session, sql, texts)
        session.rows.set_pgresult(result)
        rows: list[tuple[Any, ...]] = session.rows.load_rows(0, result.ntuples, tuple)
        session.rows.set_pgresult(None, set_loaders=False)
    except raw.Error:
        with db.wrap_database_errors:
            raise
    return rows


def _execute(raw: Any, session: _Session, sql: str, values: list[bytes | None]) -> Any:
    link = raw.pgconn
    if not (raw.autocommit or link.transaction_status):
        _checked(raw, link.exec_(_BEGIN))
    if name := session.names.get(sql):
        result = link.exec_prepared(name, values)
        if result.error_field(_SQLSTATE) != _NOT_PREPARED:
            return _checked(raw, result)
        session.names.clear()
        if link.transaction_status:
            _checked(raw, result)
    session.prepared += 1
    name = f"rc_{hashlib.sha256(sql.encode()).hexdigest()[:16]}_{session.prepared}".encode()
    _checked(raw, link.prepare(name, sql.encode()))
    session.names[sql] = name
    return _checked(raw, link.exec_prepared(name, values))


def _checked(raw: Any, result: Any) -> Any:
    if result.error_message:
        from psycopg.errors import OperationalError, error_from_result

        if raw.closed:  # As psycopg's own cursor reports a lost connection.
            raise OperationalError(result.error_message.decode(errors="replace"))
        raise error_from_result(result)
    return result
