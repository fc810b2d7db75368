"""A stop that the code caused mends itself once a worker has code that fits the run's record.

Each worker tries each such stop once, by a dry pass. The one that finds it clean takes the run
itself, so that a worker with the code that stopped it does not get there first.
"""

import threading
from collections import deque
from typing import NamedTuple

from django.db.models import Count, Min, Q

from ledger import audit
from ledger.common.chunks import chunks
from ledger.models import Batch, Blocker, Effect, Item
from ledger.models.blocker import BlockerQuerySet
from ledger.models.details import CallDetail
from runs.engine import forecast, lease
from runs.engine.calls.effect.definitions import Definitions
from runs.engine.executor import play
from runs.engine.passes import DryPass
from runs.lifecycle import status
from runs.lifecycle.locking import locked
from runs.models import Run
from runs.models.causes import MISFITS, Cause
from runs.models.states import RESTING
from runs.registry import serving
from runs.worker import fleet

_IN_OWN_CODE = Q(refused=True) | Q(Q(path="") | Q(path__endswith="~self"), cause=Cause.ERROR)


class Stops(NamedTuple):
    """Those of one run. It stays the same if the run stops there again."""

    ledger_id: int
    path: str
    cause: str
    number: int


_lock = threading.Lock()
_failed: dict[str, set[Stops]] = {}
"""By worker, the stops that its code does not get past."""
_untried: dict[str, deque[Stops]] = {}


def _blockers() -> BlockerQuerySet:
    caused = Blocker.objects.stuck().filter(Q(cause__in=MISFITS) | _IN_OWN_CODE)
    return caused.reached().filter(request=None)


def _stops(blockers: BlockerQuerySet) -> set[Stops]:
    rows = blockers.values_list("ledger").annotate(Min("path"), Min("cause"), Count("pk"))
    return set(map(Stops._make, rows))


def note_own_stop(run: Run, worker: str) -> None:
    """This worker's pass has just stopped, so its own code cannot end that stop."""
    stops = _stops(_blockers().of(run))
    with _lock:
        _failed.setdefault(worker, set()).update(stops)


def look_for_stops(worker: str) -> None:
    """Find those that this worker has not tried."""
    resting = Run.objects.filter(state__in=RESTING, ended_at=None)
    resting = resting.filter(workflow__in=serving.workflows())
    stops = _stops(_blockers())
    with _lock:
        _failed[worker] = failed = _failed.get(worker, set()) & stops
        fresh = sorted(stops - failed)
    idle: set[int] = set()
    for some in chunks([each.ledger_id for each in fresh]):
        idle.update(resting.filter(ledger__in=some).values_list("ledger", flat=True))
    _untried[worker] = deque(each for each in fresh if each.ledger_id in idle)


def has_untried(worker: str) -> bool:
    return bool(_untried.get(worker))


def claim_next(worker: str) -> Run | None:
    """Try the next stop that this worker has not. Returns its run, if it mends and takes that."""
    with _lock:
        stops = _untried[worker].popleft() if has_untried(worker) else None
        if stops is None or stops in _failed[worker]:
            return None
        _failed[worker].add(stops)
    run = Run.objects.filter(ledger_id=stops.ledger_id, state__in=RESTING, ended_at=None).first()
    if not (run and "resume" in run.auto and (scopes := _mended_scopes(run))):
        return None
    with locked(run.pk) as now:
        with _lock:
            _failed[worker].discard(stops)
        if (now.fence, now.interventions, now.state) != (run.fence, run.interventions, run.state):
            return None
        _release(now, scopes, worker)
        return now if lease.take(now, worker) else None


def _mended_scopes(run: Run) -> list[str]:
    stuck = list(_blockers().of(run).defer("traceback"))
    if run.rolling_back:
        return [each.scope for each in stuck if _has_code_for(run, each)]
    at_the_end = any(each.cause == Cause.MISSING_WRITE for each in stuck)
    execution = DryPass(run, to_the_end=at_the_end, strict=True)
    forecasts = forecast.forecasts(execution)
    troubled = {each.scope for each in forecasts}
    if "" in troubled or not all(forecast.is_known(execution, each) for each in forecasts):
        return []
    made = {(digest, label) for digest, label, _ in execution.journal.writes.calls.values()}

    def has(call: CallDetail) -> bool:
        """Older code gets past a stop by lacking the write that it is about. The stop stays."""
        path, known = call["path"], execution.journal.writes.calls
        if "label" not in call:
            return path in known or path in execution.entered or path in execution.called
        return path in known or (call["digest"], call["label"]) in made

    # Newer code may not get as far as that write, if a wait or a write in doubt comes first.
    is_newer = fleet.has_newer_code_than(run.worker, run.workflow)
    return [
        blocker.scope
        for blocker in stuck
        if blocker.scope not in troubled
        and (is_newer or all(map(has, blocker.detail.get("calls", ()))))
    ]


def _has_code_for(run: Run, stop: Blocker) -> bool:
    """Whether this worker has the effect or the undo for lack of which a rollback has stopped."""
    effect = Effect.objects.of(run).with_key(stop.detail.get("undoing", "")).first()
    found = effect and Definitions(run, play).of(effect)
    return bool(effect and found and (found.compensation or effect.is_open))


def _release(run: Run, scopes: list[str], worker: str) -> None:
    for some in chunks(scopes):
        mended = _blockers().of(run).in_scopes(some)
        failed = Item.objects.of(run).in_state(Item.State.FAILED)
        failed.at_paths(mended.values("scope")).reopen()
        mended.release(released_by="", note="")
    Batch.objects.of(run).filter(failed__gt=0).recount()
    why = "The code of this worker fits the run's record, so the run goes on."
    audit.record(run.ledger, worker, "mended", why)
    run.disturbed = True
    status.wake(run, worker, why)
