import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib.sessions.models import Session
from django.core.management import CommandError, call_command
from django.db import connection, transaction
from django.test import Client
from playwright.sync_api import expect

from approvals.models import Approval, SecondFactor
from ledger.common import clock
from ledger.errors import Invalid, NotAllowed
from ledger.models import AdminEvent
from runs.access import tokens, totp
from runs.bulk import confirmation, queue, review, selections
from runs.models import Run
from runsconsole import client as program
from runsconsole import effect, workflow
from tests.runs.console.run.scenes import client_of, url, words
from tests.support.people import Phone

LOGIN = {"password": "first password"}


@pytest.fixture
def asked(engine):
    """Starts a run that waits for an approval, and returns that."""

    @effect("Pay", approval=True)
    def pay(op):
        pass

    flow = workflow("pay")(lambda run: [run.effect("Pay", pay), run.wait_for("go")])
    return lambda: engine.pending(ledger=engine.run(flow).ledger_id)


@pytest.fixture
def required(admin):
    admin.phone = Phone(admin.user)
    admin.post(url("code"), {"code": admin.phone.next_code()})
    admin.post(url("access_policy"), {"required": "yes"})


def state_of(approval):
    return Approval.objects.get(pk=approval.pk).state


def test_a_reviewer_sets_one_up_in_the_browser_and_gives_a_code_at_the_next_login(
    required, asked, person, page, live_server, caplog
):
    def log_in():
        page.goto(live_server.url + url("review", approval.pk))
        page.get_by_label("Username").fill("clerk")
        page.get_by_label("Password").fill("first password")
        page.get_by_role("button", name="Log in").click()

    person("clerk", "reviewer")
    approval = asked()
    caplog.set_level("DEBUG")
    log_in()
    phone = Phone(secret=page.locator("#secret").inner_text().replace(" ", ""))
    sessions = str([each.get_decoded() for each in Session.objects.all()])
    page.get_by_label("Code from the app").fill(phone.code())
    page.get_by_role("button", name="Set it up").dblclick()
    page.get_by_role("button", name="Log out").click()

    log_in()
    page.get_by_label("Code").fill(phone.next_code())
    page.get_by_role("button", name="Continue").click()
    page.get_by_role("button", name="Approve").click()

    expect(page.get_by_text("You approved it")).to_be_visible()
    assert AdminEvent.objects.filter(message="Set up the second factor of clerk.").count() == 1
    stored = [list(model.objects.values()) for model in (SecondFactor, AdminEvent)]
    assert phone.secret not in f"{stored}{sessions}{caplog.text}"


def test_a_password_alone_opens_no_page_whichever_form_took_it(required, asked, person):
    approval = asked()
    with_one, without = (person(n, "reviewer", is_staff=True, is_superuser=True) for n in "ab")
    Phone(with_one.user)

    for name, owed in (("a", url("code")), ("b", url("second_factor"))):
        for form in (url("login"), "/admin/login/"):
            client = Client()
            client.post(form, {"username": name, **LOGIN})
            for address in (
                *(url("review", approval.pk), url("access_policy"), url("password")),
                *("/admin/", "/admin/auth/user/add/", "/admin/runsconsole_approvals/approval/"),
            ):
                answer = client.post(address, {"decision": "approve", "required": "no"})
                assert answer.url.startswith(owed), address
    assert with_one.get(url("second_factor")).url.startswith(url("code"))
    assert without.get(url("runs"), headers={"HX-Request": "true"})["HX-Redirect"]
    assert state_of(approval) == "pending"
    assert person("c", "operator").get(url("runs")).status_code == 200


def test_the_api_the_command_and_the_client_take_a_code_for_each_decision(required, asked, engine):
    reviewer, phone = engine.reviewer, Phone(engine.reviewer)
    bearer = {"Authorization": f"Bearer {tokens.issue(reviewer)[1]}"}

    def by_api(approval, code):
        address, body = f"/api/v1/approvals/{approval.pk}/decide", {"decision": "approve"}
        answer = Client().post(address, body | {"code": code}, "application/json", headers=bearer)
        if answer.status_code == 403:
            raise NotAllowed(answer.json()["detail"])

    def by_command(approval, code):
        call_command("approve", str(approval.pk), "--as=reviewer", f"--code={code}")

    def by_client(approval, code):
        program.decide(approval.pk, "approve", user=reviewer, code=code)

    for decide in (by_api, by_command, by_client):
        first, second, code = asked(), asked(), phone.next_code()
        decide(first, code)
        for given, why in (("", "takes a second factor"), (code, "has been used"), ("1", "wrong")):
            with pytest.raises((NotAllowed, CommandError), match=why):
                decide(second, given)
        assert (state_of(first), state_of(second)) == ("approved", "pending")

    for decision, approval in (("reject", second), ("send_back", second), ("revoke", first)):
        with pytest.raises(NotAllowed, match="takes a second factor"):
            program.decide(approval.pk, decision, user=reviewer, reason="No.")
    with pytest.raises(Invalid, match="outside any transaction"), transaction.atomic():
        by_client(second, phone.next_code())


def test_a_bulk_decision_takes_it_too_and_a_worker_then_applies_it(asked, engine, request):
    run = engine.approve(Run.objects.get(ledger=asked().ledger_id))
    bulk = selections.of_runs(engine.operator, "restart", Run.objects.all(), "all", back="/")
    queue.work_off(bulk)
    confirmation.confirm(bulk.pk, engine.operator, [3], "As agreed.")
    queue.work_off()
    request.getfixturevalue("required")
    phone, client = Phone(engine.reviewer), client_of(engine.reviewer)

    with pytest.raises(NotAllowed, match="takes a second factor"):
        review.decide(bulk.pk, engine.reviewer, approve=True)
    client.post(url("code"), {"code": phone.next_code()})
    client.post(url("bulk_decide", bulk.pk), {"verdict": "approve"})
    queue.work_off()

    assert run.restarts.count() == 1


def test_wrong_codes_lock_it_for_longer_each_time_in_every_session(engine, news):
    phone = Phone(engine.reviewer)

    def answer(code):
        return words(client_of(engine.reviewer).post(url("code"), {"code": code}))

    for minutes in (15, 30):
        assert all("That code is wrong" in answer(code) for code in ("1", "é", "٣", phone.code(9)))
        assert f"Try again in {minutes} minutes" in answer("0")
        assert "Too many wrong codes" in answer(phone.next_code())
        assert f"Locked the second factor of reviewer for {minutes} minutes" in news()[-1]
        clock.move(minutes * 60)
    code = phone.code()
    assert totp.verify(engine.reviewer, f"{code[:3]} {code[3:]}").failures == 0


@pytest.mark.both_databases
def test_a_code_that_is_sent_many_times_at_once_is_taken_once(engine):
    code = Phone(engine.reviewer).next_code()

    def taken(_):
        try:
            return bool(totp.verify(engine.reviewer, code))
        except NotAllowed:
            return False
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(taken, range(4))) == 1


def test_a_reset_ends_the_logins_that_passed_the_lost_one(required, admin, engine, news):
    phone, lost = Phone(engine.reviewer), client_of(engine.reviewer)
    lost.post(url("code"), {"code": phone.next_code()})
    assert "admin: Required a second factor of reviewers and admins." in news()

    assert admin.post(url("account_reset", admin.user.pk)).status_code == 403
    admin.post(url("account_reset", engine.reviewer.pk))
    call_command("resetfactor", "admin")

    assert news() == [
        "admin: Reset the second factor of reviewer.",
        "system: Reset the second factor of admin.",
    ]
    assert lost.get(url("second_factor")).url.startswith(url("login"))
    assert client_of(engine.reviewer).get(url("runs")).url.startswith(url("second_factor"))


def test_an_admin_without_one_cannot_require_it(admin):
    page = admin.post(url("access_policy"), {"required": "yes"}, follow=True)
    assert "Set up your own second factor first" in page.text
    assert "Second factor: optional" in page.text


def test_replacing_or_removing_one_takes_its_code_and_a_required_one_stays(required, admin, news):
    shown = re.search(r"(?:[A-Z2-7]{4} ){7}[A-Z2-7]{4}", admin.get(url("second_factor")).text)
    new = Phone(secret=shown[0].replace(" ", ""))
    news()

    page = admin.post(url("second_factor"), {"code": new.code(), "old_code": "1"})
    assert list(page.context["form"].errors) == ["old_code"]
    assert f'value="{new.code()}"' not in page.text
    admin.post(url("second_factor"), {"old_code": admin.phone.next_code(), "code": new.code()})
    assert "requires" in admin.post(url("second_factor_remove"), {"code": new.next_code()}).text
    admin.post(url("access_policy"), {"required": "no"})
    admin.post(url("second_factor_remove"), {"code": new.next_code()})

    assert news() == [
        "admin: Replaced the second factor of admin.",
        "admin: Stopped requiring a second factor of reviewers and admins.",
        "admin: Removed the second factor of admin.",
    ]
    assert admin.get(url("me")).status_code == 200


def test_it_outlasts_a_change_of_key(engine, settings):
    settings.RUNSCONSOLE_FIELD_KEY, settings.RUNSCONSOLE_FIELD_KEY_FALLBACKS = "old", []
    phone = Phone(engine.reviewer)
    settings.RUNSCONSOLE_FIELD_KEY = "new"
    with pytest.raises(NotAllowed, match="key of this second factor is missing"):
        totp.verify(engine.reviewer, phone.next_code())

    settings.RUNSCONSOLE_FIELD_KEY_FALLBACKS = ["old"]
    call_command("sealaudit")
    settings.RUNSCONSOLE_FIELD_KEY_FALLBACKS = []

    assert totp.verify(engine.reviewer, phone.next_code())


def test_the_code_page_leads_back_only_within_the_site(engine):
    phone = Phone(engine.reviewer)
    for given, to in (("/runs/?q=1", "/runs/?q=1"), ("//example.com/", "/")):
        client = client_of(engine.reviewer)
        assert (
            client.post(url("code"), {"code": phone.next_code()}, query_params={"next": given}).url
            == to
        )


def test_our_admin_pages_ask_for_it_in_a_project_without_our_middleware(required, admin, settings):
    settings.MIDDLEWARE = [each for each in settings.MIDDLEWARE if "runsconsole" not in each]

    for page in ("runsconsole_approvals/rolegrant/add/", "runsconsole_runs/run/"):
        assert client_of(admin.user).get(f"/admin/{page}").url.startswith(url("code"))
