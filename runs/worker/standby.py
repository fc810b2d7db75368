"""A worker process beside a project's prefork pool, for the runs that the pool does not get to.

Celery kills a pool process whose task overruns its time limit. So there a run executes only inside
our own task, and never on a thread beside one of the project's.
"""

import os
import subprocess
import sys
from contextlib import suppress

import click

from ledger.common.settings import conf

# The project's Celery app is loaded as its worker loaded it, for the tasks that steps send.
_PROGRAM = """
import sys

import django
from celery.app.utils import find_app

if sys.argv[2]:
    find_app(sys.argv[2]).set_default()
django.setup()

from runs.worker import entry_point

entry_point.stand_by(int(sys.argv[1]))
"""


class Standby:
    def __init__(self, concurrency: int) -> None:
        command_line = click.get_current_context(silent=True)
        app = command_line and command_line.find_root().params.get("app")
        self._command = [sys.executable, "-c", _PROGRAM, str(concurrency), str(app or "")]
        self._process: subprocess.Popen[bytes] | None = None
        self._stopping = False

    def keep_running(self) -> None:
        if self._stopping or (self._process and self._process.poll() is None):
            return
        self._process = subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,  # It exits when this closes, however its parent dies.
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            start_new_session=True,  # A signal to the group would be its second, meaning "at once".
        )

    def stop(self) -> None:
        if self._process and not self._stopping:
            self._process.terminate()
        self._stopping = True

    def wait(self) -> None:
        self.stop()
        if self._process:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(conf.shutdown_seconds + 5)
