"""Who may decide a request, and how long a decision holds."""

from typing import Any

from django.db.models import QuerySet

from approvals import roles, second_factor
from approvals.models import Approval, Role
from ledger.common import clock
from ledger.errors import NotAllowed, Refused


def deciders(approval: Approval) -> QuerySet[Any]:
    return roles.holders(Role.REVIEWER, approval.workflow).exclude(pk=approval.requested_by_id)


def check_decider(approval: Approval, user: Any) -> None:
    roles.require(user, Role.REVIEWER, approval.workflow, "decide this request")
    if approval.requested_by_id == user.pk:
        did = "asked for this" if approval.kind == Approval.Kind.ACTION else "started this run"
        raise NotAllowed(f"{user} {did}, so a different person must decide it.")
    if approval.state != Approval.State.PENDING:
        raise Refused(f"This request is no longer open. {fate(approval)}")
    if approval.expires_at <= clock.now():
        raise Refused("This request has expired. An operator can ask again.")
    second_factor.check(user)


def why_void(approval: Approval) -> str:
    """Why a given approval no longer covers an attempt; empty if it still does."""
    if approval.expires_at <= clock.now():
        return "It has expired."
    if not roles.has_role(approval.decided_by, Role.REVIEWER, approval.workflow):
        return f"{approval.decided_by}, who gave it, is no longer a reviewer."
    return ""


def fate(approval: Approval) -> str:
    """What became of a request, in a sentence."""
    said = f": {approval.decision_note}" if approval.decision_note else "."
    match approval.state:
        case Approval.State.PENDING:
            return "It waits for a reviewer."
        case Approval.State.EXPIRED:
            return "It expired before it was used."
        case Approval.State.VOID:
            return f"It is void. {approval.void_reason}"
        case Approval.State.REJECTED:
            return f"{approval.decided_by} rejected it{said}"
        case Approval.State.SENT_BACK:
            return f"{approval.decided_by} sent it back{said}"
    return f"{approval.decided_by} approved it{said}"
