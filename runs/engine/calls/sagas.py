"""`run.saga` and `run.undo`: the workflow undoes its own writes."""

from ledger import audit, paths
from ledger.common.text import clean
from ledger.models import Assumption, Checkpoint
from runs.authoring.effects import EffectDefinition
from runs.authoring.errors import Cancelled, Trouble, WorkflowMistake
from runs.engine import failures, handled
from runs.engine.call import Call
from runs.engine.calls import assume, escapes, undoing
from runs.engine.handled import Block, Unwinding
from runs.engine.interrupts import Interrupt
from runs.engine.rules import orphans
from runs.engine.scope import Scope
from runs.models import Run

Kind = Checkpoint.Kind


def undo(scope: Scope, name: str) -> None:
    """The latest write of that name that no earlier `run.undo` has taken."""
    if name not in scope.written:
        raise WorkflowMistake(
            f"run.undo names {name!r}, but no effect or child of that name was called in this "
            "scope. In a batch, use the item's context."
        )
    if not scope.written[name]:
        return
    path, kind, target = scope.written[name][-1]
    if isinstance(target, EffectDefinition) and target.compensation is None:
        raise WorkflowMistake(f"{name} cannot be undone: {target.label} has no undo.")
    record = scope.execution.journal.handled.undos.get(path)
    if record is None and scope.history:
        scope.written[name].pop()
        return  # The saga around it has undone all that it could.
    call = Call(scope, path + paths.UNDO, f"Undo {name}", Kind.UNDOING, ())
    scope.owed = {each: said for each, said in scope.owed.items() if each != call.path}
    _unwind(call, record or Unwinding(call.path, {path: kind}), is_recorded=record is not None)
    scope.written[name].pop()


def leave(scope: Scope, block: Block, error: BaseException | None) -> BaseException | None:
    """The code has left a block, which is no longer open. Returns what goes on."""
    trouble = escapes.trouble_in(scope, error)
    if error and not trouble and isinstance(error, Interrupt):
        return error
    if not block.calls:
        return trouble or error
    path = f"{next(iter(block.calls))}{paths.SAGA}{len(scope.blocks) or ''}"
    record = block.record or scope.execution.journal.handled.sagas.get(path)
    if record and record.error:
        trouble = _as_recorded(trouble, record.error)
    elif scope.history:
        return error
    elif error is None and (reason := _cancel_during_last_call(scope)):
        trouble = Cancelled(reason)
    if trouble is None:
        return error
    if record is None and not (escapes.is_final(scope, trouble) or scope.execution.dry):
        for each in scope.chain:  # It may have failed over a recorded value that no longer holds.
            assume.check(each, on_resume_only=True)
    if record is None:
        orphans.check_saga(Call(scope, path, "Undo the saga", Kind.UNDOING, ()), block.calls)
    _undo_block(scope, block, record, path, trouble)
    return trouble


def _as_recorded(trouble: Trouble | None, stored: handled.Stored) -> Trouble:
    """The code's own exception if it is still the same, as it may be of a subclass."""
    if trouble and all(
        handled.stored(trouble)[part] == stored[part] for part in ("type", "message")
    ):
        return trouble
    return handled.rebuilt(stored)


def _cancel_during_last_call(scope: Scope) -> str:
    """A cancel that came before the block's last call had returned still undoes the block."""
    execution = scope.execution
    if not scope.worked or scope.is_behind_its_record():
        return ""
    if scope.cancel_reason or not execution.writer.pause_asked or execution.run.cancel_note:
        return scope.cancel_reason
    notes = Run.objects.filter(pk=execution.run.pk).values_list("cancel_note", flat=True)
    return execution.writer.unfenced(notes.get)


def _undo_block(
    scope: Scope, block: Block, known: Unwinding | None, path: str, trouble: Trouble
) -> None:
    record = known or Unwinding(path, {}, handled.stored(trouble), len(scope.blocks))
    added = {each: kind for each, kind in block.calls.items() if each not in record.calls}
    if not scope.execution.dry and not handled.READ_ONLY.issuperset(added.values()):
        record.outcome = ""  # A deploy has put a write ahead of those that the block is known by.
    record.calls |= added
    record.numbers = block.numbers | record.numbers
    # A replay may leave the block earlier than the first pass did. Later calls keep their paths.
    for name, number in record.numbers.items():
        scope.numbers[name] = max(number, scope.numbers.get(name, 0))
    for outer in scope.blocks:
        outer.calls |= record.calls
        outer.numbers |= {name: scope.numbers[name] for name in record.numbers}
    for held in scope.held[block.held :]:
        held.row.state = Assumption.State.USED
        scope.execution.renewed.append((Assumption, held.row.pk, {"state": held.row.state}))
    call = Call(scope, record.path, "Undo the saga", Kind.UNDOING, ())
    _unwind(call, record, is_recorded=known is not None)
    scope.account_for(record.calls)
    inside = {each + paths.UNDO for each in record.calls}
    scope.owed = {each: said for each, said in scope.owed.items() if each not in inside}
    scope.cancelled = scope.cancelled or isinstance(trouble, Cancelled)
    trouble._records, trouble._undone = (*trouble._records, record.path), record.outcome


def _unwind(call: Call, record: Unwinding, *, is_recorded: bool) -> None:
    """Record the decision first, so that it holds whatever happens to the worker or the code."""
    scope, execution = call.scope, call.execution
    records = execution.journal.handled
    records.ahead[scope.path].discard(record.path)
    if record.outcome:
        return
    scope.require_live_pass()
    if not is_recorded or record.path not in records.unfinished:
        why = f" {failures.describe(handled.rebuilt(record.error))}" if record.error else ""
        _keep(call, record, f"{call}: begun.{why}")
    execution.before_new_work()
    record.outcome = undoing.undo_calls(scope, record.calls)
    _keep(call, record, f"{call}: done. {record.outcome}")
    scope.moved_on()


def _keep(call: Call, record: Unwinding, message: str) -> None:
    execution, unfinished = call.execution, call.execution.journal.handled.unfinished
    kind = Kind.UNDONE if record.outcome else Kind.UNDOING

    def write(run: Run) -> None:
        rows = Checkpoint.objects.of(run).current().at_path(record.path)
        if not rows.update(kind=kind, value=record.as_json()):
            row = call.checkpoint(record.as_json())[1]
            Checkpoint.objects.create(ledger=run.ledger, **row | {"kind": kind})
        (unfinished.discard if record.outcome else unfinished.add)(record.path)
        execution.run.unwinding = run.unwinding = bool(unfinished)
        run.save_changes()
        audit.record(run.ledger, run.worker, "undo", clean(message))

    execution.reached("before_checkpoint", record.path)
    execution.writer.locked(write)
    execution.progressed = True
    execution.reached("after_checkpoint", record.path)
