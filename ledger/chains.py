"""Checks the audit trails, each a chain of hashes, and sums them up in a head to keep elsewhere."""

import hashlib
import json
import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby

from django.db import connection
from django.db.models import Max, QuerySet, TextField
from django.db.models.functions import Cast

from ledger.errors import Invalid, Refused
from ledger.models import AuditEvent, Ledger
from ledger.text import counted

AT_ONCE = 500
PATIENCE_SECONDS = 60
_WRITERS = """
    SELECT virtualtransaction FROM pg_locks
    WHERE relation = %s::regclass AND mode = 'RowExclusiveLock' AND pid <> pg_backend_pid()
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""


@dataclass(frozen=True)
class Break:
    ledger: int
    number: int
    kind: str
    message: str


@dataclass
class Verdict:
    trails: int = 0
    events: int = 0
    breaks: list[Break] = field(default_factory=list)


def check(only: int | None = None) -> Verdict:
    """Every trail, or one ledger's. Runs may go on meanwhile."""
    verdict, last = Verdict(), -1
    ledgers = Ledger.objects.all() if only is None else Ledger.objects.filter(pk=only)
    while chunk := ledgers.filter(pk__gt=last).order_by("pk")[:AT_ONCE]:
        roots = {root.pk: root for root in chunk}
        last = max(roots)
        verdict.trails += len(roots)
        events = _read(AuditEvent.objects.filter(ledger__in=list(roots)))
        for ledger, trail in groupby(events, lambda event: event.ledger_id):
            _follow(roots.pop(ledger), trail, verdict)
        for root in roots.values():
            _follow(root, (), verdict)
    if only is None:
        rootless = AuditEvent.objects.exclude(ledger__in=Ledger.objects.all())
        for ledger in rootless.values_list("ledger", flat=True).distinct():
            verdict.breaks.append(Break(ledger, 1, "orphaned", "Its events have lost their run."))
    return verdict


def _read(events: QuerySet[AuditEvent]) -> Iterator[AuditEvent]:
    """Data is parsed here, so that an edit which spoilt its JSON is a finding and not a crash."""
    rows = events.defer("data").annotate(raw=Cast("data", TextField()))
    for event in rows.order_by("ledger", "number").iterator(2000):
        try:
            event.data = json.loads(event.raw)
        except ValueError:
            event.data = {"unreadable": event.raw}
        yield event


def _follow(root: Ledger, trail: Iterable[AuditEvent], verdict: Verdict) -> None:
    def broken(number: int, kind: str, message: str) -> None:
        verdict.breaks.append(Break(root.pk, number, kind, message))

    number, previous = 0, ""
    for event in trail:
        verdict.events += 1
        if event.number != number + 1:
            missing = counted(event.number - number - 1, "event is", "events are")
            broken(number + 1, "gap", f"{missing} missing before event {event.number}.")
        elif event.hash != event.hash_after(previous):
            broken(event.number, "edited", f"Event {event.number} does not match its hash.")
        elif event.number == root.audit_count and event.hash != root.audit_head:
            broken(event.number, "edited", f"Event {event.number} is not the recorded last one.")
        number, previous = event.number, event.hash
    if number < max(root.audit_count, 1):
        broken(number + 1, "cut_off", f"The trail is cut off: event {number + 1} is missing.")
    # A run that is moving has added events since its root was read.
    elif number > root.audit_count and not _has_reached(root, number):
        broken(number, "added", f"Event {number} lies past the recorded end of the trail.")


def _has_reached(root: Ledger, number: int) -> bool:
    return Ledger.objects.filter(pk=root.pk, audit_count__gte=number).exists()


def head() -> str:
    """The id of the newest event, and a digest of all events up to it."""
    last = AuditEvent.objects.aggregate(last=Max("pk"))["last"] or 0
    _wait_for_writers()
    return _head_at(last)


def still_holds(earlier: str) -> bool:
    """Whether the events that an earlier head covered are all there, with the same hashes."""
    if not (found := re.fullmatch(r"([0-9]{1,18}):[0-9a-f]{64}", earlier)):
        raise Invalid("A head is a number, a colon and 64 hexadecimal digits.")
    return _head_at(int(found[1])) == earlier


def _head_at(last: int) -> str:
    digest = hashlib.sha256()
    hashes = AuditEvent.objects.filter(pk__lte=last).order_by("pk").values_list("hash", flat=True)
    for each in hashes.iterator(10_000):
        digest.update(each.encode())
    return f"{last}:{digest.hexdigest()}"


def _wait_for_writers() -> None:
    """PostgreSQL commits ids out of order: an older event may yet appear below the newest."""
    if connection.vendor != "postgresql":
        return

    def writers() -> set[tuple[str]]:
        with connection.cursor() as cursor:
            cursor.execute(_WRITERS, [AuditEvent._meta.db_table])
            return set(cursor.fetchall())

    earlier, limit = writers(), time.monotonic() + PATIENCE_SECONDS
    while earlier := earlier & writers():
        if time.monotonic() > limit:
            raise Refused("A transaction with an audit event stays open, so no head can be taken.")
        time.sleep(0.05)
