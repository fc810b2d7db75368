"""A worker's lifeline: a PostgreSQL session whose end tells other hosts that its process ended.

A closed session is one of two signs, since a frozen worker's connection can be cut. The other is
the worker's kill timer, which it puts off only by a renewal over this session. A paused virtual
machine stops that timer, but closes no socket. So a session counts only if nothing else can have
closed it: no pooler, no timeout and no restart of the server.
"""

import logging
import math
import secrets
import socket
import threading
import time
from typing import Any

import dj_database_url
from django.db import DEFAULT_DB_ALIAS, Error, connection, connections
from django.db.models import BooleanField, Q
from django.db.models.expressions import RawSQL

from ledger import transactions
from ledger.common.settings import conf
from runs.system import kill_timer
from runs.system.kill_timer import timer
from runs.system.watchdog import watched

log = logging.getLogger(__name__)

# For how long after a renewal a session cannot have timed out. We set the server's own limits.
# Those of a proxy on the way are unknown, and are seldom under half a minute.
DIRECT_SECONDS = 8 * 3600
RELAYED_SECONDS = 25
FIRST_TRY_SECONDS = 5

# A crash of one backend ends every session too. It keeps the start time, but resets statistics.
_SERVER = """(
    SELECT concat(
      extract(epoch FROM pg_postmaster_start_time()), '/', extract(epoch FROM stats_reset))
    FROM pg_stat_bgwriter
)"""
_NO_TIMEOUTS = f"""
    SELECT set_config(name, wanted, false) FROM pg_settings JOIN (VALUES
      ('idle_session_timeout', '0'),
      ('tcp_keepalives_idle', '{DIRECT_SECONDS}'),
      ('tcp_user_timeout', '{DIRECT_SECONDS * 1000}'),
      ('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on')),
      ('default_transaction_isolation', 'read committed')
    ) AS limits (name, wanted) USING (name)
"""  # noqa: S608
_RENEW = f"""
    UPDATE runsconsole_worker SET lifeline = %s, server = {_SERVER}, hung_up_at = NULL,
      spared_until = clock_timestamp() + make_interval(secs => %s),
      lifeline_until = clock_timestamp() + make_interval(secs => %s)
    WHERE name = %s
"""  # noqa: S608
_NOTICE = f"""
    UPDATE runsconsole_worker SET hung_up_at = clock_timestamp()
    WHERE CASE WHEN hung_up_at IS NULL AND dead_at IS NULL AND lifeline_until > clock_timestamp()
      THEN pg_try_advisory_xact_lock(lifeline) AND server = {_SERVER} END
"""  # noqa: S608


def is_not_closed() -> Q:
    """Of a worker's row, as of now. It is for display, and proves nothing."""
    if connection.vendor != "postgresql":
        return Q()
    is_held = "NOT pg_try_advisory_xact_lock_shared(lifeline)"
    return Q(lifeline=None) | Q(RawSQL(is_held, (), BooleanField()))  # noqa: S611 - a constant


def notice_hang_ups() -> None:
    """Mark the workers whose lifeline has closed. One that still lives takes the mark off."""

    def mark() -> None:
        with connection.cursor() as cursor:
            cursor.execute(_NOTICE)

    if connection.vendor == "postgresql":
        transactions.single(mark)


_starting = threading.Lock()
_lifelines: dict[str, "Lifeline"] = {}


def hold(worker: str, pause: float) -> None:
    """Have this worker's lifeline opened, and wait for the first try: a worker that is killed
    before then leaves no proof."""
    with _starting:
        if worker not in _lifelines:
            _lifelines[worker] = Lifeline(worker, pause)
            _lifelines[worker].start()
            _lifelines[worker].tried.wait(FIRST_TRY_SECONDS)


class Lifeline(threading.Thread):
    def __init__(self, worker: str, pause: float) -> None:
        super().__init__(name="runsconsole-lifeline", daemon=True)
        self.worker, self.pause = worker, pause
        self._key: int | None = None
        """Of the advisory lock that the session holds; `None` behind a pooler."""
        self._lasts = 0
        self._promised = False
        self.tried = threading.Event()

    def run(self) -> None:
        try:
            if connection.vendor == "postgresql":
                self._keep()
        finally:
            self.tried.set()

    def _keep(self) -> None:
        if not timer.prepare():
            log.warning("No kill timer here: other hosts cannot prove this worker's death.")
            return
        db, failing = _own_connection(), False
        while True:
            try:
                if not watched(lambda: self._renew(db), db):
                    break
                failing = False
            except Error as error:
                if not failing:
                    log.warning("The worker's lifeline failed, and is made anew: %s", error)
                failing = True
                db.close()
            self.tried.set()
            time.sleep(self.pause)
        db.close()
        log.warning(
            "Behind a pooler, other hosts cannot prove this worker's death. "
            "Set RUNSCONSOLE_DIRECT_DATABASE_URL."
        )

    def _renew(self, db: Any) -> bool:
        """Returns whether the session is this worker's own."""
        if db.connection is None:
            self._open(db)
        # Measured before the database does, so the timer never fires later than the row says.
        until = kill_timer.now() + conf.lease_seconds
        if self._key and not self._promised:
            timer.spare_until(until)
            self._promised = True
        with db.cursor() as cursor:
            cursor.execute(_RENEW, [self._key, conf.lease_seconds, self._lasts, self.worker])
        timer.spare_until(until if self._key else math.inf)
        return self._key is not None

    def _open(self, db: Any) -> None:
        self._key, self._lasts = None, 0
        with db.cursor() as cursor:
            cursor.execute("SELECT pg_backend_pid(), inet_client_port()")
            backend, port = cursor.fetchone()
            if backend != db.connection.info.backend_pid:  # A pooler makes up a process id.
                return
            key = secrets.randbits(62) | 1 << 62  # Clear of the 32-bit keys of other locks.
            cursor.execute(_NO_TIMEOUTS)
            cursor.execute("SELECT pg_advisory_lock(%s)", [key])
        with socket.socket(fileno=socket.dup(db.connection.fileno())) as line:
            is_direct = port is not None and line.getsockname()[1:2] == (port,)
        self._key, self._lasts = key, DIRECT_SECONDS if is_direct else RELAYED_SECONDS


def _own_connection() -> Any:
    """Outside Django's pool, which would keep the session when we close it."""
    db = connections.create_connection(DEFAULT_DB_ALIAS)
    config = dict(db.settings_dict)
    options = {name: value for name, value in config["OPTIONS"].items() if name != "pool"}
    if conf.direct_database_url:
        direct: dict[str, Any] = dict(dj_database_url.parse(conf.direct_database_url))
        config |= {name: direct[name] for name in ("HOST", "PORT", "NAME", "USER", "PASSWORD")}
        options |= direct.get("OPTIONS", {})
    db.settings_dict = config | {"OPTIONS": options, "CONN_HEALTH_CHECKS": False}
    return db
