"""A claim from what was read ahead gives what a claim under the lock would."""

import threading

import pytest
from django.db import DataError, connection

from ledger import prepared
from runs.engine import lease
from runs.lifecycle.locking import locked
from runs.lifecycle.queue_front import QueueFront
from runs.models import Run
from runs.registry.serving import Serving
from runs.starting import start
from tests.support.statements import counting_statements

pytestmark = pytest.mark.both_databases


@pytest.fixture
def queued(engine, monkeypatch):
    """Three runs that this process has read, when it claimed the one before them."""
    if connection.vendor != "postgresql":
        pytest.skip("SQLite has no round trips to save.")
    monkeypatch.setattr(lease, "front", QueueFront())
    workflow = engine.deploy(lambda run: None)
    first, *rest = (start(workflow) for _ in range(4))
    assert lease.claim("here") == first
    return rest


def test_each_further_claim_is_one_statement(queued):
    counts = []
    for run in queued:
        with counting_statements() as made:
            claimed = lease.claim("here")
        assert (claimed, claimed.fence) == (run, 1)
        counts += made

    assert (counts, lease.claim("here")) == ([1, 1, 1], None)
    assert set(Run.objects.values_list("state", "fence", "worker")) == {("running", 1, "here")}


def test_a_higher_priority_that_comes_meanwhile_goes_first(queued):
    urgent = start("under test", priority=5)

    assert [lease.claim("here") for _ in range(4)] == [urgent, *queued]


def test_a_run_that_was_paused_meanwhile_is_left(engine, queued):
    engine.request(queued[0], "pause")

    assert (lease.claim("here"), engine.reload(queued[0]).state) == (queued[1], "paused")


def test_a_run_that_another_worker_has_taken_is_left(engine, queued):
    with locked(queued[0].pk) as run:
        assert lease.take(run, "there")

    assert (lease.claim("here"), engine.reload(queued[0]).worker) == (queued[1], "there")


def test_a_run_whose_lock_is_held_holds_up_no_claim(queued):
    holding, done = threading.Event(), threading.Event()

    def hold():
        with locked(queued[0].pk):
            holding.set()
            done.wait(60)
        connection.close()

    holder = threading.Thread(target=hold)
    holder.start()
    holding.wait(60)
    claimed = lease.claim("here")
    done.set()
    holder.join()

    assert (claimed, lease.claim("here")) == (queued[1], queued[0])


def test_runs_of_a_queue_that_is_no_longer_served_are_left(queued, monkeypatch):
    monkeypatch.setattr(Serving, "queues", ("another",))

    assert lease.claim("here") is None


def test_a_step_that_drops_the_prepared_statements_disturbs_nothing(engine, queued):
    def flow(run):
        run.step("Before", int)
        run.step("Drop", lambda: connection.cursor().execute("DEALLOCATE ALL") and None)
        run.wait_for("go")

    run = engine.play(flow)

    assert (run.state, run.disturbed) == ("waiting", False)


def test_text_is_never_cut_off_at_a_nul(queued):
    with pytest.raises(DataError, match="NUL"):
        prepared.fetch(prepared.database(), "SELECT $1::text", ["before\0after"])
