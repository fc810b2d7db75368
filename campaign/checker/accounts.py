"""Rules on who was paid what, net of undos. Each yields its breaches.

They read no key and no record of a write. From the database they take only what a run's caller is
told: how it ended, and its result.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from campaign.checker import dues
from campaign.checker.books import Books
from campaign.checker.log import Log, Order, Request

_NO_UNDO = ("blind", "approved")
Standing = defaultdict[str, list[Request]]


def _post(standing: Standing, request: Request) -> bool:
    """Returns false for an undo of something that does not stand."""
    account = standing[request.what]
    if request.kind != "undo":
        account.append(request)
    elif paid := next((each for each in account if each.value == request.value), None):
        account.remove(paid)
    else:
        return False
    return True


def none_twice(books: Books, log: Log) -> Iterator[str]:
    """At any moment, since an undo that comes later does not excuse a second payment."""
    standing, surplus = Standing(list), defaultdict[str, int](int)
    for request in log.landings:
        what = request.what
        surplus[what] += not _post(standing, request)
        count, repeats = len(standing[what]), log.times("repeat", what)
        if request.kind == "undo" and surplus[what] > repeats:
            yield f"{what} was undone more often than it was written."
        elif request.kind != "undo" and count > 1 + repeats:
            yield f"{what} was written {count} times, with {repeats} approved repeats."


def each_has_its_due(books: Books, log: Log) -> Iterator[str]:
    standing, allowed = Standing(list), set[str]()
    for request in log.landings:
        _post(standing, request)
    for order in log.orders:
        run = books.last_runs.get(order.name)
        if run is None or run.ended_at is None:  # Another rule reports that.
            allowed |= {what for what in standing if what.startswith(f"{order.name}/")}
            allowed |= dues.under_any_release(order)
        elif run.state == "failed_closed":
            allowed |= _may_be_left(order, run, standing, log)
        else:
            allowed |= dues.under_any_release(order)
            yield from _lacking(order, run, standing, log)
    for what, account in standing.items():
        if what not in allowed and len(account) > log.times("repeat", what):
            yield f"{what} stands, though nobody asked for it or it was to be undone."


def _lacking(order: Order, run: Any, standing: Standing, log: Log) -> Iterator[str]:
    """A gap needs both a person who agreed to it, and a run that does not claim to be all done."""
    admits_gaps = run.state == "partial_complete"
    for what, amount in dues.of(order, int(run.result)).items():
        paid = {each.value for each in standing[what]}
        if not paid and not (admits_gaps and log.times("gap", what)):
            yield f"{what} is lost: {order.name} is {run.state}, and the receiver lacks it."
        may_differ = amount is None or (admits_gaps and log.times("old value", what))
        if paid - {amount} and not may_differ:
            yield f"{what} stands with {sorted(paid)}, where {order.name} owes {amount}."


def _may_be_left(order: Order, run: Any, standing: Standing, log: Log) -> set[str]:
    """By an order that was given up."""
    possible = dues.under_any_release(order)
    if run.rolling_back and not log.times("leave", order.name):
        return {what for what in possible if any(e.kind in _NO_UNDO for e in standing[what])}
    if order.workflow == "trip" and not all(standing[what] for what in possible):
        return set()  # A saga stands whole, or not at all.
    return possible
