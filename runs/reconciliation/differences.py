"""Keeps what a reconciliation finds, and closes differences. Both go into the run's audit trail."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any
from uuid import UUID

from approvals import roles
from approvals.models import Role
from ledger import audit
from ledger.common import clock
from ledger.common.text import clean, counted, listing
from ledger.errors import Invalid, Refused
from runs import descriptions
from runs.lifecycle.locking import locked
from runs.models import Reconciliation, ReconciliationEntry
from runs.models.reconciliation import DIFFERENCES, EntryQuerySet
from runs.reconciliation.checking import Check

MAX_NOTE = 2000


def record(job: Reconciliation, checks: list[Check]) -> None:
    """Inside a transaction. A write has one open difference at most: the latest."""
    agreeing = [check.write.key for check in checks if check.verdict is None]
    _latest(agreeing).update(is_latest=False, needs_person=False)
    entries = [_entry(job, check) for check in checks if check.verdict]
    differing = [entry for entry in entries if entry.verdict in DIFFERENCES]
    differing.sort(key=lambda entry: entry.run.ledger_id)  # A parent is locked before its child.
    ReconciliationEntry.objects.bulk_create(e for e in entries if e.verdict not in DIFFERENCES)
    for run_id, theirs in _by_run(differing).items():
        _open(run_id, theirs)


def _latest(keys: list[str]) -> EntryQuerySet:
    return ReconciliationEntry.objects.filter(key__in=keys, is_latest=True)


def _entry(job: Reconciliation, check: Check) -> ReconciliationEntry:
    write = check.write
    return ReconciliationEntry(
        reconciliation=job,
        run=check.run,
        key=write.key,
        label=write.label,
        description=descriptions.of_write(write),
        item_key=write.item_key,
        verdict=str(check.verdict),
        detail=clean(check.detail, 500),
        at=clock.now(),
    )


def _open(run_id: UUID, entries: list[ReconciliationEntry]) -> None:
    with locked(run_id) as run:
        earlier = _latest([entry.key for entry in entries])
        before = {(entry.key, entry.verdict): entry for entry in earlier}
        earlier.update(is_latest=False, needs_person=False)
        for entry in entries:
            # What a person has closed stays closed, or a nightly check would ask again each night.
            if known := before.get((entry.key, entry.verdict)):
                entry.closed_by, entry.closing_note = known.closed_by, known.closing_note
            entry.is_latest, entry.needs_person = True, not entry.closed_by
        ReconciliationEntry.objects.bulk_create(entries)
        if new := [entry for entry in entries if (entry.key, entry.verdict) not in before]:
            said = listing(f"{each} ({each.get_verdict_display().lower()})" for each in new)
            message = f"A reconciliation found {counted(len(new), 'difference')}: {said}."
            data = {"keys": [entry.key for entry in new]}
            audit.record(run.ledger, audit.ENGINE, "difference", message, data=data)


def close(chosen: EntryQuerySet, user: Any, note: str) -> int:
    """Take differences out of the inbox. Neither the ledger's writes nor the receiver change."""
    if not 0 < len(note.strip()) <= MAX_NOTE:
        raise Invalid(f"Say what was done about it, in up to {MAX_NOTE:,} characters.")
    entries = list(chosen.open().select_related("run").only("run__workflow"))
    for workflow in {entry.run.workflow for entry in entries}:
        roles.require(user, Role.OPERATOR, workflow, "close this difference")
    closed, note = 0, clean(note.strip(), MAX_NOTE)
    for run_id in _by_run(entries):
        with locked(run_id) as run:
            theirs = chosen.open().filter(run=run)
            if names := list(theirs.values_list("description", "key")):
                theirs.update(needs_person=False, closed_by=audit.name_of(user), closing_note=note)
                said = listing(name for name, _ in names)
                message = f"Closed {counted(len(names), 'difference')}: {said}."
                data = {"keys": [key for _, key in names]}
                audit.record(run.ledger, user, "difference", message, reason=note, data=data)
                closed += len(names)
    if not closed:
        raise Refused("None of those differences is open any more.")
    return closed


def _by_run(entries: Iterable[ReconciliationEntry]) -> dict[UUID, list[ReconciliationEntry]]:
    found = defaultdict(list)
    for entry in entries:
        found[entry.run_id].append(entry)
    return found
