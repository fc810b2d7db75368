"""`run.catching` and `Failed`."""

import pytest

from ledger.models import Checkpoint
from runs.engine import forecast
from runs.lifecycle.signals import send_signal
from runs.recovery import decisions
from runs.serialization.plain import readable
from runsconsole import FailClosed, Failed, Hold, NotSent, Rejected, workflow
from tests.support import own_tables


def falling_back(post, *kinds, then=lambda run: None):
    def flow(run):
        try:
            paid = run.catching(*kinds).effect("Charge", post, "card")
        except Failed as failed:
            paid = [failed.kind, failed.name, failed.reason, run.effect("Backup", post, "backup")]
        then(run)
        return paid

    return flow


def boom():
    raise ValueError("no such order")


def test_a_refused_write_falls_back_and_the_run_completes(engine, books, post):
    books.fail(Rejected("Declined."))
    run = engine.play(falling_back(post, "rejected", then=lambda run: run.sleep("Nap", 5)))
    run = engine.after(6, run)

    assert (run.state, books.values, len(books.calls)) == ("completed", ["backup"], 2)
    assert readable(run.result) == ["rejected", "Charge", "Declined.", "backup"]


def test_attempts_that_run_out_with_nothing_sent_are_an_error(engine, books, post):
    books.fail(*[NotSent("Down.")] * 5)
    run = engine.play(falling_back(post, "error"))
    assert (readable(run.result)[0], books.values) == ("error", ["backup"])


def test_a_kind_that_is_not_named_stops_for_a_person(engine, books, post):
    books.fail(Rejected("Declined."))
    assert engine.play(falling_back(post, "error", "child")).cause == "rejected"


def test_a_wrong_kind_is_refused(engine, post):
    assert "not 'refused'" in engine.play(falling_back(post, "refused")).summary


@pytest.mark.parametrize("options", [{}, {"idempotent_for": 3600}])
def test_an_unknown_outcome_is_never_caught(engine, books, options):
    books.lose_request()
    books.fail(Rejected("Declined."))
    run = engine.play(falling_back(books.effect(lookup=False, **options)))
    assert (run.cause, books.values) == ("unknown_effect", [])


@pytest.mark.parametrize("fn", [boom, object])
def test_a_broad_except_catches_nothing_that_was_not_asked_for(engine, fn):
    def flow(run):
        try:
            (run if fn is boom else run.catching()).step("Load", fn)
        except Exception:
            return "hidden"

    assert engine.play(flow).cause == "error"


def test_a_step_that_holds_is_not_caught(engine):
    def hold():
        raise Hold("Look at this.")

    assert engine.play(lambda run: run.catching().step("Check", hold)).cause == "held"


def test_failed_steps_of_one_name_keep_their_own_records(engine):
    order, tried = [1, 0, 2], []

    def divide(n):
        tried.append(n)
        return 2 // n

    def flow(run):
        found = {}
        for n in order:
            try:
                found[str(n)] = run.catching().step("Divide", divide, n)
            except Failed as failed:
                found[str(n)] = failed.kind
        run.sleep("Nap", 5)
        return found

    run = engine.play(flow)
    order[:] = [0, 2, 1]
    assert readable(engine.after(6, run).result) == {"0": "error", "1": 2, "2": 1}
    assert tried == [1, 0, 2]


def test_a_transaction_that_raises_is_rolled_back_and_caught(engine):
    def half():
        own_tables.insert("half")
        boom()

    def flow(run):
        try:
            run.catching().transaction("Reserve", half)
        except Failed as failed:
            run.sleep("Nap", 5)
            return failed.reason

    run = engine.after(6, engine.play(flow))
    assert (readable(run.result), own_tables.rows()) == ("ValueError: no such order.", [])


def test_a_reviewers_no_goes_to_the_workflow_with_its_reason(engine, books, post):
    guarded = books.effect("Guarded", approval=True)

    def flow(run):
        try:
            run.catching("declined").effect("Charge", guarded, 1)
        except Failed as failed:
            return failed.reason

    run = engine.play(flow)
    decisions.reject(engine.pending().pk, engine.reviewer, "Too much.")
    run = engine.settle(run)
    assert (run.state, readable(run.result), books.values) == ("completed", "Too much.", [])


def test_a_retry_asks_again_for_what_was_declined_and_not_handled(engine, books):
    guarded = books.effect(approval=True)
    run = engine.play(lambda run: run.catching().effect("Charge", guarded, 1))
    decisions.reject(engine.pending().pk, engine.reviewer, "Too much.")
    assert engine.settle(run).cause == "approval_rejected"

    assert engine.approve(engine.recover(run, "retry")).state == "recovered"
    assert books.values == [1]


@pytest.mark.parametrize("action", ["replay", "restart", "replace_input"])
def test_the_failure_holds_through_a_recovery_while_a_later_write_stands(
    engine, books, post, action
):
    def flow(run, card="card"):
        run.step("Load", int)
        try:
            run.catching().effect("Charge", post, card)
        except Failed:
            run.effect("Backup", post, "backup")
        run.wait_for("go")

    books.fail(Rejected("Declined."))
    run = engine.play(flow)
    engine.recover(run, action, **({"input": {"card": "new"}} if action != "replay" else {}))
    run = run.restarts.first() or run
    send_signal(run.pk, "go")

    assert (engine.settle(run).state, books.values) == ("recovered", ["backup"])


@pytest.mark.parametrize("action", ["restart", "replace_input"])
def test_with_no_later_write_a_recovery_tries_the_new_input(engine, books, post, action):
    def flow(run, card="card"):
        try:
            run.catching().effect("Charge", post, card)
        except Failed:
            run.wait_for("help")

    books.fail(Rejected("Declined."))
    run = engine.play(flow)
    engine.recover(run, action, input={"card": "new"})
    assert (engine.reload(run.restarts.first() or run).state, books.values) == (
        "recovered",
        ["new"],
    )


def test_a_failure_that_leaves_an_item_stops_it_and_a_retry_makes_the_call_anew(
    engine, books, post
):
    books.fail(Rejected("Declined."), value="b")
    run = engine.play(
        lambda run: run.catching().each(
            "All", "abc", lambda i, x: i.effect("Post", post, x), None, 3
        )
    )
    assert (run.state, run.cause) == ("partial_complete", "rejected")
    assert forecast.rehearse(run) == []

    assert (engine.recover(run, "retry").state, sorted(books.values)) == ("recovered", [*"abc"])
    assert len({op.key for op in books.calls}) == 4
    assert not Checkpoint.objects.current().of_kind("failed").exists()


def test_code_that_no_longer_asks_does_not_get_the_failure(engine, books, post):
    def careless(run):
        try:
            run.effect("Charge", post, "card")
        except Exception:
            return "hidden"

    books.fail(Rejected("Declined."))
    run = engine.play(falling_back(post, then=lambda run: run.sleep("Nap", 5)))
    engine.deploy(careless)
    assert [each.cause for each in forecast.rehearse(run)] == ["rejected"]
    assert (engine.after(6, run).cause, books.values) == ("rejected", ["backup"])


def with_a_child(body, *, handles=True):
    child = workflow("child")(body)

    def flow(run):
        try:
            return run.catching("child").child("Ship", child)
        except Failed as failed:
            if not handles:
                raise
            run.wait_for("go")
            return failed.reason

    return flow


def test_a_failed_child_is_caught_and_its_restart_takes_a_reviewer(engine):
    def give_up(run):
        raise FailClosed("No van.")

    run = engine.play(with_a_child(give_up))
    assert engine.options(run.children.get())["restart"].tier == 3
    send_signal(run.pk, "go")
    assert readable(engine.settle(run).result) == "The workflow stopped it: No van."


def test_a_retry_restarts_a_child_whose_failure_was_not_handled(engine, books, post):
    vans = []

    def ship(run):
        run.effect("Label", post, "label")
        if not run.step("Find a van", lambda: list(vans)):
            raise FailClosed("No van.")

    run = engine.play(with_a_child(ship, handles=False))
    vans.append(1)
    assert (engine.recover(run, "retry").state, books.values) == ("recovered", ["label"])


def test_a_child_with_a_write_in_doubt_is_not_caught(engine, books):
    blind = books.effect(lookup=False)
    books.lose_reply()
    run = engine.play(with_a_child(lambda run: run.effect("Label", blind, 1)))
    child = engine.recover(run.children.get(), "terminate")
    assert engine.reload(run).cause == "child_failed"

    engine.recover(child, "confirm_effect", result="1")
    assert engine.recover(run, "resume").cause == "signal"
