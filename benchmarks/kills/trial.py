"""One contestant under one plan of kills."""

import signal
import statistics
import subprocess
import threading
import time
from typing import NamedTuple

from benchmarks.kills.plan import Moment
from benchmarks.kills.tally import Tally, tally
from benchmarks.peers import ROOT
from tests.support.receiver import Receiver

LIMIT_SECONDS = 600


class Outcome(NamedTuple):
    tally: Tally
    gap: float  # The median seconds from a kill to the next write that is sent.
    seconds: float


class Killer:
    """Kills the worker from inside the receiver, at the first request for a planned invoice."""

    def __init__(self, kills):
        self.worker = None
        self._planned = {kill.invoice: kill for kill in kills}
        self._late = []
        self.gaps, self._killed_at = [], None

    def before_commit(self, write):
        if self._killed_at:
            self.gaps.append(time.monotonic() - self._killed_at)
            self._killed_at = None
        kill = self._take(write, Moment.NEVER_LANDS, Moment.LANDS_LATE)
        if not kill:
            return
        if kill.moment is Moment.NEVER_LANDS:
            self._kill()
            raise ConnectionAbortedError  # The receiver drops the request.
        self._late.append(threading.current_thread())
        self._kill()
        time.sleep(kill.delay)

    def after_commit(self, write):
        if self._take(write, Moment.LANDED):
            self._kill().wait()  # Or the reply could still reach it.
        elif kill := self._take(write, Moment.UNAIMED):
            threading.Timer(kill.delay, self._kill).start()

    def wait_for_late_requests(self):
        for thread in self._late:
            thread.join()

    def _kill(self):
        worker, self._killed_at = self.worker, time.monotonic()
        worker.kill()
        return worker

    def _take(self, write, *moments):
        kill = self._planned.get(write.body)
        return self._planned.pop(write.body) if kill and kill.moment in moments else None


def trial(contestant, site, kills, *, writes, timeout):
    """Start the worker again after each kill, until it ends by itself."""
    killer = Killer(kills)
    with Receiver() as receiver:
        receiver.before_commit, receiver.after_commit = killer.before_commit, killer.after_commit
        site.env |= {
            "KILLS_RECEIVER": receiver.url,
            "KILLS_WRITES": str(writes),
            "KILLS_TIMEOUT": str(timeout),
        }
        with contestant.prepared(site) as command:
            began = time.monotonic()
            for expected in [-signal.SIGKILL] * len(kills) + [0]:
                output = _work(command, site, killer, expected)
            seconds = time.monotonic() - began
        killer.wait_for_late_requests()
        posted = [write.body for write in receiver.writes]
    counted = tally(writes, posted, contestant.left_for_a_person(site, output))
    return Outcome(counted, statistics.median(killer.gaps), seconds)


def _work(command, site, killer, expected):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=ROOT, env=site.env, **pipes) as worker:
        killer.worker = worker
        try:
            output, errors = worker.communicate(timeout=LIMIT_SECONDS)
        finally:
            worker.kill()
    if worker.returncode != expected:
        raise RuntimeError(f"{command} ended with {worker.returncode}, not {expected}:\n{errors}")
    return output
