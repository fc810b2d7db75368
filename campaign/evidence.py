"""For each order that a breach names: its runs' trails and its requests, in the order of time."""

import re
from collections.abc import Iterable

from campaign.checker import Breach
from campaign.checker.books import Books
from campaign.checker.log import Log

ORDERS = 20


def of(breaches: Iterable[Breach], books: Books, log: Log) -> str:
    named = (name for breach in breaches for name in re.findall(r"[a-z]+-\d+", breach.what))
    lines = []
    for order in list(dict.fromkeys(named))[:ORDERS]:
        told = [
            (event.at.timestamp(), f"{run.workflow} {ledger}: {event.actor}: {event.message}")
            for ledger, run in books.runs.items()
            if books.name(run) == order
            for event in books.events[ledger]
        ]
        told += [(each.at, str(each)) for each in log.requests if each.what.startswith(f"{order}/")]
        lines += ["", order, *(f"{at % 10_000:8.3f} {text}" for at, text in sorted(told))]
    return "\n".join(lines)
