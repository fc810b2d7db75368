"""While the code passes by a write that stands, nothing is sent and no run ends as done."""

import pytest

from runs.engine.forecast import rehearse
from runsconsole import NotSent, workflow
from tests.runs.engine.flows import batch_of, go_on


@pytest.mark.parametrize("where", ["workflow", "item", "finished item"])
def test_an_early_return_does_not_abandon_a_write(engine, books, where):
    post = books.effect()

    def code(eligible):
        def order(scope, _=None):
            if eligible:
                scope.effect("Charge", post, "charge")
                if where != "finished item":
                    scope.wait_for("go")

        if where == "workflow":
            return order
        if where == "item":
            return lambda run: run.each("Orders", "A", order) and None
        return lambda run: [run.each("Orders", "A", order), run.wait_for("go")]

    run = engine.play(code(True))
    engine.deploy(code(False))
    assert [each.cause for each in rehearse(run)] == ["unreached"]

    run = go_on(engine, run)

    assert (run.state, run.cause, books.values) == ("blocked", "unreached", ["charge"])
    assert "Charge" in run.summary


def test_a_later_attempt_is_held_back_like_a_first(engine, books):
    primary, backup = books.effect("At primary"), books.effect("At backup")
    run = engine.start(lambda run: run.effect("Primary", primary, "primary"))
    books.fail(NotSent("Refused."))
    engine.crash("after_outcome")
    engine.deploy(lambda run: [run.effect("Backup", backup, "backup"), run.wait_for("go")])
    engine.settle(run)

    engine.deploy(lambda run: run.effect("Primary", primary, "primary"))

    assert (go_on(engine, run).cause, books.values) == ("unreached", ["backup"])


@pytest.mark.parametrize("landed", [True, False])
def test_an_orphan_in_doubt_is_looked_up_before_anyone_is_asked(engine, books, landed):
    post = books.effect()
    run = engine.start(lambda run: run.effect("Post", post, "A"))
    engine.crash("after_send" if landed else "after_intent")
    engine.deploy(lambda run: run.effect("Book", post, "A"))

    engine.settle(run)
    run = engine.after(60, run)

    assert (engine.recover(run, "adopt") if landed else run).state == "recovered"
    assert books.values == ["A"]


def test_an_orphan_that_cannot_be_looked_up_is_confirmed_first(engine, books):
    post = books.effect(lookup=False)
    run = engine.start(lambda run: run.effect("Post", post, "A"))
    engine.crash("after_send")
    engine.deploy(lambda run: run.effect("Book", post, "A"))
    run = engine.settle(run)
    assert engine.options(run)["confirm_effect"].recommended

    run = engine.recover(engine.recover(run, "confirm_effect", result='"A"'), "adopt")

    assert (run.state, run.result, books.values) == ("recovered", '"A"', ["A"])


def test_one_adopt_covers_a_renamed_batch_and_new_items_are_then_sent(engine, books):
    post = books.effect()
    run = engine.play(batch_of(post, "AB"))
    engine.deploy(batch_of(post, "ABC", "Bills"))

    run = engine.recover(go_on(engine, run), "adopt")

    assert (run.state, run.has_gaps, books.values) == ("recovered", False, ["A", "B", "C"])
    engine.recover(run, "roll_back")
    assert books.reversed == ["C", "B", "A"]


def test_a_write_that_was_left_standing_remains_a_twin(engine, books):
    post = books.effect()
    run = engine.play(lambda run: [run.effect("Post", post, "A"), run.wait_for("go")])
    engine.deploy(
        lambda run: [run.wait_for("go"), run.effect("Other", post, "B"), run.wait_for("go")]
    )
    engine.recover(go_on(engine, run), "override")
    engine.deploy(
        lambda run: [
            run.wait_for("go"),
            run.effect("Other", post, "B"),
            run.effect("Book", post, "A"),
        ]
    )

    assert (go_on(engine, run).cause, books.values) == ("twin", ["A", "B"])


def test_an_item_that_a_new_input_takes_out_is_no_orphan_and_one_it_adds_goes_ahead(engine, books):
    post = books.effect()

    @workflow("letters")
    def flow(run, letters: str):
        run.each("Letters", letters, lambda item, value: item.effect("Post", post, value))
        run.effect("Report", post, "report")
        run.wait_for("go")

    run = engine.recover(engine.run(flow, letters="AB"), "replace_input", input={"letters": "AC"})

    assert (go_on(engine, run).state, books.values) == ("recovered", ["A", "B", "report", "C"])


def test_an_undisturbed_run_and_a_wake_up_enter_no_finished_item(engine, books):
    post, entered = books.effect(), []

    def one(item, value):
        entered.append(value)
        item.effect("Post", post, value)

    run = engine.play(
        lambda run: [run.each("All", "AB", one), run.wait_for("go"), run.effect("Post", post, "C")]
    )

    assert (go_on(engine, run).state, entered) == ("completed", ["A", "B"])


@pytest.mark.parametrize("changed", ["arguments", "effect"])
def test_a_call_that_adopted_a_write_and_then_changed_is_not_sent(engine, books, changed):
    post, wire = books.effect(), books.effect("Wire")
    run = engine.play(lambda run: [run.effect("Old", post, "A"), run.wait_for("go")])

    def renamed(*call):
        return lambda run: [run.effect("New", *call), run.wait_for("go"), run.wait_for("go")]

    engine.deploy(renamed(post, "A"))
    engine.recover(go_on(engine, run), "adopt")
    now = (post, "B") if changed == "arguments" else (wire, "A")
    engine.deploy(renamed(*now))

    assert (go_on(engine, run).cause, books.values) == ("twin", ["A"])
    assert engine.recover(run, "override").ended_at
    assert books.values == ["A", now[1]]


def test_a_recovery_does_not_excuse_items_that_a_deploy_has_given_other_keys(engine, books):
    post = books.effect()

    def old(run):
        run.each("Pay", run.step("Read", list, "AB"), lambda item, n: item.effect("Post", post, n))
        run.wait_for("go")

    def new(run):
        numbers = [f"inv-{each}" for each in run.step("Read", list, "AB")]
        run.each("Pay", numbers, lambda item, n: item.effect("Post", post, n))
        run.wait_for("go")

    run = engine.play(old)
    engine.deploy(new)
    assert (engine.recover(run, "replay").cause, books.values) == ("unreached", ["A", "B"])


def test_a_stop_names_a_write_of_a_nested_item_by_all_its_keys(engine, books):
    post = books.effect()

    def code(name):
        def order(item, number):
            item.each("Lines", ["1"], lambda line, _: line.effect(name, post, number))
            item.wait_for("go")

        return lambda run: run.each("Orders", ["2026/7"], order)

    run = engine.play(code("Post"))
    engine.deploy(code("Book"))
    pairs = engine.options(go_on(engine, run))["adopt"].summary
    assert pairs.startswith("Book (2026/7 / 1) is the write Post (2026/7 / 1).")
