"""What the calls of a context return."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

R = TypeVar("R")


@dataclass(frozen=True)
class Skipped:
    """An item of a batch that was left out."""

    key: str
    reason: str


class Results(list[R]):
    """The results of a batch's completed items, in input order."""

    def __init__(self, results: Iterable[R] = (), skipped: Iterable[Skipped] = ()) -> None:
        super().__init__(results)
        self.skipped = list(skipped)


@dataclass(frozen=True)
class Artifact:
    """One version of an output."""

    name: str
    version: int
    digest: str
    content: str | bytes


@dataclass(frozen=True)
class Verdict:
    """A reviewer's answer: approved, or sent back with a new direction in `feedback`."""

    approved: bool
    feedback: str
    by: str

    def __bool__(self) -> bool:
        return self.approved
