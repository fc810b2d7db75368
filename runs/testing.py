"""Drives the real engine inside a test, with no worker process and no sleeping.

The test needs a database whose transactions commit: pytest-django's `transactional_db`.
"""

from ledger.common import clock
from runs.bulk import queue
from runs.metrics import write_counts
from runs.models import Run
from runs.models.states import State
from runs.reconciliation import jobs as reconciliations
from runs.worker import sweep
from runs.worker.loop import advance_one

MAX_PASSES = 10_000


def work() -> None:
    """Do all that is due now, as a worker would."""
    for _ in range(MAX_PASSES):
        sweep.sweep(everything=True)
        queue.background.wait()
        reconciliations.background.wait()
        write_counts.background.wait()
        if not advance_one():
            return
    raise AssertionError(f"Runs are still moving after {MAX_PASSES:,} passes.")


def skip_time(seconds: float) -> None:
    """Move the clock, and do what that makes due."""
    clock.move(seconds)
    work()


def settle(run: Run) -> Run:
    """Work, skipping every back-off, until the run ends or waits. Returns it as it then is."""
    work()
    while (
        due := Run.objects.filter(state=State.RETRYING).order_by("due_at").first()
    ) and due.due_at:
        skip_time(max((due.due_at - clock.now()).total_seconds(), 0) + 0.001)
    return Run.objects.get(pk=run.pk)
