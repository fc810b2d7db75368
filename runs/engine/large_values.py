"""Recorded values that a resume reads only when it reaches their calls.

A first pass holds one result at a time, and so should a wake-up.
"""

import threading
from collections.abc import Callable
from typing import Any

from django.db.models import Func, IntegerField, QuerySet

LARGE = 1024
"""In bytes. A value up to this size is read with its row."""
LEAST_AHEAD, MOST_AHEAD, ROWS_AHEAD = 2**16, 2**20, 900
MOST_KEPT = 4 * MOST_AHEAD
Read = Callable[[Callable[[], Any]], Any]
"""Has the pass's own thread make a query."""


class Size(Func):
    """Of a text. PostgreSQL knows its length in bytes without reading it."""

    function = "OCTET_LENGTH"
    output_field = IntegerField()

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        return self.as_sql(compiler, connection, function="LENGTH", **extra)


class LargeValues:
    """Calls are mostly replayed in the order of their rows, so each query also reads the values
    that follow: twice as much as was used since the last one, within bounds."""

    def __init__(self, rows: QuerySet[Any], columns: tuple[str, ...], sizes: dict[int, int]):
        self._rows, self._columns, self._sizes = rows, columns, sizes
        self._order = sorted(sizes)
        self._places = {pk: place for place, pk in enumerate(self._order)}
        self._ahead: dict[int, tuple[Any, ...]] = {}
        self._taken: set[int] = set()
        self._used = MOST_AHEAD
        self._lock = threading.Lock()

    def __contains__(self, pk: int) -> bool:
        return pk in self._sizes

    def take(self, pk: int, read: Read) -> tuple[Any, ...]:
        """The row's columns. They are not kept."""
        with self._lock:
            if pk not in self._ahead:
                self._read_from(pk, read)
            if pk not in self._ahead:
                raise LookupError("Its record has been deleted.")
            self._used += self._sizes[pk]
            self._taken.add(pk)
            return self._ahead.pop(pk)

    def _read_from(self, first: int, read: Read) -> None:
        room = min(max(2 * self._used, LEAST_AHEAD), MOST_AHEAD) - self._sizes[first]
        wanted, after = [first], self._places[first] + 1
        for pk in self._order[after : after + ROWS_AHEAD]:
            if pk not in self._taken and pk not in self._ahead:
                if (room := room - self._sizes[pk]) < 0:
                    break
                wanted.append(pk)
        if sum(map(self._sizes.__getitem__, self._ahead)) > MOST_KEPT:
            self._ahead.clear()
        rows = self._rows.filter(pk__in=wanted).values_list("pk", *self._columns)
        self._ahead.update((row[0], row[1:]) for row in read(lambda: list(rows)))
        self._used = 0
