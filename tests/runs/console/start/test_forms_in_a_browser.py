"""The start, action and schedule forms, and what is typed into any form, in Chromium."""

import re
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Annotated

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect
from pydantic import AfterValidator, Field

from ledger.models import AdminEvent, AuditEvent
from runs.lifecycle.signals import send_signal
from runs.models import Run, Schedule
from runs.schedules import service
from runs.serialization.plain import readable
from runsconsole import effect, workflow
from tests.runs.console.run.scenes import Scenes, client_of, hidden, url
from tests.runs.console.whole.inspector import double_click, log_in

PASSWORD = "correct horse battery"


def german(iban):
    if not iban.startswith("DE"):
        raise ValueError("Only German accounts can be paid")
    return iban


@pytest.fixture
def visit(engine, page, live_server):
    @workflow("pay")
    def pay(
        run,
        copies: int = 3,
        remark: str = "As agreed",
        order: str | int | None = None,
        amounts: list[Decimal] | None = None,
        due: datetime | None = None,
        iban: Annotated[str, AfterValidator(german)] = "DE01",
        fee: Annotated[Decimal, Field(decimal_places=2)] = Decimal(0),
    ):
        run.wait_for("go")

    engine.operator.set_password(PASSWORD)
    engine.operator.save()
    log_in(page, live_server.url, engine.operator)
    return lambda path: page.goto(live_server.url + path)


def press(page, name):
    page.get_by_role("button", name=name).click()


def error_at(page, name):
    return page.locator(f".field:has([name=input-{name}]) .errorlist")


def log_in_again(page, name="operator"):
    expect(page).to_have_url(re.compile("/login/"))
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Log in")


def test_a_run_gets_what_was_typed_or_the_field_says_why_not(page, visit):
    visit(url("start") + "?workflow=pay")
    page.get_by_label("Copies").fill("")
    press(page, "Start the run")
    expect(page.get_by_label("Copies")).to_be_focused()

    for label, text in {"Copies": "1", "Remark": "", "Order": "A-7", "Due": "2030"}.items():
        page.get_by_label(label).fill(text)
    page.get_by_label("Amounts").fill("[1.10]")
    press(page, "Start the run")
    expect(error_at(page, "due")).to_contain_text("Enter a date and time")

    for label, text in {"Due": "", "Iban": "FR02", "Fee": "0.125"}.items():
        page.get_by_label(label).fill(text)
    press(page, "Start the run")
    expect(error_at(page, "iban")).to_have_text("Only German accounts can be paid.")
    expect(error_at(page, "fee")).to_contain_text("no more than 2 decimal places")
    expect(page.get_by_role("alert")).to_have_text(
        "Nothing was started. Correct the marked fields."
    )

    page.get_by_label("Iban").fill("DE02")
    page.get_by_label("Fee").fill("0.10")
    press(page, "Start the run")
    expect(page.get_by_text("Started the run pay")).to_be_visible()
    assert readable(Run.objects.get().input) == {
        "copies": 1,
        "remark": "",
        "order": "A-7",
        "amounts": ["1.10"],
        "due": None,
        "iban": "DE02",
        "fee": "0.10",
    }


def test_replacing_an_input_takes_an_upload_and_shows_errors_at_their_fields(
    engine, page, visit, settings, tmp_path
):
    @workflow("import")
    def load(run, file: Path, iban: Annotated[str, AfterValidator(german)], rate: float | str):
        text = run.step("Read", Path.read_text, file)
        run.wait_for("go")
        return [text, iban, rate]

    settings.RUNSCONSOLE_HOME, old = tmp_path, tmp_path / "old.csv"
    old.write_text("old prices")
    run = engine.run(load, file=old, iban="DE01", rate=1.5)
    visit(url("action", run.pk, "replace_input"))
    upload = {"name": "new.csv", "mimeType": "text/csv", "buffer": b"new prices"}
    page.get_by_label("Or upload another file").set_input_files(upload)
    for label, text in {"Iban": "FR02", "Rate": "auto", "Reason": "A new list."}.items():
        page.get_by_label(label).fill(text)
    press(page, "Preview the change")
    expect(error_at(page, "iban")).to_have_text("Only German accounts can be paid.")

    page.get_by_label("Iban").fill("DE02")
    press(page, "Preview the change")
    press(page, "Replace an input")
    expect(page).to_have_url(re.compile("/receipts/"))
    send_signal(run.pk, "go", None)
    assert readable(engine.settle(run).result) == ["new prices", "DE02", "auto"]


def test_confirming_a_write_says_what_result_it_wants_and_checks_it(engine, page, visit):
    @effect("Open account")
    def open_account(op, number: int) -> Annotated[str, AfterValidator(german)]:
        if number == 2:
            raise TimeoutError("No reply")
        return "DE01"

    flow = workflow("open")(lambda run: [run.effect(f"Open {n}", open_account, n) for n in (1, 2)])
    run = engine.run(flow)
    visit(url("action", run.pk, "confirm_effect"))
    expect(page.locator("#wanted-result")).to_contain_text(
        re.compile("Open account would have returned, which is text.*returned DE01", re.DOTALL)
    )

    page.get_by_label("Reason").fill("Seen at the bank.")
    page.get_by_label("Result").fill("FR02")
    press(page, "Confirm that it happened")
    expect(page.locator(".field .errorlist")).to_have_text("Only German accounts can be paid.")
    page.get_by_label("Result").fill("DE02")
    press(page, "Confirm that it happened")
    expect(page).to_have_url(re.compile("/receipts/"))
    assert readable(engine.settle(run).result) == ["DE01", "DE02"]


def test_a_budget_that_is_no_number_is_refused_at_its_field(engine):
    run = Scenes(engine).invoices(2, INV_2="held")
    client, address = client_of(engine.operator), url("action", run.pk, "change_rule")
    form = hidden(client.get(address)) | {"input-limit": 1000, "reason": "Agreed."}

    page = client.post(address, form | {"input-calls": "many"})

    assert list(page.context["values"].errors) == ["calls"]


def test_an_older_form_does_not_overwrite_a_change_to_a_schedule(engine, page, visit):
    schedule = service.add(service.Plan("nightly", "pay", "0 2 * * *"), engine.operator)
    visit(url("schedule_change", schedule.pk))
    colleague = engine.user("colleague", "operator")
    service.change(schedule.pk, service.Plan("nightly", "pay", "0 4 * * *"), colleague)

    page.get_by_label("Copies").fill("9")
    press(page, "Save the schedule")

    expect(page.get_by_role("alert")).to_contain_text(
        "colleague has changed the schedule since you opened this form: "
        "its cron expression is now “0 4 * * *”."
    )
    expect(page.get_by_label("Copies")).to_have_value("9")
    assert Schedule.objects.values_list("cron", "input").get() == ("0 4 * * *", "{}")
    press(page, "Save the schedule")
    expect(page.get_by_text("Saved the schedule")).to_be_visible()


def test_a_double_click_saves_a_schedule_once_and_says_so_once(page, visit):
    def save_twice():
        double_click(page.get_by_role("button", name="Save the schedule"))
        expect(page.get_by_text("Saved the schedule")).to_have_count(1)
        expect(page.get_by_text("Nothing was saved")).to_have_count(0)

    visit(url("schedule_add") + "?workflow=pay")
    page.get_by_label("Name").fill("nightly")
    page.get_by_label("Cron expression").fill("0 2 * * *")
    save_twice()
    page.get_by_role("link", name="Change").click()
    page.get_by_label("Cron expression").fill("0 3 * * *")
    save_twice()

    assert AdminEvent.objects.filter(kind="schedule").count() == 2


def test_typed_text_outlasts_a_login_for_the_same_person_alone(engine, page, visit):
    visit(url("start") + "?workflow=pay")
    page.get_by_label("Remark").fill("Typed at length")
    Session.objects.all().delete()
    press(page, "Start the run")
    log_in_again(page)
    expect(page.get_by_text("nothing was sent")).to_be_visible()
    press(page, "Start the run")
    expect(page.get_by_text("Started the run pay")).to_be_visible()
    assert readable(Run.objects.get().input)["remark"] == "Typed at length"

    note = page.locator("form[action$='/notes/'] textarea")
    note.evaluate("(field) => { field.closest('details')?.setAttribute('open', ''); }")
    note.fill("Half a thought")
    Session.objects.all().delete()  # The next poll leaves the page.
    log_in_again(page)
    expect(note).to_have_value("Half a thought")

    colleague = engine.user("colleague", "operator")
    colleague.set_password(PASSWORD)
    colleague.save()
    Session.objects.all().delete()
    log_in_again(page, "colleague")
    expect(note).to_have_value("")


def test_a_line_break_counts_once_against_a_limit(engine, page, visit):
    run = engine.run("pay")
    visit(url("action", run.pk, "terminate"))
    reason = page.locator("textarea[name=reason]")
    text = ("x\n" * 5).ljust(int(reason.get_attribute("maxlength")), "x")

    reason.fill(text)
    reason.evaluate("(field) => field.form.requestSubmit()")

    expect(page).to_have_url(re.compile("/receipts/"))
    assert AuditEvent.objects.get(kind="action").reason.startswith("x\nx\n")
    assert engine.reload(run).state == "failed_closed"
