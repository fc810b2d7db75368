"""Asks whether a query has any row, without building its SQL anew.

The sweep asks a dozen such questions a second, and the ORM takes longer than the database.
"""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from django.db import connection
from django.db.models import QuerySet

from ledger.common import clock

Rows = Callable[[datetime], QuerySet[Any]]
"""Given the time. It may depend on nothing else that changes."""
_ANY_TIME = datetime(1, 2, 3, 4, 5, 6, 7, UTC)


class Probe:
    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._by_vendor: dict[str, tuple[str, tuple[Any, ...]]] = {}

    def finds_any(self) -> bool:
        if connection.vendor not in self._by_vendor:
            query = self._rows(_ANY_TIME).values("pk")[:1].query
            self._by_vendor[connection.vendor] = query.sql_with_params()
        sql, values = self._by_vendor[connection.vendor]
        place, now = map(connection.ops.adapt_datetimefield_value, (_ANY_TIME, clock.now()))
        with connection.cursor() as cursor:
            cursor.execute(sql, [now if each == place else each for each in values])
            return bool(cursor.fetchall())
