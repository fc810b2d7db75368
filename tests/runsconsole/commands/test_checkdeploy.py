import pytest

from runs.authoring.workflows import registry
from runsconsole import effect, workflow
from tests.support.statements import capturing_queries

pytestmark = pytest.mark.both_databases


def deploy(calls, batch="Bills", **options):
    @effect("Pay")
    def pay(op, number: int) -> None:
        calls.append(number)

    @workflow("bills", **options)
    def bills(run):
        run.assume("rate", lambda: calls.append("probe"))
        run.step("Read", lambda: calls.append("step"))
        run.each(batch, [1, 2], lambda item, number: item.effect("Pay", pay, number))
        run.wait_for("go")


@pytest.fixture
def calls(engine):
    deploy(calls := [])
    engine.run("bills")
    calls.clear()
    return calls


def test_a_renamed_batch_fails_the_check_until_it_has_an_alias(cli, calls):
    assert "1 open run: 0 would block" in cli("checkdeploy")
    deploy(calls, "Invoices")
    assert "not safe to deploy for 1 open run" in cli.refusal("checkdeploy")
    deploy(calls, "Invoices", aliases={"Invoices": "Bills"})
    assert cli.json("checkdeploy", "--strict")["findings"] == []


def test_a_workflow_that_is_gone_fails_the_check(cli, calls):
    del registry["bills"]
    assert "1 open run" in cli.refusal("checkdeploy")


def test_it_calls_nothing_and_only_reads(cli, calls):
    with capturing_queries() as captured:
        cli("checkdeploy")
        deploy(calls, "Invoices")
        cli.refusal("checkdeploy")
    assert calls == []
    assert {query["sql"].split()[0] for query in captured} == {"SELECT"}
