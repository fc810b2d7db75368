"""Changes a run's state, together with its audit event."""

from collections.abc import Callable
from typing import Any

from django.db import transaction
from django.dispatch import Signal

from ledger import audit
from ledger.common import clock
from ledger.models import AuditEvent
from runs.models import Run
from runs.models.states import State
from runs.system import wakeup

run_changed = Signal()
"""Sent with `run` and `before`, its columns as they were, inside the transaction."""


def move(
    run: Run,
    transition: Callable[..., object],
    *args: State,
    actor: audit.Actor,
    message: str,
    kind: str = "state",
    reason: str = "",
    data: dict[str, Any] | None = None,
) -> None:
    """Take one of the run's own transitions. The caller holds the run's lock."""
    source = run.state
    transition(*args)
    run.changed_at = clock.now()
    if run.state != State.RUNNING:
        run.lease_until, run.pause_asked, run.current_call = None, False, {}
        run.activity = {}
    if run.state in (State.QUEUED, State.PAUSED) or run.ended_at:
        run.due_at = None
    event = audit.next_event(
        run.ledger, actor, kind, message, reason=reason, states=(source, run.state), data=data
    )
    save(run, event)
    if run.state == State.QUEUED:
        transaction.on_commit(wakeup.notify)


def save(run: Run, event: AuditEvent | None = None) -> None:
    before = run._saved
    run.save_changes(event)
    run_changed.send(Run, run=run, before=before)
