"""How much work a campaign does, and which faults it deals."""

import itertools
import random
from dataclasses import dataclass, field

from campaign.terms import Window

ANYWHERE = tuple(Window)
_WITH_A_REPLY = (Window.LANDED, Window.IN_STEP, Window.IN_LOOKUP, Window.IN_PROBE)
WINDOWS = {
    "kill -9": ANYWHERE,
    "frozen past the lease": (Window.IN_EFFECT, *(w for w in Window if w != Window.IN_EFFECT)),
    "PostgreSQL crashed": ANYWHERE,
    "Redis wiped": ANYWHERE,
    "Redis restarted": ANYWHERE,
    "connections cut": ANYWHERE,
    "connections stalled": ANYWHERE,
    "connections silent for good": ANYWHERE,
    "database's reply lost": ANYWHERE,
    "request lost": (Window.IN_FLIGHT,),
    "request lands late": (Window.IN_FLIGHT,),
    "reply lost": _WITH_A_REPLY,
    "reply late": _WITH_A_REPLY,
}


@dataclass(frozen=True)
class Plan:
    faults: dict[str, int]
    effects: int
    seconds: float
    """After these, no more faults are dealt, even if some are left."""
    open_runs: dict[str, int] = field(default_factory=dict)
    """By workflow, how many runs are kept going."""
    batch_size: int = 40
    workers: int = 3
    only_in: Window | None = None
    people_wait: bool = False
    """Nobody recovers a run until the last fault is over."""
    replies_lost: int = 0
    """How many attempts at the first of the `letters` land without a reply."""
    without: str = ""
    """A safeguard to take out of the workers."""

    def deck(self, seed: int) -> list[tuple[str, Window]]:
        """Each kind of fault goes round its windows. The seed decides the order."""
        cards: list[tuple[str, Window]] = []
        for kind, count in self.faults.items():
            windows = [self.only_in] if self.only_in else WINDOWS[kind]
            first = 0 if kind == "frozen past the lease" else len(cards)
            chosen = itertools.islice(itertools.cycle(windows), first, first + count)
            cards += [(kind, window) for window in chosen]
        random.Random(seed).shuffle(cards)
        return cards


SHORT = Plan(
    dict(zip(WINDOWS, (11, 2, 1, 1, 1, 3, 1, 1, 3, 2, 2, 4, 2), strict=True)),
    effects=600,
    seconds=180,
    open_runs={"batch": 3, "payout": 4, "letters": 1},
)
LONG = Plan(
    dict(zip(WINDOWS, (132, 55, 11, 55, 22, 66, 22, 11, 66, 130, 130, 200, 120), strict=True)),
    effects=100_000,
    seconds=1800,
    open_runs={"batch": 8, "payout": 2, "letters": 1},
    batch_size=800,
    workers=4,
)

_LETTERS = {"effects": 1, "seconds": 120, "open_runs": {"letters": 2}}
_BATCH = {"effects": 1, "seconds": 120, "open_runs": {"batch": 1}, "only_in": Window.LANDED}
SABOTAGE = {
    # Several, since a thawed worker may stop for another reason before it commits.
    "fencing": Plan(
        {"frozen past the lease": 3}, only_in=Window.LANDED, people_wait=True, **_LETTERS
    ),
    # Several, since one may fall on a write that the receiver takes only once.
    "lookup": Plan({"reply lost": 8}, **_BATCH),
    "intent": Plan({"kill -9": 1}, only_in=Window.LANDED, **_LETTERS),
    "single-use": Plan({}, replies_lost=2, **_LETTERS),
}
"""For each safeguard, a few faults that do harm without it."""
