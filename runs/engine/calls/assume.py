"""`run.assume`, and the check that comes before all new work.

A resumed workflow gets the recorded value. The probe waits for the first new call, so that a
write in flight is settled first: it may be the very thing that used the assumption up.
"""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

from ledger import paths
from ledger.common import clock
from ledger.common.settings import conf
from ledger.common.text import clean
from ledger.models import Assumption, Effect
from runs.authoring.errors import WorkflowMistake
from runs.authoring.steps import options_of
from runs.engine import budgets, failures
from runs.engine.basis import Held
from runs.engine.call import SHOWN_ARGUMENTS, Call
from runs.engine.calls import drift
from runs.engine.handled import READ_ONLY
from runs.engine.invocation import invoke
from runs.engine.passes import DryPass
from runs.engine.scope import Scope
from runs.models import Run
from runs.serialization.codec import codec_of
from runs.serialization.plain import canonical, plain, readable, row_contents

MAX_LIVE = 200
_SETTLED = (Assumption.State.USED, Assumption.State.FROZEN)


def assume(
    call: Call, probe: Callable[..., Any], args: tuple[Any, ...], every: float | None, **rest: Any
) -> Any:
    scope, execution = call.scope, call.execution
    if sum(held.row.state != Assumption.State.USED for held in scope.held) >= MAX_LIVE:
        raise WorkflowMistake(f"At most {MAX_LIVE} assumptions can be live at once; use until=.")
    call.takes(args, probe)
    row, probed_at = execution.journal.assumptions.get(call.path), None
    if row and row.digest != call.digest and row.epoch >= execution.run.epoch:
        raise call.mismatch(Assumption, row.pk)
    every = every or conf.recheck_seconds
    if row is None or row.digest != call.digest:
        before_new_work(scope)
        interval = every if rest["max_age"] is None else rest["max_age"]
        row = _record(call, _probe(call, probe, args), row, interval)
        probed_at = clock.seconds()
    elif row.epoch < execution.run.epoch:
        execution.renewed.append((Assumption, row.pk, {"epoch": execution.run.epoch}))
    held = Held(call, row, probe, args, every=every, probed_at=probed_at, **rest)
    scope.held.append(held)
    return call.value_of(row.value, codec_of(probe))


def _record(call: Call, value: str, older: Assumption | None, interval: float) -> Assumption:
    row = Assumption(
        ledger_id=call.execution.run.ledger_id,
        arguments=clean(call.arguments, SHOWN_ARGUMENTS),
        value=value,
        checked_at=clock.now(),
        interval=interval,
        epoch=call.execution.run.epoch,
        **call.columns(),
    )

    def write(_: Run) -> None:
        if older:
            Assumption.objects.with_ids([older.pk]).supersede()
        row.save()

    call.execution.reached("before_checkpoint", call.path)
    call.execution.writer.locked(write)
    call.recorded()
    return row


def _probe(call: Call, probe: Callable[..., Any], args: tuple[Any, ...]) -> str:
    options = options_of(probe)
    try:
        value = invoke(call, options.timeout, lambda: probe(*args), "assumption")
        return codec_of(probe).dumps(value)
    except BaseException as error:
        raise failures.stop_for(call, error, options.attempts, options.backoff) from None


def use_up(call: Call) -> None:
    """This call is done, so the assumptions that lasted `until` it are no longer checked."""
    for held in call.scope.held:
        if held.until == call.given_name and held.row.state != Assumption.State.USED:
            held.row.state = Assumption.State.USED
            call.execution.renewed.append((Assumption, held.row.pk, {"state": held.row.state}))


def before_new_work(scope: Scope, *, force: bool = False) -> None:
    """Before new work: stop if the pass should, and probe every assumption that is due."""
    execution = scope.execution
    if isinstance(execution, DryPass):
        execution.check_may_work(scope)
        return
    replaying = scope.history is not None
    if replaying and not (scope.last_call and scope.last_call.kind in READ_ONLY):
        raise scope.stop(None)
    # An undo rests on no assumption, and the writes that it undoes may have changed some.
    for each in () if replaying or scope.undoing else scope.chain:
        if each.held:
            check(each, force=force)
    scope.raise_if_stopped()
    execution.before_new_work()
    if scope.spending:
        budgets.stop_if_run_out(scope)


def check(scope: Scope, *, force: bool = False, on_resume_only: bool = False) -> None:
    """Probe the assumptions that this very scope made."""
    with scope.probing:
        scope.raise_if_stopped()
        due = [
            held
            for held in scope.held
            if held.row.state not in _SETTLED
            and not (on_resume_only and held.probed_at is not None)
            and (force or _is_due(held))
            and not _used_further_on(held)
        ]
        if due:
            found = {held.row.path: probe_again(held) for held in due}
            drift.settle(scope, due, {path: seen for path, seen in found.items() if seen})


def _is_due(held: Held) -> bool:
    if held.max_age is not None and held.row.state == Assumption.State.HOLDS:
        return clock.seconds() - held.row.checked_at.timestamp() >= held.max_age
    return held.probed_at is None or clock.seconds() - held.probed_at >= held.every


def _used_further_on(held: Held) -> bool:
    """Whether the call that uses it up is already done, though this pass has not got there."""
    if not held.until:
        return False
    scope, journal = held.call.scope, held.call.execution.journal
    path = paths.of_call(scope.path, held.until, scope.numbers.get(held.until, 0) + 1)
    effect = journal.effects.get(path)
    under_way = scope.calling == held.until
    return not under_way and effect is not None and effect.state == Effect.State.HAPPENED


def probe_again(held: Held) -> str:
    """What the probe finds now, if that is drift; else an empty string."""
    held.probed_at = clock.seconds()
    stored = _probe(held.call, held.probe, held.args)
    held.probed_at = clock.seconds()  # Else a probe slower than its interval precedes every call.
    codec = codec_of(held.probe)
    try:
        holds = _reads_alike(held.row.value, stored) or _within(
            codec.loads(held.row.value), codec.loads(stored), held.tolerance
        )
    except Exception as error:
        raise failures.stop_for(held.call, error) from None
    held.call.execution.report.note("rechecked", held.call, "it holds" if holds else "it changed")
    return "" if holds else stored


def _reads_alike(old: str, new: str) -> bool:
    """Also across formats and keys, in which one value is stored as different text."""
    return old == new or readable(old, reveal=True) == readable(new, reveal=True)


def _within(old: Any, new: Any, tolerance: Any) -> bool:
    if callable(tolerance):
        return bool(tolerance(old, new))
    if tolerance is None:
        equal = (old == new) is True or canonical(old) == canonical(new)
        return equal and row_contents(old) == row_contents(new)
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(_within(old[k], new[k], tolerance) for k in old)
    if all(type(each) in (int, float, Decimal) for each in (old, new)):
        return abs(Decimal(str(new)) - Decimal(str(old))) <= Decimal(str(tolerance))
    return bool(plain(old) == plain(new)) and row_contents(old) == row_contents(new)
