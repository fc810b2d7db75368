"""`run.patched`: runs that are past a change keep the old path, and all others take the new."""

import pytest

from runs.engine import forecast
from runs.lifecycle.signals import send_signal


def versions(books, then):
    post = books.effect()

    def new(run):
        if run.patched("fee"):
            run.effect("Fee", post, "fee")
        then(run, post)
        return run.patched("fee")

    return lambda run: then(run, post), new


def writes_and_waits(run, post):
    run.effect("Post", post, "post")
    run.wait_for("go")


@pytest.mark.parametrize(
    "then",
    [
        writes_and_waits,
        lambda run, post: run.wait_for("go"),
        lambda run, post: run.wait_any("Any", "go", timeout=99),
        lambda run, post: run.each("Items", [1], lambda item, _: item.wait_for("go")),
    ],
)
def test_a_run_with_a_record_or_a_wait_further_on_keeps_the_old_path(engine, books, then):
    old, new = versions(books, then)
    run = engine.play(old)

    fresh = engine.start(new)
    assert forecast.rehearse(run) == []
    for each in (run, fresh):
        send_signal(each.pk, "go")

    assert (engine.settle(run).result, engine.settle(fresh).result) == ("false", "true")
    assert books.values.count("fee") == 1


def test_a_run_that_has_not_got_that_far_takes_the_new_path(engine):
    run = engine.play(lambda run: [run.step("Read", int), run.wait_for("go")])
    engine.deploy(lambda run: [run.step("Read", int), run.wait_for("go"), run.patched("fee")])

    send_signal(run.pk, "go")

    assert engine.settle(run).result == "[0,null,true]"


def test_a_patch_can_replace_a_step_that_has_failed(engine):
    run = engine.play(lambda run: run.step("Read", int, "x"))
    engine.deploy(lambda run: run.step("Read", len if run.patched("fix") else int, "x"))

    assert engine.recover(run, "retry").result == "1"


@pytest.mark.both_databases
@pytest.mark.parametrize("moment", ["before_checkpoint", "after_checkpoint"])
def test_a_crash_around_one_patch_changes_no_answer(engine, moment):
    run = engine.play(lambda run: run.wait_for("go"))
    engine.deploy(lambda run: [run.patched("a"), run.patched("b"), run.wait_for("go")])
    send_signal(run.pk, "go")

    engine.crash(moment, "Code change a")

    assert engine.settle(run).result == "[false,false,null]"


@pytest.mark.parametrize("replayed", [False, True])
def test_finished_items_lack_nothing_and_the_others_take_the_new_path(engine, books, replayed):
    post = books.effect()

    def old(item, number):
        item.step("Read", int)
        if number == 2:
            item.wait_for("go")

    def new(item, number):
        old(item, number)
        if item.patched("fee"):
            item.effect("Fee", post, number)

    run = engine.play(lambda run: run.each("Items", [1, 2], old, parallel=2))
    engine.deploy(lambda run: run.each("Items", [1, 2], new, parallel=2))
    assert forecast.rehearse(run) == []
    if replayed:
        engine.recover(run, "replay")
    send_signal(run.pk, "go")

    assert (bool(engine.settle(run).result), books.values) == (True, [2])


def test_a_restart_keeps_the_answer(engine, books):
    old, new = versions(books, lambda run, post: run.wait_for("go"))
    run = engine.play(old)
    engine.deploy(new)
    send_signal(run.pk, "unrelated")

    again = engine.recover(engine.settle(run), "restart").restarts.get()
    send_signal(again.pk, "go")

    assert (engine.settle(again).result, books.values) == ("false", [])


def test_a_patch_is_false_where_the_old_code_has_gone_on_to_undo_a_write(engine, books):
    post = books.effect()

    def flow(run):
        run.effect("Deposit", post, "deposit")
        if not (deployed and run.patched("keep it")):
            run.undo("Deposit")
        run.step("Check", check)

    def check():
        assert deployed

    deployed = False
    run = engine.play(flow)
    deployed = True

    assert (engine.recover(run, "retry").state, books.reversed) == ("recovered", ["deposit"])
