import pytest

from ledger.errors import Invalid, NotAllowed, Refused
from ledger.models import Artifact, AuditEvent, Checkpoint, Effect, Item
from runs.lifecycle.signals import send_signal
from runs.recovery import decisions, service
from runs.recovery.options import Request
from runsconsole import Hold, Rejected, step, workflow


def broken():
    raise KeyError("vat")


@pytest.fixture
def partial(engine, books):
    """A and C are posted, and B was refused."""
    post = books.effect()
    books.fail(Rejected("closed"), value="B")

    def flow(run):
        posted = run.each("All", "ABC", lambda item, value: item.effect("Post", post, value))
        run.effect("Total", post, "".join(posted))
        return [(each.key, each.reason) for each in posted.skipped]

    return engine.play(flow)


def test_a_running_run_pauses_at_its_next_checkpoint(engine, books):
    post, said = books.effect(), []
    run = engine.start(lambda run: [run.effect("Post", post, value) for value in "AB"])

    with engine.at("after_send", lambda: said.append(engine.request(run, "pause").message)):
        run = engine.settle(run)

    assert "now pausing" in said[0]
    assert (run.state, run.next_action, books.values) == ("paused", "safe_to_retry", ["A"])
    assert (engine.recover(run, "resume").state, books.values) == ("recovered", ["A", "B"])


def test_timers_and_signals_wait_while_a_run_is_paused(engine):
    run = engine.recover(engine.play(lambda r: (r.sleep("Nap", 5), r.wait_for("go"))), "pause")
    send_signal(run.pk, "go")

    assert engine.after(600, run).state == "paused"
    assert engine.recover(run, "resume").state == "recovered"


def test_replay_redoes_steps_from_a_checkpoint_and_keeps_writes(engine, books):
    post, done = books.effect(), []

    def flow(run):
        run.step("First", done.append, 1)
        run.step("Second", done.append, 2)
        run.effect("Post", post, "A")
        run.step("Third", done.append, 3)
        run.wait_for("go")

    run = engine.play(flow)
    assert [engine.options(run, step=name)["replay"].tier for name in ("Second", "Third")] == [2, 1]

    engine.recover(run, "replay", step="Second")

    assert (done, books.values) == ([1, 2, 3, 2, 3], ["A"])
    assert Checkpoint.objects.exclude(superseded_at=None).count() == 2


done = []


def note(value):
    done.append(value)


def test_replace_input_is_checked_and_redoes_only_what_it_changes(engine):
    done.clear()

    @workflow("pair")
    def flow(run, a: int, b: int):
        run.step("A", note, a)
        run.step("B", note, b)
        run.wait_for("go")

    run = engine.run(flow, a=1, b=2)
    for wrong, words in [({"b": "two"}, "valid integer"), ({"c": 1}, "c: "), ({"b": 2}, "already")]:
        with pytest.raises(Invalid, match=words):
            engine.request(run, "replace_input", input=wrong)

    engine.recover(run, "replace_input", input={"b": 3})

    assert done == [1, 2, 3]


def test_a_business_rule_changes_only_with_a_reviewer(engine):
    @workflow("limited", rules=["limit"])
    def flow(run, limit: int):
        if limit < 100:
            raise Hold("The limit is too low.")

    run = engine.run(flow, limit=10)
    with pytest.raises(Invalid, match="valid integer"):
        engine.request(run, "change_rule", input={"limit": "high"})

    asked = engine.request(run, "change_rule", input={"limit": 100}).approval

    assert ["limit", "from 10 to 100"] in [list(term) for term in asked.terms]
    assert engine.settle(run).state == "awaiting_approval"
    assert engine.approve(run).state == "recovered"


@pytest.mark.parametrize(("action", "items"), [("skip", ("B",)), ("close_partial", ())])
def test_what_an_operator_leaves_out_makes_the_run_end_partly_complete(
    engine, books, partial, action, items
):
    run = engine.recover(partial, action, "Booked by hand.", items=items)

    assert (run.state, bool(run.ended_at)) == ("partial_complete", True)
    assert (books.values, "Booked by hand." in run.result) == (["A", "C", "AC"], True)
    assert Item.objects.get(key="B").skipped_by == "operator"


def test_a_restart_takes_up_an_item_that_an_operator_had_skipped(engine, books, partial):
    engine.recover(engine.recover(partial, "close_partial"), "restart")

    assert (books.values, partial.restarts.get().cause) == (["A", "C", "AC", "B"], "changed_effect")


def test_only_a_step_that_declares_a_default_can_be_skipped(engine):
    @step(default=0)
    def optional():
        broken()

    run = engine.play(lambda run: (run.step("Optional", optional), run.step("Needed", broken)))

    run = engine.recover(run, "skip")

    assert (run.subject, engine.options(run)["skip"].available) == ("Needed", False)
    assert Checkpoint.objects.values_list("value", "supplied_by").get() == ("0", "operator")


def test_override_puts_a_result_of_the_right_type_in_a_steps_place(engine):
    def count() -> int:
        return broken()

    run = engine.play(lambda run: run.step("Count", count))

    assert engine.recover(run, "override", result='"many"').state == "blocked"
    assert engine.recover(run, "override", result="7").result == "7"


def test_override_keeps_a_write_whose_arguments_have_changed(engine, books):
    post = books.effect()

    def code(value):
        return lambda run: [run.effect("Post", post, value), run.sleep("Nap", 5)]

    run = engine.play(code("A"))
    engine.deploy(code("B"))
    assert engine.after(6, run).cause == "changed_effect"

    assert (engine.recover(run, "override").result, books.values) == ('["A",null]', ["A"])


def test_confirm_effect_goes_on_with_the_given_result_and_sends_nothing(engine, books):
    post = books.effect(lookup=False)
    books.lose_reply()
    run = engine.play(lambda run: run.effect("Post", post, "A"))

    run = engine.recover(run, "confirm_effect", result='"receipt 9"')

    assert (run.result, books.values) == ('"receipt 9"', ["A"])
    assert Effect.objects.get().attempts[0]["settled_by"] == "operator"


def test_an_action_on_one_write_asks_which_when_several_are_in_doubt(engine, books):
    post = books.effect(lookup=False)
    books.fail(TimeoutError(), TimeoutError())
    run = engine.play(lambda r: r.each("All", "AB", lambda item, v: item.effect("Post", post, v)))
    with pytest.raises(Invalid, match="Post of item A; Post of item B"):
        engine.request(run, "repeat_effect")

    run = engine.recover(run, "repeat_effect", items=("B",))

    assert (run.state, books.values) == ("blocked", ["B"])


def test_terminate_keeps_the_ledger_and_says_who_and_why(engine, books, partial):
    run = engine.recover(partial, "terminate", "Wrong file.")

    assert run.summary == "operator terminated it. Reason: Wrong file."
    assert (run.state, Effect.objects.count(), books.reversals) == ("failed_closed", 3, [])


def test_discard_marks_the_outputs_and_voids_open_requests(engine):
    run = engine.play(lambda run: run.review("Check", run.artifact("Report", "text")))
    review = engine.pending()

    assert engine.recover(run, "discard").state == "failed_closed"
    assert Artifact.objects.get().fate == "discarded"
    with pytest.raises(Refused, match="The run has ended"):
        decisions.approve(review.pk, engine.reviewer)


def test_restart_redoes_the_steps_in_a_linked_run_and_only_once(engine):
    done = []
    old = engine.play(lambda run: (run.step("Read", done.append, 1), run.wait_for("go")))

    new = engine.request(old, "restart").new_run

    assert (engine.settle(new).restart_of, done) == (old, [1, 1])
    with pytest.raises(Refused, match="restarted already"):
        engine.request(old, "restart")


@pytest.mark.both_databases
@pytest.mark.parametrize("moment", ["after_intent", "after_send", "after_outcome"])
def test_a_rollback_undoes_newest_first_and_once_through_a_crash(engine, books, partial, moment):
    decisions.approve(engine.request(partial, "roll_back").approval.pk, engine.reviewer)

    engine.crash(moment)

    run = engine.settle(partial)
    assert run.summary == "Rolled back: 2 writes undone. Nothing is left in place."
    assert (run.state, run.next_action, books.reversed) == ("failed_closed", "", ["C", "A"])


def test_a_refused_undo_can_be_given_up_and_the_run_says_what_is_left(engine, books, partial):
    books.fail(Rejected("locked"), value="C")
    assert engine.recover(partial, "roll_back").cause == "rejected"

    run = engine.recover(partial, "override")

    assert run.summary == "Rolled back: 1 write undone. Still in place: Post (C)."


def test_a_stopped_rollback_does_not_call_a_write_in_doubt_in_place(engine, books):
    post = books.effect(lookup=False)
    books.lose_request("B")
    run = engine.play(lambda run: [run.effect(f"Post {each}", post, each) for each in "AB"])

    run = engine.recover(run, "roll_back")

    assert run.summary.endswith("Still in place: Post A. May be in place: Post B.")


def test_a_rollback_counts_the_writes_of_one_name_that_its_children_leave(engine, books):
    post = books.effect(undo=False)
    child = workflow("tell one")(lambda run, to: run.effect("Tell", post, to))

    def flow(run):
        run.effect("Post", books.effect(), "own")
        return [run.child(each, child, to=each) for each in "ABC"]

    run = engine.play(flow)

    assert engine.recover(run, "roll_back").summary.endswith("Still in place: 3 of Tell.")


@pytest.mark.parametrize(
    ("request_", "role", "error", "words"),
    [
        (Request("retry"), "viewer", NotAllowed, "takes the operator role"),
        (Request("retry"), "reviewer", NotAllowed, "takes the operator role"),
        (Request("explode"), "operator", Invalid, "is no action"),
        (Request("terminate", " "), "operator", Invalid, "give a reason"),
        (Request("refresh"), "operator", Refused, "No assumption is known to have changed"),
        (Request("skip", "Why", items=("A",)), "operator", Refused, "no unfinished item"),
        (Request("retry", token="old"), "operator", Refused, "changed since you looked"),
        (Request("restart", "Why", input={"n": 1}), "operator", Invalid, "does not fit"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(
    engine, partial, request_, role, error, words
):
    events = AuditEvent.objects.count()

    with pytest.raises(error, match=words):
        service.recover(partial.pk, request_, engine.user("someone", role))

    assert (AuditEvent.objects.count(), engine.reload(partial).interventions) == (events, 0)


def test_an_action_is_audited_with_who_why_and_its_preview(engine, partial):
    event = engine.request(partial, "close_partial", "Booked by hand.").event

    assert (event.actor, event.reason, event.data["tier"]) == ("operator", "Booked by hand.", 2)
    assert "2 completed items." in event.data["kept"]
