"""The workers of a campaign: each in a seat, kept alive by a supervisor, replaced by deploys."""

import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from campaign.proxy import Proxy
from campaign.stage import Stage
from campaign.terms import NO_DATABASE, Route

SECONDS_BETWEEN_SEATS = 1.0
"""In a deploy, so that old and new workers work side by side."""


@dataclass(eq=False)
class Seat:
    """The place of one worker, with its own ways to the servers."""

    route: Route
    postgres: Proxy
    pooler: Proxy
    broker: Proxy
    pid: int = 0
    release: int = 0
    is_stopping: bool = False

    @property
    def database(self) -> Proxy:
        return self.postgres if self.route == Route.DIRECT else self.pooler

    @property
    def proxies(self) -> tuple[Proxy, ...]:
        return self.postgres, self.pooler, self.broker

    def environment(self, database: str) -> dict[str, str]:
        def url(proxy: Proxy) -> str:
            return f"postgres://postgres@127.0.0.1:{proxy.port}/{database}"

        variables = {"DATABASE_URL": url(self.database)}
        if self.route != Route.DIRECT:
            variables["RUNSCONSOLE_PGBOUNCER"] = "1"
        if self.route == Route.POOLED:
            variables["RUNSCONSOLE_DIRECT_DATABASE_URL"] = url(self.postgres)
        return variables


def _exit_status(pid: int) -> int | None:
    """The fork server reaps no child before the end, so Linux still has it. None while it lives."""
    state, *_, status = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return int(status) if state == "Z" else None


class Fleet:
    def __init__(self, stage: Stage, database: str, routes: tuple[Route, ...]) -> None:
        ports = stage.postgres.port, stage.pooler.port, stage.redis.port
        self.seats = [Seat(route, *map(Proxy, ports)) for route in routes]
        self.release = 0
        """The newest, which a deploy may still be rolling out."""
        self.routes: dict[int, Route] = {}
        """Of every worker so far, by its process id."""
        self.unexplained_exits = self.failed_starts = 0
        self._stage, self._database = stage, database
        self._settings: dict[str, Any] = {}
        self._next_stop_at = 0.0

    def start(self, **settings: Any) -> None:
        self._settings = settings
        for seat in self.seats:
            self._fill(seat)

    @property
    def is_deploying(self) -> bool:
        return any(seat.release < self.release for seat in self.seats)

    def seat_of(self, pid: int) -> Seat | None:
        return next((seat for seat in self.seats if seat.pid == pid), None)

    def supervise(self) -> None:
        """Replace the workers that have ended, and stop the next one that a deploy has outdated."""
        for seat in self.seats:
            if (status := _exit_status(seat.pid)) is None:
                continue
            expected = (signal.SIGKILL, *((0, signal.SIGTERM) if seat.is_stopping else ()))
            if os.waitstatus_to_exitcode(status) == NO_DATABASE:
                self.failed_starts += 1
            else:
                self.unexplained_exits += status not in expected
            if seat.is_stopping:
                seat.release, seat.is_stopping = self.release, False
                self._next_stop_at = time.monotonic() + SECONDS_BETWEEN_SEATS
            self._fill(seat)
        old = next((seat for seat in self.seats if seat.release < self.release), None)
        if old and not old.is_stopping and time.monotonic() >= self._next_stop_at:
            old.is_stopping = True
            os.kill(old.pid, signal.SIGTERM)

    def end(self, pid: int) -> None:
        """For a person who is advised to end a worker."""
        if pid in self.routes:
            os.kill(pid, signal.SIGKILL)

    def close(self) -> None:
        for seat in self.seats:
            self.end(seat.pid)
            for proxy in seat.proxies:
                proxy.close()

    def _fill(self, seat: Seat) -> None:
        seat.pid = self._stage.fork(
            "worker",
            release=seat.release,
            environment=seat.environment(self._database),
            broker=seat.broker.port,
            **self._settings,
        )
        self.routes[seat.pid] = seat.route
