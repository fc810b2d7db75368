"""Keeps one worker process alive, and takes it along when this process ends."""

import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from ledger.common.settings import conf

# A worker that ends sooner than this failed to start, and starting it at once would spin.
_STEADY_SECONDS = 10
_MAX_PAUSE_SECONDS = 30
# -P: a stray runs.py or celery.py in the working folder must not hide the real one.
_COMMAND = (
    sys.executable,
    "-P",
    "-m",
    "runsconsole",
    "worker",
    "--with-parent",
    "--verbosity=0",
    "--queue=*",
)


class Supervisor:
    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._changed = threading.Condition()
        self._stopping = False
        self._killed: subprocess.Popen[bytes] | None = None
        self.false_starts = 0
        """How many workers in a row have ended by themselves soon after their start."""

    def __enter__(self) -> Self:
        self._process = _spawn()
        threading.Thread(target=self._keep_alive, name="runsconsole-keeper", daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify_all()
        self._process.terminate()
        # A second Ctrl-C means: do not wait for the checkpoint.
        with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
            self._process.wait(conf.shutdown_seconds + 5)
        self._process.kill()
        self._process.wait()

    @property
    def pid(self) -> int:
        return self._process.pid

    def kill(self) -> int:
        """Kill the worker with SIGKILL and return its process id. Another takes its place."""
        with self._changed:
            self._changed.wait_for(lambda: self._stopping or self._process.poll() is None)
            self._killed = process = self._process
            process.kill()
        process.wait()
        return process.pid

    def _keep_alive(self) -> None:
        while True:
            process, born = self._process, time.monotonic()
            status = process.wait()
            assert process.stdin is not None
            process.stdin.close()
            with self._changed:
                failed = status >= 0 and time.monotonic() - born < _STEADY_SECONDS
                self.false_starts = self.false_starts + 1 if failed else 0
                pause = min(2**self.false_starts - 1, _MAX_PAUSE_SECONDS)
                if not self._stopping and process is not self._killed:
                    how = f"exited with status {status}" if status >= 0 else f"got signal {-status}"
                    self._say(f"The worker (process {process.pid}) {how}. Starting another.")
                if self._changed.wait_for(lambda: self._stopping, pause):
                    return
                self._process = _spawn()
                self._changed.notify_all()


def _spawn() -> subprocess.Popen[bytes]:
    # Its standard input closes when we die, even by kill -9. In a session of its own it misses the
    # terminal's Ctrl-C, which on top of our SIGTERM would count as the order to exit at once.
    return subprocess.Popen(_COMMAND, stdin=subprocess.PIPE, start_new_session=True)


def interrupt_on_signals() -> None:
    """Have SIGTERM unwind as Ctrl-C does, and heed SIGINT even when started in the background."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
