"""The installation's `once` names: who holds one, and what follows when that changes.

A write's own row is the truth. A name's `state` is a copy of it, for the unique constraint and for
the time after the run is deleted. It is brought up to date whenever the name is locked.
"""

import uuid
import zlib
from collections.abc import Collection, Iterable
from datetime import datetime

from django.db import connection
from django.db.models import Max, Q

from ledger.common import clock
from ledger.common.chunks import chunks
from ledger.models import Effect, OnceName, Restore
from runs.models import Run

MAX_LENGTH = 200
_KEYS = uuid.UUID("7d3b1c52-6f0e-4a8e-9c57-2f1d0b6a94e3")
_LOCKS = 0x6F6E6365
State = OnceName.State


def key_of(name: str, generation: int) -> str:
    """From the name alone, so that a run which a restore has lost arrives at the same key."""
    return str(uuid.uuid5(_KEYS, f"{name}\n{generation}"))


def read(name: str) -> list[OnceName]:
    """Every hold on a name, newest first, each in its true state."""
    return in_true_state(list(OnceName.objects.named(name)))


def in_true_state(rows: list[OnceName]) -> list[OnceName]:
    for row, state in _outdated(rows):
        row.state = state
    return rows


def lock(name: str) -> list[OnceName]:
    """Inside a transaction: as `read`, and nobody else changes the name until it ends."""
    if connection.vendor == "postgresql":  # SQLite has one writer.
        with connection.cursor() as cursor:
            which = zlib.crc32(name.encode()) - 2**31
            cursor.execute("SELECT pg_advisory_xact_lock(%s::int, %s::int)", [_LOCKS, which])
    rows = list(OnceName.objects.named(name))
    for row, state in _outdated(rows):
        _set_state(row, state)
    return rows


def _set_state(row: OnceName, state: str) -> None:
    # A late report can show that a write happened after another has taken its name.
    row.replaced = row.replaced or row.state == State.FREE
    row.state = state
    row.save(update_fields=["state", "replaced"])


def holder_among(rows: Iterable[OnceName]) -> OnceName | None:
    now = clock.now()
    for row in rows:
        lapsed = row.state == State.MADE and row.free_at is not None and row.free_at <= now
        if row.state != State.FREE and not lapsed:
            return row
    return None


def _outdated(rows: list[OnceName]) -> list[tuple[OnceName, str]]:
    found = []
    for some in chunks(rows):
        ledgers, keys = {row.ledger_id for row in some}, [row.key for row in some]
        theirs = Effect.objects.of_any(ledgers)
        writes = theirs.with_keys(keys).only("ledger", "key", "state", "undone_at", "can_undo")
        effects = {(each.ledger_id, each.key): each for each in writes}
        undoing: set[str | int] = set()
        if any(each.can_undo and each.is_in_place for each in effects.values()):
            undos = theirs.open().filter(undoes__in=keys)
            rollbacks = Run.objects.filter(
                Q(rolling_back=True) | Q(unwinding=True), ledger__in=ledgers, ended_at=None
            )
            undoing.update(undos.values_list("undoes", flat=True))
            undoing.update(rollbacks.values_list("ledger", flat=True))
        for row in some:
            effect = effects.get((row.ledger_id, row.key))
            being_undone = not undoing.isdisjoint((row.key, row.ledger_id))
            state = _state(effect, being_undone=being_undone) if effect else row.state
            if state != row.state:
                found.append((row, state))
    return found


def _state(effect: Effect, *, being_undone: bool) -> str:
    if effect.undone_at or effect.state == Effect.State.NOT_HAPPENED:
        return State.FREE
    return State.PENDING if effect.is_open or (effect.can_undo and being_undone) else State.MADE


def copy_states(ledgers: Collection[int]) -> None:
    """Inside a transaction, before these ledgers are deleted."""
    for row, state in _outdated(list(OnceName.objects.held_by(ledgers))):
        _set_state(row, state)


def is_settled(name: str) -> bool:
    holder = holder_among(read(name))
    return holder is None or holder.state != State.PENDING


def lock_name_of(key: str) -> None:
    """Inside a transaction: no further call takes this write for its own until it ends."""
    for name in OnceName.objects.with_key(key).values_list("name", flat=True):
        lock(name)


def restored_at() -> datetime | None:
    """The time of the last restore, unless an admin has since ended it."""
    last: datetime | None = Restore.objects.open().aggregate(at=Max("at"))["at"]
    return last
