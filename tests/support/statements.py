"""Counts the statements that reach the database, also those that go around Django's cursor."""

import tempfile
from contextlib import contextmanager

from django.db import connection


@contextmanager
def counting_statements():
    """Those of this thread, with BEGIN and COMMIT. Afterwards, the list holds their number.

    On PostgreSQL it reads libpq's trace, which needs Linux.
    """
    made = []
    connection.ensure_connection()
    raw = connection.connection
    if connection.vendor == "sqlite":
        seen = []
        raw.set_trace_callback(seen.append)
        yield made
        raw.set_trace_callback(None)
        made.append(len(seen))
        return
    with tempfile.TemporaryFile() as log:
        raw.pgconn.trace(log.fileno())
        yield made
        raw.pgconn.untrace()
        log.seek(0)
        made.append(log.read().count(b"CommandComplete"))
