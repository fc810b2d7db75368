"""Counts what reaches the database, so that the count does not depend on when it is taken.

On PostgreSQL, whatever code runs first reads the server's clock every few seconds. That reading is
put off until the count is over.
"""

import math
import tempfile
from contextlib import contextmanager
from unittest import mock

from django.db import connection
from django.test.utils import CaptureQueriesContext  # noqa: TID251


def _without_clock_readings():
    return mock.patch("ledger.common.clock.RESYNC_SECONDS", math.inf)


@contextmanager
def capturing_queries():
    """Those of this thread that go through Django's cursor."""
    with _without_clock_readings(), CaptureQueriesContext(connection) as queries:
        yield queries


@contextmanager
def counting_statements():
    """All of this thread, with BEGIN, COMMIT and those that go around Django's cursor.

    Afterwards, the list holds their number. On PostgreSQL it needs Linux, for libpq's trace.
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
    with _without_clock_readings(), tempfile.TemporaryFile() as log:
        raw.pgconn.trace(log.fileno())
        yield made
        raw.pgconn.untrace()
        log.seek(0)
        made.append(log.read().count(b"CommandComplete"))
