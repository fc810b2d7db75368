"""`run.catching`: a call that would stop for a person raises `Failed`, on this and every pass."""

import json
from collections.abc import Iterable

from approvals.models import Approval
from ledger import audit, paths
from ledger.common.text import clean
from ledger.models import Blocker, Checkpoint, Effect
from runs.authoring.effects import EffectDefinition
from runs.authoring.errors import FAILURE_KINDS, Failed, WorkflowMistake
from runs.engine import basis, failures, handled
from runs.engine.call import Call
from runs.engine.interrupts import ScopeSuspended
from runs.engine.journal import Saved
from runs.lifecycle import anew, family, turns
from runs.models import Run
from runs.models.causes import Cause
from runs.serialization.tagged import Unstorable

Kind = Checkpoint.Kind
_KIND_OF: dict[str, str] = {
    Cause.ERROR: "error",
    Cause.UNAVAILABLE: "error",
    Cause.REJECTED: "rejected",
    Cause.APPROVAL_REJECTED: "declined",
    Cause.CHILD_FAILED: "child",
}
_CAN_FAIL = (Kind.STEP, "effect", Kind.CHILD, Kind.REVIEW)
_REMEDIES = ("is_step", "has_default", "marked")


def kinds_of(given: Iterable[object]) -> frozenset[str]:
    for kind in given:
        if kind not in FAILURE_KINDS:
            raise WorkflowMistake(
                f"run.catching takes the kinds {', '.join(FAILURE_KINDS)}, and not {kind!r}."
            )
    return frozenset(map(str, given)) or frozenset(FAILURE_KINDS)


def catch(call: Call, blocker: Blocker) -> Failed | None:
    """Record the failure that this stop amounts to, if the call's context asks for that."""
    if call.kind not in _CAN_FAIL or blocker.path != call.path or blocker.refused:
        return None
    if blocker.state == Blocker.State.AWAITING_APPROVAL and "declined" in call.catches:
        blocker.detail = blocker.detail | {"catches": True}
    kind = _KIND_OF.get(blocker.cause)
    if kind not in call.catches or not _is_the_calls_own(call, blocker):
        return None
    if call.execution.dry:
        call.scope.stopped = None
        raise call.scope.stop(None)
    if not is_settled(call, blocker):
        return None
    call.scope.stopped = None
    return _record(call, blocker, str(kind))


def _is_the_calls_own(call: Call, blocker: Blocker) -> bool:
    """A mistake in the code is no failure to fall back from, nor is a retry that is withheld."""
    if blocker.cause == Cause.UNAVAILABLE:
        return blocker.tries >= blocker.max_tries
    if blocker.cause == Cause.ERROR:
        is_transaction = isinstance(call.target, EffectDefinition) and call.target.is_transaction
        raised = call.error is not None and (call.kind == Kind.STEP or is_transaction)
        return raised and not isinstance(call.error, Unstorable | WorkflowMistake)
    return not blocker.detail.get("stops")  # A reviewer can choose that the run stops.


def is_settled(call: Call, blocker: Blocker | None) -> bool:
    """Whether the call has surely written nothing, or its child has ended with nothing in doubt."""
    read = call.execution.writer.unfenced
    if blocker and (child := blocker.detail.get("child")):
        if read(lambda: all(map(family.is_settled, turns.every(family.latest(child))))):
            return True
        if blocker.cause == Cause.CHILD_FAILED:
            blocker.message += " A write of it may have happened. Settle that there, then resume."
        return False
    if call.kind != "effect":
        return True
    mine = Effect.objects.of(call.execution.run).filter(item_key=call.scope.key)
    return not read(mine.standing().at_path(call.path).exists)


def _record(call: Call, blocker: Blocker, kind: str) -> Failed:
    execution, path = call.execution, call.path + paths.FAILED
    reason = execution.writer.unfenced(lambda: _reason(call, blocker))
    message = blocker.message
    if kind == "child":
        message = f"{call.name} has failed: {reason}"
    error = Failed(message, kind, call.given_name, reason)
    error._records = (path,)
    error._stop = {
        "path": call.path,
        "name": call.name,
        # A failed child has no retry of its own, and a retry makes any failed call anew.
        "cause": Cause.ERROR if kind == "child" else blocker.cause,
        "subject": blocker.subject,
        "traceback": blocker.traceback,
        "remedies": {name: True for name in _REMEDIES if call.remedies.get(name)},
    }
    record = handled.stored(error) | {"call": call.kind}
    table, row = call.checkpoint(json.dumps(record))

    def note(run: Run) -> None:
        call.supersede(run)
        said = f"{call} failed, and the workflow was told: {reason}"
        audit.record(run.ledger, run.worker, "failure_caught", said, data={"kind": kind})

    execution.reached("before_checkpoint", path)
    execution.writer.locked(note, (table, row | {"path": path, "kind": Kind.FAILED}))
    execution.progressed = True
    execution.reached("after_checkpoint", path)
    call.scope.moved_on()
    return _failure(record)


def _reason(call: Call, blocker: Blocker) -> str:
    """In the words of whoever said no."""
    if blocker.cause == Cause.APPROVAL_REJECTED:
        return Approval.objects.get(pk=blocker.detail["approval"]).decision_note
    if blocker.cause == Cause.CHILD_FAILED:
        return family.latest(blocker.detail["child"]).summary
    if call.kind == "effect" and blocker.cause != Cause.ERROR:
        attempts = Effect.objects.of(call.execution.run).current().at_path(call.path).get().attempts
        return clean(attempts[-1].get("detail", "It did not happen."))
    return failures.describe(call.error) if call.error else blocker.message


def _failure(record: handled.Stored) -> Failed:
    error = handled.rebuilt(record)
    assert isinstance(error, Failed)
    return error


def raise_again(call: Call) -> None:
    """Once the call has its arguments: raise the failure that is its record, if it has one."""
    execution, scope = call.execution, call.scope
    saved = execution.journal.handled.failures.get(call.path)
    if saved is None:
        return
    is_fixed = scope.history or scope.finished or scope.guessing or call.kind == Kind.CHILD
    if not is_fixed and _is_outdated(call, saved):
        if not execution.writer.unfenced(lambda: anew.is_built_on(execution.run, saved.pk)):
            rows = Checkpoint.objects.with_ids([saved.pk])
            execution.writer.locked(lambda _: rows.supersede("what it was called with changed"))
            return
        execution.renewed.append((Checkpoint, saved.pk, {"digest": call.digest}))
    call.reuse(saved)
    error = _failure(json.loads(saved.value))
    if error.kind not in call.catches and not scope.history:
        raise stop_for(call, error)  # The code no longer asks for it, so no `except` may get it.
    raise error


def _is_outdated(call: Call, saved: Saved) -> bool:
    """Whether a recovery has changed the call. If the code has, this stops."""
    run = call.execution.run
    if not call.means(saved.digest):
        if saved.epoch < run.epoch:
            return True
        stop = call.mismatch(Checkpoint, saved.pk)
        if stop.blocker:
            stop.blocker.detail.pop("now", None)  # It has no result that an override could keep.
        raise stop
    if call.kind != Kind.STEP:
        return False
    return (
        (saved.epoch < run.input_epoch and call.hides_arguments())
        or basis.has_changed(saved.basis, call.scope)
        or call.captures_other_values(saved)
    )


def stop_for(at: Call, error: Failed) -> ScopeSuspended:
    """For a failure that the code has not handled: the stop that its call would have made."""
    was = error._stop
    call = Call(at.scope, was.get("path", at.path), was.get("name", at.name), "")
    # A value that a person gives lasts for one pass, and a block may take several to get there.
    remedies = was.get("remedies", {}) if len(error._records) == 1 else {}
    return call.stop(
        Cause(was.get("cause", Cause.ERROR)),
        failures.describe(error),
        subject=was.get("subject", ""),
        traceback=was.get("traceback") or failures.trace(error),
        detail=remedies | {"anew": list(error._records)},
    )
