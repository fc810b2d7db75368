"""Fallbacks, sagas, undos and cancels inside one another, and among the other calls."""

import pytest

from runs.engine import forecast
from runs.lifecycle.signals import send_signal
from runs.serialization.plain import readable
from runsconsole import Cancelled, FailClosed, Failed, Hold, Rejected, TimedOut, workflow
from tests.runs.engine.handling.test_sagas import booking, close, net
from tests.support import own_tables


def test_branches_catch_what_their_gather_catches(engine, books, post):
    def end(run):
        run.catching().gather("Both", a=lambda branch: branch.effect("Car", post, "car"))

    books.fail(Rejected("No car."), value="car")
    assert (engine.play(booking(post, end)).cause, net(books)) == ("rejected", ["before"])


def test_a_refresh_keeps_a_failure_that_was_acted_on(engine, books, post):
    price = [1]

    def flow(run):
        amount = run.assume("Price", lambda: price[0])
        try:
            run.catching().effect("Charge", post, amount)
        except Failed:
            run.effect("Backup", post, "backup")
        run.sleep("Nap", 5)
        run.effect("Ship", post, "ship")

    books.fail(Rejected("Declined."))
    run, price[0] = engine.play(flow), 2
    run = engine.recover(engine.after(6, run), "refresh")
    assert (run.state, books.values) == ("recovered", ["backup", "ship"])


def test_a_finally_that_writes_inside_a_saga_is_undone_with_it(engine, books, post):
    def flow(run):
        with run.saga():
            try:
                run.effect("Open", post, "open")
                run.wait_for("go")
            finally:
                run.effect("Close", post, "close")

    run = engine.recover(engine.play(flow), "cancel")
    assert (run.state, books.reversed) == ("failed_closed", ["close", "open"])


def test_a_saga_in_the_clean_up_stands_unless_it_fails_itself(engine, books, post):
    def flow(run):
        try:
            booking(post, lambda run: run.wait_for("go"))(run)
        except Cancelled:
            with run.saga():
                run.effect("Fee", post, "fee")
                run.sleep("Nap", 5)
            with run.saga():
                run.effect("Voucher", post, "voucher")
                run.catching().effect("Mail", post, "mail")

    books.fail(Rejected("No."), value="mail")
    run = engine.after(6, engine.recover(engine.play(flow), "cancel"))
    assert (run.cause, net(books)) == ("rejected", ["before", "fee"])
    run = engine.recover(run, "retry")
    assert (run.state, net(books)) == ("failed_closed", ["before", "fee", "mail", "voucher"])


def test_a_write_after_an_undone_saga_is_not_made_twice_by_its_retry(engine, books, post):
    def flow(run):
        try:
            booking(post, lambda run: run.catching().effect("Car", post, "car"))(run)
        except Failed:
            run.effect("Tell", post, "sorry")
            raise

    books.fail(Rejected("No car."), value="car")
    run = engine.recover(engine.play(flow), "retry")
    assert (run.cause, net(books)) == ("unreached", ["before", "sorry"])
    run = engine.recover(run, "override")
    assert net(books) == ["before", "car", "flight", "hotel", "sorry"]


def test_a_retry_goes_ahead_of_a_write_in_finally_only_with_a_reviewer(engine, books, post):
    def flow(run):
        try:
            booking(post, lambda run: run.catching().effect("Car", post, "car"))(run)
        finally:
            run.effect("Log", post, "log")

    books.fail(Rejected("No car."), value="car")
    run = engine.recover(engine.play(flow), "retry")
    assert (run.cause, net(books)) == ("unreached", ["before", "log"])
    run = engine.recover(run, "override")
    assert (run.state, books.values.count("log"), len(net(books))) == ("recovered", 1, 5)


@pytest.mark.parametrize("where", ["saga", "item", "workflow"])
def test_a_cancel_ends_a_stop_at_an_error_in_the_code(engine, books, post, where):
    ends = {
        "saga": booking(post, lambda run: 1 / 0),
        "item": booking(post, lambda run: run.each("Lines", (0, 1), lambda item, n: 1 / n)),
        "workflow": lambda run: run.effect("Before", post, "before") / 0,
    }
    run = engine.recover(engine.play(ends[where]), "cancel")
    assert (run.state, net(books)) == ("failed_closed", ["before"])


def test_a_cancel_does_not_end_a_run_whose_code_fails_before_its_writes(engine, books, post):
    def flow(run):
        booking(post, lambda run: run.wait_for("go"))(run)

    run = engine.play(flow)
    engine.deploy(lambda run: 1 / 0)
    send_signal(run.pk, "other")
    assert engine.recover(engine.settle(run), "cancel").cause == "error"
    assert engine.recover(run, "retry").cause == "error"
    engine.deploy(flow)
    assert (engine.recover(run, "retry").state, net(books)) == ("failed_closed", ["before"])


def test_an_undo_inside_a_saga_is_not_made_again_by_it(engine, books, post):
    lost = [True]
    end = lambda run: (run.undo("Flight"), lost and run.wait_for("go", 0))  # noqa: E731
    run = engine.play(booking(post, end))
    assert (run.cause, books.reversed) == ("timed_out", ["flight", "hotel"])
    lost.clear()
    assert (engine.recover(run, "retry").state, net(books)) == ("recovered", ["before", "hotel"])


def test_a_write_is_undone_and_made_again_in_a_loop(engine, books, post):
    def flow(run):
        for _ in range(3):
            run.effect("Hold", post, "hold")
            run.transaction("Reserve", own_tables.reserve, "seat")
            run.sleep("Nap", 5)
            run.undo("Reserve")
            run.undo("Hold")

    run = engine.play(flow)
    for _ in range(3):
        assert forecast.rehearse(run) == []
        run = engine.after(6, run)
    assert (run.state, books.reversed) == ("completed", ["hold"] * 3)
    assert own_tables.rows() == ["released seat"] * 3


def test_a_loop_tries_a_saga_with_once_names_and_a_child_again(engine, books, post):
    named = books.effect("Pay", once=lambda value, credential=None: value)
    child = workflow("child")(lambda run: run.effect("Label", named, "label"))

    def flow(run):
        for turn in range(3):
            try:
                with run.saga():
                    run.effect("Pay", named, "pay")
                    run.child("Ship", child)
                    run.catching().effect("Car", post, "car")
                return turn
            except Failed:
                run.sleep("Nap", 5)
        return None

    books.fail(Rejected("No."), Rejected("No."), value="car")
    run = engine.after(6, engine.after(6, engine.play(flow)))
    assert (run.summary, net(books)) == ("Finished.", ["car", "label", "pay"])
    assert readable(run.result) == 2


def test_a_retry_takes_a_once_name_again(engine, books, post):
    named = books.effect("Pay", once=lambda value, credential=None: value)

    def flow(run):
        with run.saga():
            run.each("Lines", "ab", lambda item, name: item.effect("Pay", named, name))
            run.catching().effect("Car", named, "car")

    books.fail(Rejected("No."), value="car")
    run = engine.recover(engine.play(flow), "retry")
    assert (run.state, net(books)) == ("recovered", ["a", "b", "car"])
    assert len({op.key for op in books.calls}) == len(books.calls)


def test_a_childs_own_saga_and_its_parents_undo_each_write_once(engine, books, post):
    child = workflow("child")(booking(post, lambda run: close()))

    def flow(run):
        with run.saga():
            run.effect("Pay", post, "pay")
            run.catching().child("Trip", child)

    run = engine.play(flow)
    assert (run.state, books.reversed) == ("blocked", ["hotel", "flight", "before", "pay"])


def test_cancelling_a_child_alone_is_a_failure_that_its_parent_can_catch(engine, books, post):
    child = workflow("child")(booking(post, lambda run: run.wait_for("go")))

    def flow(run):
        try:
            run.catching("child").child("Trip", child)
        except Failed as failed:
            return failed.reason

    run = engine.play(flow)
    engine.recover(run.children.get(), "cancel", "Not wanted")
    assert "Not wanted. 2 writes undone" in readable(engine.reload(run).result)


def test_a_cancel_reaches_batches_inside_branches(engine, books, post):
    def line(item, name):
        with item.saga():
            item.effect("Hold", post, name)
            item.wait_for(name)

    def flow(run):
        run.gather(
            "Both",
            a=lambda branch: branch.each("Lines", "ab", line, parallel=2),
            b=lambda branch: branch.each("Lines", "cd", line),
        )

    run = engine.play(flow)
    send_signal(run.pk, "c")
    run = engine.recover(engine.settle(run), "cancel")
    assert (run.state, net(books)) == ("failed_closed", ["c"])


def test_a_cancel_waits_for_an_undo_that_needs_approval(engine, books):
    post = books.effect(undo=False)
    post.undo(approval=True)(lambda op, value, *_: books.reversals.append((op.key, value)))
    run = engine.recover(engine.play(booking(post, lambda run: run.wait_for("go", 0))), "cancel")
    run = engine.approve(engine.approve(run))
    assert (run.state, books.reversed) == ("failed_closed", ["hotel", "flight"])


def test_a_cancel_reaches_a_run_that_has_not_begun_or_is_paused(engine, books, post):
    flow = booking(post, lambda run: run.wait_for("go"))
    run = engine.recover(engine.start(flow), "cancel")
    assert (run.state, books.calls) == ("failed_closed", [])
    run = engine.recover(engine.recover(engine.play(flow), "pause"), "cancel")
    assert (run.state, net(books)) == ("failed_closed", ["before"])


def test_skipping_an_item_whose_saga_was_undone_lets_the_run_end(engine, books, post):
    def line(item, name):
        with item.saga():
            item.effect("Reserve", post, f"reserve {name}")
            item.catching().effect("Pack", post, name)

    books.fail(Rejected("None left."), value="b")
    run = engine.play(lambda run: (run.each("Lines", "ab", line), run.effect("End", post, "end")))
    run = engine.recover(run, "skip", items=("b",))
    assert (bool(run.ended_at), net(books)) == (True, ["a", "end", "reserve a"])


def test_a_retry_does_an_undone_saga_with_the_new_input(engine, books, post):
    def flow(run, card="old"):
        booking(post, lambda run: run.catching().effect("Charge", post, card))(run)

    books.fail(Rejected("Declined."), value="old")
    run = engine.recover(engine.play(flow), "replace_input", input={"card": "new"})
    run = engine.recover(run, "retry")
    assert (run.state, net(books)) == ("recovered", ["before", "flight", "hotel", "new"])


def test_a_retry_of_a_saga_waits_for_its_signal_again(engine, books, post):
    def end(run):
        run.wait_for("paid")
        run.catching().effect("Car", post, "car")

    books.fail(Rejected("No car."), value="car")
    run = engine.play(booking(post, end))
    send_signal(run.pk, "paid")
    assert engine.recover(engine.settle(run), "retry").cause == "signal"


def test_a_failure_that_is_turned_into_fail_closed_undoes_and_ends(engine, books, post):
    def end(run):
        try:
            run.catching().effect("Car", post, "car")
        except Failed as failed:
            raise FailClosed(failed.reason) from failed

    books.fail(Rejected("No car."), value="car")
    assert (engine.play(booking(post, end)).state, net(books)) == ("failed_closed", ["before"])


def test_a_hold_in_the_handler_of_a_saga_undoes_nothing_twice(engine, books, post):
    def flow(run):
        try:
            booking(post, lambda run: run.wait_for("go", 0))(run)
        except TimedOut:
            raise Hold("Call them.") from None

    run = engine.recover(engine.play(flow), "retry")
    assert (run.cause, books.reversed) == ("held", ["hotel", "flight"])
    assert engine.recover(run, "cancel").state == "failed_closed"


@pytest.mark.parametrize("seen", [True, False])
def test_only_a_change_that_nobody_has_seen_holds_up_the_clean_up(engine, books, post, seen):
    stock = [1]

    def flow(run):
        run.assume("Stock", lambda: stock[0])
        try:
            booking(post, lambda run: (run.sleep("Nap", 5), run.effect("Car", post, "car")))(run)
        except Cancelled:
            run.effect("Tell", post, "told")

    run, stock[0] = engine.play(flow), 0
    run = engine.recover(engine.after(6, run) if seen else run, "cancel")
    if not seen:
        assert (run.cause, net(books)) == ("drift", ["before"])
        run = engine.recover(run, "keep_frozen")
    assert (run.state, net(books)) == ("failed_closed", ["before", "told"])


def test_a_cancel_during_a_sagas_undos_keeps_its_fallback_from_starting(engine, books, post):
    def flow(run):
        try:
            booking(post, lambda run: run.catching().effect("Car", post, "car"))(run)
        except Failed:
            run.effect("Bus", post, "bus")

    books.fail(Rejected("No car."), value="car")
    run = engine.start(flow)
    with engine.at("after_checkpoint", lambda: engine.request(run, "cancel"), path="~saga"):
        assert (engine.settle(run).state, net(books)) == ("failed_closed", ["before"])


def test_a_restart_after_a_rollback_makes_a_failed_saga_anew(engine, books, post):
    def flow(run):
        try:
            booking(post, lambda run: run.catching().effect("Car", post, "car"))(run)
        except Failed:
            run.effect("Bus", post, "bus")

    books.fail(Rejected("No car."), value="car")
    engine.recover(engine.recover(engine.play(flow), "roll_back"), "restart")
    assert net(books) == ["before", "car", "flight", "hotel"]


def test_a_saga_that_stops_its_run_says_what_a_retry_does_and_no_more(engine, books, post):
    books.fail(Rejected("No car."), value="car")
    run = engine.play(booking(post, lambda run: run.catching().effect("Car", post, "car")))
    assert run.summary.endswith("No car. 2 writes undone. A retry does the whole saga anew.")
    for action in ("retry", "resume"):
        assert "whole saga" in engine.options(run)[action].redone[0]
