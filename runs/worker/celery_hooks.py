"""Makes the workers of a project's own Celery app sweep, and stop in good order.

In a prefork pool each child is a worker of ours with one slot. The parent touches neither the
database nor a thread: both would be copied, in mid-use, into every child that it forks later.
"""

import logging
import mmap
import threading
import time
from typing import Any

from celery import Celery, signals

from ledger.common.settings import conf
from runs.engine.calls.effect import evidence
from runs.registry import serving
from runs.system import liveness, wakeup
from runs.system.process import Process
from runs.worker.loop import Sweeper
from runs.worker.slots import slots
from runs.worker.standby import Standby

log = logging.getLogger(__name__)

SLOWEST_SWEEP_SECONDS = 1.0
STANDBY_CHECK_SECONDS = 10.0


class _Pool:
    """Set in the parent before it forks."""

    takes_part = True
    size = 1
    standby: Standby | None = None
    # Shared with the children, whom Celery does not tell of a warm shutdown.
    closing: mmap.mmap | None = None


def is_hosted() -> bool:
    """Whether this process's Celery worker, if any, was started by `celery worker`."""
    return _Pool.closing is not None


@signals.celeryd_after_setup.connect
def prepare(instance: Any, **_: Any) -> None:
    _Pool.takes_part = conf.use_celery and _consumes_our_task(instance.app)
    _Pool.size = instance.concurrency
    _Pool.closing = mmap.mmap(-1, 1)
    serving.serve()
    if not _Pool.takes_part:
        log.info("This worker does not consume %s, so it leaves runs alone.", wakeup.TASK)


def _consumes_our_task(app: Celery) -> bool:
    amqp: Any = app.amqp
    return amqp.router.route({}, wakeup.TASK)["queue"].name in amqp.queues.consume_from


@signals.worker_process_init.connect
def start_in_child(**_: Any) -> None:
    _Pool.standby = None  # It is the parent's.
    if _Pool.takes_part and Process.slots is None:
        Process.slots = 1
        # Between them, the children sweep about as often as one worker would.
        pause = conf.sweep_seconds
        Sweeper(
            pause=max(pause, min(pause * _Pool.size, SLOWEST_SWEEP_SECONDS)), executes=False
        ).start()
        threading.Thread(target=_stop_with_parent, name="runsconsole-stop", daemon=True).start()


@signals.worker_ready.connect
def start_in_parent(sender: Any, **_: Any) -> None:
    forks = type(sender.pool).__module__ == "celery.concurrency.prefork"
    if not _Pool.takes_part or Process.slots is not None:
        return
    if forks:
        _Pool.standby = Standby(_Pool.size)
        _Pool.standby.keep_running()
        sender.timer.call_repeatedly(STANDBY_CHECK_SECONDS, _Pool.standby.keep_running)
    else:
        Process.slots = _Pool.size
        Sweeper().start()


@signals.worker_shutting_down.connect
def hand_runs_back(**_: Any) -> None:
    if _Pool.closing is not None:
        _Pool.closing[0] = 1
    if _Pool.standby:
        _Pool.standby.stop()
    slots.stop()


def _stop_with_parent() -> None:
    if _Pool.closing is not None:
        while not _Pool.closing[0]:
            time.sleep(0.1)
        slots.stop()


@signals.worker_process_shutdown.connect
@signals.worker_shutdown.connect
def finish(**_: Any) -> None:
    let_calls_finish()
    if Process.slots and is_hosted():
        liveness.announce_exit(at_once=False)
    elif _Pool.standby:
        _Pool.standby.wait()


def let_calls_finish() -> None:
    """Celery waits for tasks, but not for a pass that the sweep began beside them."""
    slots.stop()
    limit = time.monotonic() + conf.shutdown_seconds
    while (slots.is_busy or evidence.has_undelivered()) and time.monotonic() < limit:
        time.sleep(0.02)
    if slots.is_busy:
        log.warning("A call is still under way. Its run resumes in another worker.")
