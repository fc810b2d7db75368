"""What follows when `Failed`, `TimedOut`, `Cancelled` or `FailClosed` leaves a scope."""

from collections.abc import Mapping

from ledger.common.text import clean, listing
from runs.authoring.errors import (
    Cancelled,
    FailClosed,
    Failed,
    Hold,
    NeedsApproval,
    TimedOut,
    Trouble,
)
from runs.engine import failures
from runs.engine.call import Call
from runs.engine.calls import catching
from runs.engine.interrupts import ItemGaveUp, RunFailed, ScopeSuspended
from runs.engine.scope import Scope
from runs.models.causes import Cause


def trouble_in(scope: Scope, error: BaseException | None) -> Trouble | None:
    """The exception, if it is one that makes a saga undo its writes."""
    error = error and failures.gravest(error)
    if isinstance(error, RunFailed) and not scope.execution.halted:
        return FailClosed(str(error))
    if isinstance(error, Hold | NeedsApproval) and scope.cancel_reason:
        return Cancelled(scope.cancel_reason)  # The code's own way to wait for a person.
    if isinstance(error, Failed | TimedOut | Cancelled | FailClosed):
        return error
    if isinstance(error, Exception) and scope.cancel_reason and _had_stopped_here(scope):
        return Cancelled(scope.cancel_reason)
    return None


def _had_stopped_here(scope: Scope) -> bool:
    """Whether the scope stood at an error in its own code, past all that it has on record.

    Code that fails earlier would end a cancelled run without the clean-up that its writes need.
    """
    stop = scope.standing_blocker
    return bool(stop and stop.path == own_path(scope)) and not scope.is_behind_its_record()


def own_path(scope: Scope) -> str:
    """Stands for the scope's own code, between its calls."""
    return f"{scope.path}/~self" if scope.path else "~self"


def is_final(scope: Scope, error: Trouble) -> bool:
    """Whether it stands even if an assumption has changed since."""
    return isinstance(error, Cancelled) or bool(error._undone or scope.cancel_reason)


def leave(itself: Call, error: Trouble) -> BaseException:
    """What to raise in its place."""
    scope, execution = itself.scope, itself.execution
    if scope.cancel_reason and isinstance(error, Failed | TimedOut):
        error = Cancelled(scope.cancel_reason)
    if parent := scope.parent:
        ends_a_cancelled_item = parent.halting and isinstance(error, FailClosed)
        if parent.in_saga or isinstance(error, Cancelled) or ends_a_cancelled_item:
            return ItemGaveUp(error)
    if isinstance(error, Cancelled):
        return scope.stop(None) if execution.dry else execution.halt(RunFailed(str(error)))
    stop = (
        catching.stop_for(itself, error)
        if isinstance(error, Failed)
        else failures.stop_for(itself, error)
    )
    if isinstance(stop, ScopeSuspended) and (blocker := stop.blocker):
        if isinstance(error, TimedOut):
            blocker.detail["anew"] = [error.path, *error._records]
        if error._undone:
            again = "A retry does the whole saga anew."
            blocker.message = clean(f"{blocker.message} {error._undone} {again}")
            blocker.detail["saga"] = True
    return stop


def check_undos_reached(scope: Scope) -> None:
    """A scope that returns must not take a write for standing which earlier code has undone."""
    records = scope.execution.journal.handled
    begun = records.ahead.get(scope.path, set()) & records.unfinished
    if lost := dict.fromkeys(begun, "a write") | dict(scope.owed):
        raise stop_at_lost_undo(scope, lost)


def stop_at_lost_undo(scope: Scope, lost: Mapping[str, str]) -> ScopeSuspended:
    """`lost` has the name of a write, by the path of the record of its undo."""
    at = Call(scope, own_path(scope), "The workflow", "")
    message = (
        f"The workflow has undone {listing(sorted(set(lost.values())))}, and its code now goes on "
        "as if that stood. A retry makes what was undone again."
    )
    return at.stop(Cause.ERROR, message, detail={"anew": sorted(lost)})
