"""Stops a write that only looks new, because the code no longer reaches its record."""

from ledger.text import clean
from runs.causes import Cause
from runs.engine.calls import Call
from runs.engine.dropped import Action


def check_nothing_unreached(call: Call, *, batches_only: bool = False) -> None:
    batches = call.turn.journal.batches
    for scope in reversed(call.scope.chain):
        missed = {p: n for p, n in scope.unreached.items() if not batches_only or p in batches}
        if missed:
            names = ", ".join(list(missed.values())[:5])
            # On the scope that holds the records, so that a batch stops once, not once an item.
            raise Call(scope, call.path, call.name, call.kind).stop(
                Cause.UNREACHED,
                f"{call.name} looks new, but the code has not reached what this run already "
                f"recorded as {names}. If a call was renamed, give it an alias and resume.",
                detail={"paths": list(missed), "names": [clean(name) for name in missed.values()]},
            )
        if scope.added_later:
            # An item that a recovery brought in cannot be the twin of anything further on.
            return


def check_not_moved(call: Call, action: Action) -> None:
    """The same write may be on record in a batch that has finished."""
    if not (dropped := call.turn.dropped):
        return
    for scope in call.scope.chain:
        if not scope.finished_batches or not (twins := dropped.like(action, call.digest)):
            continue
        inside = tuple(f"{path}[" for path in scope.finished_batches)
        if twin := next((each for each in twins if each.path.startswith(inside)), None):
            moved = [each for each in dropped.all_of(action) if each.path.startswith(inside)]
            names = dict.fromkeys(clean(each.name) for each in moved)
            raise Call(scope, call.path, call.name, call.kind).stop(
                Cause.UNREACHED,
                f"{call} looks new, but this run already did the same as {twin.path}, which the "
                "code no longer reaches. If the call was moved, put it back and resume.",
                detail={"paths": [each.path for each in moved], "names": list(names)[:200]},
            )
