"""What the outside world saw."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple


class Order(NamedTuple):
    """A run that was asked for."""

    workflow: str
    name: str
    number: int
    """Its one input beside the name, such as the size of a batch."""


@dataclass(slots=True)
class Request:
    at: float
    kind: str
    what: str
    """Who is paid for what. It owes nothing to the engine's key."""
    value: int
    key: str
    attempt: int
    landed: bool = False


class Read(NamedTuple):
    what: str
    fence: int
    value: int


class Probe(NamedTuple):
    at: float
    name: str
    fence: int
    value: int


@dataclass
class Log:
    orders: list[Order] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)
    landings: list[Request] = field(default_factory=list)
    """The requests that took effect, in that order."""
    reads: list[Read] = field(default_factory=list)
    probes: list[Probe] = field(default_factory=list)
    accepted: Counter[str] = field(default_factory=Counter)
    """By run, how often a person was told that their action had been taken."""
    attended: set[str] = field(default_factory=set)
    """The orders that stopped, and that a person got moving again."""
    agreed: defaultdict[tuple[str, str], set[str]] = field(default_factory=lambda: defaultdict(set))
    """By what people agreed to, and for which write or order: a token for each approval."""

    def times(self, to: str, about: str) -> int:
        return len(self.agreed.get((to, about), ()))
