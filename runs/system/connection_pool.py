"""The PostgreSQL connections that the threads of parallel items share, within one process.

A thread needs a place in the pool to connect. It has one for the length of a call, or for the rest
of its item if the item's own code queries. Nobody can wait in a circle: the places are counted for
each level of nesting, so an item never waits for the one around it, and each pass can have one.
"""

import bisect
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from django.db import connections

from ledger.common.settings import conf
from runs.system.connections import is_open
from runs.system.process import Process

UNUSED_SECONDS = 1.0
"""A place that was taken in case of a query stops counting after so long without one."""
PATIENCE_SECONDS = 300.0
"""A query outside any call waits so long for a place, and then connects without one."""
_LOOK_UP_SECONDS = 0.25

_local = threading.local()


class _Pool:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.threads = 0
        self.holders: set[Borrower] = set()
        self.waiting: list[Borrower] = []
        self.idle: list[tuple[dict[str, Any], Any]] = []
        """Open connections, each with the parameters that made it."""

    def admit(self) -> None:
        """Under the lock: give places to those who wait, in their order."""
        if not self.waiting:
            return
        now, size, refused = time.monotonic(), conf.item_connections, set()
        for each in list(self.waiting):
            if (each.owner, each.level) in refused:
                continue
            rivals = [h for h in self.holders if h.counts_until > now and h.level >= each.level]
            if len(rivals) < size or all(rival.owner is not each.owner for rival in rivals):
                self.grant(each)
            else:
                refused.add((each.owner, each.level))

    def grant(self, borrower: "Borrower") -> None:
        self.waiting.remove(borrower)
        self.holders.add(borrower)
        borrower.counts_until = math.inf
        borrower.granted.set()


_pool = _Pool()


def borrower() -> "Borrower | None":
    """This thread's, if it runs parallel items and there is a PostgreSQL to connect to."""
    return getattr(_local, "borrower", None)


@contextmanager
def sharing(owner: object, depth: int, around: "Borrower | None") -> Iterator[None]:
    """For the life of a thread that runs items of a batch, which is inside `depth` scopes."""
    if databases := [db for db in connections.all() if db.vendor == "postgresql"]:
        _local.borrower = Borrower(owner, depth, around.level + 1 if around else 0, databases)
    with _pool.lock:
        _pool.threads += 1
    try:
        yield
    finally:
        give_back()
        with _pool.lock:
            _pool.threads -= 1
            unwanted, _pool.idle = ([], _pool.idle) if _pool.threads else (_pool.idle, [])
        for _, raw in unwanted:
            raw.close()


def give_back() -> None:
    if mine := borrower():
        mine.give_back()


class Borrower:
    def __init__(self, owner: object, depth: int, level: int, databases: list[Any]) -> None:
        self.owner, self.depth, self.level = owner, depth, level
        self.counts_until = self._waits_until = 0.0
        self.granted = threading.Event()
        self.patience = PATIENCE_SECONDS
        self.used: set[str] = set()
        """The aliases of the databases that it has turned to."""
        self.is_in_call = self._has_asked = False
        self._databases, self._forks = databases, Process.depth
        for db in databases:  # They are this thread's own, and end with it.
            db.ensure_connection = partial(self._ensure, db.alias, db.ensure_connection)
            db.get_new_connection = partial(self._connection, db.get_new_connection)

    @property
    def has_place(self) -> bool:
        return self in _pool.holders

    def wait_for_place(self, meanwhile: Callable[[], None], patience: float = math.inf) -> None:
        """`meanwhile` is called now and then, and may raise. Whoever cannot wait for ever goes
        first, and in the end goes over the bound."""
        limit = self._waits_until = time.monotonic() + patience
        self._has_asked = True
        with _pool.lock:
            self.granted.clear()
            _pool.holders.discard(self)
            bisect.insort(_pool.waiting, self, key=lambda each: each._waits_until)
            _pool.admit()
        while not self.granted.wait(min(_LOOK_UP_SECONDS, limit - time.monotonic())):
            meanwhile()
            with _pool.lock:
                _pool.admit()
                if time.monotonic() >= limit and not self.granted.is_set():
                    _pool.grant(self)

    def may_not_need_it(self) -> None:
        self.counts_until = time.monotonic() + UNUSED_SECONDS

    def give_back(self) -> None:
        if not self._has_asked:
            return
        self._has_asked = False
        idle = [found for db in self._databases if (found := _detach(db))]
        with _pool.lock:
            self.counts_until = 0.0
            _pool.idle += idle
            _pool.holders.discard(self)
            with suppress(ValueError):
                _pool.waiting.remove(self)
            _pool.admit()

    def _ensure(self, alias: str, connect: Callable[[], None]) -> None:
        self.used.add(alias)
        if self.counts_until != math.inf and Process.depth == self._forks:
            with _pool.lock:
                if in_time := self.counts_until > time.monotonic():
                    self.counts_until = math.inf
            if not in_time:
                self.wait_for_place(lambda: None, self.patience)
        connect()

    def _connection(self, make: Callable[[dict[str, Any]], Any], params: dict[str, Any]) -> Any:
        while Process.depth == self._forks:  # A forked child must not use its parent's.
            with _pool.lock:
                if not (found := next((e for e in _pool.idle if e[0] == params), None)):
                    break
                _pool.idle.remove(found)
            if is_open(found[1]):
                return found[1]
            found[1].close()
        return make(params)


def _detach(db: Any) -> tuple[dict[str, Any], Any] | None:
    """Close a connection as far as Django knows. Returns it if another thread can go on with it."""
    raw = db.connection
    if raw is None:
        return None
    is_clean = not (db.in_atomic_block or raw.closed or raw.pgconn.transaction_status)
    if keep := is_clean and not db.pool:  # Django's own pool wants its connections back.
        db.connection = None
    db.close()
    return (db.get_connection_params(), raw) if keep else None
