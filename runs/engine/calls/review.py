"""`run.review`: a draft that a reviewer approves or sends back."""

import json
from collections.abc import Mapping
from typing import Any

from approvals.models import Approval
from ledger.common.text import clean
from ledger.models import Checkpoint
from runs.authoring.results import Artifact, Verdict
from runs.engine.call import Call
from runs.engine.calls import approval_gate, assume, catching
from runs.models import Run
from runs.serialization.plain import shown


def review(call: Call, draft: object, evidence: Mapping[str, Any]) -> Verdict:
    call.takes([draft.digest if isinstance(draft, Artifact) else draft, evidence])
    catching.raise_again(call)
    earlier = call.execution.journal.checkpoints.get(call.path)
    # A draft that was sent back stays so when it changes. Only an approval can go stale.
    if earlier and not json.loads(earlier.value)["approved"]:
        call.reuse(earlier)
        return Verdict(**json.loads(earlier.value))
    if saved := call.saved():
        return Verdict(**json.loads(saved.value))
    assume.before_new_work(call.scope)
    terms = [["Item", call.scope.key]] if call.scope.key else []
    details: dict[str, Any] = {}
    if isinstance(draft, Artifact):
        terms.append(["Draft", clean(f"{draft.name}, version {draft.version}")])
        details["artifact"] = {"name": draft.name, "digest": draft.digest, "version": draft.version}
    else:
        terms.append(["Draft", shown(draft, 100_000)])
    terms += [[clean(name), shown(value, 20_000)] for name, value in evidence.items()]
    ask = approval_gate.Ask(Approval.Kind.REVIEW, call.name, terms, call.redo_because, details)
    while True:
        decision = approval_gate.require(call, ask)
        call.execution.reached("before_checkpoint", call.path)
        if verdict := call.execution.writer.locked(lambda run, d=decision: _keep(run, call, d)):  # type: ignore[misc]
            call.recorded()
            return Verdict(**verdict)


def _keep(run: Run, call: Call, decision: Approval) -> dict[str, Any] | None:
    approved = decision.state != Approval.State.SENT_BACK
    if approved and not approval_gate.take(run, decision):
        return None
    by = decision.decided_by.get_username() if decision.decided_by else ""
    verdict = {"approved": approved, "feedback": decision.decision_note, "by": by}
    call.supersede(run)
    row = call.checkpoint(json.dumps(verdict), by)[1]
    Checkpoint.objects.create(ledger=run.ledger, **row | ({} if approved else {"basis": ""}))
    return verdict
