import pytest

from ledger.errors import Invalid, Refused
from ledger.models import AuditEvent
from runs.agents.directions import direct
from runs.recovery import decisions
from runsconsole import workflow
from runsconsole.agents import DurableAgent
from tests.runsconsole.agents.scripts import Script, approve, flow_of, pending

TOLD = "A new direction from the operator: Pay less."


@pytest.fixture
def script():
    return Script(("pay", {"amount": 9}), ("pay", {"amount": 1}), "Done.")


@pytest.fixture
def run(engine, script, pay):
    durable = DurableAgent(script.agent(pay))
    durable.effect("pay", approval=True)
    return engine.run(flow_of(durable))


@pytest.mark.both_databases
def test_a_direction_is_audited_heard_next_and_keeps_its_place(engine, script, run):
    direct(run.pk, " Pay less.\n", engine.operator)

    event = AuditEvent.objects.get(kind="direction")
    assert (event.actor, event.reason) == ("operator", "Pay less.")
    approve(engine, run)
    assert script.heard == ["Help the customer.", "paid 9", TOLD]
    assert approve(engine, run).state == "completed"
    assert script.heard == ["Help the customer.", "paid 9", TOLD, "paid 1"]
    assert script.asked == [0, 1, 2]


def test_a_model_call_that_failed_hears_the_direction_when_it_is_retried(engine, script, run):
    script.errors[1] = [ValueError("No.")]
    assert approve(engine, run).state == "blocked"

    direct(run.pk, "Pay less.", engine.operator)
    engine.recover(run, "retry")

    assert script.heard[-1] == TOLD


def test_after_a_rejection_a_direction_and_a_replay_let_the_model_choose_again(
    engine, script, run, paid
):
    decisions.reject_and_stop(pending().pk, engine.reviewer, "Too much.")
    engine.settle(run)
    script.turns[:] = [("pay", {"amount": 2}), "Done."]

    direct(run.pk, "Pay less.", engine.operator)
    engine.recover(run, "replay", step="Model call (helper)")

    assert script.heard[-1] == TOLD
    assert (approve(engine, run).state, paid) == ("recovered", [2])


def test_a_direction_that_nobody_could_follow_is_refused(engine, run):
    other = engine.run(workflow("no agent")(lambda run: run.wait_for("go")))

    for text, why in [(" ", "Say what"), ("x" * 4001, "at most 4,000")]:
        with pytest.raises(Invalid, match=why):
            direct(run.pk, text, engine.operator)
    with pytest.raises(Refused, match="operator"):
        direct(run.pk, "Stop.", engine.user("viewer", "viewer"))
    with pytest.raises(Refused, match="No agent"):
        direct(other.pk, "Stop.", engine.operator)
    engine.recover(run, "terminate")
    with pytest.raises(Refused, match="has ended"):
        direct(run.pk, "Stop.", engine.operator)
    assert not AuditEvent.objects.filter(kind="direction").exists()
