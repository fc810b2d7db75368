"""Lets a worker enter a run's stuck scopes again. Callers hold the run's lock."""

from approvals import lifecycle
from ledger.models import Batch, Blocker, Checkpoint, Item
from ledger.models.blocker import BlockerQuerySet
from runs.lifecycle import anew
from runs.models import Run
from runs.models.causes import UNKNOWN, Cause

ABOUT_A_WRITE = (*UNKNOWN, Cause.REJECTED)
TRY_AGAIN = ("retry", "resume", "skip", "override")


def release(run: Run, blockers: BlockerQuerySet, by: str, *, voiding: bool = False) -> None:
    """`by` is the name of the action."""
    ledger = run.ledger
    if voiding or by != "verify":
        why = "An operator did something else about it."
        lifecycle.void_all(ledger, why, pk__in=blockers.values("request"), state="pending")
    if by in TRY_AGAIN:
        for detail in list(blockers.stuck().values_list("detail", flat=True)):
            if records := detail.get("anew"):
                anew.from_records(run, records, "it is made anew")
    for detail in blockers.caused_by(Cause.TIMED_OUT).values_list("detail", flat=True):
        waited = (detail["timed_out"], f"{detail['timed_out']}/~timeout")
        Checkpoint.objects.of(ledger).at_paths(waited).supersede("it waits again")
    failed = Item.objects.of(ledger).in_state(Item.State.FAILED)
    if failed.at_paths(blockers.values("scope")).reopen():
        Batch.objects.of(run).recount()
    blockers.release(
        released_by=by,
        wake_at=None,
        dormant=False,
        note="",
        needs_new_request=False,
    )


def for_a_cancel(run: Run, blockers: BlockerQuerySet) -> None:
    """Have each of these scopes entered, to be told. This allows no new attempt at a write."""
    why = "Its work was cancelled."
    lifecycle.void_all(run.ledger, why, pk__in=blockers.values("request"), state="pending")
    failed = Item.objects.of(run).in_state(Item.State.FAILED)
    if failed.at_paths(blockers.values("scope")).reopen():
        Batch.objects.of(run).recount()
    blockers.stuck().release(released_by="verify", note="", needs_new_request=False)
    blockers.release(wake_at=None, dormant=False)


def enter_everything_again(run: Run, by: str) -> None:
    run.epoch += 1
    stuck = Blocker.objects.of(run).stuck()
    # This allows no new attempt at a write: a refused or unknown one stops the run again.
    release(run, stuck.caused_by(*ABOUT_A_WRITE), "verify")
    release(run, stuck, by)
