"""A worker's threads: those that claim and execute runs, and the one that sweeps."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextvars import Context

from django.db import Error, connection

from ledger.common import clock
from ledger.common.settings import conf
from runs.engine import lease
from runs.engine.calls.effect import evidence
from runs.engine.executor import execute
from runs.engine.passes import Pass
from runs.lifecycle import admission
from runs.registry.serving import Serving
from runs.system import connections, disk, lifeline, liveness, wakeup
from runs.system.process import Process
from runs.system.watchdog import watched
from runs.worker import auto_resume, background_lookups, fleet, heartbeat, sweep
from runs.worker.slots import slots

log = logging.getLogger(__name__)
# A run that stays queued this long beside a free slot is not coming through the broker.
OVERDUE_SECONDS = 1.0


def drain(passes: float = math.inf) -> int:
    """Returns how many passes it made."""
    made = 0
    try:
        if disk.Seen.full and not Process.slots:  # A worker's sweep looks for room itself.
            disk.has_room()
        while made < passes and advance_one():
            made += 1
    except Error as error:
        if not disk.note(error):
            log.warning("The database failed; the sweep finds what is left to do: %s", error)
            connection.close()
    return made


def advance_one() -> bool:
    """One pass over one run, or one lookup. Returns whether there was anything to do."""
    # An empty context, or a run would inherit what the one before it set on this thread: context
    # variables, the decimal precision, Django's time zone and language.
    return Context().run(_advance_one)


def _advance_one() -> bool:
    with slots.slot() as taken:
        if not taken or disk.Seen.full:
            return False
        connections.close_broken()
        worker = liveness.worker_name()
        heartbeat.ensure_started()
        if Process.slots:
            lifeline.hold(worker, heartbeat.interval())
        run = auto_resume.claim_next(worker) or watched(lambda: lease.claim(worker))
        if run is None:
            return watched(
                lambda: background_lookups.look_up_next(worker)
            ) or auto_resume.has_untried(worker)
        execution = Pass(run)
        with slots.working_on(execution):
            if Process.stopping:
                execution.yield_because = "Its worker is shutting down."
            parked = execute(execution)
        if parked and parked.needs_person_since:
            watched(lambda: auto_resume.note_own_stop(parked, worker))
        return True


class Sweeper(threading.Thread):
    """With `executes` off it starts no pass itself, and leaves them all to the broker."""

    def __init__(
        self,
        when_idle: Callable[[], None] | None = None,
        pause: float = 0.0,
        *,
        executes: bool = True,
    ) -> None:
        super().__init__(name="runsconsole-sweep", daemon=True)
        self.when_idle, self.executes = when_idle, executes
        self.pause = pause or conf.sweep_seconds
        self._announced_at = self._unserved_since = 0.0
        self._trying = threading.Thread()

    def run(self) -> None:
        wakeup.listen()
        failing = False
        while not Process.stopping:
            try:
                watched(self._round)
                failing = False
            except Exception as error:
                if not disk.note(error):
                    if not failing:
                        log.warning("The sweep failed, and keeps trying: %s", error)
                    connection.close()
                failing = True
            time.sleep(1 if failing else self.pause)

    def _round(self) -> None:
        if not disk.has_room():
            for execution in slots.passes:
                execution.yield_because = "The database's disk was full."
            time.sleep(1)
            return
        if lease.held_up:
            evidence.deliver()  # first, so that no resume finds these writes in doubt
            lease.hand_back_held_up()
        lifeline.hold(liveness.worker_name(), heartbeat.interval())
        if time.monotonic() - self._announced_at >= heartbeat.interval():
            fleet.announce()
            self._announced_at = time.monotonic()
        if sweep.sweep():
            self._feed()
        else:
            self._unserved_since = 0.0
        untried = self.executes and auto_resume.has_untried(liveness.worker_name())
        if untried and not self._trying.is_alive():
            # Not through the broker, which may hand the work to a worker with other code.
            self._trying = threading.Thread(target=_drain_and_close, daemon=True)
            self._trying.start()
        if self.when_idle and not slots.passes and sweep.is_idle():
            sweep.sweep(everything=True)
            if sweep.is_idle() and not (
                slots.is_busy or auto_resume.has_untried(liveness.worker_name())
            ):
                self.when_idle()

    def _feed(self) -> None:
        free, now = slots.free, time.monotonic()
        if free <= 0:
            self._unserved_since = 0.0
            return
        waiting = list(admission.claimable().values_list("changed_at", flat=True)[:free])
        lookups = background_lookups.due().values_list("lookup_due_at", flat=True)
        waiting += filter(None, lookups[: free - len(waiting)])
        if not waiting:
            self._unserved_since = 0.0
            return
        self._unserved_since = self._unserved_since or now
        late = min(waiting) < clock.after(-OVERDUE_SECONDS)
        late = late and now - self._unserved_since >= OVERDUE_SECONDS
        # In a mixed fleet, the broker may give a message to a worker that cannot take the run.
        if self.executes and (late or Serving.is_mixed):
            for _ in waiting:
                drain_on_thread()
        else:
            for _ in waiting:
                wakeup.notify()


def drain_on_thread() -> None:
    if slots.free > 0:
        threading.Thread(target=_drain_and_close, daemon=True).start()


def _drain_and_close() -> None:
    try:
        drain()
    finally:
        connection.close()
