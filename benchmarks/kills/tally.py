"""The count, from what the receiver holds. A contestant is believed only on what it leaves open."""

from collections import Counter
from typing import NamedTuple


class Tally(NamedTuple):
    twice: list[int]  # An invoice is listed once for each posting after its first.
    lost: list[int]  # Not posted, and nobody was told.
    for_a_person: list[int]  # Posted or not.


def tally(writes, posted, for_a_person):
    """`posted` has each posting's invoice number, so a repeat under a new key counts too."""
    wanted, made = Counter(range(writes)), Counter(posted)
    return Tally(
        twice=sorted((made - wanted).elements()),
        lost=sorted(set(wanted - made) - set(for_a_person)),
        for_a_person=sorted(set(for_a_person)),
    )
