"""The calls of long-lived runs inside items and children, and through the tools around them."""

import io
import json

import pytest
from django.core.management import call_command

from runs import starting, testing
from runs.drills import runner
from runsconsole import Failed, Rejected, client, progress, workflow
from tests.runs.api.world import Caller
from tests.runs.inbox.reading import words
from tests.support.people import logged_in


@pytest.fixture
def nested(engine, books):
    post = books.effect()

    def prepare(scope, name):
        side = "new" if scope.patched("sides") else "old"
        ready = scope.gather(
            "Prepare",
            label=lambda branch: branch.effect("Post", post, f"{side} {name}"),
            count=lambda branch: branch.step("Count", lambda: progress(1, 2, name)),
        )
        scope.publish(name, "ready")
        return ready["label"], scope.wait_any("Carrier", "delivered", "lost", timeout=900)

    @workflow("inner")
    def inner(run, turn: int = 1):
        if turn == 1:
            run.continue_as_new(turn=2)
        return prepare(run, "child")

    @workflow("outer")
    def outer(run):
        return [*run.each("Parcels", ["a", "b"], prepare), run.child("Inner", inner)]

    return outer


def checkdeploy():
    call_command("checkdeploy", "--json", stdout=(out := io.StringIO()))
    return json.loads(out.getvalue())


@pytest.mark.both_databases
def test_in_items_and_in_a_child(engine, books, nested):
    run = engine.settle(starting.start(nested, key="all"))

    shown = Caller(engine.operator).get("/runs/key:all").json()
    assert shown["published"] == {"a": "ready", "b": "ready"}
    assert shown["progress"] == {"done": 1, "total": 2, "note": "b"}
    assert "delivered or lost" in logged_in("viewer").get(f"/runs/{run.pk}/").text
    assert checkdeploy()["findings"] == []
    for name, number in (("lost", 1), ("lost", 1), ("delivered", 2)):
        client.signal("key:all", name, number, id=number)
    testing.work()
    child = run.children.get(turn=1)
    assert checkdeploy() == {"checked": 2, "would_block": 0, "cannot_tell": 0, "findings": []}
    client.signal(child.pk, "delivered", 3, id=1)
    testing.work()

    assert client.result("key:all") == [
        ("new a", ("lost", 1)),
        ("new b", ("delivered", 2)),
        ("new child", ("delivered", 3)),
    ]
    assert books.values == ["new a", "new b", "new child"]


def test_a_rollback_and_a_cancel_reach_into_branches(engine, books, nested):
    run = engine.run(nested)
    assert client.preview(run.pk, "roll_back")["summary"].startswith("Undoes 2 writes")

    assert engine.recover(run, "cancel").state == "failed_closed"
    engine.recover(run, "roll_back")

    assert books.reversed == ["new b", "new a"]


def test_a_deploy_can_add_and_change_what_is_published(engine, books):
    post = books.effect()
    run = engine.play(lambda r: [r.publish("a", 1), r.effect("Post", post, 1), r.wait_for("go")])

    def new(run):
        run.publish("a", 2)
        run.publish("b", 3)
        run.effect("Post", post, 1)
        return run.wait_any("News", "go", "stop")

    engine.deploy(new)
    assert checkdeploy()["findings"] == []
    assert client.show(run.pk)["published"] == {"a": 1}
    client.signal(run.pk, "stop")
    testing.work()

    assert client.result(run.pk) == ("stop", None)
    assert (client.show(run.pk)["published"], books.values) == ({"a": 2, "b": 3}, [1])


def test_catching_is_handed_on_to_branches(engine, books):
    post = books.effect()
    books.fail(Rejected("No."))

    def label(branch):
        try:
            return branch.effect("Post", post, 1)
        except Failed as failed:
            return failed.reason

    run = engine.play(lambda run: run.catching().gather("Prepare", label=label))

    assert client.result(run.pk) == {"label": "No."}


@pytest.mark.long
def test_a_drill_finds_nothing(books, nested):
    options = {"signals": {"lost": None}, "observer": lambda: books.values, "sample": 1}

    runner.drill("inner", sandbox=True, **options).require_pass()


def test_pages_take_no_gather_for_the_runs_progress_and_no_wait_for_a_signal(engine):
    run = engine.play(lambda run: [run.gather("Prepare", a=bool), run.wait_any("Carrier", "lost")])
    viewer = logged_in("viewer")

    page, listed = words(viewer.get(f"/runs/{run.pk}/")), words(viewer.get("/runs/"))

    assert "Prepare 1 of 1" in page
    assert "completed in Prepare" not in page
    assert "1 of 1 done" not in listed
    assert "Carrier Waiting" in page
    assert "the signal Carrier" not in page
