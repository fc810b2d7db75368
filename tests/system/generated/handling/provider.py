"""Where the writes of programs land. It keeps repeats, and knows each write by its *address*:
where in the program's text, and in which item, lap, child and turn, the code asked for it."""

import itertools
from dataclasses import dataclass

from django.db import transaction

from runsconsole import (
    ABSENT,
    FailClosed,
    NotSent,
    Rejected,
    effect,
    progress,
    transactional,
)
from tests.support import own_tables

FAULTS = {
    "effect": {"rejected": 6, "not sent": 2, "reply lost": 2, "request lost": 1, "late": 1},
    "undo": {"rejected": 1, "not sent": 1, "reply lost": 2, "request lost": 1, "late": 1},
    "transaction": {"rejected": 2, "error": 1},
    "step": {"error": 3, "fail closed": 1},
}
_RAISES = {"not sent": NotSent, "rejected": Rejected, "error": ValueError}
_RAISES["fail closed"] = FailClosed
# Long enough that only the story's moves of the clock end a wait, however slow the machine is.
_TIMES = {"timeout": 600, "settle": 60, "backoff": 200, "attempts": 2}


@dataclass(eq=False)
class Entry:
    number: int
    address: str
    key: str
    """For lookups and undos."""
    can_undo: bool
    undone: bool = False


class Provider:
    current = None

    def __init__(self, dice, note):
        Provider.current, self.dice, self.note = self, dice, note
        self.entries, self.answers, self.rows = [], {}, []
        self.trouble = 0.0
        """The share of requests that meet a fault."""
        self.in_flight = {}
        """By key, the requests that are yet to land."""
        self.unanswered = {}
        """By key, the address of each request whose sender cannot know how it went."""
        self.serials = itertools.count(1)
        self.on_write = self.on_undo = None

    def standing(self, address=""):
        """At this address, or inside it."""
        return [e for e in self.entries if not e.undone and lies_in(e.address, address)]

    def fault(self, kind, address):
        if self.dice.random() >= self.trouble / (2 if kind == "undo" else 1):
            return None
        fault = self.dice.choices(list(FAULTS[kind]), list(FAULTS[kind].values()))[0]
        self.note("fault", fault, f"({kind})", address)
        if fault in _RAISES:
            raise _RAISES[fault](fault)
        return fault

    def request(self, kind, op, address, land):
        fault = self.fault(kind, address)
        self.in_flight[op.key] = land
        if fault in (None, "reply lost"):
            self._land(op.key)
        if fault is None:
            self.unanswered.pop(op.key, None)
            return self.answers[op.key]
        if fault == "request lost":
            del self.in_flight[op.key]
        self.unanswered[op.key] = address
        raise TimeoutError(fault)

    def _land(self, key):
        self.answers[key] = self.in_flight.pop(key)()

    def time_passes(self):
        for key in list(self.in_flight):
            self._land(key)

    def look_up(self, key):
        if key not in self.in_flight:
            self.unanswered.pop(key, None)
        return self.answers.get(key, ABSENT)

    def write(self, address, key, can_undo=True, number=None):
        entry = Entry(number or next(self.serials), address, key, can_undo)
        self.note("write", address, f"= {entry.number}")
        self.on_write(entry)
        self.entries.append(entry)
        return entry.number

    def undo(self, address, key):
        self.note("undo", address)
        found = next((e for e in self.standing(address) if e.key == key), None)
        self.on_undo(address, found)
        if found:
            found.undone = True
        return 1


def lies_in(address, outer):
    return not outer or address == outer or address.startswith(f"{outer}/")


def _effect(label, can_undo=True, **options):
    @effect(label, **_TIMES, **options)
    def send(op, address: str) -> int:
        provider = Provider.current
        land = lambda: provider.write(address, op.key, can_undo)  # noqa: E731
        return provider.request("effect", op, address, land)

    if can_undo:

        @send.undo(attempts=3)
        def undo(op, address: str) -> int:
            provider = Provider.current
            return provider.request("undo", op, address, lambda: provider.undo(address, op.undoes))

        def look_up(op, address):
            return Provider.current.look_up(op.key)

        send.verify(look_up)
        undo.verify(look_up)
    return send


def _insert(text, then):
    """A row of the project's own. The story compares `rows` with the table at its end."""
    provider = Provider.current
    own_tables.insert(text)
    transaction.on_commit(lambda: provider.rows.append(text))
    transaction.on_commit(then)


@transactional("reserve for a program")
def reserve(address: str) -> int:
    provider = Provider.current
    number = next(provider.serials)
    _insert(address, lambda: provider.write(address, str(number), number=number))
    provider.fault("transaction", address)
    return number


@reserve.undo
def release(address: str, result: int) -> None:
    _insert(f"released {address}", lambda: Provider.current.undo(address, str(result)))


def check(address: str) -> int:
    progress(1, 2, address)
    Provider.current.fault("step", address)
    return next(Provider.current.serials)


CALLS = {
    "pay": _effect("pay for a program"),
    "grant": _effect("grant for a program", approval=True),
    "mail": _effect("mail for a program", can_undo=False),
    "reserve": reserve,
    "check": check,
}
