"""Holds the receiver's log against the database. It imports nothing of the engine."""

from collections import Counter
from typing import NamedTuple

from campaign.checker import accounts, trail, work, writes
from campaign.checker.books import Books
from campaign.checker.log import Log

RULES = {
    1: (accounts.none_twice, accounts.each_has_its_due, writes.each_has_its_intent),
    2: (writes.the_ledger_is_true, work.steps_are_kept, work.batches_add_up),
    3: (work.one_worker_at_a_time,),
    4: (work.assumptions_are_checked,),
    5: (writes.approvals_cover_one_write, trail.approvals_are_decided_once),
    6: (trail.every_run_ends, trail.no_run_meets_an_error),
    7: (trail.every_change_is_audited,),
}
"""By the guarantee's number in docs/concepts.md."""


class Breach(NamedTuple):
    guarantee: int
    what: str

    def __str__(self) -> str:
        return f"Guarantee {self.guarantee}: {self.what}"


def check(books: Books, log: Log) -> tuple[list[Breach], dict[str, int]]:
    """The breaches, and figures on the work."""
    breaches = [
        Breach(number, what)
        for number, rules in RULES.items()
        for rule in rules
        for what in rule(books, log)
    ]
    return breaches, _figures(books, log)


def _figures(books: Books, log: Log) -> dict[str, int]:
    kinds = Counter({request.key: request.kind for request in log.landings}.values())
    events = Counter(event.kind for trail in books.events.values() for event in trail)
    runs, last = books.runs.values(), books.last_runs.values()
    return {
        "effects": kinds.total(),
        **{f"effects: {kind}": count for kind, count in sorted(kinds.items())},
        "second writes": len(log.landings) - kinds.total(),
        "orders": len(log.orders),
        "orders that needed a person": len(log.attended),
        "orders cancelled": sum(bool(run.cancel_note) and not run.rolling_back for run in last),
        "orders rolled back": sum(run.rolling_back for run in last),
        "orders with a gap": sum(run.state == "partial_complete" for run in last),
        "runs": len(runs),
        "runs ended": sum(run.ended_at is not None for run in runs),
        "runs: children": sum(bool(run.parent_id) for run in runs),
        "runs: restarts": sum(bool(run.restart_of_id) for run in runs),
        "runs taken from a worker": events["crash"],
        "sagas undone": sum(row.kind == "undone" for row in books.checkpoints),
        "calls answered by a once name": events["already_made"],
        "stops that other code mended": events["mended"],
        "writes settled by a lookup": events["lookup"],
        "late reports": events["late_report"],
        "drifts found": events["drift"],
        "approvals used": events["approval_used"],
    }
