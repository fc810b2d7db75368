"""A reviewer's one decision on many requests. Each approval stays bound to its own action."""

from typing import Any
from uuid import UUID

from django.db.models import Count, Min, QuerySet

from approvals import policy, roles, second_factor
from approvals.models import Approval, ApprovalQuerySet, Role
from ledger.common import clock
from ledger.common.text import clean
from ledger.errors import Invalid, NotAllowed, Refused
from runs.bulk import confirmation, execution
from runs.bulk.receipt import title_of
from runs.models import Bulk, BulkEntry, Run
from runs.models.states import State as RunState
from runs.recovery import decisions
from runs.recovery.service import MAX_REASON

State = BulkEntry.State


def asked(user: Any, role: str = Role.REVIEWER) -> QuerySet[BulkEntry]:
    """The open requests in the workflows for which the user holds a role."""
    entries = BulkEntry.objects.filter(
        state=State.ASKED, ended_at=None, approval__state=Approval.State.PENDING
    )
    return roles.limit(entries, user, role)


def open_requests(user: Any) -> list[dict[str, Any]]:
    """One row for each bulk that awaits approval, oldest first."""
    rows = asked(user, Role.VIEWER).values("bulk")
    found = list(rows.annotate(count=Count("pk"), expires_at=Min("approval__expires_at")))
    bulks = Bulk.objects.select_related("requested_by").in_bulk([row["bulk"] for row in found])
    whole = [{**row, "bulk": (b := bulks[row["bulk"]]), "title": title_of(b)} for row in found]
    return sorted(whole, key=lambda row: row["bulk"].confirmed_at)


def decide(bulk_id: UUID | str, user: Any, *, approve: bool, note: str = "") -> int:
    """Record the decision for each request that this reviewer may decide. Workers apply it."""
    if len(note) > MAX_REASON:
        raise Invalid(f"A reason has at most {MAX_REASON:,} characters.")
    with confirmation.locked(bulk_id) as bulk:
        if not roles.has_role(user, Role.REVIEWER):
            raise NotAllowed(f"{user} may not decide this request: that takes the reviewer role.")
        if bulk.requested_by_id == user.pk:
            raise NotAllowed(f"{user} asked for this, so a different person must decide it.")
        second_factor.check(user)
        if not (approve or note.strip()):
            raise Invalid("Give the reason for the rejection.")
        if bulk.entries.filter(state=State.QUEUED, tier=3).exists():
            raise Refused("The list of actions is not complete yet. Decide once it is.")
        decided = (
            asked(user)
            .filter(bulk=bulk)
            .update(
                state=State.APPROVING if approve else State.REJECTING,
                decided_by=user,
                decision_note=clean(note.strip(), MAX_REASON),
            )
        )
        if not decided:
            raise Refused("Nothing here awaits your decision any more.")
    return decided


def apply(entry: BulkEntry) -> None:
    """The caller holds the entry's lock. The decision is checked as a single one would be."""
    decision = decisions.approve if entry.state == State.APPROVING else decisions.reject
    try:
        with second_factor.shown_by(entry.decided_by):  # `decide` has checked it.
            decision(entry.approval_id or "", entry.decided_by, entry.decision_note)
    except Refused as refusal:
        if _approval_of(entry).pending().exists():
            _put_back(entry, refusal)
            return
    settle(entry)


def _put_back(entry: BulkEntry, refusal: Refused) -> None:
    busy = (RunState.RUNNING, RunState.QUEUED)
    if not isinstance(refusal, NotAllowed) and Run.objects.get(pk=entry.run_id).state in busy:
        entry.not_before = clock.after(execution.AGAIN_SECONDS)
    else:
        entry.state, entry.decided_by, entry.outcome = State.ASKED, None, clean(refusal)
    entry.save()


def _approval_of(entry: BulkEntry) -> ApprovalQuerySet:
    return Approval.objects.with_ids([entry.approval_id])


def settle(entry: BulkEntry) -> None:
    """End an entry whose approval was decided, here or by itself, or has lapsed."""
    approval = _approval_of(entry).first()
    if approval is None:
        execution.end(entry, State.REFUSED, "Its request is gone.")
        return
    given = approval.state in (Approval.State.APPROVED, Approval.State.USED)
    execution.end(entry, State.DONE if given else State.REFUSED, policy.fate(approval))
