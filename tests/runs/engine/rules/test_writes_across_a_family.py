"""A write moves between a run and its children, and a person adopts it in its new place."""

import pytest

from runs.models import Run
from runsconsole import workflow
from tests.runs.engine.flows import go_on

pytestmark = pytest.mark.both_databases


@pytest.fixture
def post(books):
    return books.effect()


def child_that(body):
    @workflow("below")
    def below(run):
        body(run)


def starting_a_child(run, _item=None):
    run.child("Child", "below")


def paid_and_waiting(engine, post):
    return engine.play(lambda run: [run.effect("Post", post, "A"), run.wait_for("go")])


def stopped_child():
    return Run.objects.get(workflow="below", cause="twin")


def test_one_write_is_not_adopted_by_two_children(engine, books, post):
    run = paid_and_waiting(engine, post)
    child_that(lambda run: run.effect("Post", post, "A"))
    engine.deploy(lambda run: [run.wait_for("go"), *(run.child(n, "below") for n in "12")])
    engine.recover(go_on(engine, run), "override")
    engine.recover(stopped_child(), "adopt")
    assert engine.reload(run).ended_at
    assert books.values == ["A", "A"]


def test_a_write_that_a_child_has_adopted_does_not_answer_its_parent_too(engine, books, post):
    child_that(lambda run: run.wait_for("go"))
    run = engine.play(lambda run: [run.effect("Post", post, "A"), run.child("Child", "below")])
    child_that(lambda run: [run.wait_for("go"), run.effect("Post", post, "A")])
    engine.deploy(lambda run: [run.child("Child", "below"), run.effect("Post", post, "A")])
    go_on(engine, run.children.get())
    engine.recover(stopped_child(), "adopt")
    assert engine.reload(run).cause == "changed_effect"
    assert engine.recover(run, "repeat_effect").ended_at
    assert books.values == ["A", "A"]


def test_a_write_that_a_child_has_adopted_leaves_the_call_that_had_adopted_it(engine, books, post):
    child_that(lambda run: run.wait_for("go"))
    run = engine.play(lambda run: [run.effect("Old", post, "A"), run.child("Child", "below")])
    engine.deploy(lambda run: [run.effect("New", post, "A"), run.child("Child", "below")])
    engine.recover(run, "pause")
    engine.recover(engine.recover(run, "resume"), "adopt")
    child_that(lambda run: [run.wait_for("go"), run.effect("Post", post, "A")])
    engine.deploy(lambda run: [run.child("Child", "below"), run.effect("New", post, "A")])
    go_on(engine, run.children.get())
    engine.recover(stopped_child(), "adopt")
    assert engine.reload(run).ended_at
    assert books.values == ["A", "A"]


def test_a_write_adopted_with_other_arguments_is_still_a_twin(engine, books, post):
    def posting(prefix):
        return lambda run, key: run.effect("Post", post, prefix + key)

    run = engine.play(lambda run: [run.each("Old", ["A"], posting("")), run.wait_for("go")])
    child_that(lambda run: [run.each(n, ["A"], posting(p)) for n, p in (("1", "x"), ("2", ""))])
    engine.deploy(lambda run: [run.wait_for("go"), run.child("Child", "below")])
    engine.recover(go_on(engine, run), "override")
    assert engine.recover(stopped_child(), "adopt").cause == "twin"
    assert books.values == ["A"]


def test_children_that_have_stopped_at_the_same_write_cannot_both_adopt_it(engine, books, post):
    run = paid_and_waiting(engine, post)
    child_that(lambda run: run.effect("Post", post, "A"))
    engine.deploy(
        lambda run: [run.wait_for("go"), run.each("Both", ["1", "2"], starting_a_child)],
    )
    engine.recover(go_on(engine, run), "override")
    first, second = run.children.all()
    engine.recover(first, "adopt")

    offered = engine.options(second)

    assert (offered["adopt"].available, offered["override"].recommended) == (False, True)
    engine.recover(second, "override")
    assert (engine.reload(run).state, books.values) == ("recovered", ["A", "A"])


def test_older_code_does_not_repeat_its_write_in_a_child_that_newer_code_started(
    engine, books, post
):
    def deploy(*, moved):
        workflow("middle")(lambda run: [run.wait_for("go"), moved and starting_a_child(run)])
        return lambda run: [moved or run.effect("Post", post, "A"), run.child("Middle", "middle")]

    child_that(lambda run: [run.wait_for("go"), run.effect("Post", post, "A")])
    middle = engine.play(deploy(moved=False)).children.get()
    engine.deploy(deploy(moved=True))
    below = go_on(engine, middle).children.get()
    engine.deploy(deploy(moved=False))

    assert (go_on(engine, below).cause, books.values) == ("twin", ["A"])


def test_a_write_of_a_child_that_is_no_longer_started_is_still_a_twin(engine, books, post):
    child_that(lambda run: run.effect("Post", post, "A"))
    run = engine.play(lambda run: [starting_a_child(run), run.wait_for("go")])
    engine.deploy(lambda run: [run.wait_for("go"), *(run.effect(v, post, v) for v in "BA")])

    run = engine.recover(go_on(engine, run), "override")

    assert (run.cause, books.values) == ("twin", ["A", "B"])


def test_a_write_that_a_finished_child_lost_is_a_twin_behind_a_new_call(engine, books, post):
    child_that(lambda run: run.effect("Post", post, "A"))
    run = engine.play(lambda run: [run.child("Child", "below"), run.wait_for("go")])
    child_that(lambda run: run.wait_for("something new"))
    engine.deploy(
        lambda run: [run.child("Child", "below"), run.wait_for("go"), run.effect("Pay", post, "a")]
    )
    assert (go_on(engine, run).cause, books.values) == ("twin", ["A"])
