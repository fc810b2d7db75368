"""The work of a campaign. Each process gets a copy of this file, with its own `RELEASE`.

Each workflow returns the release that ended it. `campaign/checker/dues.py` says, in words of its
own, what that release owes.
"""

from typing import Any

from campaign.inside.agent import refunds
from campaign.inside.effects import approved, blind, checked, keyed, named
from campaign.inside.line import ask
from campaign.terms import kind_of_item
from runsconsole import Context, Failed, step, workflow

RELEASE = 0

_IS_ODD = RELEASE % 2 == 1
_BY_KIND = {"checked": checked, "blind": blind, "keyed": keyed}
_REST = 1.5
"""Seconds for which a run stays open between its writes, for a deploy or a person to meet it."""


def _asking(run: Any, verb: str) -> Any:
    """A step that tells the receiver which of the run's passes it is part of."""
    # In a dict, because a step is known by the immutable values that it closes over.
    this_pass = {"fence": run._scope.execution.run.fence}

    @step(backoff=0.1)
    def call(about: str) -> int:
        return int(ask(verb, about, this_pass["fence"]))

    return call


def _aliases(*names: str, upto: int = RELEASE) -> dict[str, list[str]]:
    return {f"{name} {upto}": [f"{name} {old}" for old in reversed(range(upto))] for name in names}


@workflow("batch", aliases=_aliases("Post", upto=RELEASE // 4))
def batch(run: Context, name: str, number: int) -> int:
    """Each deploy turns its items round and renames a step. Every fourth renames their write."""
    read = _asking(run, "read")
    value = run.step("Read", read, f"{name}/total")
    run.step(f"Prepare {RELEASE}", int)
    run.assume("Rate", _asking(run, "rate"), name)

    def post(item: Context, line: int) -> None:
        what = f"{name}/{line}"
        found = item.resting_on().step("Read", read, what) if line % 10 == 0 else 0
        item.effect(f"Post {RELEASE // 4}", _BY_KIND[kind_of_item(line)], what, found)

    run.each("Items", sorted(range(number), reverse=_IS_ODD), post, parallel=16)
    run.effect("Total", checked, f"{name}/total", value)
    return RELEASE


@workflow("payout")
def payout(run: Context, name: str, number: int) -> int:
    run.step("Read", _asking(run, "read"), f"{name}/payee")
    run.sleep("Cool off", 0.3)
    run.wait_for("Go")
    rate = run.assume("Rate", _asking(run, "rate"), name, until="Pay")
    run.effect("Pay", approved, f"{name}/pay", rate)
    return RELEASE


@workflow("letters")
def letters(run: Context, name: str, number: int) -> int:
    read = _asking(run, "read")
    run.effect("First", blind, f"{name}/first", 0, number)
    run.effect("Second", blind, f"{name}/second", run.step("Read", read, f"{name}/second"))
    run.step("File", read, f"{name}/file")
    run.sleep("Rest", 2)
    return RELEASE


def _post_lines(run: Context, batch: str, call: str, about: str, lines: range) -> None:
    def post(item: Context, line: int) -> None:
        item.effect(call, checked, f"{about}{line}", 10 + line)

    run.each(batch, lines, post, parallel=2)


@workflow("lines")
def lines(run: Context, name: str, first: int, count: int) -> None:
    """The child of the others."""
    _post_lines(run, "Lines", "Post", f"{name}/", range(first, first + count))


@workflow("family")
def family(run: Context, name: str, number: int) -> int:
    def start(item: Context, first: int) -> None:
        item.child("Lines", lines, name=name, first=first, count=4)

    run.each("Children", (0, 4), start, parallel=2)
    run.sleep("Rest", _REST)
    run.effect("Total", checked, f"{name}/total", 1)
    return RELEASE


@workflow("trip")
def trip(run: Context, name: str, number: int) -> int:
    """With the number 1, the receiver refuses the car."""
    try:
        with run.saga():
            run.effect("Flight", checked, f"{name}/flight", 1)
            run.child("Nights", lines, name=name, first=0, count=2)
            run.effect("Ticket", keyed, f"{name}/ticket", 1)
            run.sleep("Rest", _REST)
            run.catching("rejected").effect("Car", checked, f"{name}/car", -1 if number else 1)
    except Failed:
        run.effect("Apology", checked, f"{name}/apology", 1)
    return RELEASE


@workflow("dues")
def dues(run: Context, name: str, number: int) -> int:
    """Each run has half of its invoices in common with the next."""

    def pay(item: Context, invoice: int) -> None:
        item.effect("Pay", named, f"invoice/{invoice}", 10 + invoice)

    run.each("Invoices", range(number * 3, number * 3 + 6), pay, parallel=3)
    run.sleep("Rest", _REST)
    return RELEASE


@workflow("agent")
def agent(run: Context, name: str, number: int) -> int:
    refunds.run(run, name)
    run.sleep("Rest", _REST * 2)
    return RELEASE


# Each deploy changes all that follow.


@workflow("aliased", aliases=_aliases("Early", "Late", "Post"))
def aliased(run: Context, name: str, number: int) -> int:
    _post_lines(run, f"Early {RELEASE}", f"Post {RELEASE}", f"{name}/", range(2))
    run.sleep("Rest", _REST * 2)
    _post_lines(run, f"Late {RELEASE}", f"Post {RELEASE}", f"{name}/", range(2, 4))
    return RELEASE


@workflow("renamed")
def renamed(run: Context, name: str, number: int) -> int:
    run.effect(f"Total {RELEASE}", checked, f"{name}/total", 1)
    run.sleep("Rest", _REST)
    _post_lines(run, f"Lines {RELEASE}", "Post", f"{name}/", range(3))
    run.sleep("Rest", _REST)
    return RELEASE


@workflow("reordered")
def reordered(run: Context, name: str, number: int) -> int:
    for part in sorted(("reserve", "ship"), reverse=_IS_ODD):
        run.effect(part.title(), checked, f"{name}/{part}", 1)
        run.sleep("Rest", _REST)
    return RELEASE


@workflow("inserted")
def inserted(run: Context, name: str, number: int) -> int:
    """One deploy adds a write to each item, and the next takes it out."""

    def post(item: Context, line: int) -> None:
        item.effect("Net", checked, f"{name}/{line}/net", 10 + line)
        if _IS_ODD:
            item.effect("Tax", checked, f"{name}/{line}/tax", 1)

    run.each("Lines", range(2), post)
    run.sleep("Rest", _REST * 2)
    return RELEASE


@workflow("repriced")
def repriced(run: Context, name: str, number: int) -> int:
    run.effect("Charge", checked, f"{name}/charge", 100 + RELEASE)
    run.sleep("Rest", _REST * 2)
    run.effect("Total", checked, f"{name}/total", 1)
    return RELEASE


@workflow("moved")
def moved(run: Context, name: str, number: int) -> int:
    """Its writes go from one batch to another, from there into a child, and back."""
    if RELEASE % 3 == 0:
        _post_lines(run, "Check", "Post", f"{name}/", range(2))
    run.sleep("Rest", _REST)
    if RELEASE % 3 == 1:
        _post_lines(run, "Settle", "Post", f"{name}/", range(2))
    if RELEASE % 3 == 2:
        run.child("Lines", lines, name=name, first=0, count=2)
    run.sleep("Rest", _REST)
    return RELEASE


def survey(run: Context, name: str, number: int) -> int:
    """Each deploy brings a new one, whose runs begin before any worker has it."""
    run.effect("Total", checked, f"{name}/total", 1)
    run.sleep("Rest", _REST * 2)
    return RELEASE


for release in range(RELEASE + 1):
    workflow(f"survey {release}")(survey)
