"""The credentials that people enter: in the database, encrypted, and read from any thread."""

import asyncio
import json
import os
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import cache
from typing import NamedTuple

from django.db import connection

from ledger.common import encryption
from ledger.models import Credential

FRESH_SECONDS = 1.0
"""A value is kept for so long, or each write of a batch would cost a query."""


class Entered(NamedTuple):
    value: str
    expires_at: datetime | None


class _Cache:
    rows: dict[str, tuple[float, Credential | None]] = {}
    stale_before = 0.0


def forget() -> None:
    """Read each value anew: a pass may have been woken by a renewal."""
    _Cache.stale_before = time.monotonic()


def save(name: str, value: str, expires_at: datetime | None) -> None:
    row = Credential(name=name, sealed=_seal(value), expires_at=expires_at)
    Credential.objects.bulk_create(
        [row], update_conflicts=True, unique_fields=["name"], update_fields=["sealed", "expires_at"]
    )
    forget()


def remove(name: str) -> bool:
    removed, _ = Credential.objects.named(name).delete()
    forget()
    return bool(removed)


def find(name: str) -> Entered | None:
    """While the database is away, the value that was last read stands."""
    now, cached = time.monotonic(), _Cache.rows.get(name)
    if cached and cached[0] > max(now - FRESH_SECONDS, _Cache.stale_before):
        row = cached[1]
    else:
        try:
            row = _fetch(name)
        except Exception:
            if not cached:
                raise
            row = cached[1]
        _Cache.rows[name] = now, row
    return Entered(_unseal(row.sealed), row.expires_at) if row else None


def reseal() -> list[str]:
    """Encrypt each under the current key. Returns the names of those that no key opens."""
    closed = []
    for name, sealed in Credential.objects.values_list("name", "sealed"):
        try:
            Credential.objects.named(name).filter(sealed=sealed).update(
                sealed=_seal(_unseal(sealed))
            )
        except encryption.Unopenable:
            closed.append(name)
    forget()
    return closed


def _seal(value: str) -> str:
    """With a salt, as the cipher would show that two credentials are equal."""
    return encryption.seal(json.dumps([secrets.token_hex(8), value]))


def _unseal(sealed: str) -> str:
    return str(json.loads(encryption.unseal(sealed))[1])


def _fetch(name: str) -> Credential | None:
    """An event loop may not query, and a thread without a connection must not be left with one."""
    query = Credential.objects.named(name).first
    if asyncio._get_running_loop() is None and connection.connection is not None:
        return query()

    def and_close() -> Credential | None:
        try:
            return query()
        finally:
            connection.close()

    return _reader(os.getpid()).submit(and_close).result()


@cache
def _reader(_pid: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, thread_name_prefix="runsconsole-credentials")
