"""`run.saga` and `run.undo`."""

from collections import Counter

import pytest

from ledger.models import Item
from runs.engine import forecast
from runs.lifecycle.signals import send_signal
from runs.serialization.plain import readable
from runsconsole import FailClosed, Failed, NotSent, Rejected, TimedOut, effect, workflow
from tests.support import own_tables


def net(books):
    """What is in place at the receiver. Nothing may be undone more often than it was made."""
    made, undone = Counter(books.values), Counter(books.reversed)
    assert not undone - made
    return sorted((made - undone).elements())


def close():
    raise FailClosed("Lost.")


def booking(post, end):
    def flow(run):
        run.effect("Before", post, "before")
        with run.saga():
            run.effect("Flight", post, "flight")
            run.effect("Hotel", post, "hotel")
            end(run)

    return flow


@pytest.fixture
def car(post):
    return lambda run: run.catching().effect("Car", post, "car")


@pytest.mark.parametrize("end", [lambda run: close(), lambda run: run.step("Check", close)])
def test_fail_closed_undoes_the_block_newest_first_and_names_what_stays(
    engine, books, post, mail, end
):
    run = engine.play(booking(post, lambda run: (run.effect("Tell", mail, "mail"), end(run))))
    assert (run.state, books.reversed) == ("failed_closed", ["hotel", "flight"])
    assert run.summary == "The workflow stopped it: Lost. 2 writes undone. Still in place: Tell."


@pytest.mark.parametrize("end", [lambda run: 1 / 0, lambda run: run.wait_for("go")])
def test_a_pause_and_an_error_in_the_code_undo_nothing(engine, books, post, end):
    assert engine.play(booking(post, end)).ended_at is None
    assert books.reversed == []


def test_a_retry_does_the_whole_block_anew_with_new_keys(engine, books, post, mail, car):
    books.fail(Rejected("No car."), Rejected("No car."), value="car")
    end = lambda run: (run.effect("Tell", mail, "mail"), run.sleep("Nap", 5), car(run))  # noqa: E731
    run = engine.after(6, engine.play(booking(post, end)))
    assert (run.cause, net(books)) == ("rejected", ["before", "mail"])
    assert "2 writes undone. Still in place: Tell. A retry does the whole saga" in run.summary
    assert forecast.rehearse(run) == []

    assert engine.after(6, engine.recover(run, "retry")).cause == "rejected"
    assert engine.after(6, engine.recover(run, "retry")).state == "recovered"
    assert net(books) == ["before", "car", "flight", "hotel", "mail"]
    assert books.values.count("mail") == 1
    assert len({op.key for op in books.calls}) == len(books.calls)


def test_a_timeout_undoes_and_a_retry_waits_again(engine, books, post):
    run = engine.after(10, engine.play(booking(post, lambda run: run.wait_for("go", 9))))
    assert (run.cause, net(books)) == ("timed_out", ["before"])
    send_signal(engine.recover(run, "retry").pk, "go")
    assert (engine.settle(run).state, net(books)) == ("recovered", ["before", "flight", "hotel"])


@pytest.mark.parametrize("action", ["", "replay", "restart"])
def test_sagas_in_a_loop_replay_as_they_went(engine, books, post, action):
    def flow(run):
        for shop in ("a", "b", "c"):
            try:
                with run.saga():
                    run.step("Quote", str, shop)
                    held = run.effect("Hold", post, f"hold {shop}")
                    run.sleep("Nap", 0)
                    run.catching().effect("Buy", post, shop)
                break
            except Failed:
                run.step("Note", str, held)
        run.wait_for("go")
        return shop

    books.fail(Rejected("Sold out."), value="a")
    run = engine.play(flow)
    if action:
        engine.recover(run, action)
    run = run.restarts.first() or run
    send_signal(run.pk, "go")

    assert readable(engine.settle(run).result) == "b"
    assert (books.values, books.reversed) == (["hold a", "hold b", "b"], ["hold a"])


def test_a_restart_replays_a_block_that_stays_undone_as_far_as_it_went(engine, books, post):
    def flow(run):
        try:
            with run.saga():
                run.wait_for("never", 0, default=None)
                held = run.each("Lines", "ab", lambda item, name: item.effect("Hold", post, name))
                close()
        except FailClosed:
            run.effect("Tell", post, "".join(held))
        run.wait_for("go")

    run = engine.recover(engine.play(flow), "restart").restarts.get()
    assert (run.cause, books.values, net(books)) == ("signal", ["a", "b", "ab"], ["ab"])


def test_a_restart_does_an_undone_block_anew(engine, books, post):
    lost = [True]
    run = engine.play(booking(post, lambda run: lost and close()))
    lost.clear()
    engine.recover(run, "restart")
    assert (run.restarts.get().state, net(books)) == ("recovered", ["before", "flight", "hotel"])


def test_an_outer_saga_leaves_what_an_inner_one_undid(engine, books, post, car):
    def flow(run):
        with run.saga():
            with run.saga():
                run.effect("Kept", post, "kept")
            booking(post, car)(run)

    books.fail(Rejected("No car."), value="car")
    run = engine.play(flow)
    assert books.reversed == ["hotel", "flight", "before", "kept"]
    assert (engine.recover(run, "retry").state, len(net(books))) == ("recovered", 5)


def test_a_failed_undo_stops_for_a_person_and_outlasts_the_deadline(engine, books, post):
    def end(run):
        run.step("Break", lambda: books.fail(Rejected("Too late."), value="hotel"))
        close()

    run = engine.after(100, engine.play(booking(post, end), deadline=50))
    assert (run.state, run.cause, books.reversed) == ("blocked", "rejected", [])
    assert (engine.recover(run, "retry").state, net(books)) == ("failed_closed", ["before"])


def test_an_undo_that_a_reviewer_gives_up_on_is_a_named_gap(engine, books, post, car):
    def flow(run):
        try:
            booking(post, lambda run: (run.sleep("Nap", 5), car(run)))(run)
        except Failed:
            run.sleep("Rest", 5)

    run = engine.play(flow)
    books.fail(Rejected("No."), Rejected("No."))
    run = engine.after(6, engine.recover(engine.after(6, run), "override"))
    assert (run.state, net(books)) == ("partial_complete", ["before", "hotel"])


def test_a_rollback_takes_over_an_undo_in_doubt(engine, books, post):
    def flow(run):
        run.each(
            "All", "a", lambda item, _: booking(post, lambda i: (i.sleep("Nap", 5), close()))(item)
        )

    run = engine.play(flow)
    books.lose_reply()
    books.lookup_down = True
    run = engine.after(6, run)
    assert run.cause == "unknown_effect"
    assert "An undo may or may not" in engine.options(run)["restart"].why_not
    books.heal()
    engine.recover(run, "roll_back")
    assert books.reversed == ["hotel", "flight", "before"]


def test_a_write_in_doubt_is_settled_before_the_block_is_undone(engine, books, post):
    books.fail(FailClosed("Fraud."), value="car", lands=True)
    books.lookup_down = True
    run = engine.play(booking(post, lambda run: run.effect("Car", post, "car")))
    assert (run.cause, books.reversed) == ("unknown_effect", [])
    assert not engine.options(run)["repeat_effect"].available

    books.heal()
    assert engine.recover(run, "verify").state == "failed_closed"
    assert books.reversed == ["car", "hotel", "flight"]


@pytest.mark.parametrize("parallel", [1, 4])
def test_an_items_failure_ends_its_batch_and_undoes_every_item(engine, books, post, parallel):
    cleaned, waits = set(), [True]

    def line(item, name):
        try:
            item.effect("Reserve", post, f"reserve {name}")
            if name == "a" and waits:
                item.wait_for("never")
            item.catching().effect("Pack", post, name)
        finally:
            item.step("Clean", lambda: cleaned.add(name))

    books.fail(Rejected("None left."), value="c")
    run = engine.play(
        booking(post, lambda run: run.each("Lines", "abcdefgh", line, None, parallel))
    )

    assert (run.state, run.cause, net(books)) == ("blocked", "rejected", ["before"])
    assert cleaned == {each[-1] for each in books.values if each.startswith("reserve")}
    assert parallel > 1 or cleaned == set("abc")
    assert Item.objects.get(key="c").reason.startswith("It failed: Post was refused")
    assert not Item.objects.unfinished().exists()

    waits.clear()
    assert (engine.recover(run, "retry").state, len(net(books))) == ("recovered", 19)
    assert len(set(net(books))) == 19


def test_a_saga_inside_an_item_undoes_that_item_alone(engine, books, post):
    def line(item, name):
        with item.saga():
            item.effect("Reserve", post, f"reserve {name}")
            item.catching().effect("Pack", post, name)

    books.fail(Rejected("None left."), value="b")
    run = engine.play(lambda run: run.each("Lines", "abc", line, parallel=3))
    assert (run.state, books.reversed) == ("partial_complete", ["reserve b"])
    assert (engine.recover(run, "retry").state, len(net(books))) == ("recovered", 6)


def test_one_items_fail_closed_waits_for_another_items_undos(engine, books, post):
    def line(item, name):
        with item.saga():
            item.effect("Reserve", post, name)
            item.sleep("Nap", 5)
            close()

    run = engine.play(lambda run: run.each("Lines", "ab", line))
    books.fail(NotSent("Down."), value="a")
    assert (engine.after(6, run).state, net(books)) == ("failed_closed", [])


def test_effects_made_inside_items_are_undone_and_what_items_changed_is_kept(engine):
    undone = []

    def flow(run):
        seen = []

        def line(item, name):
            reserve = effect("Reserve")(lambda op: name)
            reserve.undo(lambda op: undone.append(name))
            seen.append(item.effect("Reserve", reserve))

        try:
            with run.saga():
                run.each("Lines", "ab", line)
                run.wait_for("go", 5)
        except TimedOut:
            run.sleep("Nap", 5)
        return seen

    run = engine.after(6, engine.after(6, engine.play(flow)))
    assert (run.state, readable(run.result), undone) == ("completed", ["a", "b"], ["b", "a"])


def test_a_saga_undoes_transactions_branches_and_children(engine, books, post, car):
    grandchild = workflow("grandchild")(lambda run: run.effect("Stamp", post, "stamp"))

    @workflow("child")
    def child(run):
        run.effect("Label", post, "label")
        run.child("Stamp", grandchild)

    def end(run):
        run.transaction("Reserve", own_tables.reserve, "seat")
        run.gather(
            "Prepare", a=lambda b: b.child("Ship", child), b=lambda b: b.effect("B", post, "b")
        )
        car(run)

    books.fail(Rejected("No car."), value="car")
    run = engine.play(booking(post, end))
    assert (run.cause, net(books), own_tables.rows()) == ("rejected", ["before"], ["released seat"])

    assert engine.recover(run, "retry").state == "recovered"
    assert net(books) == ["b", "before", "car", "flight", "hotel", "label", "stamp"]
    assert own_tables.rows() == ["released seat", "seat"]


def test_a_child_that_a_saga_undid_stops_no_run_above(engine, books, post):
    low = workflow("low")(lambda run: run.effect("Label", post, "label"))

    @workflow("middle")
    def middle(run):
        try:
            with run.saga():
                run.child("Low", low)
                close()
        except FailClosed:
            run.effect("Instead", post, "instead")

    run = engine.play(lambda run: (run.child("Middle", middle), run.effect("Last", post, "last")))
    assert (run.state, net(books)) == ("completed", ["instead", "last"])


def test_a_saga_leaves_a_write_that_another_run_made_and_frees_its_own_names(engine, books):
    named = books.effect(once=lambda value, credential=None: value)
    engine.run(workflow("maker")(lambda run: run.effect("Pay", named, "theirs")))

    def flow(run):
        try:
            with run.saga():
                run.effect("Pay", named, "theirs")
                run.effect("Pay", named, "ours")
                close()
        except FailClosed:
            run.effect("Pay", named, "ours")
            run.sleep("Nap", 5)

    run = engine.after(6, engine.play(flow))
    assert run.state == "completed", run.summary
    assert (books.values, books.reversed) == (["theirs", "ours", "ours"], ["ours"])


def test_an_undo_is_sent_though_an_assumption_has_changed(engine, books, post):
    def flow(run):
        run.assume("Seats", lambda: len(books.values) - len(books.reversed) < 5)
        with run.saga():
            run.assume("Refunds", lambda: len(books.reversed))
            booking(
                post, lambda run: run.step("Fail", lambda: books.fail(NotSent(), value="flight"))
            )(run)
            close()

    assert (engine.play(flow).state, net(books)) == ("failed_closed", [])


def test_code_that_has_lost_its_saga_does_not_take_undone_writes_for_standing(engine, books, post):
    def old(run):
        try:
            with run.saga():
                run.effect("Flight", post, "flight")
                close()
        except FailClosed:
            run.sleep("Nap", 5)

    run = engine.play(old)
    engine.deploy(lambda run: run.effect("Flight", post, "flight"))
    assert "has undone Flight" in forecast.rehearse(run)[0].message
    assert (engine.after(6, run).state, net(books)) == ("blocked", [])
    assert (engine.recover(run, "retry").state, net(books)) == ("recovered", ["flight"])


def holding(post):
    def flow(run):
        held = run.effect("Hold", post, "hold")
        run.effect("Pay", post, "pay")
        run.undo("Hold")
        run.undo("Hold")
        run.wait_for("go")
        return held

    return flow


@pytest.mark.parametrize("action", ["pause", "restart"])
def test_later_passes_get_an_undone_writes_old_result(engine, books, post, action):
    run = engine.recover(engine.play(holding(post)), action)
    run = run.restarts.first() or engine.recover(run, "resume")
    send_signal(run.pk, "go")
    assert readable(engine.settle(run).result) == "hold"
    assert (books.values, books.reversed) == (["hold", "pay"], ["hold"])

    engine.recover(run, "roll_back")
    assert books.reversed == ["hold", "pay"]


def test_a_retry_makes_again_what_the_failures_handler_undid(engine, books, post, car):
    def flow(run):
        run.effect("Hold", post, "hold")
        try:
            car(run)
        except Failed:
            run.undo("Car")
            run.undo("Hold")
            raise

    books.fail(Rejected("No car."), value="car")
    run = engine.play(flow)
    assert net(books) == []
    assert (engine.recover(run, "retry").state, net(books)) == ("recovered", ["car", "hold"])


def test_code_that_has_lost_its_undo_sends_nothing(engine, books, post):
    run = engine.play(holding(post))
    engine.deploy(lambda run: [run.effect(n, post, n.lower()) for n in ("Hold", "Pay", "Ship")])
    send_signal(run.pk, "go")
    assert (engine.settle(run).state, net(books)) == ("blocked", ["pay"])


def test_mistakes_with_undos_are_refused(engine, books, post, mail):
    mistakes = {
        "no effect or child of that name": lambda run: run.undo("Nothing"),
        "Mail has no undo": lambda run: (run.effect("Tell", mail, 1), run.undo("Tell")),
        "is the undo of Post": lambda run: run.effect("Refund", post.compensation, 2),
        "is the undo of Reserve": lambda run: run.transaction("Free", own_tables.release, "x"),
    }
    for said, flow in mistakes.items():
        assert said in engine.play(flow).summary
    assert (books.values, books.reversed) == ([1], [])


def test_one_retry_makes_a_write_again_that_the_saga_had_undone_by_hand(engine, books, post):
    def flow(run):
        run.effect("Deposit", post, "deposit")
        with run.saga():
            run.effect("Charge", post, "charge")
            run.undo("Deposit")
            run.catching().effect("Ship", post, "parcel")

    books.fail(Rejected("No van."), value="parcel")
    run = engine.recover(engine.play(flow), "retry")

    assert run.state == "recovered"
    assert books.values == ["deposit", "charge", "deposit", "charge", "parcel"]
    assert books.reversed == ["deposit", "charge", "deposit"]


def test_one_retry_does_a_saga_anew_whose_item_had_timed_out(engine, books, post):
    def flow(run):
        with run.saga():
            run.effect("Charge", post, "charge")
            run.each("Parcels", ["a"], lambda item, parcel: item.wait_for(parcel, 10))

    run = engine.recover(engine.after(11, engine.play(flow)), "retry")

    assert (run.cause, books.values, books.reversed) == ("signal", ["charge"] * 2, ["charge"])
