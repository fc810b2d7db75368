"""A worker process: Celery's thread pool for the task, and the sweep beside it."""

import atexit
import logging
import os
import signal
import sys
import threading
import time
from typing import NoReturn

from celery import current_app

from ledger import conf
from runs import catalog, tasks  # noqa: F401 - registers the task
from runs.engine import presence
from runs.engine.crew import crew
from runs.engine.effects import evidence
from runs.engine.sweeper import Sweeper

log = logging.getLogger(__name__)


def serve(concurrency: int, *, until_idle: bool = False) -> NoReturn:
    """Work until told to stop, or until idle. Each run is handed back at its next checkpoint."""
    catalog.load()
    crew.size = concurrency
    worker = current_app.Worker(concurrency=concurrency, pool="threads", quiet=True)
    # Celery installs its own signal handlers here, as it starts.
    vars(worker)["install_platform_tweaks"] = lambda _: _handle_signals()
    _handle_signals()
    presence.me()
    Sweeper(crew.stop if until_idle else None).start()
    threading.Thread(target=_exit_once_stopped, name="runsconsole-exit", daemon=True).start()
    worker.start()
    crew.stop()
    _exit(1)


def _handle_signals() -> None:
    def stop(*_: object) -> None:
        if crew.stopping:
            _exit(1)
        crew.stopping = True

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)


def _exit_once_stopped() -> None:
    while not crew.stopping:
        time.sleep(0.05)
    crew.stop()
    limit = time.monotonic() + conf.number("SHUTDOWN_SECONDS", 60)
    while (crew.is_busy or evidence.has_undelivered()) and time.monotonic() < limit:
        time.sleep(0.02)
    if crew.is_busy:
        log.warning("A call is still under way. Its run resumes in another worker.")
    _exit(0)


def _exit(code: int) -> NoReturn:
    """Celery's own shutdown would wait for ever for a hung step, or for a broker that is down."""
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)
