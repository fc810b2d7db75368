"""Ends a batch early: the run was cancelled, or trouble has left an item inside a saga.

No further item begins. Those under way get `Cancelled`, and `each` raises when all have unwound.
"""

import json

from django.db.models import Q

from approvals import lifecycle
from ledger import audit, paths
from ledger.common import clock
from ledger.common.chunks import chunks
from ledger.common.text import clean
from ledger.models import Batch, Blocker, Checkpoint, Item
from runs.authoring.errors import Cancelled, Trouble
from runs.engine import failures, handled
from runs.engine.call import Call
from runs.engine.calls import raising, scope_body
from runs.engine.calls.each.entries import Entry
from runs.engine.interrupts import PassYielded
from runs.engine.standing_writes import Record
from runs.engine.statements import Row
from runs.lifecycle import release
from runs.models import Run

NOT_BEGUN = "It was not begun, as its batch ended early."


def reason_for(error: Trouble) -> str:
    """Why an item is left unfinished."""
    what = "It was cancelled" if isinstance(error, Cancelled) else "It failed"
    return clean(f"{what}: {failures.describe(error)}")


def record_of(call: Call) -> handled.Stored | None:
    return call.execution.journal.handled.raised.get(call.path)


def is_due(call: Call, entries: list[Entry]) -> bool:
    """A cancel passes over a batch that was finished, or that recorded writes come after."""
    scope = call.scope
    if record_of(call):
        return True
    if call.execution.dry or not scope.cancel_reason or scope.is_behind_its_record():
        return False
    return any(not each.saved or each.saved.state not in Item.FINISHED for each in entries)


def note_cancel(call: Call) -> None:
    """Before the first item unwinds. Unwound items count as finished, so after a crash only this
    record keeps `each` from returning without them."""
    execution = call.execution
    error = Cancelled(call.scope.cancel_reason)
    row, record = raising.row_for(call, call.path, error, released=True, finished=False)
    execution.reached("before_checkpoint", call.path + paths.RAISED)
    execution.writer.commit(row)
    execution.journal.handled.raised[call.path] = record
    execution.progressed = True
    execution.reached("after_checkpoint", call.path + paths.RAISED)


def note_item(call: Call, entry: Entry, error: Trouble, rows: list[Row]) -> None:
    """An exception has left an item. The first becomes the batch's, in the same commit."""
    execution, raised = call.execution, call.execution.journal.handled.raised
    row, stored = raising.row_for(call, call.path, error, released=False, finished=False)

    def write(run: Run) -> None:
        scope_body.keep_blocker(run, entry.path, None)
        if call.path not in raised:
            Checkpoint.objects.create(ledger=run.ledger, **row[1])
            raised[call.path] = stored | {"item": entry.key}
            _save(run, call)
            said = f"{call} ends early, at {entry.key}. {reason_for(error)}"
            audit.record(run.ledger, run.worker, "batch_ended", said)

    execution.reached("before_checkpoint", entry.path)
    execution.writer.locked(write, *rows)
    execution.progressed = True
    execution.reached("after_checkpoint", entry.path)


def _save(run: Run, call: Call) -> None:
    rows = Checkpoint.objects.of(run).current().at_path(call.path + paths.RAISED)
    rows.update(value=json.dumps(record_of(call)))


def release_items(call: Call, *, any_entered: bool) -> None:
    """Once: let the stuck items be entered. That takes a new pass, which reads their records."""
    record, execution = record_of(call), call.execution
    if record is None or record.get("released"):
        return

    def write(run: Run) -> bool:
        inside = Blocker.objects.of(run).filter(paths.within(f"{call.path}["))
        stopped = inside.exists()
        release.for_a_cancel(run, inside)
        record["released"] = True
        _save(run, call)
        return stopped

    if execution.writer.locked(write) or any_entered:
        raise execution.halt(PassYielded(f"The other items of {call.name} are being stopped."))


def why(call: Call) -> str:
    """What the items that are under way are told."""
    record = record_of(call)
    assert record is not None
    if record["type"] == "Cancelled" or "item" not in record:
        return str(record["message"])
    return f"{record['item']} has failed, in a saga. {record['message']}"


def under_way(call: Call, entries: list[Entry]) -> list[Entry]:
    """The unfinished items that have a record or a stop."""
    journal, inside = call.execution.journal, f"{call.path}["
    tables = journal.blockers, journal.checkpoints, journal.effects, journal.assumptions
    known = [
        path for table in (*tables, journal.batches, journal.adoptions) for path in list(table)
    ]
    begun = {path[: path.index("]", len(inside)) + 1] for path in known if path.startswith(inside)}
    return [e for e in entries if e.saved and e.saved.state in Item.UNFINISHED and e.path in begun]


def finish(call: Call, writes: dict[str, list[Record]], *, any_unfinished: bool) -> Trouble:
    """Every item has unwound. Returns what `each` raises."""
    execution, record = call.execution, record_of(call)
    assert record is not None

    def write(run: Run) -> None:
        _close_items(run, call)
        record["finished"] = True
        _save(run, call)

    if (any_unfinished or not record.get("finished")) and not execution.dry:
        execution.reached("before_checkpoint", call.path + paths.RAISED)
        execution.writer.locked(write)
        execution.progressed = True
        execution.reached("after_checkpoint", call.path + paths.RAISED)
    call.scope.ahead[call.path] = [each for group in writes.values() for each in group]
    return raising.raise_again(call, call.path, record)


def _close_items(run: Run, call: Call) -> None:
    inside = paths.within(f"{call.path}[", "path")
    left = Item.objects.of(run).filter(inside).unfinished()
    stopped = Blocker.objects.of(run).filter(paths.within(f"{call.path}["))
    for some in chunks(list(stopped.values_list("scope", flat=True))):
        lifecycle.void_all(run.ledger, "Its batch ended early.", scope__in=some)
    stopped.delete()
    left.update(state=Item.State.SKIPPED, reason=NOT_BEGUN, epoch=run.epoch, at=clock.now())
    Batch.objects.of(run).filter(inside | Q(path=call.path)).recount()
