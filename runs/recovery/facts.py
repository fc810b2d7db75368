"""All that the planner knows of a run: plain data, so that it is tested without a database."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from ledger.models.details import AnyDetail, CallDetail
from runs.models.states import State


@dataclass(frozen=True)
class Stopped:
    """A blocker."""

    cause: str
    state: str = "blocked"
    scope: str = ""
    item_key: str = ""
    path: str = ""
    step: str = ""
    detail: AnyDetail = field(default_factory=AnyDetail)
    asked: bool = False
    """A request that would end it is before a reviewer."""

    @property
    def is_stuck(self) -> bool:
        return self.state in ("blocked", "failed")

    @property
    def calls(self) -> list[CallDetail]:
        return self.detail.get("calls", [])

    def __str__(self) -> str:
        return f"{self.step} ({self.item_key})" if self.item_key else self.step


@dataclass(frozen=True)
class Written:
    """An effect."""

    key: str
    name: str
    state: str
    path: str = ""
    item_key: str = ""
    can_verify: bool = False
    loose: bool = False
    """No pass will reach it: the run has ended, or its item was skipped."""
    orphaned: bool = False
    """It is in doubt, and holds back a call in another place."""
    is_undo: bool = False
    repeat_digest: str = ""
    repeat_approved: bool = False
    """A repeat of it is approved, and no pass has got that far yet."""
    terms: tuple[tuple[str, str], ...] = ()
    scope: str = ""
    description: str = ""
    """Empty if the call that stands at it would now write something else."""

    @property
    def is_open(self) -> bool:
        return self.state in ("attempted", "unknown")

    def __str__(self) -> str:
        return f"{self.name} ({self.item_key})" if self.item_key else self.name


@dataclass(frozen=True)
class Replay:
    """What lies after the checkpoint that a replay would start from."""

    start: str
    steps: int
    effects: int = 0
    decisions: int = 0
    at_least: bool = False
    """The counting stopped early."""


@dataclass(frozen=True)
class Facts:
    state: str = State.BLOCKED
    ended: bool = False
    pausing: bool = False
    rolling_back: bool = False
    cancelling: bool = False
    failure_caught: bool = False
    """Its parent's code was told that it failed, and has gone another way."""
    restarted: bool = False
    turn: int = 1
    has_later_turn: bool = False
    interventions: int = 0

    stopped: tuple[Stopped, ...] = ()
    """The first of the selected blockers. In front is the one that the run's cause names."""
    causes: dict[tuple[str, str], int] = field(default_factory=dict)
    """All the selected blockers, counted by (cause, state)."""
    misfits: tuple[Stopped, ...] = ()
    """Of the selected blockers, the stuck ones that are about recorded writes."""
    root_stuck: bool = False
    stuck_elsewhere: bool = False
    """The run has stuck items beside the selected ones."""
    requests: tuple[str, ...] = ()
    """The titles of the open requests for an action on the whole run, such as a rollback."""
    writes: tuple[Written, ...] = ()
    """The first of the selected effects that are in doubt, or that a blocker is about."""
    unfinished: tuple[tuple[str, str], ...] = ()
    """The (path, key) of the selected items that are pending or failed."""
    replay: Replay | None = None

    items: dict[str, int] = field(default_factory=dict)
    happened: int = 0
    """Writes that happened and are in place."""
    unknown: int = 0
    undos_in_doubt: bool = False
    undoable: int = 0
    """Of the writes that happened or may have, those that have an undo."""
    in_place: tuple[tuple[str, int, bool], ...] = ()
    """The same writes as (label, how many, whether they have an undo)."""
    below: tuple[tuple[str, int, bool], ...] = ()
    """The same, of its children and theirs."""
    happened_below: int = 0
    unknown_below: int = 0
    changed: tuple[str, ...] = ()
    drifted: tuple[str, ...] = ()
    """Of the changed assumptions, those that the selected blockers are about."""
    frozen: tuple[str, ...] = ()
    stale: int = 0
    artifacts: int = 0
    children: int = 0
    inputs: dict[str, Any] = field(default_factory=dict)
    marked: frozenset[str] = frozenset()
    """The inputs of the request that hold a marked value."""
    rules: frozenset[str] = frozenset()
    budgets: dict[str, str] = field(default_factory=dict)

    @property
    def running(self) -> bool:
        return self.state == State.RUNNING

    def stuck_on(self, causes: Collection[str]) -> int:
        return sum(
            count
            for (cause, state), count in self.causes.items()
            if cause in causes and state in ("blocked", "failed")
        )

    def in_state(self, *states: str) -> int:
        return sum(count for (_, state), count in self.causes.items() if state in states)

    @property
    def lead(self) -> Stopped | None:
        """The stop that an operator deals with first."""
        return next((each for each in self.stopped if each.is_stuck and not each.asked), None)

    def stops_on(self, causes: Collection[str]) -> tuple[Stopped, ...]:
        return tuple(each for each in self.misfits if each.cause in causes)

    def blocker_of(self, write: Written) -> Stopped | None:
        return next((each for each in self.stopped if each.path == write.path), None)


def calls_of(stops: Iterable[Stopped]) -> list[CallDetail]:
    return [call for stopped in stops for call in stopped.calls]


def sure_pairs(stops: Iterable[Stopped]) -> list[CallDetail]:
    """The calls that have a recorded write's effect, and its arguments or its item."""
    return [each for each in calls_of(stops) if "twin" in each and each["twin"]["fit"] != "effect"]
