"""Twins: a write that stands elsewhere is not made again, unless the code still makes both.

A twin has the same effect as a new write, and the same arguments or the same item key. So is the
write that a person adopted in the new one's very place.
"""

from ledger import paths
from ledger.common.text import listing
from ledger.models import Waiver
from ledger.models.details import AnyDetail, Fit
from runs.engine.call import Call
from runs.engine.rules import relatives
from runs.engine.rules.findings import WriteCall
from runs.engine.standing_writes import Record, StandingWrites
from runs.models.causes import Cause

SHOWN_CHANGES = 50


def check(write: WriteCall) -> None:
    if found := find(write):
        call, best = write.call, pair(write, found)
        detail: AnyDetail = {
            "calls": [write.detail(best, repeats=True)],
            "names": [str(each) for each in found[:SHOWN_CHANGES]],
            "doubts": doubts(call.execution.run.ledger_id, found),
            "changes": write.changes_from(best[0])[:SHOWN_CHANGES] if best else [],
        }
        raise call.stop(Cause.TWIN, message(write, found), subject=write.label, detail=detail)


def message(write: WriteCall, found: list[Record]) -> str:
    call, first = write.call, found[0]
    if first in _adopted_here(write):
        return f"{call} was not sent: it has adopted a write, and has changed since."
    what = "the same arguments" if call.means(first.digest) else "other arguments"
    mine = first.ledger_id == call.execution.run.ledger_id
    who = "this run" if mine else "a parent or child of this run"
    did = "already made" if first.happened else "may already have made"
    return (
        f"{call} was not sent: {who} {did} that write as {listing(found)}, with {what}, in a "
        "place where the code no longer makes it or has not got to."
    )


def doubts(ledger_id: int, records: list[Record]) -> list[str]:
    return [each.key for each in records if not each.happened and each.ledger_id == ledger_id]


def find(write: WriteCall) -> list[Record]:
    """The twins of a call, those with its very arguments first."""
    call, execution = write.call, write.call.execution
    if execution.journal.is_waived(Waiver.Kind.SECOND, call.path, call.digest):
        return []
    found = list({each.key: each for each in [*_in_own_run(write), *_adopted_here(write)]}.values())
    if execution.run.family:
        found = [*relatives.not_adopted(write, found), *relatives.twins(write)]
    found = [e for e in found if not execution.journal.is_waived(Waiver.Kind.SECOND, "", e.key)]
    return sorted(found, key=lambda record: not call.means(record.digest))


def _in_own_run(write: WriteCall) -> list[Record]:
    call, execution = write.call, write.call.execution
    writes = execution.journal.writes
    if not writes.records or (execution.met_no_change and not execution.is_new_place(call.path)):
        return []
    if not candidates(write, writes):
        return []
    return candidates(write, writes, execution.surveys.own().journal.writes)


def _adopted_here(write: WriteCall) -> list[Record]:
    """The write that a person adopted for this call, if the call has changed since."""
    call, execution = write.call, write.call.execution
    adoption = execution.journal.adoptions.get(call.path)
    if not adoption or adoption.once or (adoption.digest == call.digest and write.made(adoption)):
        return []
    alike = execution.journal.writes.by_digest.get(adoption.digest, ())
    found = [each for each in alike if (each.key, each.path) == (adoption.key, call.path)]
    if not found or any(
        adoption.key in each.journal.writes.answers for each in (execution, execution.surveys.own())
    ):
        return []  # It was undone, or another call of the code now makes it.
    return found[:1]


def candidates(write: WriteCall, writes: StandingWrites, *more: StandingWrites) -> list[Record]:
    """The records like a call, apart from those that the code has been seen to make still."""
    call, found = write.call, []
    digests = dict.fromkeys([call.digest, *call.other_digests]) if writes.records else {}
    indexes = [(writes.by_digest, digest, True) for digest in digests]
    if call.scope.named_key:
        indexes.append((writes.by_item_key, paths.escape(call.scope.named_key), False))
    with writes.lock:
        for index, key, exactly in indexes:
            if alike := index.get(key):
                # Dropped for good, or a batch of equal writes would cost its size squared.
                alike[:] = [
                    record
                    for record in alike
                    if record.path == call.path
                    or not any(w.still_makes(record, exactly=exactly) for w in (writes, *more))
                ]
                found += [each for each in alike if each.path != call.path and write.made(each)]
    return list({record.key: record for record in reversed(found)}.values())[::-1]


def pair(
    write: WriteCall, records: list[Record], *, weak: bool = False
) -> tuple[Record, Fit] | None:
    """The write that a call may adopt. No other call of this pass is offered the same one."""
    call = write.call
    writes, offered = call.execution.journal.writes, call.execution.offered
    if records and call.execution.journal.adoptions:
        # A finished item, which this pass does not enter, may have adopted one.
        replayed = call.execution.surveys.own().journal.writes
        records = [each for each in records if not replayed.has_answered(each.key, call.digest)]
    with writes.lock:
        for record in records:
            usable = record.happened and not writes.has_answered(record.key, call.digest)
            if usable and offered.setdefault(record.key, call.path) == call.path:
                if call.means(record.digest) and write.made(record):
                    return record, "arguments"
                return record, "item" if _is_of_its_item(record, call) and not weak else "effect"
    return None


def _is_of_its_item(record: Record, call: Call) -> bool:
    """A relative's write may share only its effect with a call. To advise adopting that one would
    drop a write that has nothing to do with it."""
    key = call.scope.named_key
    in_its_place = (record.ledger_id, record.path) == (call.execution.run.ledger_id, call.path)
    adopted = call.execution.journal.adoptions.get(call.path)
    return (
        in_its_place
        or bool(adopted and adopted.key == record.key)
        or bool(key and paths.escape(key) in paths.keys_around(record.path))
    )
