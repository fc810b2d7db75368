"""The stretch of time that figures cover, cut into hours or days of UTC."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Func, IntegerField

from ledger.common import clock
from ledger.errors import Invalid

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
SPANS = {"24h": (24, HOUR), "7d": (7, DAY), "30d": (30, DAY), "90d": (90, DAY)}
LABELS = {"24h": "24 hours", "7d": "7 days", "30d": "30 days", "90d": "90 days"}


@dataclass(frozen=True)
class Window:
    """Its last part is the current hour or day."""

    name: str
    start: datetime
    parts: int
    step: timedelta

    @classmethod
    def named(cls, name: str) -> "Window":
        if name not in SPANS:
            raise Invalid(f"{name[:80]!r} is no period. There are: {', '.join(SPANS)}.")
        parts, step = SPANS[name]
        now = clock.seconds()
        current = clock.at(now - now % step.total_seconds())
        return cls(name, current - (parts - 1) * step, parts, step)

    def start_of(self, part: int) -> datetime:
        return self.start + part * self.step

    def part_of(self, column: str) -> Func:
        """The number of the part that a time is in. A time after the window counts as its last."""
        return _Part(column, self)


class _Part(Func):
    """Truncating dates is slow on PostgreSQL, and would call Python for each row on SQLite."""

    def __init__(self, column: str, window: Window) -> None:
        super().__init__(column, output_field=IntegerField())
        self.window = window

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        column, params = compiler.compile(self.source_expressions[0])
        starts = [self.window.start_of(part) for part in range(1, self.window.parts)]
        return f"width_bucket({column}, %s::timestamptz[])", [*params, starts]

    def as_sqlite(self, compiler: Any, connection: Any, **extra_context: Any) -> Any:
        column, params = compiler.compile(self.source_expressions[0])
        window = self.window
        given = int(window.start.timestamp()), int(window.step.total_seconds()), window.parts - 1
        # Without the fraction, which SQLite would round up into the next part.
        seconds = f"strftime('%%s', substr({column}, 1, 19))"
        return f"MIN(({seconds} - %s) / %s, %s)", [*params, *given]
