"""Leases: taking one, keeping it, and what happens to a run whose lease has lapsed."""

import logging
from collections import deque
from contextlib import suppress
from typing import Any

from django.db import Error, transaction

from ledger import audit, transactions
from ledger.common import clock
from ledger.common.settings import conf
from ledger.common.text import clean
from ledger.errors import NotFound
from ledger.models import Batch, Blocker, Checkpoint, Effect, Item
from runs.engine.interrupts import LeaseLost
from runs.engine.passes import Pass
from runs.lifecycle import admission, status
from runs.lifecycle.locking import lock_next_queued, locked
from runs.lifecycle.queue_front import TakeTheLock, front
from runs.lifecycle.transitions import move
from runs.models import Run
from runs.models.causes import Cause
from runs.models.states import State
from runs.system import disk

log = logging.getLogger(__name__)

held_up: deque[Run] = deque()
"""Runs whose pass a full disk ended. They cannot be handed back until there is room."""


def claim(worker: str) -> Run | None:
    """Take the next queued run, with a new fencing number."""
    clock.sync()
    with suppress(TakeTheLock):
        return front.take(lambda run: _lease(run, worker))
    full: list[str] = []
    while True:
        with transactions.atomic(flush=False):
            run = lock_next_queued(full)
            if run is None:
                return None
            if admission.turns_away(run):
                continue
            if admission.has_room(run):
                _lease(run, worker)
                return run
            full.append(run.workflow)
            transaction.set_rollback(True)


def take(run: Run, worker: str) -> bool:
    """Under its lock, take this very run, if it is queued and its limits allow."""
    if run.state != State.QUEUED or admission.turns_away(run) or not admission.has_room(run):
        return False
    _lease(run, worker)
    return True


def _lease(run: Run, worker: str) -> None:
    run.fence, run.worker = run.fence + 1, worker
    run.lease_until = clock.after(conf.lease_seconds)
    move(run, run.claim, actor=worker, kind="claimed", message="A worker took the run.")


def renew(execution: Pass, **also: Any) -> bool:
    until = clock.after(conf.lease_seconds)
    mine = Run.objects.filter(pk=execution.run.pk, fence=execution.run.fence, state=State.RUNNING)
    changes = dict(also or {"lease_until": until})
    if (activity := execution.activity.now()) != execution.activity.saved:
        changes["activity"] = activity
    if not transactions.single(lambda: mine.update(**changes)):
        execution.halt(LeaseLost())
        return False
    execution.activity.saved = activity
    if not also:
        execution.lease_until = until.timestamp()
    return True


def confirm(execution: Pass) -> None:
    """For a worker whose own clock says that its lease has run out."""
    if not execution.writer.unfenced(lambda: renew(execution)):
        raise execution.halt(LeaseLost())


def give_up(claimed: Run, why: str) -> None:
    """Hand back a run that this worker cannot go on with. Failing that, its lease lapses."""
    try:
        with locked(claimed.pk) as run:
            if run.state == State.RUNNING and run.fence == claimed.fence:
                interrupt(run, why)
    except Error as error:
        log.warning("Run %s stays leased until its lease lapses: %s", claimed.pk, error)


def hand_back_held_up() -> None:
    while held_up:
        with suppress(NotFound), locked(held_up[0].pk) as run:
            if run.state == State.RUNNING and run.fence == held_up[0].fence:
                excuse(run)
        held_up.popleft()


def lapsed_for_want_of_room(run: Run) -> bool:
    assert run.lease_until is not None
    renewed_at = run.lease_until.timestamp() - conf.lease_seconds
    return disk.Seen.last_full_at >= renewed_at or disk.is_full()


def excuse(run: Run) -> None:
    """Under the lock: queue a run that a full disk stopped. It does not count as a crash."""
    run.disturbed = True
    why = "The database's disk was full. It resumes from its last checkpoint."
    status.park(run, audit.ENGINE, again=why)


def interrupt(run: Run, why: str) -> None:
    """Under the lock: take a run from a worker that will not hand it back."""
    if _made_progress(run):
        run.crashes, run.suspect = 0, {}
    call, run.disturbed = run.current_call, True
    if call.get("shutdown"):  # A rolling deploy can cut one long step off many times.
        call, why = {}, f"The worker {run.worker} was shut down with a call under way."
    else:
        run.crashes += 1
    again = f"{why} It resumes from its last checkpoint."
    audit.record(run.ledger, audit.ENGINE, "crash", why, data={"worker": run.worker, **call})
    if call and call == run.suspect:
        how = "ran past its time limit" if call.get("hung") else "killed its worker"
        _block(run, Cause.KILLS_WORKER, f"{call['name']} {how} twice in a row.", call)
        run.crashes, run.suspect = 0, {}
    elif call:
        run.suspect = call
    held = Blocker.objects.of(run).top_level().stuck()
    if "resume" not in run.auto and not run.pause_asked and not held.exists():
        _block(run, Cause.CRASHED, f"{why} This run may not resume unasked.", {})
    status.park(run, audit.ENGINE, again=again)


def _made_progress(run: Run) -> bool:
    """Whether the interrupted pass finished any call. Its fence is in the high bits of `seq`."""
    records = Checkpoint.objects.of(run), Effect.objects.of(run).happened()
    return any(each.made_since(run.fence << 32).exists() for each in records)


def _block(run: Run, cause: Cause, message: str, call: dict[str, Any]) -> None:
    scope = call.get("scope", "")
    item = Item.objects.of(run).at_path(scope).first() if scope else None
    if item and item.skipped_by:
        return
    Blocker.objects.of(run).in_scope(scope).delete()
    Blocker.objects.create(
        ledger=run.ledger,
        scope=scope,
        item_key=call.get("key", ""),
        path=call.get("path", ""),
        step=clean(call.get("name", "")),
        state=Blocker.State.FAILED if item else Blocker.State.BLOCKED,
        cause=cause,
        subject=clean(call.get("name", "")),
        message=clean(message),
        detail=call.get("detail", {}),
        since=clock.now(),
    )
    if item:
        item.state, item.reason = Item.State.FAILED, clean(message)
        item.save()
        Batch.objects.of(run).at_path(item.batch).recount()
