"""In Chromium: pages speak of the business, and keep no claim that has stopped being true."""

import re
from datetime import timedelta
from decimal import Decimal

import pytest
from playwright.sync_api import expect

from approvals.models import Approval
from ledger.common import clock
from runs import testing
from runs.recovery import decisions
from runsconsole import step, workflow
from tests.runs.console.run.scenes import url
from tests.runs.console.whole.inspector import log_in
from tests.support.people import logged_in


class Reader:
    def __init__(self, page, address):
        self.page, self.address = page, address

    def become(self, user):
        self.page.goto("about:blank")
        log_in(self.page, self.address, user)

    def open(self, *route):
        self.page.goto(self.address + url(*route))

    def follow(self, name):
        with self.page.expect_navigation():
            self.page.get_by_role("link", name=name).first.click()

    def sees(self, selector, *texts):
        """Only what is shown counts: not what is folded or hidden."""
        for text in texts:
            expect(self.page.locator(selector)).to_contain_text(text, use_inner_text=True)

    def download(self, name):
        with self.page.expect_download() as download:
            self.page.get_by_role("link", name=f"Download {name}").click()
        return download.value.suggested_filename, download.value.path().read_text()


@pytest.fixture
def reader(page, live_server, engine):
    found = Reader(page, live_server.url)
    found.become(engine.reviewer)
    return found


def test_deliverables_and_progress_say_what_no_longer_holds(engine, scenes, reader):
    prices = dict.fromkeys(map(str, range(30)), 1)

    @workflow("pricing")
    def pricing(run):
        run.step("Count", len, run.assume("prices", lambda: dict(prices)))
        run.sleep("Wait", 60)
        run.artifact("Prices.csv", "article,price\n", "deliverable")

    reader.open("run", engine.recover(scenes.invoices(2), "roll_back").pk)
    reader.sees("#standing [role=status]", "Rolled back")
    reader.sees("#artifacts", "Rolled back")
    reader.sees("main", "done before the rollback")
    expect(reader.page.get_by_text("Complete", exact=True)).to_have_count(0)

    skipped = engine.recover(scenes.invoices(2, INV_2="lost"), "skip", items=["INV-2"])
    reader.open("run", skipped.pk)
    reader.sees("#caveats", "An operator skipped 1 item: INV-2.")
    name, content = reader.download("Report")
    assert (name, "May have happened" in content) == ("PARTIAL - Report.txt", True)

    run = engine.run(pricing)
    prices.update(dict.fromkeys(prices, 2))
    reader.open("run", engine.after(61, run).pk)
    reader.sees("main", "These are the first 12 changes.")
    engine.recover(run, "keep_frozen")
    reader.sees("#standing", "from a source that has changed")
    assert reader.download("Prices.csv")[0] == "STALE - Prices.csv"


def test_a_request_that_comes_again_shows_the_no_and_the_result_is_in_words(engine, refund, reader):
    run = refund()
    decisions.reject(engine.pending().pk, engine.reviewer, "Too much for a lid.")
    refund.prices["now"] = Decimal("120.00")
    engine.recover(run, "replay")

    reader.open("reviews")
    reader.follow("Refund 120.00 on ticket T-12")
    reader.sees("main", "Too much for a lid.", re.compile(r"amount\s+89.00\s+120.00"))
    engine.approve(run)
    reader.open("run", run.pk)
    reader.sees("h1", "Ticket T-12")
    reader.sees("#input", "Broken lid")
    reader.open("ledger", run.pk)
    reader.sees("main", "receipt id: 77, paid: 120.00")
    expect(reader.page.locator("main")).not_to_contain_text("{")


def test_a_rejected_action_has_its_reason_and_retries_share_one_message(engine, scenes, reader):
    why = "The rates service answered with a page about planned maintenance, which lasts all night"

    @step(attempts=5)
    def fetch():
        raise ConnectionError(why)

    run = scenes.invoices(2, INV_2="held")
    reader.open("run", run.pk)
    for action, given in (("roll_back", {}), ("change_rule", {"input": {"limit": 5}})):
        asked = engine.request(run, action, **given).approval
        decisions.reject(asked.pk, engine.reviewer, f"No {action} this month.")
    reader.page.reload()
    reader.sees("#rejections", "No roll_back this month.")
    reader.sees(".blockers", "No change_rule this month.")

    reader.open("run", engine.play(lambda run: run.step("Fetch", fetch)).pk)
    reader.sees("#timeline", "4 times in a row")
    expect(reader.page.locator(".events li", has_text=why)).to_have_count(1)


def test_what_changed_leads_to_the_last_draft_that_was_decided(engine, reader):
    source = {"now": "first text"}

    def flow(run):
        text = run.assume("source", lambda: source["now"])
        run.review("Check", run.artifact("Notes", text, "draft"))
        run.sleep("Wait", 60)
        run.step("Publish", print)

    def change_to(text):
        source["now"] = text
        engine.after(61, engine.recover(engine.recover(run, "pause"), "resume"))
        engine.recover(run, "refresh")

    run = engine.play(flow)
    change_to("approved text")
    engine.approve(run)
    change_to("unseen text")
    change_to("latest text")

    reader.open("review", engine.pending().pk)
    reader.follow("What changed")

    reader.sees("main", "Changes from version 2 to 4")
    reader.sees(".diff", "approved text", "latest text")
    expect(reader.page.locator(".diff")).not_to_contain_text("unseen")


def test_the_metrics_page_has_the_median_and_counts_a_rollback(engine, scenes, reader):
    def figure(title):
        return reader.page.locator(".figure", has_text=title).locator("header b")

    for seconds in (9, 756):
        run = scenes.invoices(1, INV_1="refused")
        clock.move(seconds)
        engine.recover(run, "retry")

    reader.open("metrics")
    expect(figure("Time to human hand-off")).to_have_text(re.compile("^6 min"))
    expect(figure("Resume rate")).to_have_text("100%")
    engine.recover(run, "roll_back")
    reader.open("metrics")
    expect(figure("Resume rate")).to_have_text("50%")


def test_an_admin_finds_an_approval_by_its_decision_its_day_its_reviewer_and_its_words(
    engine, refund, reader
):
    page, rows = reader.page, reader.page.locator("#result_list tbody tr")
    approved, _ = refund("Café"), refund("T-2")
    Approval.objects.update(requested_at=clock.now() - timedelta(days=9))
    decisions.approve(Approval.objects.of(approved).get().pk, engine.user("Zoë", "reviewer"))
    testing.work()
    reader.become(logged_in("admin").user)
    listed = f"{reader.address}/admin/runsconsole_approvals/approval/"

    for link in ("Approved", "Past 7 days"):
        page.goto(listed)
        expect(rows).to_have_count(2)
        reader.follow(re.compile(f"^{link}$"))
        expect(rows).to_have_text([re.compile("Café")])
    for text in ("zoë", "Café"):
        page.goto(listed)
        page.get_by_label("Search", exact=True).fill(text)
        with page.expect_navigation():
            page.keyboard.press("Enter")
        expect(rows).to_have_text([re.compile("Café")])
