"""A run ends as done only if every write of its final code is on record."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from django.db import transaction

from runs.engine.forecast import rehearse
from runs.handoff.builder import handoff
from runsconsole import NotSent, workflow
from tests.runs.engine.flows import go_on


def gaps(run):
    return [gap["what"] for gap in handoff(run)["gaps"]]


def invoices(post, *, tax, nested=False):
    def one(item, value):
        item.effect("Pay", post, value)
        if tax:
            item.effect("Tax", post, item.step("Work out", "tax {}".format, value))

    def flow(run):
        if nested:
            run.each("Months", ["May"], lambda month, _: month.each("Invoices", "AB", one) and None)
        else:
            run.each("Invoices", "AB", one)
        run.effect("Report", post, "report")
        run.wait_for("go")

    return flow


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("action", ["catch_up", "skip"])
def test_a_write_added_to_finished_items_is_made_or_named(engine, books, action, nested):
    post = books.effect()
    run = engine.play(invoices(post, tax=False, nested=nested))
    engine.deploy(invoices(post, tax=True, nested=nested))
    assert [each.verdict for each in rehearse(run)] == ["cannot tell"]
    run = go_on(engine, run)
    assert (run.cause, books.values) == ("missing_write", ["A", "B", "report"])

    run = engine.recover(run, action)

    assert (run.state, books.values[3:], gaps(run)) == {
        "catch_up": ("recovered", ["tax A", "tax B"], []),
        "skip": ("partial_complete", [], [f"Tax ({'May / ' * nested}{key})" for key in "AB"]),
    }[action]


def test_a_write_added_to_a_finished_child_is_named(engine, books):
    post = books.effect()
    child = workflow("part")(lambda run: None)
    run = engine.play(lambda run: [run.child("Part", child), run.wait_for("go")])
    workflow("part")(lambda run: run.effect("Post", post, "A"))

    run = go_on(engine, run)
    assert run.cause == "missing_write"

    assert gaps(engine.recover(run, "skip")) == [f"Post in the run {run.children.get()}"]


@pytest.mark.parametrize("begun", ["tried", "before a reviewer", "item"])
def test_older_code_does_not_end_a_run_without_what_newer_code_began(engine, books, begun):
    post = books.effect(approval=begun == "before a reviewer", attempts=1)

    def old(run):
        run.wait_for("go")

    def report(item, value):
        item.step("Read", str, value)
        item.wait_for("more")
        item.effect("Report", post, value)

    def new(run):
        old(run)
        run.each("Reports", "A", report) if begun == "item" else run.effect("Report", post, "A")

    books.fail(*[NotSent("Busy.")] * (begun == "tried"))
    run = go_on(engine, engine.play(new))
    engine.deploy(old)
    run = engine.recover(run, "retry") if begun == "tried" else go_on(engine, run)
    assert (run.state, run.cause) == ("blocked", "dropped")
    assert engine.new_worker(run).cause == "dropped"

    engine.deploy(new)
    run = engine.new_worker(run)

    assert (
        run.cause
        == {"tried": "unavailable", "before a reviewer": "approval", "item": "signal"}[begun]
    )


def in_a_transaction(call):
    with transaction.atomic():
        call()


def on_a_thread(call):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(call).result()


def in_a_loop(call):
    async def tool():
        call()

    asyncio.run(tool())


@pytest.mark.parametrize("parallel", [0, 2])
@pytest.mark.parametrize(
    ("make", "said"),
    [
        (in_a_transaction, "atomic()"),
        (on_a_thread, "thread"),
        (in_a_loop, "event loop"),
        (None, "object"),
    ],
)
def test_no_except_hides_a_refused_call(engine, books, make, said, parallel):
    post = books.effect()

    def body(scope, _=None):
        with suppress(BaseException):
            if make:
                make(lambda: scope.effect("Pay", post, "A"))
            else:
                scope.effect("Pay", post, object())

    run = engine.play((lambda run: run.each("All", "AB", body, parallel=2)) if parallel else body)

    assert (run.cause, run.ended_at, books.calls) == ("error", None, [])
    assert said in run.summary


def test_catching_up_ends_a_stop_for_a_write_that_another_item_has_adopted(engine, books):
    def posting(**values):
        def item(run, key):
            run.effect("Post", post, values[key])

        return lambda run: [run.each("Items", ["a", "b"], item), run.wait_for("go")]

    post = books.effect()
    run = engine.play(posting(a="A", b="B"))
    engine.deploy(posting(a="B", b="B"))
    run = engine.recover(go_on(engine, run), "adopt")
    assert run.cause == "missing_write"

    assert engine.recover(run, "catch_up").cause == "changed_effect"
    assert engine.recover(run, "repeat_effect").cause == "unreached"  # No call makes A now.
    assert engine.recover(run, "override").ended_at
    assert books.values == ["A", "B", "B"]
