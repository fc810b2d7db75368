"""Counts the writes of past hours ahead of time. A page counts only those that came after."""

from datetime import UTC, datetime

from django.db.models import Count, Max
from django.db.models.functions import TruncHour

from ledger import transactions
from ledger.models import Effect
from runs.metrics import populations
from runs.metrics.window import HOUR, Window
from runs.models import Run, WriteCount
from runs.system.background import Background

WORTHWHILE = 20_000
"""So many writes are counted as quickly on the spot."""
_VIA = "ledger__effect__"


def counted_until() -> datetime | None:
    last: datetime | None = WriteCount.objects.aggregate(last=Max("hour"))["last"]
    return last + HOUR if last else None


def _uncounted() -> tuple[datetime, datetime]:
    """The hour that has just ended is left, since writes of it may still be committed."""
    return counted_until() or Window.named("90d").start, Window.named("24h").start_of(22)


def is_due() -> bool:
    since, until = _uncounted()
    return since < until and Effect.objects.id_range()[1] > WORTHWHILE


def catch_up() -> None:
    since, until = _uncounted()
    rows = _count(since, until)
    # Even an hour with no write gets a row, to say how far they are counted.
    rows.append(WriteCount(hour=until - HOUR, workflow="", writes=0))
    with transactions.atomic(flush=False):
        WriteCount.objects.bulk_create(rows, ignore_conflicts=True)
        WriteCount.objects.filter(hour__lt=Window.named("90d").start).delete()


background = Background("counting", is_due, catch_up)


def recount(before: datetime) -> None:
    """After runs that ended before this time have been deleted."""
    if counted := counted_until():
        until = min(counted, before.replace(minute=0, second=0, microsecond=0) + HOUR)
        rows = _count(Window.named("90d").start, until)
        with transactions.atomic(flush=False):
            WriteCount.objects.filter(hour__lt=until).exclude(workflow="").delete()
            WriteCount.objects.bulk_create(rows, ignore_conflicts=True)


def _count(since: datetime, until: datetime) -> list[WriteCount]:
    runs = Run.objects.filter(populations.writes(since, _VIA), **{f"{_VIA}at__lt": until})
    rows = runs.values("workflow", hour=TruncHour(f"{_VIA}at", tzinfo=UTC))
    return [
        WriteCount(**row) for row in rows.annotate(writes=Count("*")).order_by("hour", "workflow")
    ]
