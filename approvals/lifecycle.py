"""Every change to an approval, each with its audit event. Callers hold the run's lock."""

from typing import Any

from django.dispatch import Signal

from approvals.models import Approval
from approvals.policy import fate
from ledger import audit, prepared
from ledger.common import clock
from ledger.common.settings import conf
from ledger.common.text import clean
from ledger.models import Blocker, Ledger

State = Approval.State

approval_asked = Signal()
"""Sent with `approval`, inside the transaction that makes the request."""


def ask(
    ledger: Ledger, actor: audit.Actor, seconds: float | None = None, **fields: Any
) -> Approval:
    approval = Approval.objects.create(
        ledger=ledger,
        requested_at=clock.now(),
        expires_at=clock.after(seconds or conf.approval_seconds),
        **fields,
    )
    _audit(ledger, approval, actor, "asked", "Asked for approval", approval.reason)
    approval_asked.send(Approval, approval=approval)
    return approval


def decide(ledger: Ledger, approval: Approval, user: Any, state: State, note: str) -> None:
    approval.decide(state)
    approval.decision_note = clean(note, 4000)
    approval.decided_by, approval.decided_at = user, clock.now()
    changed = ("state", "decision_note", "decided_by_id", "decided_at")
    prepared.save_together([], [(approval, changed)])
    _audit(ledger, approval, user, state.value, state.label, note)
    _unlink(approval)


def use(ledger: Ledger, approval: Approval, actor: audit.Actor, key: str = "") -> None:
    """Bind it to one write. It then covers only attempts at that write."""
    if approval.state != State.USED:
        approval.use()
        approval.bound_key, approval.used_at = key, clock.now()
        message = f"Used the approval: {approval.heading}"
        event = audit.next_event(ledger, actor, "approval_used", message, data=_about(approval))
        # In one statement, as a write is waiting for it.
        changed = ("state", "bound_key", "used_at")
        prepared.save_together([event], [(approval, changed), (ledger, audit.HEAD)])


def expire(ledger: Ledger, approval: Approval) -> None:
    approval.expire()
    approval.save()
    _audit(ledger, approval, audit.ENGINE, "expired", "The approval expired")
    _unlink(approval)


def void(ledger: Ledger, approval: Approval, why: str, actor: audit.Actor = audit.ENGINE) -> None:
    approval.void()
    approval.void_reason = clean(why)
    approval.save()
    _audit(ledger, approval, actor, "void", "The approval is void", why)
    _unlink(approval)


def void_all(ledger: Ledger, why: str, **which: Any) -> None:
    for approval in Approval.objects.of(ledger.pk).live().filter(**which):
        void(ledger, approval, why)


def _unlink(approval: Approval) -> None:
    """The blockers that a recovery request would have ended are the operator's again."""
    if approval.kind == Approval.Kind.ACTION:
        given = approval.state == State.APPROVED
        Blocker.objects.of(approval).filter(request=approval.pk).update(
            request=None,
            note="" if given else clean(f"{approval.title}: {fate(approval)}"),
            needs_new_request=approval.state == State.EXPIRED,
        )


def _audit(
    ledger: Ledger, approval: Approval, actor: audit.Actor, kind: str, what: str, reason: str = ""
) -> None:
    message = f"{what}: {approval.heading}"
    audit.record(ledger, actor, f"approval_{kind}", message, reason=reason, data=_about(approval))


def _about(approval: Approval) -> dict[str, str]:
    return {"approval": str(approval.pk), "digest": approval.digest}
