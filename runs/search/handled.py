"""What a workflow has handled itself: the failures that it caught, and the calls that it undid."""

import json
from collections.abc import Collection, Iterable

from ledger import paths
from ledger.common.chunks import chunks
from ledger.models import Checkpoint, Effect
from runs.models import Run


def mark_failures(writes: Iterable[Effect]) -> None:
    """Set `handled` on each write whose failure the workflow caught."""
    failed = {
        (write.ledger_id, write.path + paths.FAILED): write
        for write in writes
        if write.state == Effect.State.NOT_HAPPENED and not write.superseded_at
    }
    for some in chunks(list(failed)):
        rows = Checkpoint.objects.of_any({ledger for ledger, _ in some}).handled_failures()
        found = rows.at_paths({path for _, path in some}).values_list("ledger", "path")
        for place in failed.keys() & set(found):
            failed[place].handled = True


def undone_among(run: Run, calls: Collection[str]) -> set[str]:
    """The calls that a saga or `run.undo` has undone, by themselves or with a batch around them."""
    if not calls or not (run.family or Effect.objects.of(run).undone().exists()):
        return set()
    around = {
        call: {call, *(item[: item.rindex("[")] for item in paths.items_around(call))}
        for call in calls
    }
    scopes = {paths.scope_of(each) for chain in around.values() for each in chain}
    undone = {call for _, call in undone_calls([run.ledger_id], scopes)}
    return {call for call, chain in around.items() if chain & undone}


def undone_calls(ledgers: Collection[int], scopes: Collection[str]) -> set[tuple[int, str]]:
    """The ledger and path of each call that a saga or `run.undo` in these scopes has undone."""
    records = Checkpoint.objects.of_any(ledgers).current().of_kind(Checkpoint.Kind.UNDONE)
    return {
        (ledger, call)
        for some in chunks(list(scopes))
        for ledger, value in records.in_scopes(some).values_list("ledger", "value")
        for call in json.loads(value)["calls"]
    }
