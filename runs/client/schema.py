"""What the client and the REST API return, beside the hand-off. Times are ISO 8601."""

from typing import Any

# Before Python 3.12, pydantic can build a schema only from this TypedDict.
from typing_extensions import TypedDict

from runs.handoff.schema import (
    ActionView,
    ApprovalView,
    CheckpointView,
    EffectView,
    ItemCounts,
    RunBrief,
)


class Paged(TypedDict):
    next: str | None
    """Give it as `after` for the next page. None on the last."""


class Match(TypedDict):
    where: str
    """item, once, write, title, goal, input, start_key, workflow or id."""
    text: str
    near: bool


class ListedRun(RunBrief):
    matches: list[Match]
    """What the search's text matched in it. Empty without `q`."""


class FoundKey(TypedDict):
    kind: str
    """item, once or write."""
    key: str
    near: bool
    run: str | None


class RunPage(Paged):
    runs: list[ListedRun]
    keys: list[FoundKey]
    """The items, names and writes that `q` matched or is near to. Only on the first page."""
    keys_complete: bool
    """False if there are too many to list them all."""


class ItemRow(TypedDict):
    key: str
    batch: str
    state: str
    reason: str
    skipped_by: str | None
    result: Any
    at: str


class ItemPage(Paged):
    counts: ItemCounts
    items: list[ItemRow]


class EffectRow(EffectView):
    result: Any
    undone_at: str | None


class EffectPage(Paged):
    effects: list[EffectRow]


class StepPage(Paged):
    steps: list[CheckpointView]


class EventRow(TypedDict):
    number: int
    at: str
    actor: str
    kind: str
    message: str
    reason: str
    from_state: str | None
    to_state: str | None


class EventPage(Paged):
    events: list[EventRow]


class RunApproval(ApprovalView):
    run: str
    workflow: str


class ApprovalPage(Paged):
    approvals: list[RunApproval]


class Preview(ActionView):
    available: bool
    why_not: str | None


class Receipt(TypedDict):
    """If there is an `approval`, the action was only asked for."""

    action: str
    tier: int
    message: str
    run: RunBrief
    approval: ApprovalView | None
    new_run: RunBrief | None
