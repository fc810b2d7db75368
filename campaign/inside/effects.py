"""The writes of a campaign. Each tells the receiver `what` it is for, and its `value`."""

import time
from typing import Any

from campaign.inside.line import ask, passing
from campaign.terms import SETTLE, TIMEOUT, Window
from runsconsole import ABSENT, Operation, Rejected, effect

LIMITS: dict[str, Any] = {"timeout": TIMEOUT, "settle": SETTLE, "backoff": 0.1}


def send(op: Operation, kind: str, what: str, value: int, unanswered: int = 0) -> int:
    passing(Window.IN_EFFECT)
    # One that was frozen until past its deadline still sends, and it lands, as a careless
    # client's would: that is the write which the engine must not have given up on.
    land_by = max(op.deadline.timestamp(), time.time() + SETTLE / 2)
    fields = (kind, what, value, op.key, op.attempt)
    receipt = ask("write", land_by, op.attempt > unanswered, *fields, timeout=op.remaining)
    if receipt is None:
        raise Rejected(f"The receiver does not take {what}.")
    return int(receipt)


@effect("Write with a lookup", **LIMITS)
def checked(op: Operation, what: str, value: int) -> int:
    return send(op, "checked", what, value)


@effect("Write without a lookup", **LIMITS)
def blind(op: Operation, what: str, value: int, unanswered: int = 0) -> int:
    return send(op, "blind", what, value, unanswered)


@effect("Write whose key is honoured", idempotent_for=3600, **LIMITS)
def keyed(op: Operation, what: str, value: int) -> int:
    return send(op, "keyed", what, value)


@effect("Write with an approval", approval=True, **LIMITS)
def approved(op: Operation, what: str, value: int) -> int:
    return send(op, "approved", what, value)


@effect("Write once for all runs", once=lambda what, value: what, **LIMITS)
def named(op: Operation, what: str, value: int) -> int:
    return send(op, "named", what, value)


def find(op: Operation, what: str, value: int) -> Any:
    return ask("lookup", op.key) or ABSENT


def give_undo(write: Any) -> None:
    """The receiver takes back as often as it is told to, like a bank that refunds."""

    def take_back(op: Operation, what: str, value: int) -> int:
        return send(op, "undo", what, value)

    write.undo(f"Undo: {write.label}", **LIMITS)(take_back).verify(find)


for each in (checked, approved, named):
    each.verify(find)
for each in (checked, keyed, named):
    give_undo(each)
