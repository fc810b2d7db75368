"""`once=`: one write for one thing in the world, across all runs."""

from typing import Annotated

import pytest

from approvals.roles import grant
from ledger.common import clock
from ledger.models import OnceName
from runs import testing
from runs.handoff.builder import handoff
from runs.maintenance import after_restore, retention
from runs.models import Run
from runs.starting import start
from runsconsole import NotSent, Rejected, Sensitive, client, effect, workflow
from tests.runs.console.run.scenes import client_of, url, words
from tests.runs.engine.flows import go_on
from tests.support.restoring import snapshot

pytestmark = pytest.mark.both_databases


def number_of(value, credential=None):
    return f"payment:{value.split()[0]}"


def paying(pay, name="pay", *, waits=False):
    @workflow(name)
    def flow(run, value: str = "INV-1 100"):
        paid = run.effect("Pay", pay, value)
        if waits:
            run.wait_for("go")
        return paid

    return flow


@pytest.fixture
def pay(books):
    return books.effect(once=number_of)


def test_a_second_run_gets_the_result_and_links_to_the_maker(engine, books, pay):
    maker, second = engine.run(paying(pay)), engine.run(paying(pay))

    assert (second.state, second.result, books.values) == ("completed", maker.result, ["INV-1 100"])
    assert [each["write"] for each in handoff(second)["already_made"]] == ["payment:INV-1"]
    for page in (url("run", second.pk), url("ledger", second.pk)):
        response = client_of(engine.operator).get(page)
        assert "Already made" in words(response)
        assert url("run", maker.pk) in response.text


def test_one_run_that_asks_twice_writes_once(engine, books, pay):
    run = engine.play(
        lambda run: [[run.effect("Pay", pay, "A 1") for _ in "12"], run.wait_for("go")]
    )

    assert (go_on(engine, run).state, books.values) == ("completed", ["A 1"])


def test_callers_agree_however_they_spell_the_call(engine, books, pay):
    engine.run(paying(pay))

    run = engine.play(lambda run: run.effect("Settle", pay, "INV-1 100", None))

    assert (run.state, books.values) == ("completed", ["INV-1 100"])


@pytest.mark.parametrize("differs", ["arguments", "effect"])
def test_another_write_of_the_name_stops_and_a_second_is_tier_3(engine, books, pay, differs):
    engine.run(paying(pay))
    other = books.effect("Pay by card", once=number_of) if differs == "effect" else pay
    value = "INV-1 120" if differs == "arguments" else "INV-1 100"

    run = engine.run(paying(other), value=value)

    assert (run.cause, books.values) == ("name_taken", ["INV-1 100"])
    shown = words(client_of(engine.operator).get(url("run", run.pk)))
    assert f"This call {other.label}: value" in shown
    assert "Already made Post: value" in shown
    assert engine.options(run)["override"].tier == 3
    assert engine.recover(run, "override").state == "recovered"
    assert (books.values, len(dict(books.entries))) == (["INV-1 100", value], 2)
    assert engine.run(paying(other), value=value).state == "completed"
    assert len(books.values) == 2


@pytest.mark.parametrize("landed", [True, False])
def test_a_call_waits_for_a_write_in_doubt_and_goes_on_by_itself(engine, books, pay, landed):
    books.fail(TimeoutError("no reply"), lands=landed)
    books.lookup_down = True
    maker, second = engine.run(paying(pay)), engine.run(paying(pay))
    assert (maker.cause, second.state, second.cause) == ("unknown_effect", "waiting", "name_held")
    assert "waits for another write of payment:INV-1" in second.summary
    books.heal()

    engine.recover(maker, "verify")

    assert [engine.reload(run).result for run in (maker, second)] == ['"INV-1 100"'] * 2
    assert books.values == ["INV-1 100"]


def test_a_call_waits_for_a_write_in_flight(engine, books, pay):
    flow, seen = paying(pay), []

    def rival():
        seen.append(start(flow))
        testing.work()
        seen.append(engine.reload(seen[0]).cause)

    with engine.at("after_intent", rival):
        engine.run(flow)

    assert (seen[1], engine.reload(seen[0]).state, books.values) == (
        "name_held",
        "completed",
        ["INV-1 100"],
    )


def test_a_call_waits_for_an_undo_and_then_sends(engine, books, pay):
    maker = engine.run(paying(pay))
    books.fail(Rejected("Not today."))
    engine.recover(maker, "roll_back")
    second = engine.run(paying(pay))
    assert second.cause == "name_held"

    engine.recover(maker, "retry")

    assert engine.reload(second).state == "completed"
    assert (books.values, books.reversed) == (["INV-1 100"] * 2, ["INV-1 100"])
    assert len(dict(books.entries)) == 2


@pytest.mark.parametrize("failure", [Rejected("Closed."), NotSent("Down.")])
def test_a_write_that_did_not_happen_leaves_the_name_free(engine, books, failure):
    flow = paying(books.effect(once=number_of, attempts=1))
    books.fail(failure)
    first, second = engine.run(flow), engine.run(flow)
    assert (first.state, second.state) == ("blocked", "completed")

    assert engine.recover(first, "retry").result == second.result
    assert books.values == ["INV-1 100"]


def test_once_for_frees_the_name(engine, books):
    flow = paying(books.effect(once=number_of, once_for=3600))
    for seconds in (0, 3000, 700, 0):
        clock.move(seconds)
        assert engine.run(flow).state == "completed"

    assert len(dict(books.entries)) == len(books.values) == 2


def test_a_run_that_shares_a_write_does_not_undo_it(engine, books, pay):
    engine.run(paying(pay))
    own = books.effect("Note")
    second = engine.play(
        lambda run: [run.effect("Pay", pay, "INV-1 100"), run.effect("Note", own, "note")]
    )

    engine.recover(second, "roll_back")

    assert books.reversed == ["note"]


def test_the_preview_of_a_rollback_names_the_writes_that_other_runs_share(engine, pay):
    def shared(run):
        changes = client.preview(str(run.pk), "roll_back")["changes"]
        return [each["count"] for each in changes if each["kind"] == "relied_on"]

    maker = engine.run(paying(pay))
    assert shared(maker) == []

    engine.run(paying(pay))

    assert shared(maker) == [1]


def test_the_makers_undo_needs_a_person_and_marks_those_that_rely_on_it(engine, books, pay):
    maker, ended = engine.run(paying(pay)), engine.run(paying(pay))
    still_open = engine.run(paying(pay, "pay and wait", waits=True))

    maker = engine.recover(maker, "roll_back")
    assert (maker.cause, books.reversed) == ("relied_on", [])
    assert "2 other runs" in maker.summary
    engine.recover(maker, "undo_shared")

    assert books.reversed == ["INV-1 100"]
    assert "has since undone" in engine.reload(ended).summary
    assert handoff(engine.reload(ended))["already_made"][0]["undone"]
    assert [gap["what"] for gap in handoff(engine.reload(ended))["gaps"]] == ["Pay"]
    assert engine.reload(still_open).cause == "shared_undone"
    run = go_on(engine, engine.recover(still_open, "skip"))
    assert (run.state, [gap["what"] for gap in handoff(run)["gaps"]]) == (
        "partial_complete",
        ["Pay"],
    )


def test_a_restart_inherits_the_name(engine, books, pay):
    old = engine.run(paying(pay, waits=True))
    engine.recover(old, "restart")
    new = go_on(engine, old.restarts.get())
    assert (new.state, books.values) == ("recovered", ["INV-1 100"])

    engine.recover(new, "roll_back")
    engine.run(paying(pay))

    assert (books.values, books.reversed) == (["INV-1 100"] * 2, ["INV-1 100"])


def prune():
    clock.move(3 * 86400)
    retention.prune(1)
    assert not Run.objects.exists()


def test_a_name_outlives_its_run_and_a_later_caller_adopts_it(engine, books, pay):
    engine.run(paying(pay))
    prune()

    run = engine.run(paying(pay))
    assert (run.cause, engine.options(run)["adopt"].recommended) == ("name_taken", True)
    run = engine.recover(run, "adopt", result='"receipt 7"')

    assert (run.state, run.result, books.values) == ("recovered", '"receipt 7"', ["INV-1 100"])


def test_an_undone_name_is_free_after_a_prune_and_has_a_new_key(engine, books, pay):
    engine.recover(engine.run(paying(pay)), "roll_back")
    prune()

    assert engine.run(paying(pay)).state == "completed"
    assert len(dict(books.entries)) == 2


@pytest.mark.parametrize("refused_first", [False, True])
def test_a_run_that_a_restore_lost_is_not_paid_again(engine, books, pay, refused_first):
    restore = snapshot()
    books.fail(*[Rejected("Closed.")] * refused_first)
    lost = engine.run(paying(pay))
    if refused_first:
        engine.recover(lost, "retry")
    restore()

    run = engine.run(paying(pay))

    assert books.values == ["INV-1 100"]
    assert (run.state, run.cause) == (
        ("blocked", "unknown_effect") if refused_first else ("recovered", "")
    )


def test_new_runs_look_up_first_until_an_admin_ends_the_restore(engine, books, pay):
    snapshot()()
    engine.run(paying(pay))
    looked = books.lookups
    after_restore.end_restore()

    engine.run(paying(pay), value="INV-2 50")

    assert (books.values, looked > 0, books.lookups) == (["INV-1 100", "INV-2 50"], True, looked)


@pytest.mark.parametrize("keeps_old_key", [True, False])
def test_a_new_secret_key_frees_no_name(engine, settings, keeps_old_key):
    paid = []

    @effect("Pay", once=lambda number, iban: f"payment:{number}")
    def pay(op, number: str, iban: Annotated[str, Sensitive]) -> None:
        paid.append(number)

    def flow(run):
        run.effect("Pay", pay, "INV-1", "GB00-0000-1234")

    engine.play(flow)
    settings.RUNSCONSOLE_FIELD_KEY_FALLBACKS = [settings.SECRET_KEY] * keeps_old_key
    settings.RUNSCONSOLE_FIELD_KEY = settings.SECRET_KEY = "another key, long enough to be used" * 2

    run = engine.play(flow)

    assert (run.cause, paid) == ("" if keeps_old_key else "name_taken", ["INV-1"])


def test_writes_from_before_the_effect_had_once_get_their_names(engine, books):
    plain = books.effect()
    engine.run(paying(plain))
    engine.recover(engine.run(paying(plain), value="INV-2 50"), "roll_back")
    flow = paying(books.effect(once=number_of))

    runs = [engine.run(flow, value=value) for value in ("INV-1 100", "INV-2 50")]

    assert [run.state for run in runs] == ["completed"] * 2
    assert books.values == ["INV-1 100", "INV-2 50", "INV-2 50"]


@pytest.mark.parametrize("value", ["INV-1 100", "INV-1 120"])
def test_a_name_shows_nothing_that_a_role_hides(engine, pay, value):
    maker = engine.run(paying(pay, "payroll"))
    run = engine.run(paying(pay), value=value)
    clerk = engine.user("clerk")
    grant(clerk, "operator", workflows=("pay",))

    pages = [url("run", run.pk), url("ledger", run.pk), url("handoff_json", run.pk)]
    pages.append(url("action", run.pk, "adopt"))
    text = "".join(client_of(clerk).get(page).text for page in pages)

    hidden = [maker.short_id, "payroll", *["INV-1 100"] * (value != "INV-1 100")]
    assert [each for each in hidden if each in text] == []


@pytest.mark.parametrize("name", [None, "", "x" * 201, 7])
def test_a_name_that_is_no_plain_text_stops_before_anything_is_sent(engine, books, name):
    run = engine.run(paying(books.effect(once=lambda value: name)))

    assert (run.cause, books.calls, OnceName.objects.count()) == ("error", [], 0)
    assert "must return plain text" in run.summary
