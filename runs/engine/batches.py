"""`run.each`: reconciles the items with the ledger, then enters those that are unfinished."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from django.db.models import Q

from approvals import lifecycle
from ledger import clock, hidden
from ledger.models import Artifact, Batch, Blocker, Checkpoint, Effect, Item
from ledger.models.item import LEFT_OUT
from ledger.models.root import CURRENT
from ledger.text import clean, counted
from runs.authoring.errors import WorkflowMistake
from runs.authoring.results import Results, Skipped
from runs.causes import Cause
from runs.engine import assumptions, guard, paths
from runs.engine.calls import Call
from runs.engine.chunks import chunks
from runs.engine.journal import UNFINISHED, SavedItem
from runs.engine.passes import Pass
from runs.engine.sql import Row
from runs.models import Run
from runs.values.codec import Codec
from runs.values.plain import digest, shown

MAX_ITEMS = 1_000_000
KeyOf = Callable[[Any], object]


@dataclass(slots=True)
class Entry:
    """An item of the input, with what the ledger says of it."""

    item: Any
    key: str
    path: str
    digest: str
    saved: SavedItem | None


def entries_of(
    call: Call, items: Iterable[Any], key_of: KeyOf | None, former_key_of: KeyOf | None
) -> list[Entry]:
    saved = call.turn.journal.items[call.path]
    entries: list[Entry] = []
    positions: dict[str, int] = {}
    for position, item in enumerate(items, 1):
        if position > MAX_ITEMS:
            raise WorkflowMistake(f"{call.name} has more than the limit of {MAX_ITEMS:,} items.")
        key = str(key_of(item) if key_of else item if isinstance(item, str | int) else position)
        path = paths.of_item(call.path, key)
        if former_key_of and (older := paths.of_item(call.path, str(former_key_of(item)))) in saved:
            path = older
        if hidden.is_known(key) and path not in saved:
            raise WorkflowMistake(
                f"The key of item {position} of {call.name} is a marked value, and keys are "
                "shown. Give another with key=."
            )
        if (twin := positions.setdefault(path, position)) != position:
            raise WorkflowMistake(
                f"Items {twin} and {position} of {call.name} have the same key, {key!r}: "
                f"{shown(entries[twin - 1].item, 300)} and {shown(item, 300)}"
            )
        entries.append(Entry(item, clean(key), path, digest(item), saved.get(path)))
    return entries


def reconcile(call: Call, entries: list[Entry]) -> None:
    """Record new items as pending and retire those that are gone, before any is entered."""
    turn, journal = call.turn, call.turn.journal
    present = {entry.path for entry in entries}
    gone = {
        path: saved.key
        for path, saved in journal.items.pop(call.path).items()
        if path not in present and saved.state != Item.State.REMOVED
    }
    _check_unchanged(call, entries)
    if vacated := gone | _shifted(entries):
        _check_no_writes_in(call, vacated)
    existed = call.path in journal.batches
    if not existed:
        guard.check_nothing_unreached(call, batches_only=True)
    new = [e for e in entries if e.saved is None or e.saved.state == Item.State.REMOVED]
    if existed and not (gone or new):
        return
    assumptions.go_live(call.scope)
    if not existed:
        row = Batch(
            ledger_id=turn.run.ledger_id, scope=call.scope.path, path=call.path, name=clean(call)
        )
        turn.writer.locked(lambda _: row.save())
    if gone:
        turn.writer.locked(lambda run: retire(run, list(gone)))
    recovered = turn.run.epoch > 0 or turn.run.restart_of_id is not None
    for some in chunks(new, 2000):
        for entry in some:
            later = existed and recovered
            entry.saved = SavedItem(entry.key, Item.State.PENDING.value, added_later=later)
        rows = [item_row(call.path, entry) for entry in some]
        turn.writer.commit(*rows, ("tally", {"path": call.path, "pending": len(some)}))


def abandoned(turn: Pass) -> list[str]:
    """At the run's end: the unfinished items of batches that the workflow no longer has."""
    journal = turn.journal
    unentered = (journal.items.keys() & journal.batches.keys()) - {LEFT_OUT}
    return [
        path
        for batch in unentered
        if journal.batches[batch].scope in turn.visited
        for path, saved in journal.items[batch].items()
        if saved.state in UNFINISHED
    ]


def item_row(batch: str, entry: Entry) -> Row:
    assert entry.saved is not None
    where = {"batch": batch, "path": entry.path, "digest": entry.digest, "at": clock.now()}
    return "item", entry.saved._asdict() | where | {"key": entry.key}


def _check_unchanged(call: Call, entries: list[Entry]) -> None:
    epoch = call.turn.run.epoch
    changed = [
        entry
        for entry in entries
        if (saved := entry.saved)
        and saved.is_finished(epoch)
        and not saved.skipped_by
        and saved.digest != entry.digest
    ]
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


def _shifted(entries: list[Entry]) -> dict[str, str]:
    """Items whose content now has another key, as when keys are positions and a row came in."""
    changed = [e for e in entries if e.saved is None or e.saved.digest != e.digest]
    arrived = {entry.digest for entry in changed}
    return {e.path: e.key for e in changed if e.saved and e.saved.digest in arrived}


def _check_no_writes_in(call: Call, gone: dict[str, str]) -> None:
    """An item whose key changed would look new, and be written again."""
    inside = Q(CURRENT, paths.within(f"{call.path}["), ledger_id=call.turn.run.ledger_id)
    writes = Effect.objects.filter(inside, overridden=False, undone_at=None)
    writes = writes.exclude(state=Effect.State.NOT_HAPPENED)
    children = Checkpoint.objects.filter(inside, kind=Checkpoint.Kind.CHILD, supplied_by="")
    rows = writes.values_list("path").union(children.values_list("path"))
    lost: dict[str, str] = {}
    for (path,) in call.turn.writer.unfenced(lambda: sorted(rows)):
        item = path[: path.index("]", len(call.path)) + 1]
        if item in gone:
            lost[path] = gone[item]
    if keys := list(dict.fromkeys(lost.values())):
        raise call.stop(
            Cause.UNREACHED,
            f"{call.name} already wrote for {counted(len(keys), 'item')} that it no longer has "
            f"under the same key: {', '.join(keys[:5])}. If keys changed, give former_key.",
            detail={"paths": list(lost), "names": keys[:200]},
        )


def retire(run: Run, item_paths: list[str]) -> None:
    """Items that left the input count no more; what they did stays on record."""
    if not item_paths:
        return
    mine = {"ledger_id": run.ledger_id}
    touched: set[str] = set()
    for some in chunks(item_paths):
        rows = Item.objects.filter(**mine, path__in=some)
        touched.update(rows.values_list("batch", flat=True))
        rows.update(state=Item.State.REMOVED)
        lifecycle.void_all(run.ledger, "Its item left the input.", scope__in=some)
        Blocker.objects.filter(**mine, scope__in=some).delete()
        Checkpoint.objects.filter(CURRENT, **mine, scope__in=some, kind="step").update(
            superseded_at=clock.now(), superseded_why="its item left the input"
        )
        Artifact.objects.filter(**mine, scope__in=some).update(fate=Artifact.Fate.SUPERSEDED)
        inner = Batch.objects.filter(**mine, scope__in=some).values("path")
        if nested := Item.objects.filter(**mine, batch__in=inner).values_list("path", flat=True):
            retire(run, list(nested))
    for batch in Batch.objects.filter(**mine, path__in=touched):
        batch.recount()


def results_of(call: Call, entries: list[Entry], codec: Codec) -> Results[Any]:
    results: Results[Any] = Results()
    for entry in entries:
        assert entry.saved is not None
        if entry.saved.state == Item.State.COMPLETED:
            results.append(call.value_of(entry.saved.result, codec))
        else:
            results.skipped.append(Skipped(entry.key, entry.saved.reason))
    return results
