"""Workers with older and newer code side by side. This process plays each of them in turn."""

import time

import pytest

from ledger.common import clock
from ledger.models import AuditEvent, Effect
from runs.authoring import identity
from runs.engine.calls.effect import definitions
from runs.models import Reconciliation, Worker
from runs.reconciliation import service as reconciliation
from runs.starting import start
from runs.system import liveness
from runs.system.process import Process
from runs.testing import work
from runs.worker import fleet, heartbeat
from runsconsole import NotSent, workflow

pytestmark = pytest.mark.both_databases


@pytest.fixture
def become(engine, monkeypatch):
    """Go on as the worker of that name, with this code. The others stay alive."""

    def switch(name, fn):
        monkeypatch.setattr(liveness, "worker_name", lambda: name)
        engine.deploy(fn).source = fn.__name__
        clock.move(0.01)
        fleet.announce()

    return switch


@pytest.fixture
def code(books):
    """The manual's example: each parcel is now insured first."""
    insure, ship = books.effect("Insure", backoff=1), books.effect("Ship")

    def old(run):
        run.effect("Ship", ship, "shipped")

    def new(run):
        if run.patched("insurance"):
            run.effect("Insure", insure, "insured")
            run.wait_for("packed")
        run.effect("Ship", ship, "shipped")

    return old, new


def dies(name):
    Worker.objects.filter(name=name).update(dead_at=clock.now())


def test_a_run_that_newer_code_has_advanced_is_left_to_it(engine, books, become, code):
    old, new = code
    become("old", old)
    become("new", new)
    books.fail(NotSent("busy"))
    run = start("under test")
    work()

    become("old", old)
    assert (engine.settle(run).state, books.values) == ("queued", [])
    dies("old")
    become("old, restarted", old)
    assert (engine.settle(run).state, books.values) == ("queued", [])

    become("new", new)
    assert (engine.settle(run).state, books.values) == ("waiting", ["insured"])


def test_older_code_still_takes_other_runs_and_newer_code_takes_its_runs(engine, become):
    def old(run):
        return run.wait_for("go", timeout=5, default="old")

    def new(run):
        return run.wait_for("go", timeout=5, default="old") and "new"

    become("old", old)
    become("new", new)
    become("old", old)
    run = engine.run("under test")
    assert run.state == "waiting"

    become("new", new)
    assert engine.after(6, run).result == '"new"'


def test_older_code_takes_a_run_once_no_newer_worker_lives(engine, books, become, code):
    old, _ = code
    become("old", old)
    become("new", lambda run: run.sleep("Wait", 5))
    run = engine.run("under test")
    dies("new")

    become("old", old)
    assert (engine.after(6, run).state, books.values) == ("completed", ["shipped"])


@pytest.mark.parametrize("in_doubt", [False, True])
def test_newer_code_ends_a_stop_of_older_code_though_it_stops_short_of_that_write(
    engine, books, become, code, in_doubt
):
    old, new = code
    become("old", old)
    become("new", new)
    run = start("under test")
    engine.crash("after_send" if in_doubt else "after_outcome")
    become("old", old)
    assert engine.settle(run).cause == "unreached"

    become("new, restarted", new)
    assert (engine.settle(run).cause, books.values) == ("signal", ["insured"])


def test_a_rollback_that_lacked_an_effect_goes_on_with_a_worker_that_has_it(
    engine, books, become, code, monkeypatch
):
    old, new = code
    become("old", old)
    become("new", new)
    run = engine.run("under test")
    dies("new")
    become("old", old)
    monkeypatch.setattr(definitions, "find_effect", lambda effect: None)
    assert "is not loaded" in engine.recover(run, "roll_back").summary
    become("old too", old)
    assert engine.settle(run).fence == engine.reload(run).fence == 2

    monkeypatch.setattr(definitions, "find_effect", identity.find_effect)
    become("new, restarted", new)
    assert (engine.settle(run).state, books.reversed) == ("failed_closed", ["insured"])


def test_a_lookup_is_left_to_the_newer_code_that_sent_the_write(engine, books, become, code):
    old, new = code
    become("old", old)
    become("new", new)
    books.lose_reply()
    books.lookup_down = True
    run = engine.run("under test")
    books.heal()
    engine.request(run, "terminate")
    Effect.objects.schedule_lookup()

    become("old", old)
    work()
    assert Effect.objects.open().lookup_due().count() == 1

    become("new", new)
    work()
    assert Effect.objects.get().state == "happened"


def test_a_step_that_shutdowns_keep_cutting_off_is_not_blamed_for_them(engine, monkeypatch):
    def outlast_the_worker():
        with monkeypatch.context() as patch:
            patch.setattr(Process, "stopping", True)
            patch.setattr(heartbeat, "interval", lambda: 0.001)
            time.sleep(0.001)
            heartbeat.beat()

    run = engine.start(lambda run: run.step("Long", outlast_the_worker))
    for _ in range(5):
        engine.crash("before_checkpoint")

    assert engine.settle(run).state == "recovered"
    said = AuditEvent.objects.filter(kind="crash").values_list("message", flat=True)
    assert ["was shut down" in each for each in said] == [True] * 5


def test_a_reconciliation_is_left_to_a_worker_that_takes_its_workflow(engine, books, monkeypatch):
    pay = books.effect("Pay")
    run = engine.run(workflow("pay", queue="bank")(lambda run: run.effect("Pay", pay, "A")))
    now = clock.now()
    known = {"workflows": {"pay": "bank"}, "queues": ["bank"]}
    Worker.objects.create(name="other", host="h", pid=1, started_at=now, seen_at=now, **known)
    reconciliation.of_run(run)

    monkeypatch.setattr(fleet.Serving, "queues", ("default",))
    work()
    assert Reconciliation.objects.get().asked == 0

    monkeypatch.setattr(fleet.Serving, "queues", ("bank",))
    work()
    assert Reconciliation.objects.get().agreed == 1
