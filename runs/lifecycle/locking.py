"""The run's lock. Whoever changes a run, its approvals or its ledger holds it first.

Order: a parent before its child, and a run before its approvals and ledger rows. The ledger's
root is locked in the same statement, so that its audit chain is read fresh.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from ledger import prepared, transactions
from ledger.common import clock
from ledger.errors import NotFound
from ledger.models import Ledger
from runs.models import Run
from runs.models.states import State
from runs.registry import serving

QUEUE_ORDER = ("-priority", "changed_at")
# `serving.runs`, in a form of which the planner makes no estimate. From statistics that lag, it
# could expect no such run, and sort the whole queue instead of reading its index in order.
_SERVED = (
    "(CASE WHEN jsonb_exists($1::jsonb, r.workflow) "
    "THEN NOT jsonb_exists($1::jsonb -> r.workflow::text, r.worker) "
    "ELSE r.rolling_back AND NOT jsonb_exists($2::jsonb, r.workflow) END)"
)
_QUEUED = f"r.state = 'queued' AND {_SERVED} ORDER BY r.priority DESC, r.changed_at"
_RUNS, _LEDGERS = Run._meta.db_table, Ledger._meta.db_table
# Both rows by their keys. For a join, a plan made while the tables were small reads all ledgers.
_UNTOUCHED = f"""
    SELECT FROM {_RUNS} r, {_LEDGERS} l
    WHERE r.id = $1 AND l.id = $2 AND r.xmin = $3::xid AND l.xmin = $3::xid AND l.audit_head = $4
    FOR NO KEY UPDATE
"""
_UNTOUCHED_AND_NEXT = f"""
    SELECT FROM {_RUNS} r, {_LEDGERS} l
    WHERE r.id = $3 AND l.id = $4 AND r.xmin = $5::xid AND l.xmin = $5::xid AND l.audit_head = $6
      AND {_SERVED} AND r.priority >= (SELECT r.priority FROM {_RUNS} r WHERE {_QUEUED} LIMIT 1)
    FOR NO KEY UPDATE SKIP LOCKED
"""  # noqa: S608
_VERSION = "CASE WHEN r.xmin = l.xmin THEN r.xmin::text ELSE '' END"


def for_update(*, skip_locked: bool = False) -> QuerySet[Run]:
    return Run.objects.select_related("ledger").select_for_update(
        no_key=True, skip_locked=skip_locked
    )


@contextmanager
def locked(run_id: UUID | str) -> Iterator[Run]:
    clock.sync()
    with transactions.atomic(flush=False):
        db = prepared.database()
        if db.vendor == "postgresql":
            run = _fetch(db, "r.id = $1 FOR NO KEY UPDATE", [Run._meta.pk.to_python(run_id)])
        else:
            run = for_update().filter(pk=run_id).first()
        if run is None:
            raise NotFound(f"There is no run {run_id}.")
        yield run


def change_if_untouched(
    known: Run, change: Callable[[Run], object], *, if_next: bool = False
) -> Run | None:
    """Make one transition in one statement, where `locked` takes four round trips.

    `change` gets a copy of the run as this process last read or saved it. Returns `None`, with
    nothing written, if the run or its audit trail has changed since, or if `change` makes a
    query. With `if_next`, also if somebody holds its lock or a queued run has a higher priority.
    """
    if not (known.row_version and transactions.is_plain_session()):
        return None
    db, run = prepared.database(), prepared.copy_of(known)
    run.keep_ledger(prepared.copy_of(known.ledger))
    try:
        with prepared.held_back(db) as savings:
            change(run)
    except prepared.NeedsDatabase:
        return None
    values = [known.pk, known.ledger_id, known.row_version, known.ledger.audit_head]
    query, values = (
        (_UNTOUCHED_AND_NEXT, [*_served(), *values]) if if_next else (_UNTOUCHED, values)
    )
    (saving,) = savings
    run.row_version = transactions.single(lambda: prepared.save_if(db, saving, query, values))
    return run if run.row_version else None


def first_queued(count: int) -> list[Run]:
    """On PostgreSQL: of those that this process takes, for `change_if_untouched`. No lock."""
    sql = f"{_select(_VERSION)} WHERE {_QUEUED} LIMIT {count:d}"
    rows = prepared.fetch_all(prepared.database(), sql, _served())
    return [_run_from(row, version=row[-1]) for row in rows]


def lock_next_queued(but_not: list[str]) -> Run | None:
    """Inside a transaction: the first queued run that this process takes and nobody else has."""
    db = prepared.database()
    if db.vendor == "postgresql" and not but_not:
        return _fetch(db, f"{_QUEUED} LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED", _served())
    queued = for_update(skip_locked=True).filter(serving.runs(), state=State.QUEUED)
    return queued.exclude(workflow__in=but_not).order_by(*QUEUE_ORDER).first()


def _served() -> list[Any]:
    """The values of `_SERVED`."""
    lists = serving.left_to_others(), serving.known()
    return [None if names is None else prepared.as_json(names) for names in lists]


def _fetch(db: Any, which: str, values: list[Any]) -> Run | None:
    """What `for_update` reads, as a prepared statement. It also has the transaction flushed."""
    row = prepared.fetch(db, f"{_select(transactions.FLUSH)} WHERE {which}", values)
    return None if row is None else _run_from(row)


def _run_from(row: tuple[Any, ...], version: str = "") -> Run:
    split = len(prepared.columns(Run))
    run = prepared.instance(Run, row[:split])
    run.note_saved()
    run.row_version = version
    run.keep_ledger(prepared.instance(Ledger, row[split:-1]))
    return run


@cache
def _select(last: str) -> str:
    run, ledger = (prepared.columns(model) for model in (Run, Ledger))
    return (
        f"SELECT {prepared.quoted(run, 'r.')}, {prepared.quoted(ledger, 'l.')}, {last} "  # noqa: S608
        f"FROM {_RUNS} r JOIN {_LEDGERS} l ON l.id = r.ledger_id"
    )
