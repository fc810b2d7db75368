"""Our transactions: flushed to disk and READ COMMITTED, whatever the database's defaults.

A commit that is not flushed could lose an effect's intent in a power cut, and the write would be
sent again. Under a stricter isolation level, a row lock fails where it should wait.

On PostgreSQL both are set for each transaction, and not left to the session: a pooler hands
sessions from client to client, and a host project's own transactions keep their settings.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, OperationalError, connections, transaction

from ledger.common.settings import conf

T = TypeVar("T")

FLUSH = (
    "CASE current_setting('synchronous_commit') WHEN 'off' "
    "THEN set_config('synchronous_commit', 'on', true) END"
)
"""An SQL expression that has its transaction flushed. Every level above `off` is, and stays."""

READ_COMMITTED = 2  # psycopg.IsolationLevel, which is slow to import
_SQLITE_FULL = 2
_SERIALIZATION_FAILURE = "40001"
# Ends the transaction of a frozen worker, which would keep its run's row locked for good.
_IDLE_LIMIT = (
    "CASE current_setting('idle_in_transaction_session_timeout') WHEN '0' "
    "THEN set_config('idle_in_transaction_session_timeout', %s, true) END"
)
_OWN_SESSION = """
    SELECT set_config('default_transaction_isolation', 'read committed', false),
      set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'),
        false)
"""


@contextmanager
def atomic(*, flush: bool = True) -> Iterator[None]:
    """`transaction.atomic()`. Inside a transaction of the caller's, that one's isolation holds.

    `flush=False` saves a statement: for a block that has `FLUSH` in one of its own, or whose
    changes may be lost.
    """
    db: Any = connections[DEFAULT_DB_ALIAS]
    on_postgresql = db.vendor == "postgresql"
    outermost = on_postgresql and not db.in_atomic_block
    with _read_committed(db) if outermost else transaction.atomic():
        if outermost and not db.settings_dict.get("OWN_SESSIONS"):  # Those have the limit already.
            lease_ms = math.ceil(conf.lease_seconds * 1000)
            with db.cursor() as cursor:
                cursor.execute(f"SELECT {_IDLE_LIMIT}, {FLUSH}", [str(lease_ms)])
        elif flush and on_postgresql:
            with db.cursor() as cursor:
                cursor.execute(f"SELECT {FLUSH}")
        yield


@contextmanager
def _read_committed(db: Any) -> Iterator[None]:
    """psycopg names the level in the BEGIN that it sends with the first statement."""
    raw = None
    try:
        with transaction.atomic():
            before = db.connection.isolation_level
            db.connection.isolation_level, raw = READ_COMMITTED, db.connection
            yield
    finally:
        if raw and not raw.closed and not raw.pgconn.transaction_status:
            raw.isolation_level = before


def single(statement: Callable[[], T]) -> T:
    """Run one statement outside a transaction, where it has the session's isolation level.

    A stricter level shows only as a serialization failure, which changes nothing. The statement is
    then run again under ours.
    """
    try:
        return statement()
    except OperationalError as error:
        sqlstate = getattr(error.__cause__, "sqlstate", None)
        if sqlstate != _SERIALIZATION_FAILURE or connections[DEFAULT_DB_ALIAS].in_atomic_block:
            raise
    with atomic():
        return statement()


def is_plain_session() -> bool:
    """Whether a statement by itself is as good as one of our transactions: the session is our own,
    on PostgreSQL, and no transaction is open."""
    db = connections[DEFAULT_DB_ALIAS]
    return bool(db.settings_dict.get("OWN_SESSIONS")) and db.get_autocommit()


def with_one_write(work: Callable[[], T]) -> T:
    """For work that locks nothing and ends in one `save_together`. On a plain session that
    statement needs no transaction around it, which spares two round trips."""
    if is_plain_session():
        return single(work)
    with atomic(flush=False):
        return work()


def prepare_session(connection: Any, **_: Any) -> None:
    """For each new connection to the default database."""
    raw, config = connection.connection, connection.settings_dict
    if connection.alias != DEFAULT_DB_ALIAS or config.get("DISPOSABLE"):  # a drill's database
        return
    if connection.vendor == "sqlite":  # It cannot change these inside a transaction.
        # On macOS, a plain fsync leaves the data in the drive's cache.
        raw.execute("PRAGMA fullfsync=ON")
        if raw.execute("PRAGMA synchronous").fetchone()[0] < _SQLITE_FULL:
            raw.execute("PRAGMA synchronous=FULL")
    elif config.get("OWN_SESSIONS"):  # the stand-alone site, without a pooler
        with connection.wrap_database_errors:
            raw.execute(_OWN_SESSION)
