"""Which worker processes exist, and when the writes of a lost one are surely over.

There are three proofs: the worker's own last word, its free lock file, and its closed lifeline
together with its kill timer. Silence is none, since a frozen worker can still send.
"""

import logging
import os
import secrets
import socket
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from django.db import Error, connection

from ledger.common import clock
from ledger.common.settings import conf
from ledger.models.effect import OPEN_OUTCOMES, Attempt
from runs.models import Worker
from runs.system import kill_timer, lifeline, lock_files

log = logging.getLogger(__name__)

SLACK_SECONDS = 1.0
"""For the error of a worker's offset from the database's clock."""
NOTICED_WITHIN_SECONDS = 2.0
LAST_WORD_SECONDS = 2.0

_registering = threading.Lock()
_announced: set[str] = set()


def worker_name() -> str:
    """This process's name, with its row written."""
    name = _name(os.getpid())
    if name not in _announced:
        with _registering:
            if name not in _announced:
                lock_files.take(name)
                announce(name)
                _announced.add(name)
    return name


def forget() -> None:
    """Go on as a new worker, as tests and drills do after a simulated crash."""
    _name.cache_clear()
    lock_files.release()


@cache
def _name(pid: int) -> str:
    return f"{socket.gethostname()}-{pid}-{secrets.token_hex(4)}"


def announce(name: str, **fields: Any) -> None:
    clock.sync()
    now = clock.now()
    if not Worker.objects.filter(name=name).update(seen_at=now, **fields):
        where = {"host": socket.gethostname(), "pid": os.getpid()}
        Worker.objects.get_or_create(
            name=name, defaults={**where, "started_at": now, "seen_at": now, **fields}
        )


def announce_exit(*, at_once: bool) -> None:
    """Begin no more writes, and say so. With `at_once`, the kernel ends a process that lingers."""
    name = _name(os.getpid())
    over_in = kill_timer.timer.close(LAST_WORD_SECONDS + 1 if at_once else None)
    if over_in is None or name not in _announced:
        return

    def say() -> None:
        try:
            at = clock.after(over_in and over_in + SLACK_SECONDS)
            Worker.objects.filter(name=name, dead_at=None).update(dead_at=at)
        except Error as error:
            log.warning("The worker could not record its exit: %s", error)
        finally:
            connection.close()

    # On a thread, so that a database that does not answer cannot hold the exit up.
    saying = threading.Thread(target=say, daemon=True)
    saying.start()
    saying.join(LAST_WORD_SECONDS)


def running() -> list[str]:
    """The workers that share this data folder and exist now."""
    return list(filter(lock_files.is_held, lock_files.names()))


def living() -> set[str]:
    """The workers that have reported within a lease, less those whose lock or lifeline is gone."""
    clock.sync()
    # With the last worker gone, nobody is left to write its death down.
    names = Worker.alive().filter(lifeline.is_not_closed()).values_list("name", flat=True)
    return {name for name in names if not lock_files.proves_death(name)}


def notice_deaths() -> None:
    """Write down what this machine can see, for the workers of all machines."""
    for name in filter(lock_files.proves_death, lock_files.names()):
        Worker.objects.filter(name=name, dead_at=None).update(dead_at=clock.now())
        lock_files.remove(name)
    lifeline.notice_hang_ups()


@dataclass
class Senders:
    """What is known of the workers whose attempts at one write have not returned."""

    over_at: dict[str, float] = field(default_factory=dict)
    """By worker, when its attempts are surely over. Read it again once that time has come."""
    news_by: float = 0.0
    """By when a silent worker's kill timer will have shown whether it was only frozen."""


def senders_of(attempts: Iterable[Attempt]) -> Senders:
    deadlines = {
        each["worker"]: each["deadline"]
        for each in sorted(attempts, key=lambda each: each["deadline"])
        if each["outcome"] in OPEN_OUTCOMES and "ended" not in each
    }
    known = Senders()
    for worker in Worker.objects.filter(name__in=list(deadlines)):
        if worker.dead_at:
            known.over_at[worker.name] = worker.dead_at.timestamp()
        elif worker.lifeline and worker.spared_until:
            overrun_at = deadlines[worker.name] + kill_timer.OVERRUN_SECONDS
            killed_at = max(worker.spared_until.timestamp(), overrun_at) + SLACK_SECONDS
            if worker.hung_up_at:
                known.over_at[worker.name] = killed_at
            elif worker.spared_until < clock.after(conf.lease_seconds / 2):
                known.news_by = max(known.news_by, killed_at + NOTICED_WITHIN_SECONDS)
    return known
