"""Stops a write that only looks new, because the code no longer reaches its record."""

from ledger.text import clean
from runs.causes import Cause
from runs.engine import displaced, paths
from runs.engine.calls import Call
from runs.engine.dropped import Action, Dropped, Record
from runs.engine.scope import Scope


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
            # An item that a recovery brought in is no renamed call. `check_not_moved` covers it.
            return


def check_not_moved(call: Call, action: Action) -> None:
    """The same write may be on record where `check_nothing_unreached` does not look."""
    if twins := displaced.like(call, action):
        raise call.stop(
            Cause.UNREACHED,
            f"{call} looks new, but this run already did the same as {twins[0].name}, which now "
            "has other arguments. The writes of a loop have probably shifted by a place.",
            detail=_detail(twins),
        )
    if dropped := call.turn.dropped:
        for scope in call.scope.chain:
            if scope.finished_batches:
                _check_finished_batches(call, action, dropped, scope)
        if any(scope.added_later for scope in call.scope.chain):
            _check_other_batches(call, action, dropped)


def _check_finished_batches(call: Call, action: Action, dropped: Dropped, scope: Scope) -> None:
    inside = tuple(f"{path}[" for path in scope.finished_batches)
    if twins := dropped.like(action, call.digest, lambda path: path.startswith(inside)):
        raise Call(scope, call.path, call.name, call.kind).stop(
            Cause.UNREACHED,
            f"{call} looks new, but this run already did the same as {twins[0].path}, which the "
            "code no longer reaches. If the call was moved, put it back and resume.",
            detail=_detail([row for row in dropped.all_of(action) if row.path.startswith(inside)]),
        )


def _check_other_batches(call: Call, action: Action, dropped: Dropped) -> None:
    """An item that a recovery brought in may have come from another batch."""
    own = f"{paths.batches_around(call.path)[-1]}["
    if twins := dropped.like(action, call.digest, lambda path: not path.startswith(own)):
        raise call.stop(
            Cause.UNREACHED,
            f"{call} looks new, but this run already did the same as {twins[0].path}. If the item "
            "has only moved to this batch, skip it here.",
            detail=_detail(twins),
        )


def _detail(records: list[Record]) -> dict[str, list[str]]:
    names = dict.fromkeys(clean(each.name) for each in records)
    return {"paths": [each.path for each in records], "names": list(names)[:200]}
