"""The state of this thread's database connections: lost, or inside the user's transaction."""

import threading
import time
from collections.abc import Sequence
from typing import Any

from django.db import Error, InterfaceError, OperationalError, connections

from runs.system import disk

RETRY_SECONDS = 0.25
# Calls that follow each other faster than this are spared the check.
_CHECK_EVERY_SECONDS = 0.01
# SQLSTATEs: a connection exception, a server that ended the session, a transaction left idle.
_LOST = ("08", "57P", "25P03")
# A serialization failure, a deadlock, and a lock that was not to be had in time.
_CONFLICTS = ("40001", "40P01", "55P03")
_local = threading.local()


def is_lost(error: BaseException) -> bool:
    """Whether a query failed for want of a connection to PostgreSQL."""
    if not isinstance(error, OperationalError | InterfaceError):
        return False
    # The driver's own errors, such as a closed socket, have None for a code.
    code = getattr(error.__cause__, "sqlstate", "")
    return code is None or code.startswith(_LOST)


def is_conflict(error: BaseException) -> bool:
    """Whether a query lost to another transaction, and so may well succeed next time."""
    if not isinstance(error, OperationalError):
        return False
    code = getattr(error.__cause__, "sqlstate", "")
    return code in _CONFLICTS or str(error) == "database is locked"


def close_if_dropped(db: Any) -> bool:
    """Close a connection that the server has hung up on, and say so. It costs no round trip.

    Finding out by a write would leave it unknown whether that write had committed.
    """
    raw, now = db.connection, time.monotonic()
    if raw is None or db.vendor != "postgresql" or now < vars(db).get("runsconsole_check_at", 0):
        return False
    db.runsconsole_check_at = now + _CHECK_EVERY_SECONDS
    if is_open(raw):
        return False
    db.close()
    return True


def is_open(raw: Any) -> bool:
    """Of one of psycopg's connections."""
    try:
        # The first read may take only the server's last message, and the second meets the end.
        raw.pgconn.consume_input()
        raw.pgconn.consume_input()
    except raw.Error:
        return False
    return True


def close_broken() -> None:
    """Close each connection of this thread, to any database, that is of no more use."""
    for db in connections.all(initialized_only=True):
        if db.in_atomic_block or close_if_dropped(db):
            continue
        if db.errors_occurred and db.connection is not None:
            db.errors_occurred = False
            if not db.is_usable():
                db.close()


def connect_within(db: Any, seconds: float) -> bool:
    """Wait for a server that is restarting. Returns whether it answered in time."""
    limit = time.monotonic() + seconds
    while True:
        try:
            db.ensure_connection()
        except Error as error:
            if disk.caused(error) or time.monotonic() >= limit:
                return False
            time.sleep(RETRY_SECONDS)
        else:
            return True


def in_transaction() -> bool:
    """Of any database: a write inside one could be rolled back after its record has committed."""
    try:
        mine: Sequence[Any] = _local.connections
    except AttributeError:  # Kept, as every call asks and Django's own lookup is slow.
        mine = _local.connections = connections.all()
    return any(each.in_atomic_block for each in mine)
