"""The workers of a campaign, and what each fault does to them or to the servers."""

import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import psycopg

from campaign.proxy import Proxy
from campaign.stage import Stage
from campaign.terms import LEASE
from campaign.traps import Strike

LONGEST_FREEZE = 30


@dataclass(eq=False)
class Seat:
    """The place of one worker, with its own ways to the servers."""

    database: Proxy
    broker: Proxy
    pid: int = 0


def _exit_status(pid: int) -> int | None:
    """The fork server reaps no child before the end, so Linux still has it. None while it lives."""
    state, *_, status = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return int(status) if state == "Z" else None


class Faults:
    def __init__(self, stage: Stage, database: str, workers: int) -> None:
        self.seats = [
            Seat(Proxy(stage.postgres.port), Proxy(stage.redis.port)) for _ in range(workers)
        ]
        self._stage, self._database = stage, database
        self._settings: dict[str, Any] = {}
        self._down: set[object] = set()
        """The seats and servers that a fault has put out of action."""
        self._mending: list[threading.Thread] = []

    def start_workers(self, **settings: Any) -> None:
        self._settings = settings
        for seat in self.seats:
            self._fill(seat)

    def prepare(self, kind: str, pid: int) -> Strike | None:
        seat = next((seat for seat in self.seats if seat.pid == pid), None)
        postgres, redis = self._stage.postgres, self._stage.redis
        if seat is None or seat in self._down or postgres in self._down:
            return None
        if kind == "frozen past the lease" and len(self._down) >= len(self.seats) - 1:
            return None
        outages = {
            "kill -9": (seat, partial(os.kill, pid, signal.SIGKILL), partial(self._fill, seat)),
            "frozen past the lease": (
                *(seat, partial(os.kill, pid, signal.SIGSTOP), partial(self._thaw, seat)),
            ),
            "PostgreSQL crashed": (postgres, postgres.crash, postgres.start),
            "Redis restarted": (redis, redis.crash, redis.start),
            "Redis wiped": (redis, self._wipe_redis, lambda: None),
        }
        if kind in outages:
            return self._outage(*outages[kind])
        on_the_wire: dict[str, Callable[[Proxy], None]] = {
            "connections cut": Proxy.cut,
            "connections stalled": lambda proxy: proxy.stall(LEASE * 1.5),
            "connections silent for good": Proxy.silence,
        }

        def strike() -> None:
            if kind == "database's reply lost":
                seat.database.lose_replies()
            elif kind in on_the_wire:
                on_the_wire[kind](seat.database)
                on_the_wire[kind](seat.broker)

        return strike  # The other kinds are the receiver's to carry out.

    def replace_killed(self) -> None:
        """As a supervisor would: a kill timer ends a worker that is out of touch for a lease."""
        for seat in self.seats:
            pid = seat.pid
            if _exit_status(pid) == signal.SIGKILL and seat not in self._down and seat.pid == pid:
                self._fill(seat)

    def count_ended(self) -> int:
        """The workers that have ended in any other way."""
        return sum(_exit_status(seat.pid) not in (None, signal.SIGKILL) for seat in self.seats)

    def wait_until_mended(self) -> None:
        for thread in self._mending:
            thread.join(120)

    def close(self) -> None:
        self.wait_until_mended()
        for seat in self.seats:
            if seat.pid:
                os.kill(seat.pid, signal.SIGKILL)
            seat.database.close()
            seat.broker.close()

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

    def _fill(self, seat: Seat) -> None:
        ports = {"port": seat.database.port, "broker": seat.broker.port}
        seat.pid = self._stage.fork("worker", database=self._database, **ports, **self._settings)

    def _wipe_redis(self) -> None:
        with self._stage.redis.client() as client:
            client.flushall()

    def _thaw(self, seat: Seat) -> None:
        """Once the others have taken its runs. Its kill timer may have ended it by then."""
        pid, limit = seat.pid, time.monotonic() + LONGEST_FREEZE
        time.sleep(LEASE + 0.3)
        while time.monotonic() < limit and self._holds_runs(pid):
            time.sleep(0.3)
        os.kill(pid, signal.SIGCONT)
        time.sleep(LEASE / 2)  # The timer can still fire until the lifeline is renewed.
        if not any(int(name.split("-")[-2]) == pid for name in self._stage.site.live_workers()):
            self._fill(seat)

    def _holds_runs(self, pid: int) -> bool:
        held = (
            "SELECT 1 FROM runsconsole_run r JOIN runsconsole_worker w ON w.name = r.worker "
            "WHERE r.state = 'running' AND w.pid = %s"
        )
        url = self._stage.postgres.database_url(self._database)
        with suppress(psycopg.OperationalError), psycopg.connect(url, connect_timeout=5) as db:
            return bool(db.execute(held, [pid]).fetchone())
        return True
