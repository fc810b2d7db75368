"""The action `cancel`, and `Cancelled`."""

import pytest

from approvals.models import Approval
from ledger.errors import Refused
from ledger.models import Checkpoint, Effect, Item
from runs.engine import forecast
from runs.lifecycle import clean_up, status
from runs.lifecycle.locking import locked
from runs.lifecycle.signals import send_signal
from runs.models import Run
from runsconsole import Cancelled, Hold, NeedsApproval, NotSent, Rejected, workflow
from tests.runs.engine.handling.test_sagas import booking, net


def throw(error):
    raise error


STOPS = {
    "hold": lambda run, books: throw(Hold("Look.")),
    "own approval": lambda run, books: throw(NeedsApproval("Large.")),
    "sleep": lambda run, books: run.sleep("Nap", 1000),
    "signal": lambda run, books: run.wait_for("go", 1000),
    "any signal": lambda run, books: run.wait_any("Carrier", "a", "b"),
    "question": lambda run, books: run.ask("Size", int),
    "review": lambda run, books: run.review("Check", "draft"),
    "approval": lambda run, books: run.effect("Car", books.effect("Car", approval=True), "car"),
    "error": lambda run, books: run.step("Divide", divmod, 1, 0),
    "credential": lambda run, books: run.secret("missing"),
    "branches": lambda run, books: run.gather(
        "Both", a=lambda b: b.wait_for("a"), b=lambda b: b.step("Divide", divmod, 1, 0)
    ),
}


@pytest.mark.parametrize("stop", STOPS)
def test_a_cancel_reaches_every_stop_and_the_code_cleans_up(engine, books, post, mail, stop):
    def flow(run):
        try:
            booking(post, lambda run: STOPS[stop](run, books))(run)
        except Cancelled as cancel:
            assert not isinstance(cancel, Exception)  # noqa: PT017
            run.sleep("Settle", 5)
            run.effect("Tell", mail, "told")
            raise

    run = engine.recover(engine.play(flow), "cancel", "Not wanted")
    assert (run.cause, forecast.rehearse(run)) == ("timer", [])
    run = engine.after(6, run)

    assert (run.state, net(books)) == ("failed_closed", ["before", "told"])
    assert run.summary == (
        "operator cancelled it. Reason: Not wanted. 2 writes undone. Still in place: Before. "
        "Written by its clean-up: Tell."
    )
    assert not Approval.objects.live().exists()


def test_a_run_that_has_cleaned_up_everything_needs_nobody(engine, books, post):
    def flow(run):
        with run.saga():
            run.effect("Pay", post, 1)
            run.wait_for("go")

    run = engine.recover(engine.recover(engine.play(flow), "pause"), "cancel")
    assert (run.state, run.next_action, net(books)) == ("failed_closed", "", [])


@pytest.mark.both_databases
@pytest.mark.parametrize(
    ("path", "made"), [("Flight", ["before", "flight"]), ("Hotel", ["before", "flight", "hotel"])]
)
def test_a_running_run_finishes_its_write_and_then_undoes_the_block(
    engine, books, post, path, made
):
    run = engine.start(booking(post, lambda run: None))
    with engine.at("after_intent", lambda: engine.request(run, "cancel"), path):
        run = engine.settle(run)
    assert (run.state, books.values, net(books)) == ("failed_closed", made, ["before"])


def test_a_cancel_reaches_a_stop_that_the_running_pass_makes(engine, books, post):
    books.fail(Rejected("No."), value="hotel")
    run = engine.start(booking(post, lambda run: None))
    with engine.at("after_intent", lambda: engine.request(run, "cancel"), "Hotel"):
        run = engine.settle(run)
    assert (run.state, net(books), len(books.calls)) == ("failed_closed", ["before"], 4)


@pytest.mark.parametrize("lands", [True, False])
def test_a_write_in_doubt_is_settled_first_and_not_sent_again(engine, books, post, lands):
    books.fail(TimeoutError(), value="hotel", lands=lands)
    books.lookup_down = True
    run = engine.recover(engine.play(booking(post, lambda run: run.wait_for("go"))), "cancel")
    assert (run.cause, books.reversed) == ("unknown_effect", [])

    books.heal()
    assert (engine.recover(run, "verify").state, net(books)) == ("failed_closed", ["before"])
    assert books.values.count("hotel") == lands


def test_a_cancel_does_not_interrupt_an_undo(engine, books, post):
    def flow(run):
        booking(post, lambda run: run.wait_for("go", 5))(run)

    run = engine.play(flow)
    books.fail(NotSent("Down."), value="flight")
    with engine.at("after_send", lambda: engine.request(run, "cancel")):
        run = engine.after(6, run)
    assert (run.state, books.reversed) == ("failed_closed", ["hotel", "flight"])


def test_it_is_raised_at_the_same_place_on_every_pass(engine, books, post):
    places = []

    def flow(run):
        try:
            place = "step"
            run.step("Load", int)
            place = "wait"
            run.wait_for("go")
            place = "write"
            run.effect("Pay", post, 1)
        except Cancelled:
            places.append(place)
            run.wait_for("done")
        return "swallowed"

    run = engine.recover(engine.play(flow), "cancel")
    with pytest.raises(Refused, match="cancelled already"):
        engine.request(run, "cancel")
    send_signal(run.pk, "go")
    engine.recover(engine.settle(run), "replay")
    send_signal(run.pk, "done")

    assert (engine.settle(run).state, set(places), books.values) == ("failed_closed", {"wait"}, [])


@pytest.mark.parametrize("parallel", [1, 3])
def test_no_further_item_begins_and_each_raises_when_all_have_unwound(
    engine, books, post, parallel
):
    def line(item, n):
        with item.saga():
            item.effect("Reserve", post, n)
            item.wait_for("go")

    def flow(run):
        try:
            run.each("Lines", range(30), line, parallel=parallel)
        finally:
            left = run.step("Count", lambda: len(net(books)))
            run.each("Tell", "ab", lambda item, x: item.effect("Tell", post, f"{x}{left}"))

    run = engine.start(flow)
    with engine.at("after_intent", lambda: engine.request(run, "cancel"), "[4]/Reserve"):
        run = engine.settle(run)

    assert (run.state, net(books)) == ("failed_closed", ["a0", "b0"])
    assert len(books.reversed) == 5 or parallel > 1
    reasons = Item.objects.filter(batch="Lines").values_list("reason", flat=True)
    assert sum(each.startswith("It was cancelled") for each in reasons) == len(books.reversed)
    assert not Item.objects.unfinished().exists()


def test_items_clean_up_with_writes_of_their_own(engine, books, post):
    def line(item, name):
        item.effect("Open", post, f"open {name}")
        try:
            item.wait_for("go")
        finally:
            item.effect("Close", post, f"close {name}")

    run = engine.recover(engine.play(lambda run: run.each("Lines", "ab", line)), "cancel")
    assert (run.state, books.values[2:]) == ("failed_closed", ["close a", "close b"])


def test_children_unwind_before_their_parent(engine, books, post):
    @workflow("low")
    def low(run):
        with run.saga():
            run.effect("Low", post, "low")
            run.wait_for("go")

    middle = workflow("middle")(lambda run: (run.effect("Mid", post, "mid"), run.child("Low", low)))
    run = engine.play(booking(post, lambda run: run.catching().child("Middle", middle)))

    assert engine.recover(run, "cancel").state == "failed_closed"
    assert books.reversed == ["low", "mid", "hotel", "flight"]


def test_a_cancel_ends_a_run_that_stopped_at_an_undone_saga(engine, books, post):
    run = engine.after(6, engine.play(booking(post, lambda run: run.wait_for("go", 5))))
    assert engine.recover(run, "cancel").state == "failed_closed"
    assert (books.values, books.reversed) == (["before", "flight", "hotel"], ["hotel", "flight"])


def test_a_restart_of_a_cancelled_run_does_the_work_again(engine, books, post):
    run = engine.recover(engine.play(booking(post, lambda run: run.wait_for("go"))), "cancel")
    engine.recover(run, "restart")
    assert (run.restarts.get().cause, net(books)) == ("signal", ["before", "flight", "hotel"])


def test_a_batch_that_a_cancel_kept_from_beginning_raises_it_on_every_pass(engine, books, post):
    def flow(run):
        try:
            run.each("Lines", ["a", "b"], lambda item, line: item.effect("Post", post, line))
        finally:
            run.sleep("Settle", 5)

    run = engine.after(6, engine.recover(engine.start(flow), "cancel"))

    assert (run.state, books.values) == ("failed_closed", [])


def test_a_crash_after_the_last_item_has_unwound_does_not_let_the_batch_return(engine, books, post):
    def flow(run):
        with run.saga():
            run.effect("Post", post, "hotel")
            run.each("Lines", ["a"], lambda item, line: item.wait_for(line))

    engine.request(run := engine.play(flow), "cancel")
    engine.crash("after_checkpoint", "Lines[a]")

    assert (engine.settle(run).state, net(books)) == ("failed_closed", [])


def test_a_saga_that_ends_before_writes_of_an_earlier_life_does_not_leave_them_unseen(
    engine, books, post
):
    def flow(run):
        with run.saga():
            run.wait_for("go")
            run.effect("Post", post, "hotel")
            run.wait_for("done")

    first = engine.play(flow)
    send_signal(first.pk, "go")
    engine.recover(engine.settle(first), "restart")
    run = engine.recover(Run.objects.get(restart_of=first), "cancel")
    assert (run.cause, net(books)) == ("unreached", ["hotel"])

    assert (engine.recover(run, "roll_back").state, net(books)) == ("failed_closed", [])


@pytest.mark.both_databases
@pytest.mark.parametrize("in_the_last_call", [False, True])
@pytest.mark.parametrize(("undo", "next_action"), [(True, ""), (False, "manual_fix_required")])
def test_what_the_clean_up_writes_is_nothing_to_fix(
    engine, books, undo, next_action, in_the_last_call
):
    post, tell = books.effect(undo=undo), books.effect("Tell", undo=False)

    def flow(run):
        try:
            with run.saga():
                run.effect("Charge", post, "charge")
                if not in_the_last_call:
                    run.wait_for("delivered")
        except Cancelled:
            run.effect("Tell", tell, "cancelled")

    run = engine.start(flow)
    with engine.at("after_send", lambda: engine.request(run, "cancel"), "Charge"):
        run = engine.settle(run)

    assert books.values == ["charge", "cancelled"]
    assert (run.state, run.next_action) == ("failed_closed", next_action)


def test_a_cancel_in_one_item_does_not_make_the_write_of_another_its_clean_up(engine, books, post):
    """The rows are reordered as in a parallel batch: b writes after a has been told."""

    def line(item, name):
        if name == "b":
            item.effect("Post", post, name)
        item.wait_for("go")

    run = engine.recover(engine.play(lambda run: run.each("Lines", "ab", line)), "cancel")
    told = Checkpoint.objects.cancels().filter(scope="Lines[a]").get()
    Checkpoint.objects.cancels().exclude(pk=told.pk).update(seq=told.seq + 100)
    Effect.objects.update(seq=told.seq + 1)
    with locked(run.pk) as run:
        status.recompute(run, "test")

    assert clean_up.what_stands(run) == "Still in place: Post (b)."
    assert run.next_action == "manual_fix_required"
