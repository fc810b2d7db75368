"""How far a run has come: cheap enough to poll."""

from django.db.models import Sum

from ledger.models import Batch, Item
from runs.engine.presence import is_dead
from runs.handoff.shape import ItemCounts
from runs.models import Run, Worker
from runs.states import State


def item_counts(run: Run) -> ItemCounts:
    sums = Batch.objects.filter(ledger_id=run.ledger_id).aggregate(
        **{f"all_{state}": Sum(state, default=0) for state in Item.COUNTED}
    )
    return {
        "completed": sums["all_completed"],
        "skipped": sums["all_skipped"],
        "failed": sums["all_failed"],
        "pending": sums["all_pending"],
    }


def liveness(run: Run) -> tuple[bool, bool]:
    """Whether any worker is alive, and whether the run is held by one that is not."""
    # With the last worker gone, nobody else is left to write its death down.
    alive = {name for name in Worker.alive().values_list("name", flat=True) if not is_dead(name)}
    return bool(alive), run.state == State.RUNNING and (run.stalled or run.worker not in alive)
