"""One refund, from its request to its rollback, in Chromium with a server and a worker."""

import re

from playwright.sync_api import expect

from tests.runs.console.run.scenes import url
from tests.support.ports import free_port
from tests.support.waiting import wait_until

PASSWORD = "correct horse battery"
WORKFLOWS = """
    import os
    from decimal import Decimal
    from runsconsole import effect, workflow

    def book(line):
        with open(os.path.join(os.environ["RUNSCONSOLE_HOME"], "books"), "a") as file:
            print(line, file=file)

    @effect("Refund", describe="Refund {amount} on ticket {ticket}", approval=True)
    def pay(op, ticket: str, amount: Decimal) -> dict:
        book(f"paid {ticket}")
        return {"receipt_id": 77}

    @pay.undo
    def take_back(op, ticket: str, amount: Decimal) -> None:
        book(f"taken back {ticket}")

    @workflow("refunding", title="Ticket {ticket}")
    def refunding(run, ticket: str):
        paid = run.effect("Pay", pay, ticket, Decimal("89.00"))
        run.artifact("Letter", "We have refunded you.", "deliverable")
        return paid
"""
SERVE = """
from django.contrib.auth import get_user_model
from waitress import create_server
from approvals.roles import grant
from runs.starting import start
from runsconsole.wsgi import application

for role in ("operator", "reviewer"):
    grant(get_user_model().objects.create_user(role, password={password!r}), role)
server = create_server(application, listen="127.0.0.1:{port}")
start("refunding", dict(ticket="T-11"))
print("Run", start("refunding", dict(ticket="T-12")).pk)
server.run()
"""


def log_in(page, address, role):
    page.goto(address)
    page.get_by_label("Username").fill(role)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Log in").click()
    return page


def test_a_refund_is_rejected_approved_and_rolled_back_and_each_page_says_so(any_site, new_page):
    site, port = any_site, free_port()
    site.write_workflows(WORKFLOWS)
    server = site.spawn("shell", "-c", SERVE.format(password=PASSWORD, port=port))
    site.spawn("worker")
    run_id = wait_until(lambda: re.search(r"Run (\S{36})", server.log.read_text()), 120)[1]
    address = f"http://127.0.0.1:{port}"
    queue, run_page = address + url("reviews"), address + url("run", run_id)
    operator = log_in(new_page(), run_page, "operator")
    reviewer = log_in(new_page(), queue, "reviewer")
    refund, head = "Refund 89.00 on ticket T-12", operator.locator("#standing")

    def open_request(name):
        reviewer.goto(queue)
        reviewer.locator("#waiting").get_by_role("link", name=name).click()

    expect(operator.get_by_role("heading", level=1)).to_have_text("Ticket T-12")
    expect(reviewer.locator("#waiting")).to_contain_text("Refund 89.00 on ticket T-11")
    open_request(refund)
    reviewer.get_by_label("Note").fill("Where is the photo?")
    reviewer.get_by_role("button", name="Reject").click()

    expect(operator.locator("#recommended")).to_have_text("Retry")
    operator.locator("#recommended").click()
    operator.get_by_role("button", name="Retry").click()
    operator.get_by_role("link", name="Back to the run").click()
    expect(operator.locator("#rejections")).to_contain_text("Where is the photo?")
    open_request(refund)
    expect(reviewer.locator("#rejected-before")).to_contain_text("Where is the photo?")
    reviewer.get_by_role("button", name="Approve").click()

    expect(operator.locator("#result")).to_contain_text(re.compile(r"receipt id\s*77"))
    expect(operator.locator("#artifacts")).to_contain_text("Complete")
    operator.goto(f"{run_page}actions/roll_back/")
    operator.get_by_label("Reason").fill("It was not owed.")
    operator.get_by_role("button", name="Ask for approval").click()
    open_request("Roll back")
    expect(reviewer.locator("#scope")).to_contain_text(re.compile(rf"Undo\s*“{refund}”"))
    operator.goto(run_page)
    reviewer.get_by_role("button", name="Approve").click()

    expect(head).to_contain_text("It was rolled back")
    expect(operator.locator("#result")).to_have_count(0)
    expect(operator.locator("#artifacts")).not_to_contain_text("Complete")
    with operator.expect_download() as download:
        operator.get_by_role("link", name="Download Letter").click()
    assert download.value.suggested_filename == "ROLLED BACK - Letter.txt"
    assert (site.home / "books").read_text().splitlines() == ["paid T-12", "taken back T-12"]
