"""New code meets runs that the old code began."""

import pytest

from ledger.models import AuditEvent, Checkpoint
from runs.authoring.workflows import registry
from runs.engine.forecast import rehearse
from runs.lifecycle.signals import send_signal
from runsconsole import workflow


@pytest.fixture
def old(engine, books):
    """A paused run, and a way to deploy code that makes the named calls in that order."""
    post, called = books.effect(), []

    def code(*names):
        def flow(run):
            for name in names:
                if name == "go":
                    run.wait_for("go")
                elif name.startswith("Post"):
                    run.effect(name, post, "A")
                else:
                    run.step(name, called.append, name.split()[0])

        return flow

    run = engine.recover(engine.play(code("Read", "Check", "Post", "go")), "pause")
    send_signal(run.pk, "go")
    called.clear()
    return run, code, called


@pytest.mark.parametrize(
    ("names", "redone"),
    [
        (["New", "Read", "Check", "Post", "go"], ["New"]),
        (["Check", "Post", "Read", "go"], []),
        (["Read again", "Check", "Post", "go"], ["Read"]),
        (["Post", "go"], []),
    ],
    ids=["added", "moved", "renamed", "removed"],
)
def test_a_paused_run_goes_on_when_steps_change(engine, books, old, names, redone):
    run, code, called = old
    engine.deploy(code(*names))

    assert engine.recover(run, "resume").state == "recovered"
    assert (called, books.values) == (redone, ["A"])


def test_an_aliased_step_is_not_redone(engine, old):
    run, code, called = old
    engine.deploy(code("Read all", "Check", "Post", "go"), aliases={"Read all": "Read"})

    assert (engine.recover(run, "resume").state, called) == ("recovered", [])


def test_a_step_that_became_an_effect_blocks(engine, books, old):
    run, _, _ = old
    engine.deploy(lambda run: run.effect("Read", books.effect(), "B"))

    assert (engine.recover(run, "resume").cause, books.values) == ("changed_call", ["A"])


def test_a_run_whose_workflow_is_gone_waits_until_it_is_back_under_a_new_name(engine, old):
    run, code, _ = old
    del registry[run.workflow]
    assert engine.recover(run, "resume").state == "queued"

    workflow("renamed", formerly=run.workflow)(code("Post", "go"))

    assert engine.settle(run).state == "recovered"


@pytest.mark.parametrize(
    ("names", "verdicts"),
    [
        (["Read", "Check", "Post", "go", "Post more"], []),
        (["Read", "Check", "Post it", "go"], ["would block"]),
        (["New", "Read", "Check", "Post", "go"], ["cannot tell"]),
    ],
)
def test_a_rehearsal_foretells_a_block_and_changes_nothing(engine, books, old, names, verdicts):
    run, code, called = old
    engine.deploy(code(*names))
    before = (AuditEvent.objects.count(), Checkpoint.objects.count())

    assert [found.verdict for found in rehearse(engine.reload(run))] == verdicts
    assert (AuditEvent.objects.count(), Checkpoint.objects.count()) == before
    assert (called, books.values) == ([], ["A"])
