"""Parallel items share a bounded pool of connections."""

import threading
import time

import pytest
from django.contrib.auth.models import Group
from django.db import OperationalError, connection

from ledger.models import Effect
from runs import testing
from runs.engine import borrowing
from runs.system import connection_pool
from runsconsole import effect

pytestmark = pytest.mark.both_databases


@pytest.fixture(autouse=True)
def two_connections(engine, settings, monkeypatch):
    if connection.vendor != "postgresql":
        pytest.skip("SQLite has no limit on connections.")
    settings.RUNSCONSOLE_ITEM_CONNECTIONS = 2
    monkeypatch.setattr(borrowing, "_queries", {})


def session():
    with connection.cursor() as cursor:
        return cursor.execute("SELECT pg_backend_pid()").fetchone()[0]


def test_writes_wait_for_a_connection_before_their_intent(engine, monkeypatch):
    monkeypatch.setattr(connection_pool, "UNUSED_SECONDS", 600)
    sessions, in_flight = [], []

    @effect("Post")
    def post(op, number):
        sessions.append(session())
        time.sleep(0.05)
        in_flight.append(Effect.objects.open().count())

    def flow(run):
        run.each("Rows", range(12), lambda item, n: item.effect("Post", post, n), parallel=8)

    assert engine.play(flow).state == "completed"
    assert len(sessions) == 12
    assert len(set(sessions)) <= 2
    assert max(in_flight) <= 2
    assert connection_pool._pool.idle == []


def test_calls_that_make_no_query_are_not_held_to_the_pools_size(engine, monkeypatch):
    monkeypatch.setattr(connection_pool, "UNUSED_SECONDS", 0.1)
    together = threading.Barrier(6, timeout=60)

    def flow(run):
        run.each("Rows", range(6), lambda item, _: item.step("Meet", together.wait), parallel=6)

    assert engine.play(flow).state == "completed"


def test_nested_items_branches_probes_and_transactions_all_get_their_turn(engine):
    def add(name):
        Group.objects.create(name=name)

    def order(item, number):
        session()  # The item's own code keeps this connection while its branches need theirs.
        item.gather(
            "Both",
            one=lambda branch: branch.transaction("Add", add, f"{number}"),
            lines=lambda branch: branch.each(
                "Lines",
                "ab",
                lambda line, key: line.transaction("Add", add, f"{number}{key}"),
                parallel=2,
            ),
        )

    def flow(run):
        run.assume("Reachable", lambda: bool(session()), every=0.001)
        run.each("Orders", range(4), order, parallel=4)

    assert engine.play(flow).state == "completed"
    assert Group.objects.filter(name__regex=r"^\d").count() == 12


def test_a_refused_connection_leaves_no_write_in_doubt(engine, monkeypatch):
    posted = []

    @effect("Post")
    def post(op, number):
        session()
        posted.append(number)

    def flow(run):
        run.each("Rows", range(2), lambda item, n: item.effect("Post", post, n), parallel=2)

    def refuse(*_):
        raise OperationalError("sorry, too many clients already")

    engine.play(flow)
    posted.clear()
    with monkeypatch.context() as patch:
        patch.setattr(connection_pool.Borrower, "_connection", refuse)
        run = engine.start(flow)
        testing.work()

    assert (engine.reload(run).state, Effect.objects.of(run).count()) == ("retrying", 0)
    assert engine.after(60, run).state == "recovered"
    assert sorted(posted) == [0, 1]
