"""Rules on steps, leases and assumptions. Each yields its breaches."""

import json
from collections import defaultdict
from collections.abc import Iterator

from campaign.checker.books import Books
from campaign.checker.log import Log, Probe, Read


def steps_are_kept(books: Books, log: Log) -> Iterator[str]:
    reads = defaultdict[str, list[Read]](list)
    for read in log.reads:
        reads[read.what].append(read)
    kept: dict[str, int] = {}
    for step in (row for row in books.checkpoints if row.path.endswith(("Read", "File"))):
        (what,) = json.loads(step.arguments)
        if what in kept:
            yield f"The step {what} was recorded twice."
        kept[what] = int(step.value)
        if Read(what, step.fence, kept[what]) not in reads[what]:
            yield f"The step {what} is recorded with a value that its pass never read."
        # An earlier pass may still run it, if its worker was frozen. No later one may.
        if sum(read.fence >= step.fence for read in reads[what]) > 1:
            yield f"The step {what} was done again after it had been recorded."
    for what in reads.keys() - kept.keys():
        if books.last_runs[what.partition("/")[0]].state != "failed_closed":
            yield f"The step {what} was never recorded."
    for request in log.requests:
        if kept.get(request.what, request.value) != request.value:
            yield f"{request.what} was sent with a step's result that is not the recorded one."


def batches_add_up(books: Books, log: Log) -> Iterator[str]:
    wrong = books.rows(
        "SELECT ledger_id FROM runsconsole_batch b WHERE completed <> (SELECT count(*) "
        "FROM runsconsole_item i "
        "WHERE i.ledger_id = b.ledger_id AND i.batch = b.path AND i.state = 'completed')"
    )
    yield from (f"{books.name(row)} miscounts its completed items." for row in wrong)


def one_worker_at_a_time(books: Books, log: Log) -> Iterator[str]:
    for row in books.checkpoints:
        tenure = books.tenure_at(row.ledger_id, row.at.timestamp())
        if tenure is None or tenure.fence != row.fence:
            yield f"{books.name(row)} {row.path} was recorded by a worker without the lease."
    for effect in books.effects.values():
        for attempt in effect.attempts:
            tenure = books.tenure_at(effect.ledger_id, attempt["started"])
            if tenure is None or tenure.worker != attempt["worker"]:
                yield f"{books.name(effect)} {effect.path} was begun by a worker without the lease."


def assumptions_are_checked(books: Books, log: Log) -> Iterator[str]:
    probes = defaultdict[tuple[str, int], list[Probe]](list)
    for probe in log.probes:
        probes[probe.name, probe.fence].append(probe)
    for request in log.requests:
        if not (attempt := books.attempt(request.key, request.attempt)):
            continue
        run = books.runs[books.effects[request.key].ledger_id]
        tenure = books.tenure_at(run.ledger_id, attempt["started"])
        if run.workflow not in ("batch", "payout") or request.kind == "undo" or tenure is None:
            continue
        before = [p for p in probes[run.start_key, tenure.fence] if p.at <= attempt["started"]]
        if not before:
            yield f"{request.what} was sent in a pass that had not checked its assumption."
        elif request.kind == "approved" and before[-1].value != request.value:
            yield f"{request.what} was sent at a rate that was known to have changed."
