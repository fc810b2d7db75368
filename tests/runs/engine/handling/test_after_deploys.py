"""What a run has been through, a saga's undo or a signal, holds under new code and a retry."""

import pytest

from runs.lifecycle.signals import send_signal
from runs.serialization.plain import readable
from runsconsole import Failed, Rejected, workflow
from tests.runs.engine.flows import go_on


def booking(first, post):
    def flow(run):
        try:
            with run.saga():
                first(run)
                run.catching().effect("Car", post, "car")
        except Failed:
            run.wait_for("go")
            return "undone"
        return "booked"

    return flow


@pytest.mark.parametrize("change", ["renamed", "into a batch", "child renamed", "in an item"])
def test_an_undone_saga_does_not_make_its_first_write_again(engine, books, post, change):
    child = workflow("fly")(lambda run: run.effect("Flight", post, "flight"))

    def flow(name):
        def first(run):
            if change == "child renamed":
                run.child(name, child)
            elif change == "into a batch" and name == "New":
                run.each(name, ["flight"], lambda item, what: item.effect("Book", post, what))
            else:
                run.effect(name, post, "flight")

        book = booking(first, post)
        if change == "in an item":
            return lambda run: run.each("Trips", ["a"], lambda item, _: book(item))[0]
        return book

    books.fail(Rejected("No car."), value="car")
    run = engine.play(flow("Old"))
    engine.deploy(flow("New"))

    run = go_on(engine, run)

    assert (run.state, readable(run.result)) == ("completed", "undone")
    assert books.values == books.reversed == ["flight"]


def test_a_new_saga_with_another_write_is_not_taken_for_the_undone_one(engine, books, post):
    old = booking(lambda run: run.effect("Flight", post, "flight"), post)

    def new(run):
        with run.saga():
            run.effect("Visa", post, "visa")
        return old(run)

    books.fail(Rejected("No car."), value="car")
    run = engine.play(old)
    engine.deploy(new)

    assert readable(go_on(engine, run).result) == "undone"
    assert (books.values, books.reversed) == (["flight", "visa"], ["flight"])


def test_a_retry_of_a_saga_accepts_again_the_signals_that_it_had_taken(engine, books, post):
    def flow(run):
        run.wait_for("ordered")
        with run.saga():
            run.catching().effect("Car", post, run.wait_for("paid"))

    books.fail(Rejected("No car."), value="car")
    run = engine.play(flow)
    send_signal(run.pk, "ordered", signal_id="evt-1")
    send_signal(run.pk, "paid", "car", signal_id="evt-2")
    run = engine.recover(engine.settle(run), "retry")

    assert send_signal(run.pk, "ordered", signal_id="evt-1").dropped
    assert [send_signal(run.pk, "paid", "car", signal_id="evt-2").dropped for _ in "12"] == [
        False,
        True,
    ]
    assert (engine.settle(run).state, books.values) == ("recovered", ["car"])


WAITS = {
    "wait_for": lambda run: run.wait_for("paid"),
    "wait_any": lambda run: run.wait_any("Payment", "paid", "quit")[1],
    "renamed": lambda run: run.wait_any("News", "quit", "paid", timeout=0, default=[0, 0])[1],
}


@pytest.mark.parametrize(
    ("old", "new"), [("wait_for", "wait_any"), ("wait_any", "wait_for"), ("wait_any", "renamed")]
)
def test_a_wait_that_is_renamed_keeps_its_signal(engine, books, post, old, new):
    def flow(wait):
        def pay_twice(run):
            for _ in "12":
                run.effect("Credit", post, wait(run))
            run.wait_for("go")

        return pay_twice

    run = engine.play(flow(WAITS[old]))
    for amount in ("5", "7"):
        send_signal(run.pk, "paid", amount)
    engine.settle(run)
    engine.deploy(flow(WAITS[new]))
    send_signal(run.pk, "other")
    engine.settle(run)

    assert (go_on(engine, run).state, books.values) == ("completed", ["5", "7"])


def test_a_new_wait_further_up_leaves_a_later_wait_its_signal(engine, books, post):
    def old(run):
        run.effect("Post", post, "A")
        return [run.wait_for("quit"), run.wait_for("go")][0]

    run = engine.play(old)
    send_signal(run.pk, "quit", "late")
    engine.settle(run)
    engine.deploy(lambda run: run.wait_any("Early", "quit", timeout=0, default=None) or old(run))

    assert readable(go_on(engine, run).result) == "late"
