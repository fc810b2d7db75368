"""What came before a request: earlier answers to it, and what has changed since."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from django.db.models import Exists, OuterRef, Q

from approvals import policy
from approvals.models import Approval, ApprovalQuerySet
from ledger.models import Artifact
from runs.console.presenters import terms
from runs.console.presenters.assumptions import compact
from runs.console.presenters.lists import First, first
from runs.models import Run
from runs.serialization.differences import differences

EARLIER, CHANGES, REJECTIONS, RESTARTS = 5, 20, 3, 20


@dataclass(frozen=True)
class History:
    earlier: First
    """Requests for the same thing, each with its fate, the newest first."""
    rejected: Approval | None
    """The last one that was decided, if the answer was no."""
    compared_with: Approval | None
    changes: list[dict[str, str]]
    has_more_changes: bool


def history(approval: Approval, run: Run) -> History | None:
    rows = _same_thing(approval, _ledgers(run)).filter(requested_at__lt=approval.requested_at)
    rows = rows.select_related("decided_by").order_by("-requested_at")
    some = first(rows, EARLIER)
    if not some.rows:
        return None
    decided = rows.exclude(decided_at=None).first()
    before = decided or some.rows[0]
    changes = list(differences(dict(_flat(before)), dict(_flat(approval))))
    return History(
        First([(row, policy.fate(row)) for row in some.rows], some.has_more),
        decided if decided and decided.state == Approval.State.REJECTED else None,
        before,
        compact(changes[:CHANGES]),
        len(changes) > CHANGES,
    )


def _ledgers(run: Run) -> list[int]:
    """A restart asks again, and must not hide what the reviewers of the old run said."""
    found = [run.ledger_id]
    while run.restart_of and len(found) < RESTARTS:
        run = run.restart_of
        found.append(run.ledger_id)
    return found


def _same_thing(approval: Approval, ledgers: list[int]) -> ApprovalQuerySet:
    rows = Approval.objects.of_any(ledgers).of_kind(approval.kind).in_scope(approval.scope)
    if approval.kind != Approval.Kind.REVIEW:
        return rows.at_path(approval.path).filter(action=approval.action)
    # Each round of a review is a call of its own: "Check", "Check #2".
    name, mark, number = approval.title.rpartition(" #")
    name = name if mark and number.isdecimal() else approval.title
    return rows.filter(Q(title=name) | Q(title__startswith=f"{name} #"))


def _flat(approval: Approval) -> Iterator[tuple[str, object]]:
    for term in terms.listed(approval.terms, approval.basis):
        yield term.label, dict(term.fields) if term.fields else term.value


def rejected_before(approvals: Iterable[Approval]) -> set[object]:
    """The ids of those that ask again for something that a reviewer has turned down."""
    earlier = Approval.objects.in_state(Approval.State.REJECTED).filter(_asks_the_same())
    rows = Approval.objects.with_ids([each.pk for each in approvals])
    return set(rows.filter(Exists(earlier)).values_list("pk", flat=True))


def _asks_the_same() -> Q:
    return Q(ledger=OuterRef("ledger"), path=OuterRef("path"), action=OuterRef("action"))


def rejections(run: Run) -> First:
    """Each "no" with its reason, until a later request for the same thing is decided."""
    later = Approval.objects.filter(_asks_the_same(), decided_at__gt=OuterRef("decided_at"))
    rows = Approval.objects.of(run).in_state(Approval.State.REJECTED).filter(~Exists(later))
    rows = rows.select_related("decided_by").defer("terms", "details", "basis")
    return first(rows.order_by("-decided_at"), REJECTIONS)


def draft_of(approval: Approval) -> Artifact | None:
    named = approval.details.get("artifact")
    if approval.kind != Approval.Kind.REVIEW or not named:
        return None
    rows = Artifact.objects.of(approval).filter(**named)
    return rows.in_scope(approval.scope).first() or rows.first()


def last_decided(draft: Artifact) -> Approval | None:
    """The review of the latest earlier version that a person decided on.

    The versions in between may have been seen by nobody.
    """
    rows = Approval.objects.of(draft).of_kind(Approval.Kind.REVIEW).exclude(decided_at=None)
    rows = rows.in_scope(draft.scope) if draft.scope else rows
    for row in rows.defer("terms").select_related("decided_by").order_by("-decided_at").iterator():
        named = row.details.get("artifact", {})
        if named.get("name") == draft.name and named["version"] < draft.version:
            return row
    return None
