"""Replays an open run against the code that is loaded now, with no side effect and no write."""

from dataclasses import dataclass
from typing import Literal

from ledger.models import Blocker
from runs.engine.execution import play
from runs.engine.passes import Pass
from runs.engine.stops import Close, Stop
from runs.models import Run

_ONLY_WAITS = (Blocker.State.WAITING, Blocker.State.AWAITING_APPROVAL)


@dataclass(frozen=True)
class Forecast:
    verdict: Literal["would block", "cannot tell"]
    item_key: str
    message: str


def rehearse(run: Run) -> list[Forecast]:
    """What the new code would stop at, beyond what the run is stopped at already.

    The replay ends at the first call without a record: nothing is called that was not before.
    """
    turn = Pass(run, dry=True)
    outcome = play(turn)
    if isinstance(outcome, Close):
        return [Forecast("would block", "", f"The workflow would end the run: {outcome}")]
    stops = [*turn.would_stop]
    if isinstance(outcome, Stop):
        stops.append((outcome.scope, outcome.blocker))
    found = []
    for scope, blocker in stops:
        known = scope.prior
        if blocker and blocker.state not in _ONLY_WAITS:
            if not (known and (known.cause, known.path) == (blocker.cause, blocker.path)):
                found.append(Forecast("would block", scope.key, blocker.message))
        elif scope.unreached:
            names = ", ".join(list(scope.unreached.values())[:5])
            message = f"New work comes before the recorded {names}, which it must still reach."
            found.append(Forecast("cannot tell", scope.key, message))
    return found
