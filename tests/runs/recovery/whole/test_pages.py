"""In Chromium: the console acts on what it showed, and says truly what came of it."""

import re

import pytest
from playwright.sync_api import expect

from approvals.models import Approval
from ledger.models import Checkpoint, Item
from runs import testing
from runs.lifecycle.ownership import hand_over
from runs.starting import start
from runsconsole import Hold, Rejected, effect, workflow
from tests.runs.console.run.scenes import client_of, url
from tests.runs.recovery.whole.scenes import Scene


class Operator:
    def __init__(self, page, address, engine):
        self.page, self.address, self.engine = page, address, engine
        session = client_of(engine.operator).cookies
        page.context.add_cookies(
            [{"name": name, "value": each.value, "url": address} for name, each in session.items()]
        )

    def open(self, *route):
        self.page.goto(self.address + url(*route))

    def press(self, name, within=None):
        within = within or self.page.locator("main")
        either = within.get_by_role("button", name=name).or_(within.get_by_role("link", name=name))
        with self.page.expect_navigation():
            either.first.click()

    def group(self, name):
        self.open("inbox")
        return self.page.get_by_role("region", name=name)

    def confirm(self, button):
        self.page.locator("[name=reason]").fill("Checked with accounts.")
        self.press(button, self.page.locator("#act, #confirm"))

    def after_the_work(self):
        testing.work()
        self.page.reload()

    def sees(self, selector, text):
        expect(self.page.locator(selector)).to_contain_text(text)


@pytest.fixture
def operator(page, live_server, engine):
    return Operator(page, live_server.url, engine)


def items(state):
    return sorted(Item.objects.filter(state=state).values_list("key", flat=True))


def test_what_is_recommended_is_each_stops_own_advice(engine, operator):
    troubles = ("held", "error", "error", "rejected", "unknown_effect", "no_lookup")
    scene = Scene(engine, troubles=troubles)
    run = scene.at("mixed")
    scene.mend()

    operator.open("run", run.pk)
    operator.press("Skip", operator.page.locator("#standing"))
    operator.sees("main", "Skips the item held-0")
    operator.open("runs")
    operator.page.get_by_label("Bulk action").select_option("recommended")
    operator.page.get_by_label("For which runs").select_option("all")
    operator.press("Preview")
    operator.sees("#entries", "“Confirm that it happened” needs a value of its own")
    operator.confirm("Confirm")
    operator.after_the_work()

    operator.sees("#receipt [role=status]", "1 left out, 5 done")
    assert (items("skipped"), items("pending")) == (["held-0"], ["no_lookup-5"])
    assert len(scene.books.values) == len(set(scene.books.values)) == 4


def test_skip_and_repeat_on_a_group_reach_only_the_write_that_it_names(engine, operator):
    scene = Scene(engine, troubles=("rejected", "rejected", "unknown_effect", "no_lookup"))
    scene.at("mixed")

    operator.press("Skip", operator.group("had Pay fee 1"))
    operator.confirm("Confirm")
    testing.work()
    operator.press("Repeat the write", operator.group("whether Send a letter"))
    expect(operator.page.locator("#entries")).not_to_contain_text("unknown_effect-2")
    operator.confirm("Ask a reviewer")
    testing.work()

    assert items("skipped") == ["rejected-1"]
    assert [each.item_key for each in Approval.objects.all()] == ["no_lookup-3"]


def test_a_bulk_receipt_says_how_each_run_stands_now(engine, operator):
    scenes = [Scene(engine, mark) for mark in ("-1", "-2")]
    for scene in scenes:
        scene.at("error")

    for outcome, phase in [("2 still stopped", "Not all done"), ("2 done", "Finished")]:
        operator.press("Retry", operator.group("2 runs met an error"))
        operator.confirm("Confirm")
        operator.after_the_work()
        expect(operator.page.locator("#receipt [role=status]")).to_have_text(outcome)
        operator.sees("#bulk-head", phase)
        for scene in scenes:
            scene.mend()


def test_after_a_renewal_only_runs_that_would_wait_can_be_left_out(engine, operator):
    flow = workflow("guarded")(lambda run: bool(run.secret("token")))
    runs = [engine.settle(start(flow, **options)) for options in ({}, {}, {"auto": "none"})]

    group = operator.group("3 runs wait on the credential token")
    group.get_by_label("New value").fill("a-renewed-value")
    operator.press("Save and resume", group)
    operator.press("Stop the rest")
    operator.sees("body", "Left out 1 entry.")
    expect(operator.page.locator("#stop")).to_have_count(0)
    operator.after_the_work()

    expect(operator.page.locator("#receipt [role=status]")).to_have_text("1 left out, 2 done")
    assert [engine.reload(run).state for run in runs] == ["recovered", "recovered", "blocked"]


def test_a_second_rollback_undoes_what_an_override_left(engine, operator):
    scene = Scene(engine)
    run = engine.recover(scene.at("undo_failed"), "override")
    assert (run.state, scene.books.reversed) == ("failed_closed", [])
    scene.mend()

    operator.open("action", run.pk, "roll_back")
    operator.sees("main", "Undoes 1 write")
    operator.sees("main", "INV-1 100")
    operator.confirm("Ask for approval")

    assert "Nothing is left in place" in engine.approve(run).summary
    assert scene.books.reversed == ["INV-1 100"]


def test_while_a_rollback_is_asked_for_retry_is_not_recommended_and_names_it(engine, operator):
    run = Scene(engine).at("error")
    operator.open("run", run.pk)
    operator.sees("#standing", "Mend the cause, then choose “Retry”.")
    expect(operator.page.locator("#recommended")).to_have_text("Retry")
    expect(operator.page.locator("#standing")).not_to_contain_text("Manual fix required")
    asked = engine.request(run, "roll_back").approval

    operator.open("run", run.pk)
    operator.sees("#advice", "A reviewer decides the request “Roll back”.")
    expect(operator.page.locator("#recommended, .advised")).to_have_count(0)
    operator.open("action", run.pk, "retry")
    operator.sees(".outcome .warn", "Voids the request “Roll back”.")
    operator.confirm("Retry")

    operator.sees(".outcome .warn", "Voids the request “Roll back”.")
    assert Approval.objects.get(pk=asked.pk).state == "void"


def test_replay_starts_from_the_checkpoint_that_its_page_shows(engine, operator):
    run = engine.play(lambda run: [*(run.step(name, str) for name in "ABC"), run.wait_for("go")])
    redone = Checkpoint.objects.exclude(superseded_at=None).values_list("name", flat=True)

    operator.open("action", run.pk, "replay")
    operator.page.get_by_label("Checkpoint to replay from").select_option("B")
    operator.confirm("Replay from a checkpoint")
    operator.sees("main", "Not done yet.")
    operator.sees("main", "Redoes the read-only steps from B on.")
    assert not redone.exists()
    operator.confirm("Replay from a checkpoint")

    assert sorted(redone) == ["B", "C"]


def test_an_item_that_moves_to_another_batch_gets_one_piece_of_advice(engine, operator):
    scene = Scene(engine)
    run = scene.at("moved_item")

    operator.open("run", run.pk)
    operator.sees("#advice", "choose “Adopt the recorded write”")
    expect(
        operator.page.locator(".blockers p").filter(has_text=re.compile("skip", re.IGNORECASE))
    ).to_have_count(0)
    operator.press("Adopt the recorded write", operator.page.locator("#standing"))
    operator.confirm("Adopt the recorded write")

    assert (engine.settle(run).state, scene.books.values) == (
        ("recovered", ["INV-1 500", "INV-2 100"])
    )


def test_a_credential_behind_another_cause_is_renewed_from_the_inbox(engine, operator):
    def check(key):
        if key == "A":
            raise Hold("It has two amounts.")

    def body(item, key):
        item.step("Check", check, key)
        item.secret("token")

    engine.play(lambda run: list(run.each("Invoices", "ABC", body)))

    group = operator.group("1 run waits on the credential token")
    expect(operator.page.get_by_role("region", name="1 run holds work")).to_be_visible()
    group.get_by_label("New value").fill("a-renewed-value")
    operator.press("Save and resume", group)
    testing.work()

    assert (items("completed"), items("pending")) == (["B", "C"], ["A"])


def test_the_ledger_tells_two_refusals_apart_and_its_tabs_follow_the_filter(engine, operator):
    @effect("Post")
    def post(op, number):
        if number != "INV-4":
            raise Rejected("The period is closed." if number == "INV-3" else "No such supplier.")

    numbers = [f"INV-{n}" for n in "1234"]
    run = engine.play(
        lambda run: run.each("Invoices", numbers, lambda i, n: i.effect("P", post, n))
    )

    operator.open("ledger", run.pk)
    causes = operator.page.get_by_label("Stopped by")
    expect(causes).to_contain_text(re.compile(r"The period is closed.*\(1\)"))
    supplier = causes.locator("option", has_text="No such supplier").get_attribute("value")
    causes.select_option(supplier)
    operator.press("Filter")

    expect(operator.page.locator("#states a")).to_have_text(["All 2", "Failed 2"])
    expect(operator.page.locator("#ledger")).not_to_contain_text("INV-3")


def test_the_inbox_offers_only_what_can_be_done_and_lists_all_that_is_mine(engine, operator):
    Scene(engine, "-1").at("rejected")  # There is no item to skip.
    Scene(engine, "-2").at("ended_in_doubt")  # Nothing can be sent again.
    waiting = Scene(engine, "-3").at("signal")
    hand_over(waiting.pk, engine.user("colleague", "operator"), engine.operator)

    for name, button in [("refused", "Retry…"), ("does not know", "Look up the write…")]:
        buttons = operator.group(name).get_by_role("button")
        expect(buttons).to_have_text([button, "Make it mine…"])
    operator.press("Mine 1")

    operator.sees("#going-on", waiting.short_id)
