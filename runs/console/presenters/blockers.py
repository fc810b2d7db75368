"""What holds a run up, grouped by cause, with who can end it and how."""

from dataclasses import dataclass, field

from django.db.models import Case, Count, Min, Q, When

from approvals import policy
from approvals.models import Approval
from ledger.models import Blocker, Effect
from runs import descriptions
from runs.console.presenters.adoptions import OtherWrite, holder_of
from runs.console.presenters.assumptions import compact
from runs.console.presenters.badges import tone
from runs.console.presenters.lists import NOTHING, First, Names
from runs.console.redirects import action_url
from runs.console.visitor import Visitor
from runs.handoff.serializers import change_count
from runs.models import Run
from runs.models.causes import FAILURES, GAPS, Cause
from runs.recovery.actions import ACTIONS
from runs.recovery.options import Option

GROUPS, ROWS_EACH, SAMPLE, CHANGES = 8, 3, 40, 12
_ORDER = ("blocked", "failed", "awaiting_approval", "retrying", "waiting")


@dataclass
class Row:
    blocker: Blocker
    approval: Approval | None
    ended_by: str
    remedies: list[tuple[Option, str]]
    holder: OtherWrite | None
    write: str
    """The description of the write that it is about, if any."""

    @property
    def paragraphs(self) -> list[str]:
        """The message, with what the receiver said set apart from what it means."""
        return self.blocker.detail.get("paragraphs") or [self.blocker.message]

    @property
    def changes(self) -> list[dict[str, str]]:
        return compact(self.blocker.detail.get("changes", [])[:CHANGES])

    @property
    def has_more_changes(self) -> bool:
        return change_count(self.blocker) > CHANGES


@dataclass
class Group:
    cause: str
    state: str
    count: int
    rows: list[Row] = field(default_factory=list)

    @property
    def label(self) -> str:
        return Cause(self.cause).label

    @property
    def tone(self) -> str:
        return "bad" if self.cause in FAILURES else tone(self.state)

    @property
    def others(self) -> int:
        return self.count - len(self.rows)


def groups(run: Run, options: dict[str, Option], reviewers: Names, visitor: Visitor) -> First:
    mine = Blocker.objects.of(run).in_state(*_ORDER)
    counted = mine.values_list("cause", "state").annotate(Count("pk"), Min("pk"))
    leading = sorted(counted, key=lambda row: (row[0] != run.cause, _ORDER.index(row[1]), row[3]))
    if not leading:
        return NOTHING
    found = {(cause, state): Group(cause, state, n) for cause, state, n, _ in leading[:GROUPS]}
    leads = Q(pk__in=[row[3] for row in leading[:GROUPS]])
    stuck = Q(state__in=Blocker.STUCK)
    rows = list(
        mine.order_by(Case(When(leads, then=0), When(stuck, then=1), default=2), "pk")[:SAMPLE]
    )
    requests = (
        Approval.objects.of(run)
        .pending()
        .filter(Q(pk__in=[row.request for row in rows]) | Q(path__in=[row.path for row in rows]))
        .select_related("requested_by")
        .defer("terms", "details")
    )
    asked = {key: each for each in requests for key in (each.pk, each.path) if key}
    stopped_at = Effect.objects.of(run).current().at_paths([row.path for row in rows])
    writes = {e.path: e for e in stopped_at.only("path", "label", "description", "arguments")}
    for row in rows:
        group = found.get((row.cause, row.state))
        if group and len(group.rows) < ROWS_EACH:
            approval = asked.get(row.request or row.path)
            remedies = [] if approval else _remedies(run, row, options)
            ended_by = _ended_by(row, approval, reviewers)
            write = descriptions.of_write(writes[row.path]) if row.path in writes else ""
            write = (approval.description if approval else "") or write
            holder = holder_of(row, visitor)
            group.rows.append(Row(row, approval, ended_by, remedies, holder, write))
    return First(list(found.values()), len(leading) > GROUPS)


def remedies_of(found: list[Group]) -> list[str]:
    """The names of the actions beside the stops, those of the leading one first."""
    return [option.name for group in found for row in group.rows[:1] for option, _ in row.remedies]


def not_yet_said(rejections: First, found: list[Group]) -> First:
    """The rejections whose reason no blocker on the page gives already."""
    said = [f"{row.blocker.message} {row.blocker.note}" for group in found for row in group.rows]
    rows = [r for r in rejections.rows if not any(policy.fate(r) in text for text in said)]
    return First(rows, rejections.has_more)


def _ended_by(row: Blocker, approval: Approval | None, reviewers: Names) -> str:
    if approval and (deciders := reviewers.without(approval.requested_by)):
        return f"A reviewer: {deciders}."
    if approval:
        return "Nobody yet: an admin must give another person the reviewer role."
    usual = "An operator." if row.state in Blocker.STUCK else "It goes on by itself."
    return Cause(row.cause).info.ended_by or usual


def _remedies(run: Run, row: Blocker, options: dict[str, Option]) -> list[tuple[Option, str]]:
    names = Cause(row.cause).info.remedies or (
        ("retry", "skip") if row.state in Blocker.STUCK else ()
    )
    if not (row.scope or row.detail.get("has_default") or row.cause in GAPS):
        names = tuple(name for name in names if name != "skip")
    if not any("twin" in call for call in row.detail.get("calls", ())):
        names = tuple(name for name in names if name != "adopt")
    if row.detail.get("doubts"):
        names = ("verify", "confirm_effect", *names)
    if row.detail.get("is_child"):
        names = tuple(name for name in names if name != "replay")
    return [
        (options[name], action_url(run, name, *_target(row, name)))
        for name in names
        if options[name].available
    ]


def _target(row: Blocker, name: str) -> tuple[str, str]:
    about_another_call = row.detail.get("doubts") and name in ("verify", "confirm_effect")
    if ACTIONS[name].whole_run or about_another_call or not row.item_key:
        return "", ""
    return row.step, row.item_key
