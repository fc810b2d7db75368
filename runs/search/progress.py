"""How far each run of a list has come, read from the batches' counters."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import Count, Min, QuerySet, Sum

from ledger.models import Batch, Effect, Item
from runs.models import Run
from runs.search.handled import undone_calls


@dataclass(frozen=True)
class Progress:
    name: str
    completed: int
    skipped: int
    failed: int
    pending: int
    taken_back: str = ""
    """As `was_done` gives it."""

    @property
    def total(self) -> int:
        return self.completed + self.skipped + self.failed + self.pending

    def __str__(self) -> str:
        rest = [f"{n:,} {state}" for state in ("failed", "skipped") if (n := getattr(self, state))]
        done = f"{self.completed:,} of {self.total:,} {self.taken_back or 'done'}"
        return ", ".join([f"{self.name}: {done}", *rest])


def was_done(run: Run, undone: int, completed: int) -> str:
    """Stands in for "done" where that no longer holds. A saga has undone `undone` of the items."""
    if run.rolling_back:
        return "done before the rollback"
    if not undone:
        return ""
    return f"done before a saga undid {'them' if undone >= completed else f'{undone:,}'}"


def progress_of(runs: Iterable[Run]) -> dict[int, Progress]:
    """By ledger id, for the runs that have items. Branches and inner batches are not counted."""
    by_ledger = {run.ledger_id: run for run in runs}
    batches = Batch.objects.of_any(by_ledger).top_level().without_left_out()
    batches = batches.filter(of_branches=False)
    rows = batches.values_list("ledger").annotate(
        Count("pk"), Min("name"), *(Sum(state) for state in Item.COUNTED)
    )
    undone = _undone_items(batches, [n for n, run in by_ledger.items() if not run.rolling_back])
    found = {}
    for ledger, count, name, completed, skipped, failed, pending in rows:
        words = was_done(by_ledger[ledger], undone[ledger], completed)
        found[ledger] = Progress(
            name if count == 1 else "Items", completed, skipped, failed, pending, words
        )
    return found


def _undone_items(batches: QuerySet[Batch], ledgers: list[int]) -> Counter[int]:
    """By ledger: the completed items of those batches that a saga has undone."""
    undone: Counter[int] = Counter()
    having = set(
        Effect.objects.of_any(ledgers).undone().values_list("ledger", flat=True).distinct()
    )
    if not having:
        return undone
    calls = undone_calls(having, [""])
    theirs = batches.filter(ledger__in={ledger for ledger, _ in calls})
    for ledger, path, completed in theirs.values_list("ledger", "path", "completed"):
        undone[ledger] += completed if (ledger, path) in calls else 0
    return undone
