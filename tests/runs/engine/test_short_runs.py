"""A run that nobody touches starts and ends in one statement each. Any other loses nothing."""

import threading
import time

import pytest
from django.db import connection

from ledger import audit
from ledger.models import AuditEvent
from runs.engine import lease
from runs.engine.executor import execute
from runs.engine.passes import Pass
from runs.lifecycle.locking import locked
from runs.lifecycle.signals import send_signal
from runs.lifecycle.transitions import run_changed
from runs.models import Run
from runs.starting import start
from runs.system import liveness
from tests.support.statements import counting_statements

pytestmark = pytest.mark.both_databases


def one_step(run):
    return run.step("Step", int)


def kinds_of_events(run):
    return list(AuditEvent.objects.of(run).order_by("number").values_list("kind", flat=True))


def test_an_untouched_run_takes_the_fewest_statements(engine):
    if connection.vendor != "postgresql":
        pytest.skip("SQLite has no round trips to save.")
    workflow, counts = engine.deploy(one_step), []
    for _ in range(3):
        with counting_statements() as starting:
            start(workflow)
        claimed = lease.claim(liveness.worker_name())
        with counting_statements() as working:
            execute(Pass(claimed))
        counts.append((*starting, *working))

    assert counts == [(2, 2)] * 3
    run = engine.reload(claimed)
    assert (run.state, run.result, run.lease_until) == ("completed", "0", None)
    assert kinds_of_events(run) == ["started", "claimed", "state"]
    assert run.ledger.audit_head == AuditEvent.objects.of(run).get(number=3).hash


def test_an_event_after_the_last_step_stays_in_the_trail(engine):
    run = engine.start(one_step)
    with engine.at("after_checkpoint", lambda: send_signal(run.pk, "late")):
        run = engine.settle(run)

    assert (run.state, run.wakes) == ("completed", 1)
    assert kinds_of_events(run) == ["started", "claimed", "signal", "state"]


def test_a_takeover_that_commits_while_the_run_ends_wins(engine):
    run, holding = engine.start(one_step), threading.Event()

    def take_over():
        with locked(run.pk):
            Run.objects.filter(pk=run.pk).update(fence=7)
            holding.set()
            time.sleep(0.5)
        connection.close()

    rival = threading.Thread(target=take_over)
    with engine.at("after_checkpoint", lambda: (rival.start(), holding.wait(30))):
        assert execute(Pass(lease.claim(liveness.worker_name()))) is None
    rival.join()

    assert engine.reload(run).state == "running"
    assert kinds_of_events(run) == ["started", "claimed"]


def test_what_follows_from_an_ending_is_written_once_and_in_its_transaction(engine):
    def note(run, **_):
        if run.ended_at:
            audit.record(run.ledger, "test", "noted", "It has ended.")
            in_transaction.append(connection.in_atomic_block)

    in_transaction = []
    run_changed.connect(note)
    try:
        run = engine.play(one_step)
    finally:
        run_changed.disconnect(note)

    assert in_transaction == [True]
    assert kinds_of_events(run) == ["started", "claimed", "state", "noted"]
