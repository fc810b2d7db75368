"""Knows a saga that was undone when a deploy has renamed or moved its first write.

A block is found again by the places of its calls. Failing that it would begin anew, and make its
first write a second time before it came to a call that it is known by.
"""

import json

from ledger import paths
from ledger.models import Checkpoint, Effect
from ledger.models.adoption import CHILD
from runs.engine.handled import READ_ONLY, Block, Unwinding
from runs.engine.rules.findings import WriteCall
from runs.engine.scope import Scope


def recognise(write: WriteCall) -> None:
    """Before a write with no record. If an undone block had the very same, this is that block."""
    call, execution = write.call, write.call.execution
    records = execution.journal.handled
    if execution.met_no_change or not records.sagas or call.scope.history:
        return
    for scope in reversed(call.scope.chain):
        if not (fitting := _fitting(scope, paths.call_in(scope.path, call.path))):
            continue
        for path in execution.writer.unfenced(lambda: _alike(write)):
            for block, record in fitting:
                if paths.call_in(scope.path, path) in record.calls:
                    block.record = record
                    records.ahead[scope.path].discard(record.path)
                    raise call.scope.stop(None)


def _fitting(scope: Scope, place: str) -> list[tuple[Block, Unwinding]]:
    """The scope's undone sagas that are still to come, each with the block that it could be."""
    records = scope.execution.journal.handled
    ahead = filter(None, map(records.sagas.get, list(records.ahead.get(scope.path, ()))))
    return [
        (block, record)
        for record in ahead
        for block in scope.blocks[record.depth : record.depth + 1]
        if all(kind in READ_ONLY or path == place for path, kind in list(block.calls.items()))
    ]


def _alike(write: WriteCall) -> list[str]:
    """The places of the run's writes with this effect and these arguments, oldest first."""
    call, run = write.call, write.call.execution.run
    digests = [call.digest, *call.other_digests]
    if write.source == CHILD:
        started = Checkpoint.objects.of(run).current().children().filter(digest__in=digests)
        workflows = call.execution.journal.children
        rows = started.order_by("seq").values_list("path", "value")
        return [path for path, child in rows if workflows.get(json.loads(child)) == write.label]
    made = Effect.objects.of(run).current().writes().filter(digest__in=digests).order_by("seq")
    return [each.path for each in made.defer("arguments", "result") if write.made(each)]
