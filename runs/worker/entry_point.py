"""A worker process: Celery's thread pool for the task, and the sweep beside it."""

import atexit
import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable
from typing import NoReturn

from celery import current_app
from django.db import connections

from ledger.common.settings import conf
from runs.notices import channels
from runs.registry import catalog, serving
from runs.system import liveness, wakeup
from runs.system.process import Process
from runs.worker import celery_hooks
from runs.worker.loop import Sweeper, drain_on_thread
from runs.worker.slots import slots

ORPHAN_SECONDS = 3


def serve(
    concurrency: int,
    *,
    queues: Iterable[str] = (),
    until_idle: bool = False,
    ready: Callable[[str], None] = lambda name: None,
) -> NoReturn:
    """Work until told to stop, or until idle. Each run is handed back at its next checkpoint."""
    catalog.load()
    serving.serve(queues)
    channels.require_usable()
    Process.slots = concurrency
    if not conf.standalone:
        _serve_without_celery(until_idle, ready)
    # Django's checks import every page, which would delay the worker that replaces a dead one.
    os.environ.setdefault("CELERY_SKIP_CHECKS", "1")
    # Celery's worker for embedding: unlike its command's, it leaves signals and logging alone.
    worker = current_app.WorkController(concurrency=concurrency, pool="threads")
    _handle_signals()
    gc.freeze()  # What is loaded stays, and a full collection of it holds every run up.
    ready(liveness.worker_name())
    Sweeper(slots.stop if until_idle else None).start()
    threading.Thread(target=_exit_once_stopped, name="runsconsole-exit", daemon=True).start()
    worker.start()
    slots.stop()
    _exit(1)


def _serve_without_celery(until_idle: bool, ready: Callable[[str], None]) -> NoReturn:
    """In another project: a worker of its Celery app would take its tasks too, and an app of our
    own would capture the tasks that steps send. So the sweep alone feeds this one."""
    wakeup.deliver_to(drain_on_thread)
    _handle_signals()
    ready(liveness.worker_name())
    Sweeper(slots.stop if until_idle else None).start()
    _exit_once_stopped()


def stand_by(concurrency: int) -> NoReturn:
    """Beside a project's prefork pool: take only the runs that its processes leave waiting."""
    _handle_signals()
    stop_when_input_closes()
    serving.serve()
    Process.slots = concurrency
    wakeup.deliver_to(lambda: None)  # The pool's own sweeps ask the broker.
    Sweeper().start()
    _exit_once_stopped()


def leave_first_place() -> None:
    """A container's first process cannot be killed by its own timer, so go on in a child of it."""
    if os.getpid() != 1:
        return
    connections.close_all()
    if child := os.fork():
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda number, _: os.kill(child, number))
        while (ended := os.wait())[0] != child:  # The container's orphans end up here, too.
            pass
        code = os.waitstatus_to_exitcode(ended[1])
        os._exit(code if code >= 0 else 128 - code)
    os.setsid()  # Or a terminal's Ctrl-C would arrive twice, which means "at once".


def stop_when_input_closes() -> None:
    """A pipe from the parent closes however that dies. Nobody is left to wait for a long call."""
    pipe = os.dup(0)
    # Code in a step that reads standard input would otherwise wait on that pipe for ever.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def watch() -> None:
        while os.read(pipe, 4096):
            pass
        Process.stopping = True
        time.sleep(ORPHAN_SECONDS)
        liveness.announce_exit(at_once=True)
        os._exit(1)

    threading.Thread(target=watch, name="runsconsole-parent", daemon=True).start()


def _handle_signals() -> None:
    def stop(*_: object) -> None:
        if Process.stopping:
            _exit(1)
        Process.stopping = True

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)


def _exit_once_stopped() -> NoReturn:
    while not Process.stopping:
        time.sleep(0.05)
    celery_hooks.let_calls_finish()
    _exit(0)


def _exit(code: int) -> NoReturn:
    """Celery's own shutdown would wait for ever for a hung step, or for a broker that is down."""
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    liveness.announce_exit(at_once=True)
    os._exit(code)
