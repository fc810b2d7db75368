"""Stops a call until a reviewer has approved exactly what it is about to do."""

from dataclasses import dataclass, field
from typing import Any

from approvals import lifecycle, policy
from approvals.models import Approval
from ledger import paths
from ledger.common import clock
from ledger.common.text import clean
from ledger.models import Blocker, Checkpoint
from runs.authoring.errors import NeedsApproval, WorkflowMistake
from runs.engine import basis
from runs.engine.call import Call
from runs.engine.calls import assume
from runs.engine.interrupts import ScopeSuspended
from runs.models import Run
from runs.models.causes import Cause
from runs.serialization.plain import digest

State = Approval.State


@dataclass
class Ask:
    kind: Approval.Kind
    title: str
    terms: list[list[str]]
    bound_to: Any = None
    """What else must stay the same, beside the run, the call, its arguments and its basis."""
    details: dict[str, Any] = field(default_factory=dict)
    description: str = ""
    """Not bound by the approval, so that new wording voids none."""


def require(call: Call, ask: Ask) -> Approval:
    """The decision that lets the call go on. Assumptions have just been probed again for it."""
    execution = call.execution
    call.scope.require_live_pass()
    wanted = digest([execution.run.id, call.path, ask.title, call.digest, call.basis, ask.bound_to])
    approval = execution.journal.live_approvals.pop(call.path, None)
    if not (approval and approval.digest == wanted and _needs_no_second_look(approval)):
        approval = execution.writer.locked(lambda run: _current(run, call, ask, wanted))
    if approval.state == State.SENT_BACK:
        return approval
    if approval.state not in Approval.GIVEN or approval.expires_at <= clock.now():
        raise stop_on(call, approval)
    assume.before_new_work(call.scope, force=True)
    return approval


def _needs_no_second_look(approval: Approval) -> bool:
    """One for a write is read again by `take`, in the transaction that commits the intent."""
    return approval.state == State.PENDING or (
        approval.kind == Approval.Kind.EFFECT and approval.expires_at > clock.now()
    )


def take(run: Run, approval: Approval, key: str = "") -> bool:
    """Under the lock, use an approval if it still holds."""
    approval = Approval.objects.select_related("decided_by").get(pk=approval.pk)
    elsewhere = approval.state == State.USED and approval.bound_key != key
    if approval.state not in Approval.GIVEN or elsewhere:
        return False
    if why := policy.why_void(approval):
        if approval.state == State.APPROVED:
            lifecycle.void(run.ledger, approval, why)
        return False
    lifecycle.use(run.ledger, approval, run.worker, key)
    return True


def _current(run: Run, call: Call, ask: Ask, wanted: str) -> Approval:
    mine = Approval.objects.of(run).at_path(call.path).filter(action="")
    latest = mine.order_by("-requested_at").first()
    if latest and latest.state in Approval.LIVE:
        if latest.digest != wanted:
            why = "The arguments, assumptions or policy changed after it was asked for."
            lifecycle.void(run.ledger, latest, why)
        elif latest.expires_at <= clock.now():
            lifecycle.expire(run.ledger, latest)
        elif latest.state == State.APPROVED and (why := policy.why_void(latest)):
            lifecycle.void(run.ledger, latest, why)
    if latest and latest.digest == wanted and _stands(call, latest):
        return latest
    workflow = call.execution.workflow
    return lifecycle.ask(
        run.ledger,
        run.worker,
        workflow.approval_seconds if workflow else None,
        workflow=run.workflow,
        kind=ask.kind,
        scope=call.scope.path,
        path=call.path,
        item_key=call.scope.key,
        title=clean(ask.title, 300),
        description=ask.description,
        terms=[*ask.terms, *basis.terms(call.scope, call.narrowing)],
        details=ask.details,
        digest=wanted,
        basis=call.basis,
        requested_by_id=run.started_by_id,
    )


def _stands(call: Call, approval: Approval) -> bool:
    """A rejection or an expiry holds until a person has the run ask again."""
    if approval.state == State.USED and policy.why_void(approval):
        return approval.expires_at <= clock.now() and not call.released_by
    if approval.state in (State.REJECTED, State.EXPIRED):
        failures = Checkpoint.objects.of(approval).at_path(call.path + paths.FAILED)
        set_aside = failures.superseded_since(approval.requested_at)
        return not (call.released_by or ("declined" in call.catches and set_aside.exists()))
    return bool(approval.state != State.VOID)


def stop_on(call: Call, approval: Approval) -> ScopeSuspended:
    cause, state, message = blocked_by(approval)
    detail: dict[str, Any] = {"approval": str(approval.pk), "for": call.digest}
    if approval.details.get("stops"):
        detail["stops"] = True
    return call.stop(cause, message, state, detail=detail)


def blocked_by(approval: Approval) -> tuple[Cause, Blocker.State, str]:
    """The blocker that a request amounts to, when it does not let its call go on."""
    if approval.state == State.PENDING:
        review = approval.kind == Approval.Kind.REVIEW
        message = f"{approval.title} waits for {'a reviewer' if review else 'approval'}."
        return Cause.REVIEW if review else Cause.APPROVAL, Blocker.State.AWAITING_APPROVAL, message
    if approval.state == State.REJECTED:
        message = f"{approval.title}: {policy.fate(approval)}"
        return Cause.APPROVAL_REJECTED, Blocker.State.BLOCKED, message
    message = f"The approval for {approval.title} expired before it was used."
    return Cause.APPROVAL_EXPIRED, Blocker.State.BLOCKED, message


def require_for_code(call: Call, asked: NeedsApproval) -> None:
    """For a step or a workflow that raised `NeedsApproval`."""
    terms = [["Why", clean(asked) or "The workflow asks."]]
    terms += [["Item", call.scope.key]] if call.scope.key else []
    terms += [["Arguments", clean(call.arguments)]] if call.arguments not in ("", "[]") else []
    ask = Ask(Approval.Kind.STEP, call.name, terms, [str(asked), call.execution.run.epoch])
    while True:
        approval = require(call, ask)
        if call.execution.writer.locked(lambda run, given=approval: take(run, given)):  # type: ignore[misc]
            return


def asked_again() -> WorkflowMistake:
    return WorkflowMistake(
        "It raised NeedsApproval again after the approval. Raise it only `if not approved()`."
    )
