"""Raises into the workflow what a call has in the place of a result.

That is a cancel, a caught failure, a step's `FailClosed` inside a saga, or the exception with which
the block around the call was undone in an earlier pass.
"""

import json
from collections.abc import Callable
from typing import TypeVar

from approvals import lifecycle
from ledger import audit, paths
from ledger.models import Blocker, Checkpoint
from runs.authoring.errors import Cancelled, FailClosed, Trouble
from runs.engine import handled
from runs.engine.call import Call
from runs.engine.calls import catching, escapes, undoing
from runs.engine.handled import READ_ONLY
from runs.engine.interrupts import RunFailed, ScopeSuspended
from runs.engine.statements import Row
from runs.lifecycle import cancelling
from runs.models import Run, causes
from runs.models.causes import Cause

R = TypeVar("R")
Kind = Checkpoint.Kind
_WRITES = ("effect", Kind.CHILD, "batch")
_WAITS = (Kind.SLEEP, Kind.SIGNAL, Kind.ANY_SIGNAL, Kind.ASK, Kind.REVIEW)
_CANCELLABLE = (READ_ONLY - {Kind.PATCH, Kind.PUBLISH}) | {*_WRITES, *_WAITS}


def applies(call: Call) -> bool:
    scope, execution = call.scope, call.execution
    return bool(
        call.catches
        or scope.in_saga
        or scope.cancel_reason
        or scope.cancelled
        or execution.journal.handled.exists
    )


def around(call: Call, carry_out: Callable[[Call], R]) -> R:
    scope, place = call.scope, call.path
    scope.worked = scope.worked and call.kind in (Kind.PATCH, Kind.PUBLISH)
    _join_blocks(call)
    records = call.execution.journal.handled
    # A batch that had begun raises its own record, once its items have unwound.
    if (record := records.raised.get(place)) and (call.kind != "batch" or _is_new(call)):
        raise raise_again(call, place, record)
    if _is_new(call):
        _before_new_call(call)
    try:
        result = carry_out(call)
    except (RunFailed, FailClosed) as close:
        is_recorded = isinstance(close, FailClosed) and close._records
        if call.execution.halted or is_recorded or not scope.in_saga:
            raise
        raise _close(call, place, FailClosed(str(close))) from None
    except ScopeSuspended as stop:
        if stop.scope is not scope:
            raise
        raise _instead_of(call, place, stop.blocker) or stop from None
    finally:
        for block in scope.blocks:  # A step may have found its record under another number.
            block.calls[call.path] = call.kind
    if undo := records.undos.get(place):
        scope.owed = {**scope.owed, undo.path: call.name}
    return result


def _join_blocks(call: Call) -> None:
    """Count the call to each open saga, and find out whether one of those was undone before."""
    scope, records = call.scope, call.execution.journal.handled
    for block in scope.blocks:
        block.calls[call.path] = call.kind
        block.numbers[call.given_name] = scope.numbers[call.given_name]
    for record in records.sagas_of.get(call.path, ()):
        if any(block.record is record for block in scope.blocks):
            continue
        free = [block for block in scope.blocks if block.record is None]
        if free and record.path in records.ahead[scope.path]:
            fitting = scope.blocks[record.depth : record.depth + 1]
            (fitting[0] if fitting and fitting[0] in free else free[-1]).record = record
            records.ahead[scope.path].discard(record.path)
        elif call.kind in _WRITES and not scope.history:
            raise escapes.stop_at_lost_undo(scope, {record.path: call.name})


def _is_new(call: Call) -> bool:
    journal = call.execution.journal
    if call.path in journal.handled.failures:
        return False
    if (effect := journal.effects.get(call.path)) and call.path not in journal.adoptions:
        taken_back = effect.undone_at and (call.scope.history or call.path in journal.handled.undos)
        return not (effect.is_open or effect.is_in_place or taken_back)
    return not journal.kind_at(call.path)


def _before_new_call(call: Call) -> None:
    scope, kind = call.scope, call.kind
    if scope.history:
        if kind in _CANCELLABLE and kind not in READ_ONLY:
            raise _from_history(call)
    elif scope.cancel_reason and kind in _CANCELLABLE:
        # A step that is being redone must not move the cancel ahead of what is on record.
        if not (call.execution.dry or (kind in READ_ONLY and scope.is_behind_its_record())):
            raise record(call, call.path, Cancelled(scope.cancel_reason))
    elif scope.owed and kind in _WRITES:
        raise escapes.stop_at_lost_undo(scope, scope.owed)


def _from_history(call: Call) -> BaseException:
    """A block that was undone does no new work: it ends as it did the first time."""
    saga = call.scope.history
    assert saga is not None
    if not any(block.record for block in call.scope.blocks) or saga.error is None:
        return call.scope.stop(None)
    return handled.rebuilt(saga.error)


def _instead_of(call: Call, place: str, blocker: Blocker | None) -> BaseException | None:
    """What to raise in the place of a stop."""
    scope = call.scope
    if scope.history:
        scope.stopped = None
        return _from_history(call)
    if scope.cancel_reason and not call.execution.dry and _gives_way_to_cancel(call, blocker):
        scope.stopped = None
        return record(call, place, Cancelled(scope.cancel_reason))
    return catching.catch(call, blocker) if blocker and call.catches else None


def _gives_way_to_cancel(call: Call, blocker: Blocker | None) -> bool:
    if blocker is None:
        return call.kind == "effect" and catching.is_settled(call, None)
    if blocker.path != call.path or blocker.cause in causes.MISFITS:
        return False
    if blocker.cause == Cause.CHILD:
        reason, child = call.scope.cancel_reason, blocker.detail["child"]
        call.execution.writer.locked(lambda run: cancelling.cancel_child(run, child, reason))
        return False
    return catching.is_settled(call, blocker)


def _close(call: Call, place: str, error: FailClosed) -> BaseException:
    if call.scope.history:
        return _from_history(call)
    if call.execution.dry:
        return call.scope.stop(None)
    raised = record(call, place, error)
    if call.kind == "effect":
        undoing.settle(call.scope, {place: call.kind})
    return raised


def row_for(call: Call, place: str, error: Trouble, **more: bool) -> tuple[Row, handled.Stored]:
    path = place + paths.RAISED
    stored = handled.stored(error) | {"records": [path]} | more
    table, row = call.checkpoint(json.dumps(stored))
    kind = Kind.CANCELLED if isinstance(error, Cancelled) else Kind.FAILED
    return (table, row | {"path": path, "kind": kind, "basis": "", "stale": False}), stored


def record(call: Call, place: str, error: Trouble) -> Trouble:
    """Make an exception the call's record, and return it as every later pass will raise it."""
    execution, scope = call.execution, call.scope
    row, stored = row_for(call, place, error)

    def note(run: Run) -> None:
        why = "Its call was cancelled."
        lifecycle.void_all(run.ledger, why, path=call.path)
        if isinstance(error, Cancelled) and scope.parent is None:
            audit.record(run.ledger, run.worker, "cancelled", f"The cancel reached it at {call}.")

    execution.reached("before_checkpoint", place + paths.RAISED)
    execution.writer.locked(note, row)
    execution.progressed = True
    execution.reached("after_checkpoint", place + paths.RAISED)
    scope.moved_on()
    return _passed(call, place, stored)


def raise_again(call: Call, place: str, stored: handled.Stored) -> Trouble:
    if any(not each.happened for each in call.scope.ahead.get(place, ())):
        undoing.settle(call.scope, {place: call.kind})
    return _passed(call, place, stored)


def _passed(call: Call, place: str, stored: handled.Stored) -> Trouble:
    scope, error = call.scope, handled.rebuilt(stored)
    call.execution.journal.handled.ahead[scope.path].discard(place + paths.RAISED)
    scope.account_for([place])
    scope.cancelled = scope.cancelled or isinstance(error, Cancelled)
    return error
