"""Runs the function of a scope, and keeps the blocker that it stops with."""

from collections.abc import Callable

from ledger.common import clock
from ledger.models import Blocker, Checkpoint, Effect
from runs.authoring.errors import NeedsApproval
from runs.authoring.steps import approval_given
from runs.engine import failures
from runs.engine.call import Call
from runs.engine.calls import approval_gate, assume, escapes
from runs.engine.interrupts import PassYielded
from runs.engine.rules import orphans
from runs.engine.scope import Scope
from runs.models import Run, causes

_SAME_STOP = ("state", "cause", "path", "message", "wake_at", "detail", "released_by")


def may_enter(blocker: Blocker | None) -> bool:
    if blocker is None:
        return True
    backing_off = blocker.state == Blocker.State.RETRYING and blocker.wake_at
    return blocker.state not in Blocker.STUCK and not (
        backing_off and blocker.wake_at and blocker.wake_at > clock.now()
    )


def enter(scope: Scope, body: Callable[[], str]) -> str:
    """Return what `body` returns, its stored result, or raise an `Interrupt`."""
    itself = _itself(scope)
    saved = scope.execution.journal.checkpoints.get(itself.path)
    given = saved is not None and saved.epoch >= scope.execution.run.epoch
    token = approval_given.set(given)
    try:
        try:
            stored = body()
        except NeedsApproval as asked:
            scope.raise_if_stopped()
            if scope.cancel_reason:
                raise
            if given:
                raise approval_gate.asked_again() from None
            if scope.execution.dry:
                raise scope.stop(None) from None
            assume.before_new_work(scope)
            approval_gate.require_for_code(itself, asked)
            itself.redo_because = "it was approved again" if saved else ""
            itself.record("true")
            raise scope.execution.halt(PassYielded("It goes on with the approval.")) from None
        # The code may have caught an interrupt, its own or an outer scope's, and skipped work.
        scope.raise_if_stopped()
        if scope.execution.journal.handled.exists and not scope.execution.run.rolling_back:
            escapes.check_undos_reached(scope)
        if scope.held and not (scope.execution.dry or scope.cancelled or scope.cancel_reason):
            assume.check(scope, on_resume_only=True)
        if scope.ahead and scope.skip_reason is None:
            scope.pass_by(scope.writes_ahead())
    except BaseException as error:
        raise _instead_of(itself, error) from None
    finally:
        approval_given.reset(token)
    return stored


def _instead_of(itself: Call, error: BaseException) -> BaseException:
    """What to raise for an exception that has left a scope's function."""
    if failures.is_shutdown(error):
        return error
    scope = itself.scope
    # If the code caught an interrupt and raised something else, the interrupt counts.
    if scope.stopped:
        if scope.withheld and scope.stopped.blocker is None:
            scope.stopped.blocker = orphans.blocker_for(scope)
        return scope.stopped
    scope.raise_if_stopped()
    trouble = escapes.trouble_in(scope, error)
    if not (scope.execution.dry or (trouble and escapes.is_final(scope, trouble))):
        # The code may have failed over a recorded value that no longer holds.
        for each in scope.chain:
            assume.check(each, on_resume_only=True)
    return escapes.leave(itself, trouble) if trouble else failures.stop_for(itself, error)


def _itself(scope: Scope) -> Call:
    name = "The item" if scope.parent else "The workflow"
    return Call(scope, escapes.own_path(scope), name, Checkpoint.Kind.REVIEW)


def is_unchanged(scope: Scope, blocker: Blocker | None) -> bool:
    before = scope.standing_blocker
    if before is None or blocker is None:
        return before is blocker
    return all(getattr(before, name) == getattr(blocker, name) for name in _SAME_STOP)


def keep_blocker(run: Run, scope: str, blocker: Blocker | None) -> None:
    """Under the lock, replace a scope's blocker."""
    rows = Blocker.objects.of(run).in_scope(scope)
    if blocker is None:
        rows.delete()
        return
    if before := rows.defer("traceback", "detail").first():
        blocker.pk = before.pk
        if before.path == blocker.path:
            blocker.request = before.request
            blocker.since = before.since if before.cause == blocker.cause else blocker.since
    if blocker.cause in causes.UNKNOWN:
        still_open = Effect.objects.of(run).with_key(blocker.detail["key"]).open()
        if not still_open.exists():  # a late report came between the lookup and now
            blocker.state = Blocker.State.RELEASED
    if (doubts := blocker.detail.get("doubts")) and "verify" in run.auto:
        # No pass will reach these writes, and what is safe next depends on whether they happened.
        Effect.objects.of(run).with_keys(doubts).schedule_lookup()
    blocker.save(force_insert=before is None)
