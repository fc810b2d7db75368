"""The worker dies at each moment of a call in turn. Writes are counted at the receiver."""

from itertools import count

import pytest

from runs.serialization.plain import readable
from runsconsole import FailClosed, Failed, Rejected, effect, workflow
from tests.support.books import Books

pytestmark = pytest.mark.both_databases


def refusing():
    @effect("Refuse")
    def refuse(op):
        raise Rejected("No.")

    refuse.verify(lambda op: Books()._find([], op))
    return refuse


def catching(post):
    def flow(run):
        try:
            run.catching().effect("Charge", refusing_effect)
        except Failed:
            return run.effect("Backup", post, "a")

    refusing_effect = refusing()
    return flow, ["a"], []


def undo(post):
    def flow(run):
        held = run.effect("Hold", post, "a")
        run.undo("Hold")
        return held

    return flow, ["a"], ["a"]


def close():
    raise FailClosed("Lost.")


def saga(post):
    def flow(run):
        try:
            with run.saga():
                run.effect("One", post, "a")
                run.step("Check", close)
        except FailClosed:
            return "a"

    return flow, ["a"], ["a"]


def cancel(post):
    def flow(run):
        with run.saga():
            run.effect("One", post, "a")
            run.wait_for("go")

    return flow, ["a"], ["a"]


def saga_of_items(post):
    child = workflow("child")(lambda run: run.effect("Post", post, "c"))

    def line(item, name):
        with item.saga():
            item.effect("Post", post, name)
            item.wait_for("never") if name == "a" else item.step("Check", close)

    def flow(run):
        try:
            with run.saga():
                run.child("Child", child)
                run.each("Lines", "abz", line)
        except FailClosed:
            return "a"

    return flow, ["a", "b", "c"], ["a", "b", "c"]


def cancel_of_items(post):
    child = workflow("child")(cancel(post)[0])

    def flow(run):
        with run.saga():
            run.gather(
                "Both",
                a=lambda branch: branch.child("Child", child),
                b=lambda branch: (branch.effect("Post", post, "b"), branch.wait_for("go")),
            )

    return flow, ["a", "b"], ["a", "b"]


LONG = [pytest.param(each, marks=pytest.mark.long) for each in (saga_of_items, cancel_of_items)]


@pytest.mark.parametrize("scene", [catching, undo, saga, cancel, *LONG])
def test_no_crash_repeats_or_loses_a_write_or_an_undo(engine, die_at, scene):
    for number in count(1):
        books = Books()
        flow, made, undone = scene(books.effect(lookup_keeps=0))
        run, is_cancel = engine.start(flow), scene.__name__.startswith("cancel")
        if is_cancel:
            engine.request(engine.settle(run), "cancel")
        where = die_at(run, number)
        run = engine.reload(run)

        if where and scene is saga_of_items:
            # While a write or an undo is in doubt, the next item goes ahead and may fail first.
            made = undone = sorted({"c", *books.values})
        assert (sorted(books.values), sorted(books.reversed)) == (made, undone), where
        if is_cancel:
            assert (run.state, run.next_action) == ("failed_closed", ""), where
        else:
            assert run.result and readable(run.result) == "a", (where, run.summary)  # noqa: PT018
        if where is None:
            break
    assert number > 10
