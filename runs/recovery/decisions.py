"""A reviewer's decision, and what it does to the run."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from approvals import lifecycle, policy, roles, second_factor
from approvals.models import Approval, Role
from ledger import audit
from ledger.common import clock
from ledger.common.text import clean
from ledger.errors import Invalid, Refused
from ledger.models import Blocker
from ledger.models.blocker import BlockerQuerySet
from runs.engine.calls import approval_gate
from runs.lifecycle import status
from runs.lifecycle.finders import find_approval
from runs.lifecycle.locking import locked
from runs.models import Run
from runs.models.causes import Cause
from runs.models.states import State
from runs.recovery import service
from runs.recovery.service import apply

Decision = Approval.State


@contextmanager
def _locked(approval_id: UUID | str, note: str) -> Iterator[tuple[Run, Approval]]:
    if len(note) > service.MAX_REASON:
        raise Invalid(f"A reason has at most {service.MAX_REASON:,} characters.")
    approval = find_approval(approval_id)
    with locked(Run.objects.values_list("pk", flat=True).get(ledger=approval.ledger_id)) as run:
        approval.refresh_from_db()
        yield run, approval


def approve(approval_id: UUID | str, user: Any, note: str = "") -> Approval:
    with _locked(approval_id, note) as (run, approval):
        policy.check_decider(approval, user)
        if approval.kind == Approval.Kind.ACTION:
            _approve_action(run, approval, user, note)
        else:
            lifecycle.decide(run.ledger, approval, user, Decision.APPROVED, note)
            _go_on(run, approval, user, f"{approval.title} was approved.")
    if approval.state == Decision.VOID:  # raised here, so that the voiding commits
        raise Refused(f"Nothing was done: this request is void. {approval.void_reason}")
    return approval


def _approve_action(run: Run, approval: Approval, user: Any, note: str) -> None:
    try:
        asked = service.request_of(approval)
        context = service.prepare(run, asked, approval.requested_by, approved=approval)
        why = "" if service.is_as_asked(context, approval) else "Its scope has changed."
    except Refused as refusal:
        if run.state == State.RUNNING:
            raise Refused("A worker is advancing the run. Decide once it has stopped.") from None
        why = str(refusal)
    if why:
        lifecycle.void(run.ledger, approval, why, user)
        status.recompute(run, user)
        return
    lifecycle.decide(run.ledger, approval, user, Decision.APPROVED, note)
    if approval.action != "repeat_effect":
        lifecycle.use(run.ledger, approval, user)
    apply(context)


def reject(approval_id: UUID | str, user: Any, reason: str, *, stop: bool = False) -> Approval:
    """With `stop`, the run stops even if an agent or the workflow would go on without the call."""
    with _locked(approval_id, reason) as (run, approval):
        policy.check_decider(approval, user)
        if not reason.strip():
            raise Invalid("Give the reason for the rejection.")
        if stop and approval.kind != Approval.Kind.ACTION:
            approval.details = approval.details | {"stops": True}
            approval.save(update_fields=["details"])
        lifecycle.decide(run.ledger, approval, user, Decision.REJECTED, reason)
        _block(run, approval, user)
    return approval


def reject_and_stop(approval_id: UUID | str, user: Any, reason: str) -> Approval:
    return reject(approval_id, user, reason, stop=True)


def send_back(approval_id: UUID | str, user: Any, direction: str) -> Approval:
    """Answer a review with a new direction, which the workflow gets as the verdict's feedback."""
    with _locked(approval_id, direction) as (run, approval):
        policy.check_decider(approval, user)
        if approval.kind != Approval.Kind.REVIEW:
            raise Invalid("Only a review can be sent back. Approve or reject this request.")
        if not direction.strip():
            raise Invalid("Say what should change.")
        lifecycle.decide(run.ledger, approval, user, Decision.SENT_BACK, direction)
        _go_on(run, approval, user, f"{approval.title} was sent back.")
    return approval


def revoke(approval_id: UUID | str, user: Any, reason: str) -> Approval:
    """A reviewer takes back an approval, or whoever asked for an action withdraws the request."""
    with _locked(approval_id, reason) as (run, approval):
        asked = approval.kind == Approval.Kind.ACTION and approval.requested_by_id == user.pk
        roles.require(user, Role.OPERATOR if asked else Role.REVIEWER, run.workflow, "revoke this")
        if not asked:
            second_factor.check(user)
        spent = approval.state == Decision.USED and run.ended_at
        if spent or not Approval.objects.in_force(run.ledger_id).filter(pk=approval.pk).exists():
            raise Refused(f"There is nothing to revoke. {policy.fate(approval)}")
        lifecycle.void(run.ledger, approval, f"{user} revoked it. {reason}".strip(), user)
        status.wake(run, user, f"The approval for {approval.title} was revoked.")
    return approval


def expire(run: Run, approval: Approval) -> None:
    """Under the lock."""
    if approval.expires_at <= clock.now():
        lifecycle.expire(run.ledger, approval)
        _block(run, approval, audit.ENGINE)


def _go_on(run: Run, approval: Approval, user: Any, why: str) -> None:
    """The call no longer waits for anyone, however long a worker takes to get back to it."""
    _waiting_for(approval).release()
    status.wake(run, user, why)


def _waiting_for(approval: Approval) -> BlockerQuerySet:
    return (
        Blocker.objects.of(approval).at_path(approval.path).caused_by(Cause.APPROVAL, Cause.REVIEW)
    )


def is_caught(approval: Approval) -> bool:
    """Whether the run goes on after a rejection, and tells its agent or its workflow."""
    if approval.details.get("stops"):
        return False
    details = _waiting_for(approval).values_list("detail", flat=True)
    return any(detail.get("catches") for detail in details)


def _block(run: Run, approval: Approval, actor: audit.Actor) -> None:
    """Show a rejection at once. A running worker owns the blocker, so it is woken to write it."""
    if approval.kind == Approval.Kind.ACTION:
        status.recompute(run, actor)
    elif approval.state == Decision.REJECTED and is_caught(approval):
        _go_on(run, approval, actor, f"{approval.title} was rejected, and the workflow is told.")
    elif run.state == State.RUNNING:
        status.wake(run, actor, "")
    else:
        cause, state, message = approval_gate.blocked_by(approval)
        _waiting_for(approval).update(
            cause=cause, state=state, message=clean(message), since=clock.now()
        )
        status.recompute(run, actor)
