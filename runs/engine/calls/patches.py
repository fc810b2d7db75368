"""`run.patched`: whether a scope takes the new side of a change in the code."""

import json

from ledger import paths
from runs.engine.call import Call
from runs.engine.scope import Scope
from runs.models.causes import Cause

# These stops leave no record, but show that the code has been at their call.
_WAITS = (Cause.SIGNAL, Cause.QUESTION, Cause.APPROVAL, Cause.REVIEW, Cause.NAME_HELD)


def patched(call: Call) -> bool:
    execution = call.execution
    if saved := execution.journal.checkpoints.get(call.path):
        call.reuse(saved)
        return bool(json.loads(saved.value))
    answer = not _has_been_further(call.scope)
    # Not by `call.record`, which deletes the scope's blocker. That may be the only sign of a wait,
    # which another patch needs after a crash.
    execution.reached("before_checkpoint", call.path)
    execution.writer.commit(call.checkpoint(json.dumps(answer)))
    execution.reached("after_checkpoint", call.path)
    return answer


def _has_been_further(scope: Scope) -> bool:
    if scope.finished or scope.was_finished:
        return True
    if not scope.execution.is_resume:
        return False
    if scope.execution.journal.handled.ahead.get(scope.path):
        return True  # An undo is recorded beside its write, which the pass may have reached.
    known = set(scope.execution.journal.calls_in(scope.path))
    if (prior := scope.prior) and (prior.cause in _WAITS or "approval" in prior.detail):
        known.add(paths.call_of(prior.path))
    return bool(known - scope.reached - {""})
