"""The pages speak of orders and invoices, and not of ids and JSON."""

import json
import re
from decimal import Decimal

import pytest

from approvals.models import Approval
from approvals.roles import grant
from runs.console.presenters import values
from runs.recovery import decisions
from runs.serialization.codec import UNTYPED
from runsconsole import client, step, workflow
from runsconsole.effects.http.result import HttpResult
from tests.runs.console.run.scenes import client_of, url, words
from tests.runs.console.run.test_run_page import says

MARKUP = '<b id="theirs">'


def test_a_run_is_headed_by_its_title_with_its_input_and_result_in_words(engine, refund, as_viewer):
    run = engine.approve(refund())

    text = says(as_viewer, run, "Input ticket T-12", "reason Broken lid", "Settle a complaint.")
    assert ">Ticket T-12, card &lt;hidden&gt;</h1>" in as_viewer.get(url("run", run.pk)).text
    assert "Result receipt id 77 paid 89.00 final yes" in text
    assert "{" not in text.split("Raw data")[0]
    ledger = words(as_viewer.get(url("ledger", run.pk)))
    assert "Refund 89.00 on ticket T-12" in ledger
    assert ("receipt id: 77, paid: 89.00, final: yes" in ledger, "{" in ledger) == (True, False)


def test_titles_and_descriptions_are_text_and_hold_no_secret_wherever_they_show(engine, refund):
    run = refund(f"{MARKUP}\n=1")
    admin = engine.user("admin", "admin", "operator")
    admin.is_staff = True
    admin.save()
    browser, asked = client_of(admin), url("review", engine.pending().pk)
    listed = [url("inbox"), url("runs"), url("reviews"), asked, url("run", run.pk)]
    listed += ["/admin/runsconsole_runs/run/", "/admin/runsconsole_approvals/approval/"]
    pages = [browser.get(address).text for address in listed]
    engine.approve(run)
    later = [url("ledger", run.pk), "/admin/runsconsole_ledger/effect/", url("run", run.pk)]
    pages += [browser.get(address).text for address in later]

    for page in pages:
        assert "icket &lt;b id=&quot;theirs&quot;&gt; =1" in page
        assert (MARKUP in page, "card 9010" in page, "56789010" in page) == (False,) * 3
    assert client.show(run.pk)["title"] == f"Ticket {MARKUP} =1, card <hidden>"
    assert client.effects(run.pk)["effects"][0]["description"].endswith("=1 to <hidden>")
    assert r"# Ticket \<b id=" in browser.get(url("handoff_markdown", run.pk)).text


def test_a_childs_title_is_hidden_from_a_role_that_does_not_cover_it(engine, as_viewer):
    @workflow("salary", title="Salary of {name}")
    def salary(run, name: str):
        run.wait_for("go")

    run = engine.play(lambda run: run.child("Pay", salary, name="Ana"))
    limited = engine.user("limited")
    grant(limited, "viewer", workflows=(run.workflow,))

    for page in ("run", "handoff_json", "handoff_markdown"):
        assert "Salary of Ana" in as_viewer.get(url(page, run.pk)).text
        assert "Ana" not in client_of(limited).get(url(page, run.pk)).text
    assert "Ana" not in json.dumps(client.show(run.pk, user=limited))


@pytest.mark.parametrize(
    ("value", "said"),
    [
        (HttpResult(201, {"date": "today"}, '{"total": 12.50}'), "total: 12.50, HTTP status: 201"),
        (HttpResult(204), "HTTP status: 204"),
        (list(range(10)), "0, 1, 2, 3, 4, 5, 6, 7 and 2 more"),
        ({"lines": [{"sku": "A", "n": 2}], "note": None}, "lines: ((sku: A, n: 2))"),
        (False, "no"),
        ("x" * 200, "x" * 159 + "…"),
    ],
)
def test_a_result_in_brief(value, said):
    assert values.brief_of(UNTYPED.dumps(value)) == said


def test_the_timeline_gives_a_long_message_once_for_all_retries(engine, as_viewer):
    why = "The rates service answered with a page about planned maintenance, which lasts all night"

    @step(attempts=5)
    def fetch():
        raise ConnectionError(why)

    run = engine.recover(engine.play(lambda run: run.step("Fetch", fetch)), "retry")

    listed = says(as_viewer, run).split("Timeline")[1].split("Recovery")[0]
    listed = listed[listed.index("Blocked. Fetch failed 5 times") :]
    assert (listed.count(why), listed.count("4 times in a row")) == (1, 2)


def test_the_head_agrees_with_its_button_and_few_actions_lead(scenes, as_operator):
    page = as_operator.get(url("run", scenes.invoices(3, INV_2="refused").pk))

    assert "Next action Retry" in words(page)
    assert "Manual fix required" not in words(page)
    leading = [option.name for option in page.context["leading"]]
    assert (leading[0], len(leading) <= 3) == ("retry", True)
    assert '<details id="other-actions" class="folded">' in page.text


def test_a_missing_credential_leads_to_the_form_that_renews_it(engine, as_operator):
    run = engine.play(lambda run: run.secret("accounts-token"))

    page = as_operator.get(url("run", run.pk)).text
    address = re.search('href="([^"]+)">Give it a new value', page)[1]

    assert "New value of accounts-token" in words(as_operator.get(address))


def test_each_request_says_what_it_is_for(refund, as_reviewer):
    for ticket in ("T-1", "T-2"):
        run = refund(ticket)

    queue = words(as_reviewer.get(url("reviews")))
    assert "Refund 89.00 on ticket T-1 to <hidden> Ticket T-1," in queue
    assert "Refund 89.00 on ticket T-2 to <hidden> Ticket T-2," in queue
    text = words(as_reviewer.get(url("review", Approval.objects.of(run).get().pk)))
    assert "What the run is for Settle a complaint. ticket T-2" in text
    assert "reason Broken lid" in text


@pytest.mark.both_databases
@pytest.mark.parametrize("again", ["replay", "restart"])
def test_a_request_that_comes_again_shows_the_no_and_the_new_price(
    engine, refund, as_reviewer, again
):
    run = refund()
    decisions.reject(engine.pending().pk, engine.reviewer, "Too much for a lid.")
    refund.prices["now"] = Decimal("120.00")
    engine.recover(run, again)

    text = words(as_reviewer.get(url("review", engine.pending().pk)))
    assert "reviewer rejected this before: Too much for a lid. Its scope has changed" in text
    assert "What Then Now amount 89.00 120.00" in text
    if again == "replay":
        assert "Rejected before" in words(as_reviewer.get(url("reviews")))


def test_the_reason_for_a_rejection_outlasts_the_next_action(engine, refund, as_viewer):
    run = refund()
    decisions.reject(engine.pending().pk, engine.reviewer, "Too much for a lid.")

    for action in ("retry", "terminate"):
        head = says(as_viewer, engine.recover(run, action)).split("Progress")[0]
        assert "A reviewer said no Refund 89.00" in head
        assert "Too much for a lid." in head


@pytest.mark.parametrize(
    ("action", "given"), [("roll_back", {}), ("change_rule", {"input": {"limit": 5}})]
)
def test_a_rejected_action_is_said_at_the_top_with_its_reason(
    engine, scenes, as_viewer, action, given
):
    run = scenes.invoices(2, **({"INV_2": "held"} if given else {}))
    asked = engine.request(run, action, **given).approval
    decisions.reject(asked.pk, engine.reviewer, "The books are closed.")

    assert "The books are closed." in says(as_viewer, run).split("Progress")[0]


def test_what_changed_compares_with_the_last_draft_that_was_decided(engine, as_reviewer):
    source = {"now": "one"}

    def flow(run):
        draft = run.artifact("Notes", run.assume("source", lambda: source["now"]), "draft")
        run.review("Check", draft)
        run.sleep("Wait", 60)
        run.step("Publish", print)

    def change_to(text):
        source["now"] = text
        engine.after(61, engine.recover(engine.recover(run, "pause"), "resume"))
        engine.recover(run, "refresh")
        return as_reviewer.get(url("review", engine.pending().pk))

    run = engine.play(flow)
    assert "No earlier version was decided" in words(change_to("two"))
    engine.approve(run)
    change_to("three")
    page = change_to("four")

    assert "Notes, version 4" in words(page)
    assert '?compare=2">What changed since version 2, the last that was decided' in page.text
