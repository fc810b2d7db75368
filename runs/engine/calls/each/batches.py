"""Reconciles a batch's items with the ledger: new, changed and gone."""

from collections.abc import Callable
from typing import Any

from approvals import lifecycle
from ledger import paths
from ledger.common import clock
from ledger.common.chunks import chunks
from ledger.common.text import clean, counted
from ledger.models import Artifact, Batch, Blocker, Checkpoint, Item
from runs.authoring.results import Results, Skipped
from runs.engine.call import Call
from runs.engine.calls import assume, child_terms
from runs.engine.calls.each.entries import Entry, realign
from runs.engine.journal import SavedItem
from runs.engine.passes import Pass
from runs.engine.standing_writes import Record
from runs.engine.statements import Row
from runs.models import Run
from runs.models.causes import Cause
from runs.serialization.codec import Codec
from runs.serialization.plain import digest, readable, shown


def reconcile(call: Call, entries: list[Entry], writes: dict[str, list[Record]]) -> None:
    """Bring the recorded items in line with the input, before any is entered.

    `writes` has the batch's standing writes, by item.
    """
    execution, journal = call.execution, call.execution.journal
    saved, batch = journal.items.pop(call.path), journal.batches.get(call.path)
    unclear = realign(call.path, entries, saved, writes)
    if are_branches := any(entry.is_branch for entry in entries):
        unclear = set(writes)  # No recovery excuses the writes of a branch that the code lacks.
    _check_unchanged(call, entries)
    recovered = batch is not None and batch.epoch < execution.run.epoch
    new = [e for e in entries if e.saved is None or e.saved.state == Item.State.REMOVED]
    changed = [e for e in entries if _has_changed(e)]
    source = execution.workflow.source if execution.workflow else ""
    deployed = batch is not None and batch.source != source
    if deployed and new:
        # New code may list the same things under new keys, so the recovery explains nothing.
        unclear = set(writes)
    gone, passed = _sort_gone(call, entries, saved, writes, unclear, recovered=recovered)
    back = [e for e in entries if e.saved and e.saved.passed_by]
    listed = Batch.objects.of(execution.run).at_path(call.path)
    if batch and not (gone or new or changed or passed or back or recovered):
        if deployed:
            execution.writer.locked(lambda _: listed.update(source=source))
        return
    assume.before_new_work(call.scope)

    def write(run: Run) -> None:
        if batch is None:
            where = {"scope": call.scope.path, "path": call.path, "name": clean(call)}
            Batch.objects.create(
                ledger=run.ledger, **where, epoch=run.epoch, source=source, of_branches=are_branches
            )
        retire(run, gone)
        for passed_by, items in ((True, passed), (False, [e.path for e in back])):
            for some in chunks(items):
                Item.objects.at_paths(some).of(execution.run).update(passed_by=passed_by)

    if batch is None or gone or passed or back:
        execution.writer.locked(write)
    for entry in back:
        entry.saved = entry.saved and entry.saved._replace(passed_by=False)
    listed_anew = _is_from_after_restore(call, entries) if new or changed else False
    _redo(call, changed, listed_anew=listed_anew)
    _add(call, new, later=recovered and not are_branches, listed_anew=listed_anew)
    if recovered or deployed:
        execution.writer.locked(lambda run: listed.update(epoch=run.epoch, source=source))


def _has_changed(entry: Entry) -> bool:
    saved = entry.saved
    if saved is None or saved.digest == entry.digest:
        return False
    return not saved.skipped_by


def _sort_gone(
    call: Call,
    entries: list[Entry],
    saved: dict[str, SavedItem],
    writes: dict[str, list[Record]],
    unclear: set[str],
    *,
    recovered: bool,
) -> tuple[list[str], list[str]]:
    """Of the recorded items that the input lacks: those to retire, and new orphans' items."""
    standing, retired, passed = call.execution.journal.writes, [], []
    absent = saved.keys() - {entry.path for entry in entries} if saved else ()
    arrived = {entry.digest for entry in entries if entry.saved is None} if absent else ()
    for path in sorted(absent):
        item = saved[path]
        if item.state == Item.State.REMOVED:
            continue
        # With its content under another key it has not left the input, whatever else changed.
        taken_out = recovered and not (item.passed_by or path in unclear or item.digest in arrived)
        if not taken_out and standing.any_due(writes.get(path, [])):
            call.scope.pass_by([writes[path]])
            passed += [] if item.passed_by else [path]
        elif recovered or item.state not in Item.UNFINISHED or item.passed_by:
            retired.append(path)  # Any other waits for the rule Closing, in case it was begun.
    standing.excused.update(retired)
    return retired, passed


def _add(call: Call, new: list[Entry], *, later: bool, listed_anew: bool) -> None:
    if returned := [entry.path for entry in new if entry.saved]:
        call.execution.journal.writes.expect_again(returned)
    for some in chunks(new, 2000):
        for entry in some:
            unsure = listed_anew and entry.by_position
            pending = SavedItem(entry.key, Item.State.PENDING.value, entry.digest)
            entry.saved = (
                pending._replace(added_later=later, after_restore=unsure)
                if later or unsure
                else pending
            )
        rows = [item_row(call.path, entry) for entry in some]
        call.execution.writer.commit(*rows, ("tally", {"path": call.path, "pending": len(some)}))


def _redo(call: Call, changed: list[Entry], *, listed_anew: bool) -> None:
    """A step may have the item's content without taking it as an argument, so none is kept."""
    if not changed:
        return
    execution, inside = call.execution, {entry.path for entry in changed}
    steps = [
        (path, saved.pk)
        for path, saved in list(execution.journal.checkpoints.items())
        if saved.kind == Checkpoint.Kind.STEP and not inside.isdisjoint(paths.items_around(path))
    ]
    for path, _ in steps:
        del execution.journal.checkpoints[path]
    for entry in changed:
        assert entry.saved is not None
        after_restore = entry.saved.after_restore or (listed_anew and entry.by_position)
        entry.saved = entry.saved._replace(digest=entry.digest, after_restore=after_restore)

    def supersede(_: Run) -> None:
        for some in chunks([pk for _, pk in steps]):
            Checkpoint.objects.with_ids(some).supersede("its item changed")

    execution.writer.locked(supersede, *(item_row(call.path, entry) for entry in changed))


def _is_from_after_restore(call: Call, entries: list[Entry]) -> bool:
    """Unless the list is an input or a result from before the restore, the attempts that the
    database has forgotten may have had another list."""
    run = call.execution.run
    if not (run.restored_at and any(entry.by_position for entry in entries)):
        return False
    around = [scope.path for scope in call.scope.chain]
    steps = Checkpoint.objects.of(run).current().in_scopes(around)
    earlier = steps.steps().filter(at__lt=run.restored_at)
    stored = call.execution.writer.unfenced(lambda: list(earlier.values_list("value", flat=True)))
    known = [readable(value, reveal=True) for value in stored]
    known += () if run.input_epoch else readable(run.input, reveal=True).values()
    return digest([entry.item for entry in entries]) not in map(digest, known)


def retire_unfinished(run: Run, execution: Pass) -> None:
    """At the run's end: the items that the code no longer has."""
    if execution.journal.batches and execution.is_resume:
        left = Item.objects.of(run).unfinished()
        retire(run, list(left.values_list("path", flat=True)))


def item_row(batch: str, entry: Entry) -> Row:
    assert entry.saved is not None
    row = entry.saved._asdict()
    row.update(batch=batch, path=entry.path, key=entry.key, digest=entry.digest, at=clock.now())
    return "item", row


def _check_unchanged(call: Call, entries: list[Entry]) -> None:
    epoch = call.execution.run.epoch
    changed = [e for e in entries if e.saved and _has_changed(e) and e.saved.is_finished(epoch)]
    if changed:
        changes = [
            {"where": entry.key, "old": f"digest {entry.saved.digest}", "new": shown(entry.item)}
            for entry in changed[:50]
            if entry.saved
        ]
        raise call.stop(
            Cause.CHANGED_CALL,
            f"{counted(len(changed), 'finished item')} of {call.name} now "
            f"{'differs' if len(changed) == 1 else 'differ'} from what was processed, "
            f"starting with {changed[0].key}.",
            detail={"changes": changes},
        )


def retire(run: Run, item_paths: list[str]) -> None:
    """Items that left the input count no more; what they did stays on record."""
    if not item_paths:
        return
    touched: set[str] = set()
    for some in chunks(item_paths):
        rows = Item.objects.of(run).at_paths(some)
        touched.update(rows.values_list("batch", flat=True))
        rows.update(state=Item.State.REMOVED)
        lifecycle.void_all(run.ledger, "Its item left the input.", scope__in=some)
        Blocker.objects.of(run).in_scopes(some).delete()
        child_terms.close_children_of(run, some, run.worker, "no longer has its item")
        Checkpoint.objects.of(run).in_scopes(some).steps().supersede("its item left the input")
        Artifact.objects.of(run).in_scopes(some).supersede()
        inner = Batch.objects.of(run).in_scopes(some).values("path")
        if nested := Item.objects.of(run).filter(batch__in=inner).values_list("path", flat=True):
            retire(run, list(nested))
    Batch.objects.of(run).at_paths(touched).recount()


def results_of(call: Call, entries: list[Entry], codec_for: Callable[[Any], Codec]) -> Results[Any]:
    results: Results[Any] = Results()
    for entry in entries:
        assert entry.saved is not None
        if entry.saved.state == Item.State.COMPLETED:
            results.append(call.value_of(entry.saved.result, codec_for(entry.item)))
        elif entry.saved.state == Item.State.SKIPPED:
            results.skipped.append(Skipped(entry.key, entry.saved.reason))
    return results
