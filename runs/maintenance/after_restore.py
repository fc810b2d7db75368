"""Tells a restored database that the world may be ahead of it."""

from dataclasses import dataclass
from datetime import datetime

from ledger import audit
from ledger.common import clock
from ledger.errors import Refused
from ledger.models import Blocker, Effect, Restore
from runs.engine.calls.effect import evidence, restored
from runs.lifecycle import status
from runs.lifecycle.locking import locked
from runs.models import Run, Schedule, Worker
from runs.models.causes import Cause
from runs.models.states import State
from runs.system import liveness


@dataclass(frozen=True)
class Marked:
    open_runs: int
    writes_in_doubt: int
    paused_schedules: list[str]


def require_no_workers() -> None:
    if names := liveness.running():
        raise Refused(f"The worker {names[0]} is running. Stop every worker first.")


def mark_restored() -> Marked:
    now = clock.now()
    # Ended runs too: one may have been restarted after the backup, with the same keys.
    Run.objects.update(restored_at=now)
    Restore.objects.create(at=now)
    # Catching up would start once more the runs that were started after the backup.
    overdue = Schedule.objects.filter(next_at__lte=now)
    paused = sorted(overdue.values_list("name", flat=True))
    overdue.update(next_at=None)
    Worker.objects.filter(dead_at=None).update(dead_at=now)
    open_runs = list(Run.objects.filter(ended_at=None).values_list("pk", flat=True))
    doubts = 0
    for run_id in open_runs:
        with locked(run_id) as run:
            doubts += _mark(run, now)
    return Marked(len(open_runs), doubts, paused)


def end_restore() -> None:
    """From now on, a write with a `once` name that nobody holds is sent without a lookup."""
    if not Restore.objects.open().update(ended_at=clock.now()):
        raise Refused("There is no restore to end.")


def _mark(run: Run, now: datetime) -> int:
    message = f"{restored.WHY} Each write is looked up before it is sent."
    audit.record(run.ledger, audit.ENGINE, "restored", message)
    effects = Effect.objects.of(run).current()
    doubtful = [each for each in effects.unconfirmed() if not each.is_transaction]
    for effect in doubtful:
        waiting = Blocker.objects.of(run).at_path(effect.path)
        waiting = waiting.exclude(cause=Cause.APPROVAL)
        released = waiting.release(released_by="", wake_at=None, dormant=False)
        if effect.can_verify and (not released or run.state == State.PAUSED):
            effect.lookup_due_at = now  # no pass may come to it
        restored.put_in_doubt(effect, now)
        evidence.void_repeats(run, effect)
    run.disturbed = True
    status.recompute(run, audit.ENGINE)
    return len(doubtful)
