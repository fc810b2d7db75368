"""Replays an open run against the code that is loaded now, and applies the rules to what it sees.

It sends nothing and records nothing.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

from ledger.common.text import listing
from ledger.models import Blocker
from runs.engine.executor import play
from runs.engine.interrupts import RunFailed, ScopeSuspended
from runs.engine.passes import DryPass
from runs.engine.rules import closing, orphans, twins
from runs.engine.rules.findings import Unrecorded
from runs.engine.scope import Scope
from runs.models import Run
from runs.models.causes import Cause

_ONLY_WAITS = (Blocker.State.WAITING, Blocker.State.AWAITING_APPROVAL, Blocker.State.RETRYING)


@dataclass(frozen=True)
class Forecast:
    verdict: Literal["would block", "cannot tell"]
    item_key: str
    message: str
    scope: str = ""
    cause: str = ""
    path: str = ""


def rehearse(run: Run) -> list[Forecast]:
    """What this code would stop at, beyond what the run is stopped at already. It calls no step."""
    execution = DryPass(run, runs_steps=False, to_the_end=True, strict=True)
    return [each for each in forecasts(execution) if not is_known(execution, each)]


def is_known(execution: DryPass, forecast: Forecast) -> bool:
    known = execution.journal.blockers.get(forecast.scope)
    if known is None or known.state not in Blocker.STUCK or known.cause != forecast.cause:
        return False
    return known.path == forecast.path or known.cause == Cause.UNREACHED


def forecasts(execution: DryPass) -> list[Forecast]:
    outcome = play(execution)
    if isinstance(outcome, RunFailed):
        return [Forecast("would block", "", f"The workflow would end the run: {outcome}")]
    stops = [*execution.would_stop]
    if isinstance(outcome, ScopeSuspended):
        stops.append((outcome.scope, outcome.blocker))
    found = [*_at_writes(execution)]
    told = {each.scope for each in found}
    for scope, blocker in stops:
        if scope.path not in told and not scope.finished:
            found += _at_stop(scope, blocker)
    return [*found, *_at_the_end(execution, returned=isinstance(outcome, str))]


def _blocked(blocker: Blocker) -> Forecast:
    where = blocker.scope, blocker.cause, blocker.path
    return Forecast("would block", blocker.item_key, blocker.message, *where)


def _at_stop(scope: Scope, blocker: Blocker | None) -> Iterator[Forecast]:
    if blocker and blocker.state not in _ONLY_WAITS:
        yield _blocked(blocker)
    elif ahead := scope.writes_ahead():
        names = listing(group[-1] for group in ahead)
        message = f"New work comes before the recorded {names}, which it must still reach."
        yield Forecast("cannot tell", scope.key, message, scope.path)
    elif scope.owed:
        names = listing(scope.owed.values())
        message = f"New work comes before the recorded undo of {names}, which it must still reach."
        yield Forecast("cannot tell", scope.key, message, scope.path)


def _at_writes(execution: DryPass) -> Iterator[Forecast]:
    """The first new write of each unfinished scope. Any after it was reached by a guess."""
    first: dict[str, Unrecorded] = {}
    for each in execution.unrecorded:
        if not each.call.scope.finished and not each.call.scope.is_excused:
            first.setdefault(each.call.scope.path, each)
    for each in first.values():
        call = each.call
        if each.blocker and call.path not in execution.journal.repeats:
            yield _blocked(each.blocker)
        elif each.ahead_of:
            message = f"{call} is new, and comes before the recorded {listing(each.ahead_of)}."
            where = call.scope.path if call.scope.prior else "", Cause.UNREACHED, call.path
            yield Forecast("would block", call.scope.key, message, *where)
        elif each.write and not each.blocker and (alike := twins.find(each.write)):
            where = call.scope.path, Cause.TWIN, call.path
            yield Forecast("would block", call.scope.key, twins.message(each.write, alike), *where)


def _at_the_end(execution: DryPass, *, returned: bool) -> Iterator[Forecast]:
    lacking = closing.lacking_in(execution) if execution.to_the_end else []
    sure = [each for each in lacking if each.write or each.blocker or execution.runs_steps]
    if unsure := [each.call for each in lacking if not (each.write or each.blocker)]:
        message = f"Finished items lack {listing(unsure)}, and a new write may follow that."
        yield Forecast("cannot tell", "", message)
    checks: list[Callable[[Scope], None]] = [
        orphans.check_end,
        partial(closing.check_nothing_missing, lacking=sure),
    ]
    if returned:
        checks.append(closing.check_nothing_dropped)
    for check in checks:
        try:
            check(Scope(execution))
        except ScopeSuspended as stop:
            if stop.blocker:
                yield _blocked(stop.blocker)
