"""What each fault does to a worker or to the servers."""

import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import psycopg

from campaign.fleet import Fleet, Seat
from campaign.proxy import Proxy
from campaign.stage import Stage
from campaign.terms import LEASE
from campaign.traps import Strike

LONGEST_FREEZE = 30
FROZEN, FROZEN_AND_CUT = "frozen past the lease", "frozen with its connections cut"
_ON_THE_WIRE: dict[str, Callable[[Proxy], None]] = {
    "connections cut": Proxy.cut,
    "connections stalled": lambda proxy: proxy.stall(LEASE * 1.5),
    "connections silent for good": Proxy.silence,
}


class Faults:
    def __init__(self, stage: Stage, fleet: Fleet, url: str, linger: Callable[[], float]) -> None:
        """`linger` says for how long a worker stays frozen once its runs have been taken."""
        self._stage, self._fleet, self._url, self._linger = stage, fleet, url, linger
        self._down: set[object] = set()
        """The seats and servers that a fault has put out of action."""
        self._mending: list[threading.Thread] = []

    def prepare(self, kind: str, pid: int) -> Strike | None:
        seat, stage = self._fleet.seat_of(pid), self._stage
        if seat is None or seat in self._down or stage.postgres in self._down:
            return None
        if kind in (FROZEN, FROZEN_AND_CUT):
            if len(self._down) >= len(self._fleet.seats) - 1:
                return None
            return self._outage(seat, partial(_freeze, seat, pid, kind), partial(self._thaw, pid))
        crashes = {
            "PostgreSQL crashed": stage.postgres,
            "PgBouncer restarted": stage.pooler,
            "Redis restarted": stage.redis,
        }
        if server := crashes.get(kind):
            return self._outage(server, server.crash, server.start)
        if kind == "Redis wiped":
            return self._outage(stage.redis, self._wipe_redis, lambda: None)
        return partial(_strike, seat, pid, kind)

    def wait_until_mended(self) -> None:
        for thread in self._mending:
            thread.join(120)

    @property
    def are_mended(self) -> bool:
        return not self._down

    def _outage(self, what: object, harm: Strike, mend: Callable[[], object]) -> Strike | None:
        if what in self._down:
            return None
        self._down.add(what)

        def recover() -> None:
            mend()
            self._down.discard(what)

        def strike() -> None:
            harm()
            thread = threading.Thread(target=recover, daemon=True)
            thread.start()
            self._mending.append(thread)

        return strike

    def _wipe_redis(self) -> None:
        with self._stage.redis.client() as client:
            client.flushall()

    def _thaw(self, pid: int) -> None:
        """Once the others have taken its runs. Its kill timer may have ended it by then."""
        limit = time.monotonic() + LONGEST_FREEZE
        time.sleep(LEASE + 0.3)
        while time.monotonic() < limit and self._holds_runs(pid):
            time.sleep(0.3)
        time.sleep(self._linger())
        os.kill(pid, signal.SIGCONT)

    def _holds_runs(self, pid: int) -> bool:
        held = (
            "SELECT 1 FROM runsconsole_run r JOIN runsconsole_worker w ON w.name = r.worker "
            "WHERE r.state = 'running' AND w.pid = %s"
        )
        with (
            suppress(psycopg.OperationalError),
            psycopg.connect(self._url, connect_timeout=5) as db,
        ):
            return bool(db.execute(held, [pid]).fetchone())
        return True


def _freeze(seat: Seat, pid: int, kind: str) -> None:
    os.kill(pid, signal.SIGSTOP)
    if kind == FROZEN_AND_CUT:
        _strike(seat, pid, "connections cut")


def _strike(seat: Seat, pid: int, kind: str) -> None:
    """The kinds that are not named here are the receiver's to carry out."""
    if kind == "kill -9":
        os.kill(pid, signal.SIGKILL)
    elif kind == "database's reply lost":
        seat.database.lose_replies()
    elif kind in _ON_THE_WIRE:
        for proxy in seat.proxies:
            _ON_THE_WIRE[kind](proxy)
