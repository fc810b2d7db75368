"""`run.gather` and `run.wait_any`."""

import threading
from datetime import datetime, timedelta, timezone
from decimal import Decimal

import pytest

from ledger.models import Blocker, Signal
from runs import testing
from runs.engine.interrupts import LeaseLost
from runs.engine.passes import Pass
from runs.lifecycle.signals import send_signal
from runs.serialization.plain import readable
from runsconsole import Rejected, TimedOut

both = pytest.mark.both_databases


def test_branches_run_at_the_same_time_and_keep_their_own_types(engine):
    meeting, seen = threading.Barrier(2, timeout=30), []

    def price(branch) -> Decimal:
        branch.step("Meet", meeting.wait)
        return "1.50"

    def flow(run):
        seen.append(
            run.gather("Both", price=price, name=lambda b: bool(b.step("Meet", meeting.wait) + 1))
        )
        run.sleep("Nap", 9)

    assert engine.after(10, engine.play(flow)).state == "completed"
    assert seen == [{"price": Decimal("1.50"), "name": True}] * 2


@both
@pytest.mark.parametrize(
    ("moment", "path"),
    [
        ("before_intent", "[a]/Post"),
        ("after_send", "[b]/Post"),
        ("before_checkpoint", "[a]"),
        ("before_intent", "Last"),
    ],
)
def test_a_crash_around_a_gather_repeats_no_write(engine, books, monkeypatch, moment, path):
    post, dead = books.effect(), []

    def die(execution, at, where):
        if not dead and at == moment and where.endswith(path):
            dead.append(execution)
        if execution in dead:
            raise execution.halt(LeaseLost())

    def flow(run):
        both = run.gather(
            "Both", a=lambda b: b.effect("Post", post, 1), b=lambda b: b.effect("Post", post, 2)
        )
        return run.effect("Last", post, both["a"] + both["b"])

    monkeypatch.setattr(Pass, "watchers", [die])
    monkeypatch.setattr(post, "trust_absent", True)
    run = engine.after(100, engine.play(flow))

    assert (run.state, sorted(books.values)) == ("recovered", [1, 2, 3])


def test_a_branch_that_fails_holds_up_no_other_and_can_be_skipped(engine, books):
    post = books.effect()
    books.fail(Rejected("no"), value=1)

    def flow(run):
        return run.gather(
            "Both", a=lambda b: b.effect("Post", post, 1), b=lambda b: b.effect("Post", post, 2)
        )

    run = engine.play(flow)

    assert books.values == [2]
    assert readable(engine.recover(run, "skip", items=("a",)).result) == {"b": 2}


def test_a_branchs_name_does_not_make_one_items_write_the_twin_of_anothers(engine, books):
    post = books.effect()

    def order(item, number):
        if number == 2:
            item.sleep("Nap", 9)
        item.gather("Prepare", label=lambda b: b.effect("Print", post, number))
        if number == 1:
            item.wait_for("never")

    run = engine.play(lambda run: run.each("Orders", [1, 2], order))
    engine.deploy(lambda run: run.each("Orders", [2], order))
    run = engine.after(10, engine.recover(run, "skip", items=("1",)))

    assert (run.state, books.values) == ("partial_complete", [1, 2])


def test_no_recovery_lets_a_renamed_branch_write_again(engine, books):
    post = books.effect()

    def flow(name, value):
        def code(run):
            run.step("Read", int)
            run.gather("Prepare", **{name: lambda b: b.effect("Print", post, value)})
            run.wait_for("go")

        return code

    run = engine.play(flow("label", 1))
    engine.deploy(flow("sticker", 2))

    assert (engine.recover(run, "replay").cause, books.values) == ("unreached", [1])


def test_a_branch_is_a_function_and_uses_its_own_context(engine):
    assert "is a plain def" in engine.play(lambda run: run.gather("Both", a=1)).summary
    outer = engine.play(lambda run: run.gather("Both", a=lambda _: run.step("Read", int)))
    assert "use the item's context" in outer.summary
    assert engine.play(lambda run: run.gather("None")).result == "{}"


def test_the_first_signal_to_have_arrived_wins_and_the_other_is_kept(engine):
    def flow(run):
        first = run.wait_any("Carrier", "delivered", "lost")
        run.sleep("Nap", 9)
        return first == ("lost", Decimal(2)), run.wait_for("delivered")

    run = engine.start(flow)
    send_signal(run.pk, "other")
    send_signal(run.pk, "lost", Decimal(2))
    send_signal(run.pk, "delivered", 1)

    assert readable(engine.after(10, engine.settle(run)).result) == [True, 1]


@both
@pytest.mark.parametrize("moment", ["before_checkpoint", "after_checkpoint"])
def test_a_crash_around_wait_any_takes_one_signal(engine, books, moment):
    post = books.effect()
    run = engine.play(lambda run: run.effect("Post", post, run.wait_any("Carrier", "a", "b")[0]))
    assert (run.summary, Blocker.objects.get().signals) == (
        "It waits for the signal a or b.",
        ["a", "b"],
    )
    send_signal(run.pk, "b")
    send_signal(run.pk, "a")

    engine.crash(moment, "Carrier")

    assert (engine.settle(run).state, books.values) == ("recovered", ["b"])
    assert Signal.objects.untaken().get().name == "a"


def test_wait_any_times_out_as_wait_for_does(engine):
    def flow(run):
        try:
            run.wait_any("First", "a", "b", timeout=9)
        except TimedOut:
            return run.wait_any("Second", "c", timeout=9, default=0), run.wait_any(
                "Third", "c", "d", timeout=9
            )

    run = engine.play(flow)
    for _ in range(3):
        testing.skip_time(10)

    assert engine.reload(run).summary == "The signal c or d did not come in time."
    engine.recover(run, "retry")
    send_signal(run.pk, "d")
    assert readable(engine.settle(run).result) == [0, ["d", None]]


def test_a_wait_can_end_at_a_time(engine):
    due = datetime.now(timezone(timedelta(hours=5))) + timedelta(days=31)

    def flow(run):
        run.sleep("Until last year", due - timedelta(days=400))
        run.wait_any("News", "a", "b", timeout=due, default=None)
        run.sleep("Until somewhere's noon", due.replace(tzinfo=None))

    run = engine.play(flow)
    assert (run.state, run.due_at) == ("waiting", due)
    assert "with its time zone" in engine.after(31 * 86400 + 60, run).summary


def test_wait_any_needs_the_names_of_signals(engine):
    assert "takes its own name" in engine.play(lambda run: run.wait_any("Carrier")).summary
    assert "takes its own name" in engine.play(lambda run: run.wait_any("A", ["a", "b"])).summary
