"""The few values that a column has among many rows.

`SELECT DISTINCT` reads every row. These hop through an index, from each value to the next.
"""

from django.db import connection

from ledger.models import AuditEvent
from runs.models import Run

_KINDS = """
WITH RECURSIVE hops(kind) AS (
    SELECT MIN(kind) FROM {table}
    UNION ALL
    SELECT (SELECT MIN(kind) FROM {table} WHERE kind > hops.kind) FROM hops WHERE kind IS NOT NULL
) SELECT kind FROM hops"""
# The index has the workflow second, so it is hopped through once for each state.
_WORKFLOWS = """
WITH RECURSIVE states(state) AS (
    SELECT MIN(state) FROM {table}
    UNION ALL
    SELECT (SELECT MIN(state) FROM {table} WHERE state > states.state)
    FROM states WHERE state IS NOT NULL
), hops(state, workflow) AS (
    SELECT state, (SELECT MIN(workflow) FROM {table} WHERE state = states.state) FROM states
    UNION ALL
    SELECT state, (
        SELECT MIN(workflow) FROM {table} WHERE state = hops.state AND workflow > hops.workflow
    ) FROM hops WHERE workflow IS NOT NULL
) SELECT workflow FROM hops"""


def event_kinds() -> list[str]:
    return _read(_KINDS.format(table=AuditEvent._meta.db_table))


def workflows() -> list[str]:
    """Those of all runs that are kept."""
    return _read(_WORKFLOWS.format(table=Run._meta.db_table))


def _read(query: str) -> list[str]:
    with connection.cursor() as cursor:
        cursor.execute(query)
        return sorted({value for (value,) in cursor.fetchall() if value is not None})
