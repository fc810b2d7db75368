import pytest
from django.core.management import CommandError, call_command
from django.core.management.base import SystemCheckError
from django.db import transaction

from approvals.models import Approval
from runs.models import Notice
from runs.recovery import decisions, service
from runs.recovery.options import Request
from runs.starting import start
from runs.worker.loop import advance_one
from runsconsole import Retryable, effect, workflow
from tests.support.statements import capturing_queries


@pytest.fixture
def buying(engine):
    @effect("Buy", approval=True)
    def buy(op):
        pass

    return workflow("buying", approval_seconds=7200)(lambda run: run.effect("Buy", buy))


def test_only_a_complete_deliverable_and_the_ending_of_a_bumpy_run_are_told(engine, hook, later):
    failures = [Retryable("Busy.")]

    def read():
        if failures:
            raise failures.pop()

    @workflow("part")
    def part(run):
        pass

    @workflow("bumpy")
    def bumpy(run):
        run.step("Read", read)
        run.child("Part", part)
        run.artifact("Draft", "a", "draft")
        run.artifact("Half", "b", "deliverable", partial=True)
        run.artifact("Report", "c", "deliverable")

    engine.run(bumpy)
    later()
    assert hook.events == ["deliverable", "finished"]


def test_a_stop_is_told_once_and_again_when_a_retry_fails(engine, hook, later, held, settings):
    settings.RUNSCONSOLE_URL = "https://console.example/"
    run = engine.run(held)
    later(3600)
    [notice] = hook.messages[0]["data"]["notices"]
    assert (notice["text"], notice["cause"]) == ("Two amounts.", "held")
    assert notice["url"] == f"https://console.example/runs/{run.pk}/"
    engine.recover(run, "retry")
    later()
    assert hook.events == ["needs_person"] * 2


def test_an_approval_is_told_when_asked_before_it_expires_and_after(engine, hook, later, buying):
    engine.run(buying)
    later(3500)
    assert hook.events == ["approval_asked"]
    later(200)
    assert hook.events[1:] == ["approval_expiring"]
    later(3600)
    assert hook.events[2:] == ["needs_person"]


def test_an_approval_that_was_decided_is_not_warned_of(engine, hook, later, buying):
    engine.run(buying)
    later()
    decisions.approve(Approval.objects.get().pk, engine.reviewer)
    later(7000)
    assert hook.events == ["approval_asked", "finished"]


@pytest.mark.both_databases
def test_a_change_that_is_rolled_back_leaves_no_notice(engine, hook, held):
    run = start(held)
    with transaction.atomic():
        service.recover(run.pk, Request("terminate", "Not wanted."), engine.operator)
        assert Notice.objects.count() == 1
        transaction.set_rollback(True)
    assert not Notice.objects.exists()


def test_a_channel_hears_only_of_its_own_events_and_workflows(engine, hook, later, held, buying):
    hook.channel |= {"workflows": ["buying"], "events": ["needs_person", "approval_asked"]}
    engine.run(held), engine.run(buying)
    later(3700)
    assert hook.events == ["approval_asked"]


def test_with_no_channel_a_run_costs_no_query_for_notices_or_metrics(engine):
    with capturing_queries() as queries:
        run = start(workflow("quick")(lambda run: run.artifact("It", "a", "deliverable").version))
        advance_one()
    assert engine.reload(run).state == "completed"
    assert not [q for q in queries if "_notice" in q["sql"] or "_pickup" in q["sql"]]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ('{"a": private', "not valid JSON"),
        ({"https://private": {}}, "maps names"),
        ({"a": {"webhook": "private"}}, "needs the option secret"),
        ({"a": {"apprise": "private", "private": 1}}, "takes only the options"),
        ({"a": {"apprise": "private", "after": 60, "events": ["finished"]}}, "only the events"),
        ({"a": {"apprise": "private", "group": -1}}, "seconds as its group"),
    ],
)
def test_a_wrong_setting_is_named_without_its_values(db, settings, given, cause):
    settings.RUNSCONSOLE_NOTICES = given
    for command, kind in (("check", SystemCheckError), ("notices", CommandError)):
        with pytest.raises(kind, match=cause) as refusal:
            call_command(command)
        assert "private" not in str(refusal.value)


def test_a_wrong_setting_keeps_a_worker_from_starting(site):
    result = site.cli("worker", "--until-idle", check=False, env={"RUNSCONSOLE_NOTICES": "[1]"})
    assert result.returncode != 0
    assert "RUNSCONSOLE_NOTICES maps names" in result.stderr
