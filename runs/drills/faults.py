"""The ways in which a trial is disturbed, and the choice of where."""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from runs.agents.names import TOOLS

_ITEM, _NUMBER = re.compile(r"\[[^]]*]"), re.compile(r"#\d+")
_GENERATED = re.compile(r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}|\d{6,}")
_ESCAPED = re.compile(r"%([0-9a-f]+);")

STORIES = {
    "before_checkpoint": "a crash just before its checkpoint",
    "after_checkpoint": "a crash just after its checkpoint",
    "before_intent": "a crash before its intent was recorded",
    "after_intent": "a crash just before it was sent",
    "after_send": "a crash before its reply was recorded",
    "before_commit": "a crash just before it committed",
    "after_outcome": "a crash just after its reply was recorded",
    "slow resume": "a crash and a resume one second later",
    "cancelled": "a crash and a cancel before its reply was recorded",
    "request lost": "a request that timed out on its way",
    "reply lost": "a reply that timed out",
    "reshaped": "a reply of another shape",
    "late": "an approval that came at the last moment",
    "expired": "an approval that never came",
    "drift": "a change in what it assumed",
}


def shape_of(path: str) -> str:
    """The same for one call in every item of a batch, every round of a loop and every run."""
    bare = _NUMBER.sub("", _ITEM.sub("[*]", path))
    return _GENERATED.sub("*", _ESCAPED.sub(lambda found: chr(int(found[1], 16)), bare))


@dataclass(frozen=True)
class Fault:
    drill: str
    how: str
    moment: str
    shape: str
    ordinal: int = 0
    """Which of the calls of that shape. Not a key, as the keys may differ from run to run."""
    after: float = 0
    """Seconds to skip before the resume: for so long, an assumption is trusted on purpose."""

    @property
    def story(self) -> str:
        return f"{STORIES[self.how]}, at {self.shape}"


def faults_at(moment: str, shape: str, kind: str) -> Iterator[tuple[str, str]]:
    """The drill and the fault, for all that can go wrong at one moment of a call."""
    if moment == "approval":
        yield from (("approval_delay", "late"), ("approval_delay", "expired"))
    elif moment == "call":
        yield "network_timeout", "request lost"
        if kind == "effect":
            yield "network_timeout", "reply lost"
    elif moment == "reply":
        yield "schema_change", "reshaped"
    else:
        yield "interruption", moment
        if kind == "assumption" and moment == "after_checkpoint":
            yield "schema_change" if TOOLS in shape else "context_drift", "drift"


def sampled(count: int, size: int, *seed: Any) -> list[int]:
    """All of a few. Of many: the first, the last, and some between."""
    if count <= size:
        return list(range(count))
    dice = random.Random(repr(seed))
    if size == 1:
        return [dice.randrange(count)]
    return sorted([0, count - 1, *dice.sample(range(1, count - 1), size - 2)])
