"""Where the kills fall. A seed gives every contestant the same ones."""

import random
from enum import Enum
from itertools import cycle, islice
from typing import NamedTuple


class Moment(Enum):
    """All but the last fall while the worker waits for a reply."""

    NEVER_LANDS = "never lands"
    LANDED = "has landed"
    LANDS_LATE = "lands late"
    UNAIMED = "unaimed"


class Kill(NamedTuple):
    invoice: int
    moment: Moment
    delay: float = 0  # Seconds until a late request lands, or from a write to an unaimed kill.


def plan(seed, writes, kills, late):
    """One kill in the middle half of each equal stretch of the writes."""
    dice, stretch = random.Random(seed), writes // kills
    aimed = [Moment.NEVER_LANDS, Moment.LANDED, Moment.LANDS_LATE]
    moments = list(islice(cycle([*aimed * 3, Moment.UNAIMED]), kills))
    dice.shuffle(moments)
    delays = {Moment.LANDS_LATE: late, Moment.UNAIMED: dice.uniform(0, 0.01)}
    return [
        Kill(n * stretch + dice.randint(stretch // 4, stretch * 3 // 4), at, delays.get(at, 0))
        for n, at in enumerate(moments)
    ]
