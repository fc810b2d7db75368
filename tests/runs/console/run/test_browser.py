"""The live page in Chromium."""

import re

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from approvals.roles import grant
from runs.lifecycle import ownership
from runs.recovery import decisions, service
from runs.recovery.options import Request
from tests.runs.console.run.scenes import url
from tests.support.ports import free_port
from tests.support.waiting import wait_until

PASSWORD = "correct horse battery"


def log_in(page):
    page.get_by_label("Username").fill("operator")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Log in").click()


@pytest.fixture
def visit(engine, live_server):
    engine.operator.set_password(PASSWORD)
    engine.operator.save()

    def open_run(page, run):
        page.goto(live_server.url + url("run", run.pk))
        log_in(page)
        expect(page.locator("#standing")).to_be_visible()

    return open_run


def test_a_live_page_keeps_its_place_and_outlasts_a_failure_and_its_login(
    page, engine, scenes, visit
):
    run, complaints = scenes.start("broken"), []
    page.on("console", lambda message: complaints.append(message.text))
    visit(page, run)
    address, summary = page.url, page.locator("summary", has_text="Traceback")
    summary.click()

    service.recover(run.pk, Request("pause"), engine.operator)
    expect(page.locator("#standing")).to_contain_text("Paused")
    expect(summary).to_be_focused()
    expect(page.get_by_text("Traceback (most recent call last)")).to_be_visible()
    assert complaints == []

    page.context.set_offline(True)
    expect(page.get_by_text("The last refresh failed")).to_be_visible()
    page.context.set_offline(False)
    expect(page.get_by_text("The last refresh failed")).to_be_hidden()

    Session.objects.all().delete()
    expect(page).to_have_url(re.compile("/login/"))
    expect(page.locator("#standing")).to_have_count(0)
    log_in(page)
    expect(page).to_have_url(address)


def test_a_phone_without_javascript_can_recover_a_run(new_page, engine, scenes, visit):
    page = new_page(java_script_enabled=False, viewport={"width": 390, "height": 800})
    run = scenes.invoices(2, "x" * 200, INV_2="lost")
    visit(page, run)
    assert page.evaluate("document.documentElement.scrollWidth") == 390

    page.get_by_role("link", name="Confirm that it happened").first.click()
    page.get_by_label("Result").fill("2")
    page.get_by_label("Reason").fill("It is in the books.")
    page.get_by_role("button", name="Confirm that it happened").click()

    expect(page.get_by_role("heading", level=1)).to_contain_text("accepted")
    assert (engine.settle(run).state, scenes.posted) == ("recovered", ["INV-1", "INV-2"])


SLOW = """
    import logging
    import time
    from runsconsole import progress, workflow

    def think():
        logging.getLogger(__name__).info("Opened the archive.")
        progress(3, 10, "boxes")
        time.sleep(600)

    @workflow("slow")
    def slow(run):
        run.step("Think", think)
"""
SERVE = """
from django.contrib.auth import get_user_model
from waitress import create_server
from approvals.roles import grant
from runs.starting import start
from runsconsole.wsgi import application

grant(get_user_model().objects.create_user("operator", password={password!r}), "operator")
server = create_server(application, listen="127.0.0.1:{port}")
print("Run", start("slow").pk)
server.run()
"""


def test_a_long_step_and_the_death_of_its_worker_show_on_the_open_page(page, any_site):
    site = any_site
    site.write_workflows(SLOW)
    # With so long a lease, only noticing the death itself can pass.
    site.env["RUNSCONSOLE_LEASE_SECONDS"] = "600"
    port = free_port()
    server = site.spawn("shell", "-c", SERVE.format(password=PASSWORD, port=port))
    worker = site.spawn("worker")
    run_id = wait_until(lambda: re.search(r"Run (\S{36})", server.log.read_text()))[1]
    page.goto(f"http://127.0.0.1:{port}{url('run', run_id)}")
    log_in(page)
    expect(page.locator("#standing")).to_contain_text("Running")
    expect(page.get_by_text("No worker is alive")).to_have_count(0)
    steps = page.locator("#steps")
    expect(steps).to_contain_text(
        re.compile("Think.*Running.*3 of 10, boxes.*Opened the archive", re.DOTALL)
    )

    worker.kill()

    expect(page.get_by_text("No worker is alive")).to_be_visible()
    expect(page.locator("#standing")).to_contain_text("Stalled")
    expect(page.locator("#standing")).not_to_contain_text("Running")
    expect(steps).to_contain_text(re.compile("Think.*Interrupted.*Opened the archive", re.DOTALL))


def test_a_chosen_colleague_stays_chosen_while_another_takes_the_run(page, engine, scenes, visit):
    run, ana = scenes.start("broken"), engine.user("ana", "operator")
    engine.user("zoe", "operator")
    visit(page, run)
    page.locator("summary", has_text="Hand over").click()
    page.get_by_label("New owner").select_option("zoe")

    ownership.hand_over(run.pk, ana, ana)
    expect(page.get_by_text("ana owns this run")).to_be_visible()
    expect(page.get_by_label("New owner")).to_have_value("zoe")
    page.get_by_role("button", name="Hand it over").click()

    expect(page.get_by_text("The owner has changed since you looked: it is ana")).to_be_visible()
    assert engine.reload(run).owner == ana


def test_a_request_that_another_decides_loses_its_buttons(page, engine, scenes, visit):
    grant(engine.operator, "reviewer")
    visit(page, engine.run("publishing"))
    page.get_by_role("link", name="See the request").click()
    expect(page.get_by_role("button", name="Approve")).to_be_visible()

    decisions.reject(engine.pending().pk, engine.reviewer, "Not this week.")

    expect(page.locator("#fate")).to_contain_text("reviewer rejected it: Not this week.")
    expect(page.locator("main").get_by_role("button")).to_have_count(0)


def test_an_open_page_folds_its_actions_and_follows_a_new_title(page, engine, scenes, visit):
    run = scenes.start("broken", text="No such column")
    visit(page, run)
    actions = page.locator("#recovery").get_by_role("link")
    assert 1 <= actions.count() <= 3
    page.get_by_text("Other actions").click()
    assert actions.count() > 6

    engine.recover(run, "replace_input", input={"text": "No such row"})

    expect(page.get_by_role("heading", level=1)).to_have_text("broken: text No such row")
    expect(page.locator("#input")).to_contain_text("No such row")
