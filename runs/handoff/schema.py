"""The hand-off's JSON. Times are ISO 8601. A list holds its first entries; `totals` counts all."""

from typing import Any

# Before Python 3.12, pydantic can build a schema only from this TypedDict.
from typing_extensions import TypedDict

from runs.recovery.options import Change as RowsChanged

LISTED = 20


class RunBrief(TypedDict):
    id: str
    workflow: str
    title: str
    goal: str
    state: str
    next_action: str | None
    cause: str | None
    summary: str
    priority: int
    created_at: str
    changed_at: str
    ended_at: str | None


class ItemCounts(TypedDict):
    completed: int
    skipped: int
    failed: int
    pending: int


class BatchView(ItemCounts):
    name: str


class ItemView(TypedDict):
    key: str
    reason: str
    skipped_by: str | None


class Change(TypedDict):
    where: str
    old: str
    new: str


class BlockerView(TypedDict):
    step: str
    item: str | None
    state: str
    cause: str
    message: str
    since: str
    wake_at: str | None
    changes: list[Change]
    more_changes: bool


class CheckpointView(TypedDict):
    name: str
    item: str | None
    kind: str
    at: str


class HandledView(TypedDict):
    """A call that raised `Failed` in the workflow. `kind` and `reason` are the exception's."""

    name: str
    item: str | None
    kind: str
    reason: str
    at: str


class EffectCounts(TypedDict):
    """The writes of one label. One that was undone counts as that alone, and tries count once."""

    label: str
    happened: int
    in_doubt: int
    not_happened: int
    undone: int
    can_undo: bool


class EffectView(TypedDict):
    name: str
    item: str | None
    label: str
    description: str
    key: str
    state: str
    attempts: int
    arguments: str
    can_verify: bool
    at: str


class AdoptionView(TypedDict):
    """A call that sent nothing, as its write was already made."""

    name: str
    item: str | None
    write: str
    adopted_by: str | None
    undone: bool


class GapView(TypedDict):
    what: str
    left_by: str


class ApprovalView(TypedDict):
    id: str
    state: str
    kind: str
    action: str | None
    title: str
    description: str
    """What it is for: its write in the words of the business, or else its title."""
    terms: list[list[str]]
    requested_by: str | None
    reason: str
    requested_at: str
    expires_at: str
    decided_by: str | None
    used_at: str | None
    fate: str


class AssumptionView(TypedDict):
    name: str
    item: str | None
    state: str
    old: str
    new: str | None
    changes: list[Change]
    more_changes: bool
    checked_at: str


class ArtifactView(TypedDict):
    id: int
    name: str
    item: str | None
    version: int
    kind: str
    condition: str
    """As it stands now: complete, partial or stale."""
    caveats: list[str]
    fate: str
    digest: str
    size: int


class BudgetView(TypedDict):
    name: str
    spent: str
    limit: str | None


class ResumeReport(TypedDict):
    """Both are keyed by reused, rechecked and redone. An example is [what, why]."""

    at: str
    worker: str
    counts: dict[str, int]
    examples: dict[str, list[list[str]]]


class ActionView(TypedDict):
    name: str
    tier: int
    label: str
    summary: str
    who: str
    recommended: bool
    needs_reason: bool
    needs: list[str]
    choices: list[list[str]]
    kept: list[str]
    redone: list[str]
    lost: list[str]
    changes: list[RowsChanged]
    """In the preview of one action, all that it changes. In a hand-off, the approvals it voids."""
    token: str


class RollBack(TypedDict):
    possible: bool
    summary: str
    stays: list[str]


class ProgressView(TypedDict):
    done: float
    total: float | None
    note: str


class People(TypedDict):
    operators: list[str]
    reviewers: list[str]


class Totals(TypedDict):
    blockers: int
    steps: int
    batches: int
    effects: int
    effects_in_doubt: int
    already_made: int
    handled: int
    gaps: int
    approvals: int
    assumptions: int
    stale: int
    artifacts: int
    budgets: int
    resumes: int
    children: int
    operators: int
    reviewers: int


class Handoff(RunBrief):
    input: Any
    result: Any
    """Null once the run is rolled back."""
    rolled_back: bool
    """A rollback has begun. `state` says whether it is over."""
    cancelled: bool
    """A person has cancelled it, or a run above it. `state` says whether it has ended."""
    caveats: list[str]
    """What no longer holds of its work, or was left out of it."""
    started_by: str | None
    owner: str | None
    parent: str | None
    restart_of: str | None
    turn: int
    """Its number among the runs that `continue_as_new` has made of one."""
    continues: str | None
    continued_as: str | None
    published: dict[str, Any]
    progress: ProgressView | None
    """What a step or an effect last reported."""
    children: list[RunBrief]
    due_at: str | None
    pausing: bool
    worker: str | None
    worker_alive: bool
    not_taken: str
    """Whether any worker is alive to advance the run."""
    stalled: bool
    """Recorded as running, but its worker has died or stopped answering."""
    blockers: list[BlockerView]
    last_checkpoint: CheckpointView | None
    steps: list[CheckpointView]
    """The latest of the run's own calls, oldest first; those inside items are not listed."""
    ledger: ItemCounts
    batches: list[BatchView]
    skipped_items: list[ItemView]
    failed_items: list[ItemView]
    effects: list[EffectCounts]
    effects_in_doubt: list[EffectView]
    already_made: list[AdoptionView]
    handled: list[HandledView]
    gaps: list[GapView]
    """The calls of the code that a person has left unmade, apart from skipped items."""
    approvals: list[ApprovalView]
    assumptions: list[AssumptionView]
    stale: list[CheckpointView]
    artifacts: list[ArtifactView]
    budgets: list[BudgetView]
    last_resume: ResumeReport | None
    advice: str | None
    """The next action in words. It names the recommended one, if there is one."""
    actions: list[ActionView]
    roll_back: RollBack
    people: People
    totals: Totals
