"""How far each run of a list has come, read from the batches' counters."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import Count, Min, Sum

from ledger.models import Batch, Item
from runs.models import Run


@dataclass(frozen=True)
class Progress:
    name: str
    completed: int
    skipped: int
    failed: int
    pending: int

    @property
    def total(self) -> int:
        return self.completed + self.skipped + self.failed + self.pending

    def __str__(self) -> str:
        rest = [f"{n:,} {state}" for state in ("failed", "skipped") if (n := getattr(self, state))]
        return ", ".join([f"{self.name}: {self.completed:,} of {self.total:,} done", *rest])


def progress_of(runs: Iterable[Run]) -> dict[int, Progress]:
    """By ledger id, for the runs that have items. Branches and inner batches are not counted."""
    rows = (
        Batch.objects.of_any([run.ledger_id for run in runs])
        .top_level()
        .without_left_out()
        .filter(of_branches=False)
        .values_list("ledger")
        .annotate(Count("pk"), Min("name"), *(Sum(state) for state in Item.COUNTED))
    )
    return {
        ledger: Progress(name if batches == 1 else "Items", *counts)
        for ledger, batches, name, *counts in rows
    }
