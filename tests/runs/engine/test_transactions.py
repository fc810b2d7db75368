"""`run.transaction`: counted in a table of the project's own."""

import threading
from functools import partial

import pytest
from django.contrib.auth.models import Group
from django.contrib.sessions.models import Session
from django.db import OperationalError, connection, transaction

from ledger.models import Effect
from runs import starting
from runs.engine import forecast
from runs.lifecycle.signals import send_signal
from runsconsole import Rejected, Retryable, transactional, workflow
from tests.support.own_tables import insert, reserve, rows
from tests.support.restoring import snapshot

both = pytest.mark.both_databases


@both
@pytest.mark.parametrize("moment", ["before_intent", "before_commit", "after_outcome"])
def test_a_crash_at_any_moment_leaves_one_row_and_nothing_in_doubt(engine, moment):
    run = engine.start(lambda run: run.transaction("Record", insert, "paid"))

    engine.crash(moment, "Record")

    assert rows() == (["paid"] if moment == "after_outcome" else [])
    assert Effect.objects.count() == len(rows())
    run = engine.settle(run)
    assert (run.state, rows()) == ("recovered", ["paid"])
    assert run.result == f'"{Session.objects.get().pk}"'


@both
def test_it_works_in_parallel_items_of_a_child(engine):
    @workflow("stocktaking")
    def stocktaking(run):
        def count(item, sku):
            item.transaction("Reserve", reserve, sku)
            item.transaction("Note", lambda: insert(f"noted {sku}"))

        run.each("Lines", list("abcdef"), count, parallel=4)

    run = engine.play(lambda run: run.child("Count", stocktaking))

    assert run.state == "completed", run.summary
    assert rows() == [*"abcdef", *(f"noted {sku}" for sku in "abcdef")]


@both
def test_a_worker_that_has_lost_its_lease_commits_nothing(engine):
    run = engine.start(lambda run: run.transaction("Record", insert, "paid"))

    with engine.at("before_intent", engine.freeze):
        run = engine.settle(run)

    assert (run.state, rows()) == ("recovered", ["paid"])


@both
def test_an_error_rolls_back_and_stops_with_nothing_in_doubt(engine):
    def record():
        insert("paid")
        if not Group.objects.exists():
            raise ValueError("no group")

    run = engine.play(lambda run: run.transaction("Record", record))

    assert (run.cause, rows()) == ("error", [])
    assert run.summary == "Record failed: ValueError: no group."
    assert Effect.objects.get().state == "not_happened"
    Group.objects.create(name="staff")
    assert (engine.recover(run, "retry").state, rows()) == ("recovered", ["paid"])


@both
def test_a_constraint_that_fails_only_at_the_commit_is_an_error_too(engine):
    def record():
        Group.permissions.through.objects.create(group_id=404, permission_id=404)

    run = engine.play(lambda run: run.transaction("Record", record))

    effect = Effect.objects.get()
    assert (run.cause, effect.state, len(effect.attempts)) == ("error", "not_happened", 1)


@pytest.mark.parametrize(
    ("error", "cause"),
    [(Retryable(), ""), (OperationalError("database is locked"), ""), (Rejected("no"), "rejected")],
)
def test_what_may_pass_is_tried_again_and_a_refusal_is_not(engine, error, cause):
    errors = [error]

    def record():
        insert("paid")
        if errors:
            raise errors.pop()

    run = engine.play(lambda run: run.transaction("Record", record))

    assert (run.cause, rows()) == (cause, [] if cause else ["paid"])


@both
@pytest.mark.parametrize("lands", [False, True])
def test_a_connection_that_breaks_during_the_commit_leaves_one_row(engine, monkeypatch, lands):
    def commit():
        monkeypatch.undo()
        if lands:
            connection.commit()
        cause = Exception()
        cause.sqlstate = None
        raise OperationalError("the connection is lost") from cause

    run = engine.start(lambda run: run.transaction("Record", insert, "paid"))
    with engine.at("before_commit", lambda: monkeypatch.setattr(connection, "commit", commit)):
        run = engine.settle(run)

    assert (run.state, rows()) == ("recovered", ["paid"])


def test_a_hook_that_fails_after_the_commit_does_not_have_it_made_again(engine):
    def record():
        transaction.on_commit(lambda: 1 / 0)
        insert("paid")

    run = engine.play(lambda run: run.transaction("Record", record))

    assert (run.state, rows()) == ("completed", ["paid"])


def marks_for_rollback(run):
    transaction.set_rollback(True)


def hides_a_call(run):
    try:
        run.step("Inner", int)
    except BaseException:
        return


@pytest.mark.parametrize("rest", [marks_for_rollback, hides_a_call, lambda _: threading.Lock()])
def test_what_cannot_be_recorded_is_rolled_back(engine, rest):
    run = engine.play(lambda run: run.transaction("Record", lambda: [insert("a"), rest(run)]))

    assert (run.state, rows()) == ("blocked", [])


def test_no_replay_or_restart_makes_it_again(engine):
    def flow(run):
        run.step("Read", int)
        run.transaction("Record", insert, "paid")
        run.wait_for("go")

    run = engine.recover(engine.play(flow), "replay")
    new = engine.recover(run, "restart").restarts.get()
    send_signal(new.pk, "go")

    assert (engine.settle(new).state, rows()) == ("recovered", ["paid"])


@both
def test_a_rollback_runs_its_undo_once_and_a_restart_makes_it_anew(engine):
    def flow(run):
        run.transaction("Reserve", reserve, "chair")
        run.transaction("Log", insert, "log")

    run = engine.play(flow)
    assert engine.options(run)["roll_back"].kept == ["1 of Log, which has no undo."]
    engine.request(run, "roll_back")
    with engine.at("before_intent", engine.freeze):
        run = engine.approve(run)

    assert rows() == ["log", "released chair"]
    engine.recover(run, "restart")
    assert rows() == ["chair", "log", "released chair"]


def other_insert(text):
    return insert(text)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (("Record", insert, "other"), "changed_effect"),
        (("Record", other_insert, "paid"), "other_effect"),
        (("Renamed", insert, "paid"), "unreached"),
    ],
)
def test_the_rules_for_writes_hold(engine, call, cause):
    run = engine.play(lambda run: [run.transaction("Record", insert, "paid"), run.sleep("Nap", 9)])

    engine.deploy(lambda run: run.transaction(*call))

    assert [each.verdict for each in forecast.rehearse(run)][:1] == ["would block"]
    assert (engine.after(10, run).cause, rows()) == (cause, ["paid"])


def test_its_function_or_its_call_can_be_renamed(engine):
    def flow(run):
        run.transaction("Record", lambda text: insert(text) + "", "paid")
        run.transaction("Log", insert, "log")
        run.sleep("Nap", 9)

    run = engine.play(flow)
    engine.deploy(
        lambda run: [
            run.transaction("Record", insert, "paid"),
            run.transaction("Note", insert, "log"),
        ],
        aliases={"Note": ["Log"]},
    )

    assert (engine.after(10, run).state, rows()) == ("completed", ["log", "paid"])


def test_methods_and_partials_are_found_again_on_a_resume(engine):
    def flow(run):
        group = run.transaction("Create", Group.objects.create, name="staff")
        group.name = "crew"
        run.transaction("Rename", group.save)
        run.transaction("Log", partial(insert, "log"))
        run.sleep("Nap", 9)

    run = engine.after(10, engine.play(flow))

    assert (run.state, Group.objects.get().name, rows()) == ("completed", "crew", ["log"])


def test_it_can_need_an_approval_and_be_made_once_across_runs(engine):
    @transactional(approval=True, once=lambda text: f"grant:{text}")
    def grant_credit(text):
        return insert(text)

    first = engine.play(lambda run: run.transaction("Grant", grant_credit, "ann"))
    assert (engine.pending().title, rows()) == ("Grant credit", [])

    first = engine.approve(first)
    second = engine.settle(starting.start("under test"))

    assert (second.result, rows()) == (first.result, ["ann"])


def test_a_restore_leaves_it_in_no_doubt(engine):
    refusals = [Rejected("not yet")]

    def record():
        if refusals:
            raise refusals.pop()
        insert("first")

    run = engine.play(lambda run: [run.transaction("A", record), run.transaction("B", insert, "b")])

    assert snapshot()().writes_in_doubt == 0
    assert (engine.recover(run, "retry").state, rows()) == ("recovered", ["b", "first"])


def test_the_wrong_kind_of_function_is_refused(engine, books):
    async def later():
        pass

    for flow, said in [
        (lambda run: run.transaction("Record", later), "is a plain def"),
        (lambda run: run.transaction("Record", books.effect(), 1), "call it with run.effect"),
        (lambda run: run.step("Record", reserve, "a"), "call it with run.transaction"),
        (lambda run: run.transaction("Record", insert), "is called wrongly"),
    ]:
        assert said in engine.play(flow).summary
