"""The rows that an action changes, and their names for its preview and its receipt.

An action gives them as querysets, which its `apply` then acts on. So no sentence about what it
changes is worded apart from the code that changes it.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet

from approvals.models import Approval
from ledger.common.chunks import chunks
from ledger.common.text import counted, listing
from ledger.models import Artifact, Blocker, Effect
from ledger.models.blocker import BlockerQuerySet
from runs import descriptions
from runs.models import Run
from runs.recovery.options import SHOWN_LINES, Change, Option
from runs.serialization.plain import digest


@dataclass(frozen=True)
class Kind:
    name: str
    """It is stored and given to programs, so it never changes."""
    noun: str
    sentence: str
    column: str
    """Where a preview says it: under "redone" or "lost", or in its exact "scope"."""


RELEASED = Kind("released", "stop", "Goes on from {}.", "redone")
REDONE = Kind("redone", "step", "Redoes {}.", "redone")
LOOKED_UP = Kind("looked_up", "write", "Looks up {}.", "redone")
SENT = Kind("sent", "write", "Sends {} again.", "redone")
REMADE = Kind("remade", "write", "Makes {} anew, as it was undone.", "redone")
CONFIRMED = Kind("confirmed", "write", "Counts as made", "scope")
DENIED = Kind("denied", "write", "Counts as not made", "scope")
UNDONE = Kind("undone", "write", "Undo", "scope")
MAY_UNDO = Kind("may_undo", "write", "Its clean-up may undo", "scope")
STAYS = Kind("stays", "write", "Stays in place", "scope")
RELIED_ON = Kind(
    "relied_on", "write", "May stop to ask before it undoes {}, which another run shares.", "lost"
)
SKIPPED = Kind("skipped", "item", "Skips {}.", "lost")
LEFT_IN_DOUBT = Kind("left_in_doubt", "write", "Leaves {} in doubt.", "lost")
CLOSED = Kind("closed", "child run", "Ends {}.", "lost")
CANCELLED = Kind("cancelled", "child run", "Cancels {}.", "lost")
VOIDED = Kind("voided", "approval", "Voids {}.", "lost")
MAY_VOID = Kind("may_void", "approval", "Voids {} if what it is about changes.", "lost")
OUTDATED = Kind("outdated", "artifact", "Marks {} as no longer true.", "lost")
MAY_OUTDATE = Kind(
    "may_outdate", "artifact", "Marks {} as no longer true if its clean-up undoes a write.", "lost"
)
KINDS = {
    kind.name: kind
    for kind in (
        *(RELEASED, REDONE, LOOKED_UP, SENT, REMADE, CONFIRMED, DENIED, UNDONE, MAY_UNDO, STAYS),
        *(RELIED_ON, SKIPPED, LEFT_IN_DOUBT, CLOSED, CANCELLED, VOIDED, MAY_VOID),
        *(OUTDATED, MAY_OUTDATE),
    )
}


class Reach:
    """The rows of each kind. A kind can have several querysets, which must not overlap."""

    def __init__(self) -> None:
        self.rows: defaultdict[Kind, list[QuerySet[Any]]] = defaultdict(list)
        self.rivals: list[QuerySet[Approval]] = []
        """The requests that releasing a stop voids, as they would have ended it in another way."""
        self.gaps: list[str] = []
        """The paths of calls that stay unmade. An empty one is the run as a whole."""

    def add(self, kind: Kind, *rows: QuerySet[Any]) -> "Reach":
        self.rows[kind] += rows
        return self

    def leaving_gaps(self, *paths: str) -> "Reach":
        self.gaps += paths
        return self

    def releasing(self, blockers: BlockerQuerySet, *, voiding: bool = True) -> "Reach":
        if voiding:
            self.rivals.append(Approval.objects.pending().with_ids(blockers.values("request")))
        return self.add(RELEASED, blockers)


def name_changes(run: Run, option: Option, reach: Reach, kinds: Collection[Kind] = ()) -> None:
    """Put what the action changes into its option, as data and in words."""
    words = _Words(run)
    for kind in kinds or KINDS.values():
        if change := _change(kind, reach.rows[kind], words.of):
            option.changes.append(change)
            # Its summary says which stop an action is about, if it is about particular ones.
            said = option.stopped or option.stops or option.write or reach.rows[LOOKED_UP]
            if kind.column == "scope":
                option.things += [(kind.sentence, thing) for thing in _things(change)]
            elif not (kind is RELEASED and said):
                getattr(option, kind.column).extend(map(kind.sentence.format, _things(change)))


def said_in_full(change: Change) -> list[str]:
    """For a list of many actions, where each has one cell."""
    kind = KINDS[change["kind"]]
    things = listing(change["names"], change["count"])
    return [] if kind.column == "scope" else [kind.sentence.format(things)]


def writes_digest(option: Option) -> str:
    """Of the writes that an option would undo. The newest are named, so any new one changes it."""
    return digest([each["ids"] for each in option.changes if each["kind"] == UNDONE.name])


def _things(change: Change) -> list[str]:
    more = change["count"] - len(change["names"])
    noun = KINDS[change["kind"]].noun
    return change["names"] + [counted(more, f"more {noun}")] * bool(more)


def _change(
    kind: Kind, querysets: Iterable[QuerySet[Any]], name: Callable[[Any], str]
) -> Change | None:
    count, first = 0, dict[Any, Any]()
    for rows in querysets:
        some = list((rows if rows.ordered else rows.order_by("pk"))[: SHOWN_LINES + 1])
        count += rows.count() if len(some) > SHOWN_LINES else sum(r.pk not in first for r in some)
        first |= {row.pk: row for row in some}
    shown = list(first.values())[:SHOWN_LINES]
    if not shown:
        return None
    ids = list(map(_id, shown))
    return Change(kind=kind.name, count=count, names=list(map(name, shown)), ids=ids)


def _id(row: Any) -> str:
    if isinstance(row, Approval | Artifact | Run):
        return str(row.pk)
    return str(row.key if isinstance(row, Effect) else row.path)


class _Words:
    def __init__(self, run: Run) -> None:
        self._runs = {run.ledger_id: run}
        self._own = run

    def of(self, row: Any) -> str:
        if isinstance(row, Run):
            return f"the child run {row}"
        if (run := self._run(row.ledger_id)) is self._own:
            return self._name(row, described=True)
        # Whoever reads this may have no role for the other workflow, and so for its values.
        if isinstance(row, Artifact) and run.workflow != self._own.workflow:
            return f"a deliverable of the run {run}"
        return f"{self._name(row, described=run.workflow == self._own.workflow)} in the run {run}"

    def _run(self, ledger_id: int) -> Run:
        if ledger_id not in self._runs:
            self._runs[ledger_id] = Run.objects.only("workflow").get(ledger=ledger_id)
        return self._runs[ledger_id]

    def _name(self, row: Any, *, described: bool) -> str:
        if isinstance(row, Effect):
            return f"“{descriptions.of_write(row) if described else row}”"
        if isinstance(row, Approval):
            what = "request" if row.state == Approval.State.PENDING else "approval of"
            return f"the {what} “{row.heading if described else row.title}”"
        if isinstance(row, Blocker):
            step = row.step or "its last checkpoint"
            return f"{step} ({row.item_key})" if row.item_key else step
        return str(row)


def in_chunks(rows: Callable[[Any], QuerySet[Any]], values: list[Any]) -> list[QuerySet[Any]]:
    """A queryset for each part of a list that is too long for one query."""
    return [rows(some) for some in chunks(values)]
