"""A worker holds a lock on its file in the data folder for as long as it lives, frozen or not.

A free lock proves its death only on the same kernel: a network file system may not pass locks on.
"""

import logging
import socket
import sys
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO

from django.core.files import locks
from django.db import connection

from ledger.common import clock
from ledger.common.settings import conf
from runs.models import Worker
from runs.system import kill_timer

log = logging.getLogger(__name__)

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
_held: list[IO[str]] = []


def _folder() -> Path:
    return Path(conf.lock_folder or conf.home / "workers")


def _path(name: str) -> Path:
    return _folder() / f"{name}.lock"


@cache
def _machine() -> str:
    """Containers on one kernel share a boot id. Two hosts can share a name."""
    return _BOOT_ID.read_text().strip() if _BOOT_ID.exists() else f"{uuid.getnode():012x}"


def take(name: str) -> None:
    if any(Path(file.name) == _path(name) for file in _held):
        return
    try:
        _path(name).parent.mkdir(parents=True, exist_ok=True)
        file = _path(name).open("w")
        if locks.lock(file, locks.LOCK_EX | locks.LOCK_NB):
            file.write(f"{socket.gethostname()}\n{_machine()}")
            file.flush()
            _held.append(file)
    except OSError as error:
        log.warning("No lock file (%s): it cannot prove this worker's death.", error)


def release() -> None:
    while _held:
        _held.pop().close()


def remove(name: str) -> None:
    with suppress(OSError):
        _path(name).unlink()


def names() -> list[str]:
    return [path.stem for path in _folder().glob("*.lock")]


def is_held(name: str) -> bool:
    try:
        with _path(name).open("r+") as file:
            return not locks.lock(file, locks.LOCK_EX | locks.LOCK_NB)
    except OSError:
        return False


def proves_death(name: str) -> bool:
    try:
        with _path(name).open("r+") as file:
            if not locks.lock(file, locks.LOCK_EX | locks.LOCK_NB):
                return False
            host, _, machine = file.read().partition("\n")
    except OSError:
        return False
    return machine == _machine() or (host == socket.gethostname() and _ran_before_boot(name))


def _ran_before_boot(name: str) -> bool:
    """SQLite serves one machine, so a worker that was last seen before it booted ran on it."""
    if connection.vendor != "sqlite":
        return False
    uptime = kill_timer.now() if sys.platform == "linux" else 0.0
    return not Worker.objects.filter(name=name, seen_at__gte=clock.after(-uptime)).exists()
