"""Undoing a write that several calls share by its `once` name."""

import pytest

from runs import testing
from runs.handoff.builder import handoff
from runs.lifecycle.signals import send_signal
from runsconsole import Failed, Rejected, effect, workflow
from tests.runs.engine.flows import go_on

pytestmark = pytest.mark.both_databases


@pytest.fixture
def pay(books):
    return books.effect(once=lambda value, credential=None: f"payment:{value.split()[0]}")


@effect("Ship")
def ship(op, can):
    if not can:
        raise Rejected("Out of stock.")


def order(scope, pay, signal, name="Pay", value="A 1"):
    """Pays, and takes that back unless the signal's data is true."""
    try:
        with scope.saga():
            scope.effect(name, pay, value)
            scope.catching().effect("Ship", ship, scope.wait_for(signal))
    except Failed:
        return "undone"
    return "paid"


def two_orders(pay, second="A 1"):
    values = {"p": "A 1", "q": second}
    return lambda run: list(
        run.each("Orders", values, lambda item, x: order(item, pay, x, value=values[x]))
    )


def tell(engine, run, name, data):
    send_signal(run.pk, name, data)
    return testing.settle(run)


def test_a_saga_does_not_undo_what_another_item_relies_on(engine, books, pay):
    run = tell(engine, engine.play(two_orders(pay)), "q", True)

    run = tell(engine, run, "p", False)

    assert (run.cause, books.reversed) == ("relied_on", [])
    assert "Pay (q) in this run" in run.summary
    run = engine.recover(run, "undo_shared")
    assert (run.cause, books.reversed) == ("shared_undone", ["A 1"])
    assert (engine.recover(run, "catch_up").state, books.values) == ("recovered", ["A 1"] * 2)


@pytest.mark.parametrize("turns", ["pq", "qp"])
def test_the_undo_goes_on_once_every_item_has_given_the_write_up(engine, books, pay, turns):
    run = engine.play(two_orders(pay))

    for each in turns:
        run = tell(engine, run, each, False)

    assert (run.result, books.reversed) == ('["undone","undone"]', ["A 1"])
    assert not run.has_gaps


def test_a_cancel_undoes_a_write_that_items_share(engine, books, pay):
    run = engine.recover(engine.play(two_orders(pay)), "cancel")

    assert (run.state, books.reversed) == ("failed_closed", ["A 1"])


def test_an_item_that_adopted_the_write_leaves_it_to_its_maker(engine, books, pay):
    run = engine.recover(engine.play(two_orders(pay, "A 2")), "adopt")

    run = tell(engine, tell(engine, run, "p", True), "q", False)

    assert (run.result, books.reversed) == ('["paid","undone"]', [])


@pytest.mark.parametrize("first", ["maker", "sharer"])
def test_a_run_whose_saga_was_undone_no_longer_relies_on_the_write(engine, books, pay, first):
    flow = workflow("order")(lambda run: order(run, pay, "stock"))
    runs = [engine.run(flow), engine.run(flow)]

    for run in runs if first == "maker" else reversed(runs):
        tell(engine, run, "stock", False)

    assert books.reversed == ["A 1"]
    for run in map(engine.reload, runs):
        assert (run.result, run.has_gaps, handoff(run)["caveats"]) == ('"undone"', False, [])


@pytest.mark.parametrize("renames", [1, 2])
def test_a_saga_undoes_the_write_of_a_call_that_was_renamed(engine, books, pay, renames):
    names = ["Pay"]

    def flow(run):
        outcome = order(run, pay, "stock", names[-1])
        run.wait_for("go")
        return outcome

    run = engine.play(flow)
    for number in range(renames):
        names.append(f"Settle {number}")
        run = engine.recover(engine.recover(run, "pause"), "resume")

    run = go_on(engine, tell(engine, run, "stock", False))

    assert (run.result, books.values, books.reversed) == ('"undone"', ["A 1"], ["A 1"])


@pytest.mark.parametrize("sharer_starts_first", [False, True])
def test_a_saga_takes_back_children_that_share_a_write(engine, books, pay, sharer_starts_first):
    @workflow("pay")
    def paying(run, late: bool):
        if late:
            run.sleep("Later", 60)
        return run.effect("Pay", pay, "A 1")

    def flow(run):
        with run.saga():
            lates = [sharer_starts_first, not sharer_starts_first]
            run.each("Children", lates, lambda item, late: item.child("Pay", paying, late=late))
            run.effect("Pay", pay, "A 1")
            run.catching().effect("Ship", ship, run.wait_for("stock"))

    run = engine.play(flow)
    testing.skip_time(61)

    run = tell(engine, run, "stock", False)

    assert (run.cause, books.reversed) == ("rejected", ["A 1"])
    engine.recover(run, "retry")
    testing.skip_time(61)
    run = tell(engine, run, "stock", True)
    assert (run.state, books.values, books.reversed) == ("recovered", ["A 1"] * 2, ["A 1"])
