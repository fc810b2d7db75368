"""Keeps the leases of this process's passes, and ends time slices."""

import logging
import os
import threading
import time
from functools import cache

from django.db import connection

from ledger.common import clock
from ledger.common.settings import conf
from ledger.models import Blocker
from runs.engine import lease
from runs.engine.calls.effect import evidence
from runs.engine.passes import Pass
from runs.models import Run
from runs.models.states import State
from runs.registry import serving
from runs.system import connections, disk, event_loops
from runs.system.process import Process
from runs.system.watchdog import watched
from runs.worker.slots import slots

log = logging.getLogger(__name__)

ISOLATED_SLICE_SECONDS = 5
# Resuming costs a replay, so a slice is long enough to keep that below a twentieth.
SLICE_TO_REPLAY = 20


def interval() -> float:
    return min(conf.lease_seconds / 4, 2)


def ensure_started() -> None:
    _start(os.getpid())


@cache
def _start(_pid: int) -> None:
    threading.Thread(target=_beat_forever, name="runsconsole-heartbeat", daemon=True).start()


def _beat_forever() -> None:
    while True:
        time.sleep(interval())
        try:
            if slots.passes or evidence.has_undelivered():
                connections.close_broken()
                watched(beat)
            elif not Process.slots:  # not a worker of ours: hold no connection while idle
                connection.close()
        except Exception as error:
            if not disk.note(error):
                log.warning("The heartbeat failed, and tries again: %s", error)
                connection.close()


def beat() -> None:
    clock.sync()
    for execution in slots.passes:
        if time.monotonic() - execution.began < interval() / 2:
            continue
        overdue = execution.overdue()
        if Process.stopping and not overdue:
            # Now, since the platform may kill the process before it could say so at its exit.
            lease.renew(execution, current_call={"shutdown": True})
        # A hung call's lease is left to lapse, with its name on the run.
        if not lease.renew(
            execution, **({"current_call": overdue | {"hung": True}} if overdue else {})
        ):
            slots.dismiss(execution)
            # After a mere takeover a write goes on, since its reply is the best evidence.
            if Run.objects.filter(pk=execution.run.pk, state=State.FAILED_CLOSED).exists():
                event_loops.cancel_calls(execution.calls)
        elif not execution.yield_because and _slice_is_over(execution):
            execution.yield_because = "Its time slice ended."
    if not disk.Seen.full:
        evidence.deliver()


def _slice_is_over(execution: Pass) -> bool:
    if not (execution.progressed and execution.live_since):
        return False
    working = time.monotonic() - execution.live_since
    if execution.isolated:
        return working > ISOLATED_SLICE_SECONDS
    replay = execution.live_since - execution.began
    if working < max(conf.slice_seconds, SLICE_TO_REPLAY * replay):
        return False
    waiting = Run.objects.filter(serving.runs()).filter(
        state=State.QUEUED, priority__gte=execution.run.priority, changed_at__lt=clock.after(-2)
    )
    due = Blocker.objects.of(execution.run).reached().filter(wake_at__lte=clock.now())
    woken = Run.objects.filter(pk=execution.run.pk, wakes__gt=execution.run.wakes)
    return (slots.free <= 0 and waiting.exists()) or due.exists() or woken.exists()
