"""What the outside world saw."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple


class Order(NamedTuple):
    """A run that was asked for."""

    workflow: str
    name: str
    size: int


@dataclass(slots=True)
class Request:
    at: float
    kind: str
    what: str
    """The run's name, and the write's within it. It owes nothing to the engine's key."""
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
    reads: list[Read] = field(default_factory=list)
    probes: list[Probe] = field(default_factory=list)
    accepted: Counter[str] = field(default_factory=Counter)
    """By run, how often a person was told that their action had been taken."""
