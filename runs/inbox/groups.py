"""The runs that need a person, grouped by cause, in a fixed number of queries."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import (
    BooleanField,
    Count,
    Exists,
    ExpressionWrapper,
    F,
    Min,
    OuterRef,
    Q,
    QuerySet,
    Window,
)
from django.db.models.functions import RowNumber

from ledger.common.text import counted
from runs.bulk import offers
from runs.models import Run
from runs.models.causes import REVIEWER_DECIDES, UNKNOWN, Cause, Wording
from runs.models.states import State
from runs.recovery import glance
from runs.recovery.actions import ACTIONS
from runs.recovery.planner import plan
from runs.search import stops
from runs.search.filters import RunFilter
from runs.search.query import Search
from runs.serialization.plain import digest

MAX_GROUPS = 40
OLDEST = 3
_FRONT = 300
_FOR_REVIEWER = ExpressionWrapper(Q(state=State.AWAITING_APPROVAL), BooleanField())
_ASKED = Wording("waits|wait for a reviewer to approve a recovery action", REVIEWER_DECIDES)


_NO_LOOKUP = Wording(
    "does|do not know whether {} happened",
    "No reply was recorded, and this write has no lookup. Check at the receiver yourself: "
    "confirm it if it is there, and ask to repeat it if not.",
    ("repeat_effect",),
    on_its_page="confirm_effect",
)


def wording(cause: str, *, for_reviewer: bool = False, has_lookup: bool = True) -> Wording:
    if for_reviewer and cause not in (Cause.APPROVAL, Cause.REVIEW):
        return _ASKED
    if cause in UNKNOWN and not has_lookup:
        return _NO_LOOKUP
    info = Cause(cause).info
    return info.inbox or Wording("needs|need a person", f"{info.label}.", ("recommended",))


def headline(said: Wording, count: int, subject: str) -> tuple[str, str, str]:
    """The words before the subject, the subject, and the words after it."""
    words = [word.split("|")[0 if count == 1 else -1] for word in said.predicate.split()]
    before, slot, after = " ".join([counted(count, "run"), *words]).partition("{}")
    if not slot:
        return before, "", ""
    return (before, subject, after) if subject else (f"{before}a call{after}", "", "")


@dataclass
class Group:
    cause: str
    subject: str
    for_reviewer: bool
    since: datetime
    filter: RunFilter
    """Matches the runs of this group, and no others."""
    count: int = 0
    has_lookup: bool = False
    """Whether its writes in doubt can be looked up."""
    workflows: list[str] = field(default_factory=list)
    mine: int = 0
    """How many of its runs the reader owns."""
    oldest: list[Run] = field(default_factory=list)
    said: dict[UUID, str] = field(default_factory=dict)
    """What stopped each of the oldest, as far as this group is about it."""
    behind: list[int] = field(default_factory=list)
    """The ledgers of those of its runs that show another cause, the longest wait first."""
    legal: set[str] = field(default_factory=set)
    in_bulk: set[str] = field(default_factory=set)

    def add(self, workflow: str, count: int, mine: int) -> None:
        self.count += count
        self.mine += mine
        self.workflows += [workflow] * (workflow not in self.workflows)

    @property
    def key(self) -> tuple[str, str, bool]:
        return self.cause, self.subject, self.for_reviewer

    @property
    def rows(self) -> list[tuple[Run, str]]:
        return [(run, self.said[run.pk]) for run in self.oldest]

    @property
    def actions(self) -> tuple[str, ...]:
        """Those of its wording that can be taken."""
        return tuple(name for name in self.wording.actions if name in self.in_bulk)

    @property
    def id(self) -> str:
        return f"group-{digest([self.cause, self.subject, self.for_reviewer])[:12]}"

    @property
    def wording(self) -> Wording:
        return wording(self.cause, for_reviewer=self.for_reviewer, has_lookup=self.has_lookup)

    @property
    def advice(self) -> str:
        said = self.wording
        return said.without_skip if said.without_skip and "skip" not in self.legal else said.advice

    @property
    def headline(self) -> tuple[str, str, str]:
        return headline(self.wording, self.count, self.subject)

    def __str__(self) -> str:
        return "".join(self.headline)


@dataclass(frozen=True)
class Inbox:
    groups: list[Group]
    """Those that have waited longest, the oldest first."""
    runs: int
    causes: int


def inbox(user: Any, wanted: RunFilter | None = None) -> Inbox:
    """A run is in the group of its own cause, and in one for each other that stops its items."""
    wanted = replace(wanted or RunFilter(), needs="person")
    runs = Search(user, wanted).runs.annotate(for_reviewer=_FOR_REVIEWER)
    groups: dict[tuple[str, str, bool], Group] = {}

    def group_of(cause: str, subject: str, for_reviewer: bool, since: datetime) -> Group:
        if (key := (cause, subject, for_reviewer)) not in groups:
            needs = "reviewer" if for_reviewer else "operator"
            own = replace(wanted, cause=cause, subject=subject, needs=needs)
            groups[key] = Group(*key, since, own)
        groups[key].since = min(groups[key].since, since)
        return groups[key]

    total, rows = 0, runs.values_list("cause", "subject", "for_reviewer", "workflow")
    mine = Count("owner", filter=Q(owner=user))
    tallied = rows.annotate(total=Count("*"), mine=mine, since=Min("needs_person_since"))
    for cause, subject, for_reviewer, workflow, count, owned, since in tallied:
        group_of(cause, subject, for_reviewer, since).add(workflow, count, owned)
        total += count
    for cause, subject, since, ledger, workflow, owner in _behind(runs):
        group = group_of(cause, subject, False, since)
        group.add(workflow, 1, int(owner == user.pk))
        group.behind.append(ledger)
    shown = sorted(groups.values(), key=lambda group: (group.since, group.cause))[:MAX_GROUPS]
    _add_oldest(shown, runs)
    _add_offers([group for group in shown if not group.for_reviewer])
    return Inbox(shown, total, len(groups))


def _behind(runs: QuerySet[Any]) -> list[tuple[str, str, datetime, int, str, Any]]:
    """The causes that stop items of these runs, beside the one that each run shows."""
    its = runs.filter(ledger=OuterRef("ledger")).exclude(state=State.PAUSED)
    shown = its.filter(cause=OuterRef("cause"), subject=OuterRef("subject"))
    others = stops.of_items().filter(Exists(its), ~Exists(shown.filter(for_reviewer=False)))
    kinds = others.values_list("cause", "subject", "ledger").annotate(first=Min("since"))
    if not (rows := list(kinds.order_by("first"))):
        return []
    theirs = Run.objects.filter(ledger__in=others.values("ledger"))
    about = {row[0]: row for row in theirs.values_list("ledger", "workflow", "owner")}
    return [
        (cause, subject, since, *about[id_]) for cause, subject, id_, since in rows if id_ in about
    ]


def _longest_waiting(groups: list[Group], runs: QuerySet[Any]) -> set[int]:
    """The ledgers of the first runs that show each group's cause.

    Those of a large group are at the front of the line, so only the other groups' runs are ranked.
    """
    line = runs.order_by("needs_person_since")
    front: defaultdict[tuple[str, str, bool], list[int]] = defaultdict(list)
    rows = line.values_list("cause", "subject", "for_reviewer", "ledger")[:_FRONT]
    for cause, subject, for_reviewer, ledger in rows:
        front[cause, subject, for_reviewer].append(ledger)
    found = {ledger for group in groups for ledger in front[group.key][:OLDEST]}
    short = [g for g in groups if len(front[g.key]) < min(OLDEST, g.count - len(g.behind))]
    if not short:
        return found
    place = Window(
        RowNumber(),
        partition_by=[F("cause"), F("subject"), _FOR_REVIEWER],
        order_by="needs_person_since",
    )
    theirs = runs.filter(
        needs_person_since__gte=min(group.since for group in short),
        cause__in={group.cause for group in short},
        subject__in={group.subject for group in short},
    )
    leading = theirs.annotate(place=place).filter(place__lte=OLDEST)
    return found.union(leading.values_list("ledger", flat=True))


def _add_oldest(groups: list[Group], runs: QuerySet[Run]) -> None:
    first = _longest_waiting(groups, runs)
    behind = {ledger for group in groups for ledger in group.behind[:OLDEST]}
    rows = Run.objects.filter(ledger__in=first | behind).defer("input", "result")
    for run in rows.prefetch_related("owner").order_by("needs_person_since"):
        own = run.cause, run.subject, run.state == State.AWAITING_APPROVAL
        for group in groups:
            leads = own == group.key
            if len(group.oldest) < OLDEST and (leads or run.ledger_id in group.behind[:OLDEST]):
                group.oldest.append(run)
                group.said[run.pk] = run.summary


def _add_offers(groups: list[Group]) -> None:
    """An action is offered if the planner allows it for one of a group's oldest runs."""
    pairs = [(group, run) for group in groups for run in group.oldest]
    glances = glance.at([(run, group.cause, group.subject) for group, run in pairs])
    for (group, run), (facts, blocker) in zip(pairs, glances, strict=True):
        group.has_lookup |= any(write.can_verify for write in facts.writes)
        if blocker and run.ledger_id in group.behind[:OLDEST]:
            group.said[run.pk] = f"{blocker.item_key}: {blocker.message}"
        elif not blocker and facts.writes:  # The run's summary says only how it ended or waits.
            write = facts.writes[0]
            group.said[run.pk] = f"“{write.description or write.name}” may have happened."
        for option in plan(ACTIONS, facts).values():
            if option.available:
                group.legal.add(option.name)
            if option.available and not offers.needs_a_value(option):
                group.in_bulk.update([option.name, *[offers.RECOMMENDED] * option.recommended])


def by_owner(user: Any, everyones: QuerySet[Run]) -> dict[str, int]:
    """How many runs need a person: of all, of the user's own, and of nobody's."""
    runs = everyones.filter(needs_person_since__isnull=False)
    # These columns are in the inbox's index, so no run's row is read.
    found = runs.aggregate(
        all=Count("*"), mine=Count("owner", filter=Q(owner=user)), owned=Count("owner")
    )
    return {"all": found["all"], "mine": found["mine"], "nobody": found["all"] - found["owned"]}


def going_on(user: Any, everyones: QuerySet[Run]) -> QuerySet[Run]:
    """The user's own open runs that need nobody now, such as one handed over while it waits."""
    return everyones.filter(owner=user, ended_at=None, needs_person_since=None)
