import io
import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.management import CommandError, call_command
from django.db import OperationalError, connection

from approvals.models import RoleGrant
from ledger.errors import Invalid
from runs.authoring.workflows import registry
from runs.models import Firing, Run, Schedule
from runs.schedules import scheduler, service
from runs.serialization.plain import readable
from runs.testing import work
from runs.worker import fleet
from runsconsole import workflow
from tests.runs.inbox.reading import words
from tests.support.people import logged_in


def inbox():
    return words(logged_in("viewer", "report", "slow", uuid.uuid4().hex).get("/"))


def hours():
    work()
    return sorted(readable(run.result)[11:16] for run in Run.objects.all())


def test_each_time_starts_one_run_as_the_person_who_planned_it(plan, set_clock, engine):
    plan(zone="Asia/Kolkata", goal="Report", auto="retry")
    assert hours() == []
    set_clock("2030-01-07T05:30:01Z")
    assert hours() == hours() == ["11:00"]
    run = Run.objects.get()
    assert (run.started_by, run.goal, run.auto) == (engine.operator, "Report", ["retry"])


@pytest.mark.parametrize(
    ("rule", "started", "missed"),
    [("latest", ["08:00"], 2), ("all", ["06:00", "07:00", "08:00"], 0), ("none", [], 2)],
)
def test_downtime_follows_the_catch_up_rule(plan, set_clock, rule, started, missed):
    plan(catch_up=rule)
    set_clock("2030-01-07T08:30:00Z")
    assert (hours(), Firing.objects.latest("due_at").missed) == (started, missed)
    set_clock("2030-01-07T09:00:10Z")
    assert hours() == [*started, "09:00"]


def test_a_clock_that_is_set_back_repeats_nothing(plan, set_clock):
    schedule = plan()
    set_clock("2030-01-07T06:00:01Z")
    work()
    set_clock("2030-01-07T05:40:00Z")
    service.pause(schedule.pk, None)
    service.resume(schedule.pk, None)
    set_clock("2030-01-07T06:00:01Z")
    assert (hours(), Firing.objects.count()) == (["06:00"], 1)


def test_a_pause_is_not_made_up_for(plan, set_clock):
    schedule = plan(catch_up="all")
    service.pause(schedule.pk, None)
    set_clock("2030-01-07T08:30:00Z")
    service.resume(schedule.pk, None)
    set_clock("2030-01-07T09:00:01Z")
    assert hours() == ["09:00"]


@pytest.mark.both_databases
def test_workers_that_sweep_at_once_start_each_run_once(plan, set_clock):
    plan(catch_up="all", overlap=True)
    set_clock("2030-01-07T17:10:00Z")

    def sweep(_):
        scheduler.fire_due()
        connection.close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(sweep, range(4)))
    assert Run.objects.count() == Firing.objects.exclude(run=None).count() == 12


@pytest.mark.both_databases
def test_a_firing_that_is_cut_short_leaves_nothing_and_is_done_again(plan, set_clock, monkeypatch):
    def lost(*_):
        raise OperationalError

    plan()
    set_clock("2030-01-07T06:00:01Z")
    with monkeypatch.context() as patch:
        patch.setattr(Firing, "save", lost)
        with pytest.raises(OperationalError):
            scheduler.fire_due()
    assert not Run.objects.exists()
    assert hours() == ["06:00"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda: RoleGrant.objects.all().delete(), "takes the operator role"),
        (lambda: Schedule.objects.update(input='{"rows": 1}'), "does not fit report"),
    ],
)
def test_a_firing_that_cannot_start_keeps_its_cause(plan, set_clock, spoil, cause):
    plan()
    spoil()
    set_clock("2030-01-07T06:00:01Z")
    assert (hours(), Schedule.objects.get().next_at.hour) == ([], 7)
    assert cause in Firing.objects.get().error
    assert cause in inbox().partition("The schedule hourly did not start its run")[2]


def test_a_schedule_waits_for_a_worker_that_has_its_workflow(plan, set_clock):
    plan()
    code = registry.pop("report")
    set_clock("2030-01-07T06:00:01Z")
    assert (hours(), Firing.objects.count()) == ([], 0)
    fleet.announce()
    assert "No living worker has the workflow report" in inbox()

    registry["report"] = code
    assert hours() == ["06:00"]


@pytest.mark.both_databases
@pytest.mark.parametrize("goes_on_as", ["itself", "a restart", "a next turn"])
def test_a_schedule_waits_for_its_last_run_and_says_so(plan, set_clock, engine, goes_on_as):
    @workflow("slow")
    def slow(run, turn: int = 0):
        if goes_on_as == "a next turn" and turn < 2:
            run.continue_as_new(turn=turn + 1)
        run.wait_any("Wait", "go")

    plan(workflow="slow")
    set_clock("2030-01-07T06:00:01Z")
    work()
    if goes_on_as == "a restart":
        engine.recover(Run.objects.get(), "restart")
    set_clock("2030-01-07T08:00:01Z")
    work()
    assert Firing.objects.count() == 1
    assert "The schedule hourly waits for its last run" in inbox()

    engine.recover(Run.objects.get(ended_at=None), "terminate")
    work()
    assert (Firing.objects.count(), Firing.objects.latest("due_at").missed) == (2, 1)
    assert "The schedule" not in inbox()


def test_an_input_that_does_not_fit_is_refused_at_once(plan):
    with pytest.raises(Invalid, match="pages"):
        plan(input='{"pages": "many"}')


def test_the_command_sets_lists_pauses_and_removes(plan):
    def command(*args):
        call_command("schedule", *args, stdout=(out := io.StringIO()))
        return out.getvalue()

    for cron in ("@daily", "30 6 * * MON"):
        command("set", "weekly", "report", "--cron", cron, "--zone", "Europe/Berlin")
    [listed] = json.loads(command("list", "--json"))
    assert listed["next"][:2] == ["2030-01-07T06:30:00+01:00", "2030-01-14T06:30:00+01:00"]
    with pytest.raises(CommandError, match="operator role"):
        command("pause", "weekly", "--as", "reviewer")
    command("pause", "weekly")
    assert "Paused" in command("list")
    command("remove", "weekly")
    with pytest.raises(CommandError, match="no schedule named"):
        command("resume", "weekly")
