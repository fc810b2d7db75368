"""Asks a run and its open children to cancel. Callers hold the run's lock."""

from approvals import lifecycle
from ledger import audit
from ledger.models import Blocker
from runs.lifecycle import family, release, status, turns
from runs.models import Run
from runs.models.states import State


def cancel(run: Run, actor: audit.Actor, note: str) -> None:
    """The caller wakes the run. Its next pass raises `Cancelled`, with this note."""
    run.cancel_note, run.pause_asked = note, False
    lifecycle.void_all(run.ledger, "The run was cancelled.", action="repeat_effect")
    if run.state == State.RUNNING:
        run.cancel_fence = run.fence
    else:
        release.for_a_cancel(run, Blocker.objects.of(run))
    if run.state == State.PAUSED:
        status.unpause(run, actor)
    children = run.children.filter(ended_at=None, rolling_back=False, cancel_note="")
    for child_id in children.order_by("pk").values_list("pk", flat=True):
        cancel_child(run, str(child_id), note)


def cancel_child(parent: Run, child_id: str, note: str) -> None:
    with turns.locked_if_open(family.latest(child_id).pk) as child:
        if not (child.ended_at or child.rolling_back or child.cancel_note):
            message = f"Its parent, the run {parent}, cancels it."
            audit.record(child.ledger, audit.ENGINE, "cancel", f"{message} {note}")
            cancel(child, audit.ENGINE, note)
            status.wake(child, audit.ENGINE, message)
