"""How much work a campaign does, and which faults, deploys and whims it deals."""

import random
from dataclasses import dataclass, replace
from typing import Any

from campaign.faults import FROZEN, FROZEN_AND_CUT
from campaign.terms import Route, Window

ANYWHERE = tuple(Window)
_UNSENT_FIRST = (Window.IN_EFFECT, *(each for each in Window if each != Window.IN_EFFECT))
_WITH_A_REPLY = (Window.LANDED, Window.UNDONE, Window.IN_STEP, Window.IN_LOOKUP, Window.IN_PROBE)
_KINDS = {
    # The windows that it can fall in, and how often in the short campaign and in a part.
    "kill -9": (ANYWHERE, 12, 24),
    FROZEN: (_UNSENT_FIRST, 1, 12),
    FROZEN_AND_CUT: (_UNSENT_FIRST, 1, 6),
    "PostgreSQL crashed": (ANYWHERE, 1, 2),
    "PgBouncer restarted": (ANYWHERE, 1, 4),
    "Redis wiped": (ANYWHERE, 1, 12),
    "Redis restarted": (ANYWHERE, 1, 6),
    "connections cut": (ANYWHERE, 2, 24),
    "connections stalled": (ANYWHERE, 1, 4),
    "connections silent for good": (ANYWHERE, 1, 2),
    "database's reply lost": (ANYWHERE, 2, 24),
    "request lost": ((Window.IN_FLIGHT,), 2, 40),
    "request lands late": ((Window.IN_FLIGHT,), 2, 40),
    "reply lost": (_WITH_A_REPLY, 4, 60),
    "reply late": (_WITH_A_REPLY, 2, 40),
}
WINDOWS = {kind: windows for kind, (windows, _, _) in _KINDS.items()}

CHANGING = ("aliased", "renamed", "reordered", "inserted", "repriced", "moved", "survey")
"""The workflows that each deploy changes."""
_RESTARTED = ("trip", "family", "dues", "agent", "moved", "renamed")
"""Their writes hold nothing that a step has read, so a restart arrives at the same ones."""
WHIMS = (
    *(("cancel", each) for each in (*_RESTARTED, "payout", "trip")),
    *(("roll_back", each) for each in (*_RESTARTED, "aliased", "inserted", "batch")),
    *(("restart", each) for each in _RESTARTED),
)
"""What an operator may do to a run that has not asked for it."""


@dataclass(frozen=True)
class Plan:
    faults: dict[str, int]
    open_runs: dict[str, int]
    """By workflow, how many runs are kept going."""
    effects: int = 1
    deploys: int = 0
    whims: tuple[tuple[str, str], ...] = ()
    seconds: float = 180
    """After these, nothing more is dealt, even if some is left."""
    batch_size: int = 40
    small_runs: int = 0
    """How many are ordered in all, for each that is kept going. With 0, there is no limit."""
    routes: tuple[Route, ...] = (Route.DIRECT, Route.POOLED, Route.POOLED_ONLY)
    """One for each worker."""
    linger: tuple[float, ...] = (0, 1)
    """In turn, the seconds for which a worker stays frozen once its runs have been taken."""
    only_in: Window | None = None
    people_wait: bool = False
    """Nobody recovers a run until the last fault is over."""
    replies_lost: int = 0
    """How many attempts at the first of the `letters` land without a reply."""
    without: str = ""
    """A safeguard to take out of the workers."""

    def deck(self, seed: int) -> list[tuple[str, Window]]:
        """Each kind of fault goes round its windows, from where the seed before has left off."""
        cards: list[tuple[str, Window]] = []
        for kind, count in self.faults.items():
            windows = [self.only_in] if self.only_in else WINDOWS[kind]
            first = 0 if kind in (FROZEN, FROZEN_AND_CUT) else len(cards)
            first += (seed - 1) * count
            cards += [(kind, windows[(first + n) % len(windows)]) for n in range(count)]
        random.Random(seed).shuffle(cards)
        return cards


_ONE_OF_EACH = dict.fromkeys(("letters", "trip", "family", "dues", "agent", *CHANGING), 1)
SHORT = Plan(
    {kind: count for kind, (_, count, _) in _KINDS.items()},
    _ONE_OF_EACH | {"batch": 2, "payout": 4, "trip": 2},
    effects=500,
    deploys=2,
    small_runs=2,
    whims=(("cancel", "trip"), ("roll_back", "family"), ("restart", "dues")),
)
PART = Plan(
    {kind: count for kind, (_, _, count) in _KINDS.items()},
    _ONE_OF_EACH | {"batch": 3, "payout": 2, "trip": 2, "dues": 2},
    effects=30_000,
    deploys=6,
    whims=WHIMS,
    seconds=1800,
    batch_size=400,
    small_runs=6,
    routes=(Route.DIRECT, Route.POOLED, Route.DIRECT, Route.POOLED_ONLY),
    linger=(0, 0.5, 3),
)


def _sabotage(faults: dict[str, int], workflow: str, runs: int = 2, **options: Any) -> Plan:
    return replace(Plan(faults, {workflow: runs}, routes=(Route.DIRECT,) * 3), **options)


_WITHOUT_TIMERS = (Route.POOLED_ONLY,) * 3
# Where a fault or a deploy may miss the moment at which it does harm, there are several.
_SABOTAGE = {
    "fencing": _sabotage(
        {FROZEN: 2}, "letters", 4, only_in=Window.LANDED, people_wait=True, routes=_WITHOUT_TIMERS
    ),
    "lookup": _sabotage({"reply lost": 8}, "batch", 1, only_in=Window.LANDED),
    "intent": _sabotage({"kill -9": 1}, "letters", only_in=Window.LANDED),
    "single-use": _sabotage({}, "letters", replies_lost=2),
    "proof-of-death": _sabotage(
        {FROZEN: 2}, "agent", only_in=Window.IN_EFFECT, linger=(3,), routes=_WITHOUT_TIMERS
    ),
    "kill-timer": _sabotage({FROZEN_AND_CUT: 2}, "agent", only_in=Window.IN_EFFECT, linger=(5,)),
    "once": _sabotage({}, "dues"),
    "match": _sabotage({}, "repriced", 4, deploys=2),
    "orphans-and-twins": _sabotage({}, "renamed", 4, deploys=2),
    "closing": _sabotage({}, "inserted", 4, deploys=3),
    "undo-once": _sabotage({"kill -9": 2}, "trip", only_in=Window.UNDONE),
    "child-undo": _sabotage({}, "trip"),
    "inheritance": _sabotage({}, "renamed", whims=(("restart", "renamed"),) * 3),
}
SABOTAGE = {name: replace(plan, without=name) for name, plan in _SABOTAGE.items()}
"""For each safeguard, a little work that comes to harm without it."""
