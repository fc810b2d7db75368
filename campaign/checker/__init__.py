"""Holds the receiver's log against the database. It imports nothing of the engine."""

from collections import Counter
from typing import Any, NamedTuple

import psycopg

from campaign.checker import trail, work, writes
from campaign.checker.books import Books
from campaign.checker.log import Log

RULES = {
    1: (writes.none_twice, writes.each_has_its_intent),
    2: (writes.none_lost, work.steps_are_kept, work.batches_add_up),
    3: (work.one_worker_at_a_time,),
    4: (work.assumptions_are_checked,),
    5: (writes.approvals_cover_one_write, trail.approvals_are_decided_once),
    6: (trail.every_run_ends,),
    7: (trail.every_change_is_audited,),
}
"""By the guarantee's number in docs/concepts.md."""


class Breach(NamedTuple):
    guarantee: int
    what: str

    def __str__(self) -> str:
        return f"Guarantee {self.guarantee}: {self.what}"


class Verdict(NamedTuple):
    breaches: list[Breach]
    figures: dict[str, int]


def check(db: psycopg.Connection[Any], log: Log) -> Verdict:
    books = Books(db)
    breaches = [
        Breach(number, what)
        for number, rules in RULES.items()
        for rule in rules
        for what in rule(books, log)
    ]
    return Verdict(breaches, _figures(books, log))


def _figures(books: Books, log: Log) -> dict[str, int]:
    landed = [request for request in log.requests if request.landed]
    kinds = Counter({request.what: request.kind for request in landed}.values())
    events = Counter(event.kind for trail in books.events.values() for event in trail)
    return {
        "runs": len(books.runs),
        "runs ended": sum(run.ended_at is not None for run in books.runs.values()),
        "effects": kinds.total(),
        **{f"effects: {kind}": count for kind, count in sorted(kinds.items())},
        "second writes": len(landed) - kinds.total(),
        "steps recorded": sum(row.kind == "step" for row in books.checkpoints),
        "steps executed": len(log.reads),
        "runs taken from a worker": events["crash"],
        "writes settled by a lookup": events["lookup"],
        "late reports": events["late_report"],
        "drifts found": events["drift"],
        "approvals used": events["approval_used"],
    }
