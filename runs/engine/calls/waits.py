"""`run.sleep`, `wait_for` and `wait_any`. A timer is a row: no worker and no broker holds it."""

import json
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from ledger import prepared
from ledger.common import clock
from ledger.common.text import clean
from ledger.models import Blocker, Checkpoint, Signal
from ledger.paths import MAX_NAME
from runs.authoring.context import When
from runs.authoring.errors import TimedOut, WorkflowMistake
from runs.authoring.steps import NO_DEFAULT
from runs.engine.call import Call
from runs.engine.calls import assume, renamed_waits, signal_records
from runs.models import Run
from runs.models.causes import Cause
from runs.serialization.codec import UNTYPED

MAX_SECONDS = 100 * 365 * 86400
_TIMED_OUT = ""


def sleep(call: Call, seconds: When) -> None:
    wake = _due(call, seconds)
    if clock.seconds() < wake and not call.scope.finished:
        at = clock.at(wake)
        message = f"{call.name} sleeps until {at:%Y-%m-%d %H:%M:%S} UTC."
        raise call.stop(Cause.TIMER, message, Blocker.State.WAITING, wake_at=at)
    if call.prior:
        call.scope.moved_on()


def _due(call: Call, seconds: When) -> float:
    """The time that was set when the call was first reached."""
    if saved := call.execution.journal.checkpoints.get(call.path):
        return float(saved.value)
    at = None
    if isinstance(seconds, datetime):
        if seconds.utcoffset() is None:
            raise WorkflowMistake(f"{call.name} needs a time with its time zone.")
        at = seconds.timestamp()
        seconds = at - clock.seconds()
    elif isinstance(seconds, timedelta):
        seconds = seconds.total_seconds()
    if not isinstance(seconds, int | float) or not seconds <= MAX_SECONDS:
        raise WorkflowMistake(f"{call.name} needs a number of seconds, of at most 100 years.")
    assume.before_new_work(call.scope)
    wake = at if at and seconds > 0 else clock.seconds() + max(seconds, 0)
    call.record(json.dumps(wake))
    return wake


def wait_for(call: Call, timeout: When | None, default: Any) -> Any:
    if stored := _signal(call, [call.given_name], timeout):
        return call.value_of(stored, UNTYPED)
    return _timed_out(call, [call.given_name], default)


def wait_any(call: Call, names: Sequence[str], timeout: When | None, default: Any) -> Any:
    if not names or not all(isinstance(n, str) and n and n == clean(n, MAX_NAME) for n in names):
        raise WorkflowMistake(
            "run.wait_any takes its own name, and then those of the signals, as in "
            'run.wait_any("Carrier", "delivered", "lost", timeout=60).'
        )
    if stored := _signal(call, names, timeout):
        name, data = signal_records.unpack(stored)
        return name, call.value_of(data, UNTYPED)
    return _timed_out(call, names, default)


def _timed_out(call: Call, names: Sequence[str], default: Any) -> Any:
    if default is not NO_DEFAULT:
        return default
    raise TimedOut(f"The signal {' or '.join(names)} did not come in time.", call.path)


def _signal(call: Call, names: Sequence[str], timeout: When | None) -> str:
    """The call's record: the signal's data, or for `wait_any` a list of its name and data."""
    if saved := call.execution.journal.checkpoints.get(call.path):
        call.reuse(saved)
        return call.stored_in(saved)
    return renamed_waits.take_over(call, names) or _receive(call, names, timeout)


def _receive(call: Call, names: Sequence[str], timeout: When | None) -> str:
    deadline, of_several = None, call.kind == Checkpoint.Kind.ANY_SIGNAL
    if timeout is not None:
        name = f"The time limit of {call.name}"
        timer = Call(call.scope, f"{call.path}/~timeout", name, Checkpoint.Kind.SLEEP, ())
        deadline = clock.at(_due(timer, timeout))
    call.scope.require_live_pass()

    def take(run: Run) -> str | None:
        waiting = Signal.objects.of(run).untaken().filter(name__in=names)
        signal = waiting.order_by("pk").first()
        now = clock.now()  # The signal and the record have one time, which ties them together.
        if signal and (deadline is None or signal.at <= deadline):
            waiting.filter(pk=signal.pk).update(taken_at=now)
            stored = signal_records.pack(call.kind, signal.name, signal.data)
        elif deadline and deadline <= now:
            stored = _TIMED_OUT
        else:
            return None
        columns = call.checkpoint(stored)[1] | {"at": now, "ledger_id": run.ledger_id}
        prepared.save_together([prepared.new(Checkpoint, **columns)], [])
        call.scope.delete_blocker()
        return stored

    call.execution.reached("before_checkpoint", call.path)
    # A batch may have thousands of items that waited before, and they ask together.
    arrivals, stored = call.execution.arrivals, None
    waited = call.scope.parent and call.prior and not (deadline and deadline <= clock.now())
    if not waited or arrivals.has_signal(names):
        stored = call.execution.writer.locked(take)
    if stored is None:
        if waited:
            arrivals.note_taken(names)
        subject, detail = " or ".join(names), {"signals": list(names)} if of_several else {}
        message = f"It waits for the signal {subject}."
        raise call.stop(
            Cause.SIGNAL,
            message,
            Blocker.State.WAITING,
            wake_at=deadline,
            subject=subject,
            detail=detail,
        )
    call.recorded()
    return stored
