"""A request for an action, the option that the planner returns, and the parts of its preview."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

# Before Python 3.12, pydantic can build a schema only from this TypedDict.
from typing_extensions import TypedDict

from ledger.common.text import counted
from ledger.models.details import CallDetail
from runs.recovery.facts import Facts, Stopped, Written

SHOWN_LINES = 12
BUSY = "A worker is advancing the run. Pause it first."
WHO = {
    1: "Any operator.",
    2: "An operator, with a reason.",
    3: "An operator asks, and a different person, a reviewer, approves.",
}


@dataclass(frozen=True)
class Request:
    action: str = ""
    reason: str = ""
    step: str = ""
    """The name of a call. Empty for the one that blocks."""
    items: tuple[str, ...] = ()
    """Keys of items, or the path that a choice gave. Empty for all that the action applies to."""
    input: dict[str, Any] | None = None
    """The inputs, rules or budgets to change, by name."""
    result: str | None = None
    """JSON text: a write's result, a step's, or an answer."""
    token: str = ""
    """Of the option that the person saw. If it is out of date, the request is refused."""
    cause: str = ""
    """Only the stops with this cause, as a group of the inbox has them."""
    subject: str | None = None
    """With a cause: only those about this. It can be empty, so None means any."""

    @property
    def is_narrowed(self) -> bool:
        return bool(self.step or self.items)


class Unavailable(Exception):
    """Raised by an action's `plan`, with the reason why it is not legal now."""


class Change(TypedDict):
    """The rows of one kind that an action changes: how many, and the first of them."""

    kind: str
    count: int
    names: list[str]
    ids: list[str]


@dataclass
class Option:
    """One action, as it stands for this run and this selection."""

    summary: str = ""
    kept: list[str] = field(default_factory=list)
    redone: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    needs: tuple[str, ...] = ()
    """The parts of a request that it reads, beside the reason: "input", "result" or "step"."""
    choices: list[tuple[str, str]] = field(default_factory=list)
    """If it takes one target and several fit: each one's (step, item key). Narrow it to one."""
    terms: list[tuple[str, str]] = field(default_factory=list)
    """What a reviewer's approval is bound to."""
    terms_are_counts: bool = False
    """People are shown the things themselves instead."""
    changes: list[Change] = field(default_factory=list)
    """The service adds these from the rows that the action would change, and `things` too."""
    things: list[tuple[str, str]] = field(default_factory=list)
    covers: tuple[str, ...] = ()
    """The keys or the number of the things that it gives up on. Others outdate its token."""
    stopped: Stopped | None = None
    write: Written | None = None
    stops: tuple[Stopped, ...] = ()
    """If it covers several stops at once: those, and in `calls` what it does in them."""
    calls: list[CallDetail] = field(default_factory=list)
    name: str = ""
    label: str = ""
    needs_reason: bool = False
    tier: int = 0
    why_not: str = ""
    recommended: bool = False
    token: str = ""

    @property
    def available(self) -> bool:
        return not self.why_not

    @property
    def scope(self) -> list[tuple[str, str]]:
        """Its exact scope as people read it."""
        return self.things + ([] if self.terms_are_counts and self.things else self.terms)

    @property
    def who(self) -> str:
        return WHO[self.tier]


def all_that_is_done(facts: Facts) -> list[str]:
    lines = ["Every recorded step."]
    if done := facts.items.get("completed"):
        lines.append(f"{counted(done, 'completed item')}.")
    return lines + writes_made(facts)


def going_on(facts: Facts, summary: str, redone: str) -> Option:
    """For an action that makes a stopped call again, and with it any saga that it brought down."""
    if not any(each.is_stuck and each.detail.get("saga") for each in facts.stopped):
        return Option(summary, kept=all_that_is_done(facts), redone=[redone])
    return Option(
        summary,
        kept=["All that is recorded outside the saga.", *writes_made(facts)],
        redone=["The whole saga: its steps, waits and children, and the writes that it undid."],
    )


def writes_made(facts: Facts) -> list[str]:
    made = f"{counted(facts.happened, 'write')} already made; none is sent again."
    return [made] if facts.happened else []


def left_undone(facts: Facts) -> list[str]:
    lines = ["All that the workflow has not yet reached."]
    if left := facts.items.get("pending", 0) + facts.items.get("failed", 0):
        lines.append(f"{counted(left, 'unfinished item')}.")
    if facts.children:
        lines.append("Any child run that is still open.")
    return lines


def doubts(facts: Facts) -> list[str]:
    if not facts.unknown:
        return []
    return [f"{counted(facts.unknown, 'write')} in doubt: each stays in view and can be looked up."]


def need_open(facts: Facts) -> None:
    if facts.ended:
        later = " Its work goes on in a later turn." if facts.has_later_turn else ""
        raise Unavailable(f"The run has ended.{later}")


def need_still(facts: Facts) -> None:
    """For actions that change what a worker may be holding in memory."""
    need_open(facts)
    if facts.running:
        raise Unavailable(BUSY)


def need_forward(facts: Facts) -> None:
    need_still(facts)
    if facts.rolling_back:
        raise Unavailable("The run is being rolled back.")


def choices_among(targets: Sequence[Stopped | Written]) -> list[tuple[str, str]]:
    """Items of different batches can share a key. Each of those is named by its path."""
    pairs = [(t.step if isinstance(t, Stopped) else t.name, t.item_key) for t in targets]
    counts = Counter(pairs)
    return [
        (step, target.scope if counts[step, key] > 1 and target.scope else key)
        for target, (step, key) in zip(targets, pairs, strict=True)
    ]


def first_lines(lines: list[str]) -> list[str]:
    more = len(lines) - SHOWN_LINES
    return lines[:SHOWN_LINES] + ([f"And {more:,} more."] if more > 0 else [])


def in_doubt(facts: Facts) -> list[Written]:
    """Open writes, other than those that a worker is busy with."""
    if facts.restarted:
        raise Unavailable("The run was restarted, and the new run has its writes.")
    return [
        write
        for write in facts.writes
        if write.is_open
        and (not facts.running or write.loose or ((b := facts.blocker_of(write)) and b.is_stuck))
    ]


def is_idle(facts: Facts, write: Written) -> bool:
    """Whether no pass will come to this write unless a person acts."""
    blocker = facts.blocker_of(write)
    return write.loose or write.orphaned or bool(blocker and blocker.is_stuck)


def choose(summary: str, writes: list[Written]) -> Option:
    return Option(summary, choices=choices_among(writes))
