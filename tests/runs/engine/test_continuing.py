"""`run.continue_as_new`."""

import threading
from contextlib import suppress

import pytest
from django.db import connection

from ledger.common import clock
from ledger.models import Signal, SignalId
from runs import starting, testing
from runs.engine import forecast
from runs.handoff import as_markdown
from runs.lifecycle.finders import find_run
from runs.maintenance import retention
from runs.maintenance.after_restore import end_restore
from runs.models import Run
from runs.worker import sweep
from runs.worker.loop import advance_one
from runsconsole import Cancelled, FailClosed, Rejected, client, workflow
from tests.support.people import logged_in
from tests.support.restoring import snapshot
from tests.support.statements import capturing_queries

both = pytest.mark.both_databases
DAY = 86400


@pytest.fixture
def monthly(engine, books):
    """It makes the same write in each turn, and sleeps a day."""
    post = books.effect()

    @workflow("monthly", concurrency_key="plan")
    def monthly(run, month: int = 1, last: int = 3, plan: str = "basic"):
        run.effect("Charge", post, plan)
        run.publish("month", month)
        run.sleep("Nap", DAY)
        if month < last:
            run.continue_as_new(month=month + 1, last=last, plan=plan)
        return month

    return monthly


def days(count):
    for _ in range(count):
        testing.skip_time(DAY + 1)


def chain():
    return list(Run.objects.filter(workflow="monthly").order_by("ledger"))


@both
@pytest.mark.parametrize(
    ("moment", "path"),
    [("after_outcome", "Charge"), ("before_commit", "~next"), ("before_intent", "Charge")],
)
def test_a_crash_around_the_hand_over_starts_one_successor(engine, books, monthly, moment, path):
    first = starting.start(monthly, key="ann")
    if moment != "after_outcome":
        testing.work()
        clock.move(DAY + 1)
    client.signal("key:ann", "kept")

    engine.crash(moment, path)
    testing.work()
    days(3)

    assert [each.turn for each in chain()] == [1, 2, 3]
    assert len(dict(books.entries)) == len(books.entries) == 3
    assert client.result(first.pk) == 3
    assert Signal.objects.get().ledger_id == chain()[-1].ledger_id


def test_the_key_the_owner_and_the_place_in_line_pass_on(engine, books, monthly):
    first = engine.run(monthly, {"key": "ann", "user": engine.operator, "deadline": 9 * DAY})
    Run.objects.update(owner=engine.reviewer)
    behind = engine.run(monthly, last=1)

    days(1)

    second = find_run("key:ann")
    assert (second.turn, second.owner, second.started_by) == (2, engine.reviewer, engine.operator)
    assert (second.deadline, second.cause) == (first.deadline, "timer")
    assert engine.reload(behind).cause == "turn"
    assert starting.start(monthly, key="ann") == second
    with pytest.raises(client.Refused, match="another input"):
        starting.start(monthly, {"month": 2}, key="ann")
    days(2)
    assert engine.reload(behind).cause == "timer"


def test_pages_and_the_hand_off_show_the_chain(engine, monthly):
    engine.run(monthly)
    days(1)
    first, second = chain()

    shown, page = client.show(first.pk), logged_in("viewer").get(f"/runs/{first.pk}/").text

    assert (shown["state"], shown["continued_as"]) == ("completed", str(second.pk))
    assert shown["summary"] == f"Finished. It continues as the run {second}."
    assert f"It is turn 2, and continues the run {first.pk}" in as_markdown(client.show(second.pk))
    assert f'href="/runs/{second.pk}/">Turn 2, the latest' in page
    assert "the writes of its other turns" in " ".join(engine.options(second)["roll_back"].kept)


def test_published_values_do_not_vanish_between_turns(engine, monthly):
    engine.run(monthly, {"key": "ann"})
    clock.move(DAY + 1)
    sweep.sweep(everything=True)
    advance_one()

    shown = client.show("key:ann")

    assert (shown["turn"], shown["state"], shown["published"]) == (2, "queued", {"month": 1})


def test_a_finally_block_runs_and_no_except_calls_it_off(engine, books):
    post = books.effect()

    def flow(run, turn: int = 1):
        with suppress(BaseException):
            try:
                if turn == 1:
                    run.continue_as_new(turn=2)
            finally:
                run.effect("Tidy", post, turn)
        return turn

    assert (client.result(engine.play(flow).pk), books.values) == (2, [1, 2])


def in_a_saga(run):
    with run.saga():
        run.continue_as_new()


@pytest.mark.parametrize(
    ("flow", "said"),
    [
        (lambda run: run.each("A", [1], lambda item, _: item.continue_as_new()), "in an item"),
        (lambda run: run.gather("A", a=lambda _: run.continue_as_new()), "still in A"),
        (lambda run: run.step("A", run.continue_as_new), "still in A"),
        (lambda run: run.continue_as_new(nonsense=1), "does not fit"),
        (in_a_saga, "saga"),
    ],
)
def test_where_it_is_refused(engine, flow, said):
    assert said in engine.play(flow).summary
    assert Run.objects.count() == 1


def test_a_turn_does_not_end_while_the_code_passes_by_one_of_its_writes(engine, books):
    post = books.effect()
    run = engine.play(lambda run: [run.effect("Post", post, 1), run.sleep("Nap", 9)])
    engine.deploy(lambda run: run.continue_as_new())

    assert [each.verdict for each in forecast.rehearse(run)] == ["would block"]
    assert (engine.after(10, run).cause, Run.objects.count()) == ("unreached", 1)


def test_a_pause_during_the_hand_over_holds_the_next_turn(engine):
    def flow(run, turn: int = 1):
        if turn == 1:
            client.recover(run.id, "pause", user=engine.operator)
            run.continue_as_new(turn=2)

    shown = client.wait(engine.play(flow).pk)

    assert (shown["turn"], shown["state"]) == (2, "paused")


def test_a_cancel_during_the_hand_over_reaches_the_next_turn(engine, books):
    post = books.effect()

    def flow(run, turn: int = 1):
        if turn == 1:
            client.recover(run.id, "cancel", user=engine.operator, reason="Not wanted.")
            run.continue_as_new(turn=2)
        try:
            run.effect("Charge", post, "charge")
        except Cancelled:
            run.effect("Say goodbye", post, "goodbye")
            run.continue_as_new(turn=3)

    shown = client.wait(engine.play(flow).pk)

    assert (shown["turn"], shown["state"], books.values) == (2, "failed_closed", ["goodbye"])


def test_an_earlier_turn_is_rolled_back_alone_and_never_restarted(engine, books, monthly):
    first = engine.run(monthly)
    days(1)

    engine.recover(first, "roll_back")

    assert len(books.reversals) == 1
    assert "later turn" in engine.options(first)["restart"].why_not
    assert chain()[1].state == "waiting"
    engine.recover(first, "terminate")
    assert chain()[1].state == "failed_closed"


def test_a_restarted_turn_repeats_nothing_and_goes_on_under_the_key(engine, books, monthly):
    first = engine.run(monthly, {"key": "ann"})
    engine.recover(first, "restart")
    days(1)
    engine.recover(find_run("key:ann"), "restart")
    days(2)

    assert (client.result("key:ann"), len(books.entries)) == (3, 3)
    assert starting.start(monthly, key="ann").turn == 3


def test_a_restored_chain_arrives_at_the_same_keys(engine, books, monthly):
    engine.run(monthly, {"key": "ann"}, last=5)
    restore = snapshot()
    days(2)

    restore()
    end_restore()
    for _ in range(5):
        engine.settle(find_run("key:ann"))
        days(1)

    assert (client.result("key:ann"), len(books.entries)) == (5, 5)
    assert [bool(each.restored_at) for each in chain()] == [True] * 4 + [False]


def test_old_turns_are_pruned_while_the_key_and_the_signal_ids_live_on(engine, monthly):
    engine.run(monthly, {"key": "ann"})
    client.signal("key:ann", "news", id="evt")
    days(2)

    assert retention.prune(0.5).runs == 1
    client.signal("key:ann", "news", id="evt")

    assert ([each.turn for each in chain()], Signal.objects.count()) == ([2, 3], 1)
    days(3)
    retention.prune(0.5)
    assert (Run.objects.count(), SignalId.objects.count()) == (0, 0)
    with pytest.raises(client.Refused, match="deleted"):
        starting.start(monthly, key="ann")


@both
def test_a_parent_waits_for_the_last_turn_also_through_deploys(engine, books, monthly):
    def parent(run):
        return run.each("Customers", ["a"], lambda item, _: item.child("Bill", monthly))

    run = engine.play(parent)
    for _ in range(3):
        engine.deploy(parent)
        workflow("monthly")(monthly.fn)
        days(1)

    assert (client.result(run.pk), books.values) == ([3], ["basic"] * 3)


def test_a_parents_rollback_undoes_every_turn_and_its_restart_makes_each_anew(
    engine, books, monthly
):
    run = engine.play(lambda run: run.child("Bill", monthly))
    days(1)
    assert engine.options(run)["roll_back"].summary.startswith("Undoes 2 writes")

    engine.recover(run, "roll_back")
    assert [op.undoes for op in books.calls[2:]] == [key for key, _ in books.entries[::-1]]
    again = engine.recover(run, "restart").restarts.get()
    days(3)

    assert engine.reload(again).result == "3"
    assert len(dict(books.entries)) == len(books.entries) == 5


def test_a_saga_undoes_every_turn_of_its_child_and_a_retry_makes_each_anew(engine, books, monthly):
    post = books.effect("Ship")
    books.fail(Rejected("no"), value="ship")

    def parent(run):
        with run.saga():
            run.child("Bill", monthly, last=2)
            run.catching().effect("Ship", post, "ship")

    run = engine.play(parent)
    days(2)
    assert books.reversed == ["basic"] * 2
    engine.recover(run, "retry")
    days(2)

    assert engine.reload(run).state == "recovered"
    assert books.values == [*["basic"] * 4, "ship"]
    assert len(dict(books.entries)) == 5


@pytest.mark.parametrize(("action", "how"), [("terminate", {}), ("skip", {"items": ("a",)})])
def test_a_parent_that_gives_up_stops_the_current_turn(engine, monthly, action, how):
    run = engine.play(lambda run: run.each("All", "a", lambda i, _: i.child("Bill", monthly)))
    days(1)

    engine.recover(run, action, **how)

    assert [each.state for each in chain()] == ["completed", "failed_closed"]


def test_a_gap_or_a_failure_in_any_turn_reaches_the_parent(engine):
    @workflow("turning")
    def turning(run, turn: int = 1, fails: bool = False):
        if turn == 1:
            run.each("Items", "" if fails else "a", lambda item, _: item.step("Fail", int, "x"))
            run.continue_as_new(turn=2, fails=fails)
        if fails:
            raise FailClosed("No more.")

    run = engine.play(lambda run: run.child("Turn", turning))
    child = engine.recover(run.children.get(), "skip")

    assert engine.reload(run).state == "partial_complete"
    with pytest.raises(client.NoResult, match="earlier turn"):
        client.result(child.pk)
    assert engine.play(lambda run: run.child("Turn", turning, fails=True)).cause == "child_failed"


@both
def test_a_late_turn_makes_as_many_queries_as_an_early_one(engine):
    def flow(run):
        run.wait_for("go")
        run.continue_as_new()

    run, counts = engine.play(flow), []
    for number in range(12):
        with capturing_queries() as queries:
            client.signal(run.pk, "go", id=number)
            advance_one()
            advance_one()
        counts.append(sum("runsconsole_" in each["sql"] for each in queries))

    assert min(counts[-3:]) == min(counts[1:4])


@both
def test_signals_that_race_with_hand_overs_are_each_taken_once(engine, books):
    post, count = books.effect(), 40

    def flow(run, left: int = count):
        run.effect("Note", post, run.wait_for("tick"))
        if left > 1:
            run.continue_as_new(left=left - 1)

    def send(ref):
        try:
            for number in range(count):
                client.signal(ref, "tick", number, id=number)
        finally:
            connection.close()

    first = starting.start(engine.deploy(flow), key="clock")
    senders = [threading.Thread(target=send, args=[ref]) for ref in (first.pk, "key:clock")]
    for each in senders:
        each.start()
    while any(each.is_alive() for each in senders):
        advance_one()
    testing.work()

    assert books.values == list(range(count))
    assert (find_run("key:clock").state, Signal.objects.count()) == ("completed", count)
