import pytest

from approvals.models import Approval
from runs.recovery import decisions
from runsconsole import effect, workflow
from tests.support.people import MARKUP


@pytest.fixture
def history(engine):
    """A finished run of each of two workflows, with an approved write."""

    @effect("Pay", approval=True)
    def pay(op):
        pass

    def finished(name, goal):
        made = workflow(name)(lambda run: run.effect("Pay", pay))
        run = engine.run(made, {"goal": goal, "user": engine.operator})
        approval = Approval.objects.get(ledger=run.ledger_id)
        decisions.approve(approval.pk, engine.reviewer, f"=SUM({name}) {MARKUP}")
        return engine.settle(run)

    return finished("wages", f"=1+1 {MARKUP}"), finished("rent", "Pay the rent")


@pytest.fixture
def workflows(db):
    for name in ("rent", "wages"):
        workflow(name)(lambda run: None)
