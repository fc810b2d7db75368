"""No rule depends on the clock of the host that started a run."""

import time

import pytest
from django.db import connection

from ledger.common import clock
from runs import starting
from runs.models import Run
from runsconsole import Rejected


@pytest.mark.parametrize("skew", [600, -600])
def test_a_write_is_tried_as_often_whatever_time_its_run_claims_to_have_started(
    engine, books, skew
):
    post = books.effect(attempts=1)
    books.lose_request()
    run = engine.start(lambda run: run.effect("Post", post, "A"))
    Run.objects.update(created_at=clock.after(skew))

    assert (engine.settle(run).state, len(books.calls)) == ("blocked", 1)


@pytest.mark.parametrize("skew", [600, -600])
def test_a_restart_allows_one_more_attempt_whatever_its_time(engine, books, skew):
    post = books.effect(attempts=1)
    books.fail(Rejected("no"))
    books.lose_request()
    old = engine.play(lambda run: run.effect("Post", post, "A"))
    engine.request(old, "restart")
    new = Run.objects.get(restart_of=old)
    Run.objects.filter(pk=new.pk).update(created_at=clock.after(skew))

    assert (engine.settle(new).state, len(books.calls)) == ("blocked", 2)


@pytest.mark.both_databases
def test_a_start_takes_its_times_from_the_database(engine, monkeypatch):
    flow, true_time = engine.deploy(lambda run: None), time.time
    monkeypatch.setattr(clock._Offsets, "database", clock._Offsets.database)
    if connection.vendor == "postgresql":  # SQLite has one host.
        monkeypatch.setattr(time, "time", lambda: true_time() + 600)

    before = true_time()
    run = starting.start(flow, deadline=60)

    assert before - 1 < run.created_at.timestamp() < true_time() + 1
    assert before + 59 < run.deadline.timestamp() < true_time() + 61
