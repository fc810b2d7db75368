import csv
import html
import io
import re
from datetime import timedelta
from decimal import Decimal
from urllib.parse import parse_qsl

import pytest
from django.contrib.auth import get_user_model
from django.urls import reverse

from approvals.models import Approval
from ledger.common import clock
from ledger.integrity import chains
from ledger.models import Adoption, AuditEvent, Effect, OnceName
from runs.admin import pagination
from runs.admin.history import AuditEventAdmin
from runs.models import Run
from runs.recovery import decisions
from runsconsole import effect, workflow
from tests.runs.console.whole.inspector import log_in
from tests.support.people import MARKUP, logged_in

MODELS = (Run, Effect, Approval, AuditEvent)


def address(model, page, *args):
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_{page}", args=args)


def listed(client, model, **query):
    return list(client.get(address(model, "changelist"), query).context["cl"].result_list)


def exported(client, model):
    form = {"action": "export", "select_across": 1, "index": 0}
    form["_selected_action"] = model.objects.first().pk
    response = client.post(address(model, "changelist"), form)
    return list(csv.DictReader(io.StringIO(b"".join(response).decode("utf-8-sig"))))


def test_an_admin_reads_searches_and_filters_history_and_markup_stays_text(history):
    wages, rent = history
    client = logged_in("admin")
    for model in MODELS:
        rows = listed(client, model, q=wages.short_id)
        assert {row.ledger_id for row in rows} == {wages.ledger_id}
        assert {row.ledger_id for row in listed(client, model, workflow="rent")} == {rent.ledger_id}
        for page in (address(model, "changelist"), address(model, "change", rows[0].pk)):
            assert MARKUP not in client.get(page).text
    assert [e.kind for e in listed(client, AuditEvent, q="SUM(rent)")] == ["approval_approved"]
    assert {e.actor for e in listed(client, AuditEvent, by="person")} == {"operator", "reviewer"}
    assert listed(client, Effect, q=Effect.objects.first().key) == [Effect.objects.first()]


@pytest.mark.both_databases
def test_the_filters_offer_every_workflow_and_every_kind_of_event(history):
    page = logged_in("admin").get(address(AuditEvent, "changelist")).text

    assert re.findall(r'"\?workflow=(\w+)', page) == ["rent", "wages"]
    kinds = set(AuditEvent.objects.values_list("kind", flat=True))
    assert re.findall(r'"\?kind=(\w+)', page) == sorted(kinds)


def test_a_long_list_says_that_it_has_more_and_leads_to_every_row(history, monkeypatch, settings):
    settings.USE_THOUSAND_SEPARATOR = True
    monkeypatch.setattr(pagination, "COUNTED", 4)
    monkeypatch.setattr(AuditEventAdmin, "list_per_page", 2)
    client, everything = logged_in("admin"), list(AuditEvent.objects.order_by("-pk"))
    pages = [client.get(address(AuditEvent, "changelist"))]
    while len(pages) < pages[-1].context["cl"].paginator.num_pages:
        pages.append(client.get(address(AuditEvent, "changelist"), {"p": len(pages) + 1}))

    assert [row for page in pages for row in page.context["cl"].result_list] == everything
    assert "Select all 4+ audit events" in pages[0].text
    assert f"Select all {len(everything)} audit events" in pages[-1].text
    assert len(exported(client, AuditEvent)) == len(everything)


def test_an_export_holds_every_row_and_no_formula(history):
    client = logged_in("admin")
    for model in MODELS:
        rows = exported(client, model)
        assert len(rows) == model.objects.count()
        assert not [cell for row in rows for cell in row.values() if cell.startswith("=")]
    assert f"'=1+1 {MARKUP}" in [row["goal"] for row in exported(client, Run)]


def test_an_admin_of_one_workflow_sees_and_exports_nothing_of_another(history):
    wages, rent = history
    client = logged_in("admin", "rent")
    for model in MODELS:
        other = model.objects.filter(ledger=wages.ledger_id).first()
        assert {row.ledger_id for row in listed(client, model)} == {rent.ledger_id}
        assert listed(client, model, q=wages.short_id) == []
        assert client.get(address(model, "change", other.pk)).status_code == 302
        assert "wages" not in client.get(address(model, "changelist")).text
        assert "wages" not in str(exported(client, model))


def test_staff_without_the_admin_role_see_nothing(history):
    client = logged_in("operator")
    get_user_model().objects.update(is_staff=True)
    assert {client.get(address(model, "changelist")).status_code for model in MODELS} == {403}


def test_a_superuser_can_add_edit_and_delete_no_history(history, admin_client):
    before = [list(model.objects.order_by("pk").values()) for model in MODELS]
    for model in MODELS:
        pk = model.objects.first().pk
        for page in (("add",), ("change", pk), ("delete", pk)):
            assert admin_client.post(address(model, *page), {"post": "yes"}).status_code == 403
        form = {"action": "delete_selected", "_selected_action": pk, "post": "yes"}
        admin_client.post(address(model, "changelist"), form)
    assert [list(model.objects.order_by("pk").values()) for model in MODELS] == before


def test_deleting_a_user_takes_no_history_along(history, engine, admin_client):
    for user in (engine.operator, engine.reviewer):
        response = admin_client.post(address(type(user), "delete", user.pk), {"post": "yes"})
        assert response.context["protected"]
    assert (Run.objects.count(), Approval.objects.count(), chains.check().breaks) == (2, 2, [])


def test_approvals_are_filtered_by_the_decision_its_day_its_action_and_its_reviewer(engine):
    @effect("Pay", approval=True)
    def pay(op):
        pass

    flow = workflow("pay")(lambda run: [run.effect("Pay", pay), run.wait_for("go")])
    clock.move(-9 * 86400)
    runs = [engine.run(flow, {"user": engine.operator}) for _ in "123"]
    clock.reset()
    Approval.objects.update(expires_at=clock.after(3600))
    used, rejected, pending = (Approval.objects.get(ledger=run.ledger_id) for run in runs)
    engine.approve(runs[0])
    decisions.reject(rejected.pk, engine.user("Zoë", "reviewer"), "No.")
    restart = engine.request(runs[0], "restart").approval
    client, today = logged_in("admin"), clock.now().date()

    def found(**query):
        return set(listed(client, Approval, **query))

    assert Approval.objects.get(pk=used.pk).state == "used"
    assert found(decision="approved") == found(reviewer="reviewer") == found(q="reviewer") == {used}
    assert found(decision="rejected") == found(q="ZOË") == {rejected}
    assert found(decision="none") == {pending, restart}
    assert found(recovery="restart") == {restart}
    assert found(recovery="skip") == found(reviewer="nobody") == set()
    page = client.get(address(Approval, "changelist")).text
    past_week = re.search(r'href="(\?[^"]*)">Past 7 days', page)[1]
    assert found(**dict(parse_qsl(html.unescape(past_week)[1:]))) == {used, rejected}
    assert found(decided_at__date__gte=today, decided_at__date__lte="") == {used, rejected}
    assert found(decided_at__date__lte=today - timedelta(days=1)) == set()
    assert client.get(address(Approval, "changelist"), {"decided_at__date__gte": "x"}).url


@pytest.mark.both_databases
def test_a_search_finds_words_with_any_letters_and_an_export_keeps_amounts_numbers(engine):
    @effect("Credit")
    def credit(op, shop):
        return Decimal("-12.50")

    flow = workflow("credit")(lambda run, shop: run.effect("Credit", credit, shop))
    run, _ = (engine.run(flow, shop=shop) for shop in ('Café "Süd" (1)', "Cafe Sud"))
    client = logged_in("admin")

    for model in (Run, Effect):
        for text in ("Café", "CAFÉ süd", """'é "Süd" (1)'"""):
            assert [row.ledger_id for row in listed(client, model, q=text)] == [run.ledger_id]
        assert {row["result"] for row in exported(client, model)} == {"-12.50"}


def test_once_names_and_adoptions_are_listed_as_they_stand_and_as_far_as_a_role_goes(engine, books):
    pay = books.effect(once=lambda value, credential=None: f"payment:{value}")
    maker, second = (
        engine.run(workflow(name)(lambda run: run.effect("Pay", pay, "INV-1"))) for name in "ab"
    )
    client, limited = logged_in("admin"), logged_in("admin", "b")

    [name], [adoption] = (
        listed(client, model, q="payment:INV-1") for model in (OnceName, Adoption)
    )
    assert (name.state, name.run_id, adoption.run_id) == ("made", maker.pk, second.pk)
    assert listed(client, OnceName, q=maker.short_id) == [name]
    assert [row["state"] for row in exported(client, OnceName)] == ["made"]
    assert [row["made_by_run"] for row in exported(client, Adoption)] == [str(maker.pk)]
    page = address(Adoption, "change", adoption.pk)
    assert str(maker.pk) in client.get(page).text
    assert str(maker.pk) not in limited.get(page).text + str(exported(limited, Adoption))
    assert listed(limited, OnceName) == []


def test_a_span_of_days_is_chosen_in_the_browser_and_keeps_the_other_filters(
    history, page, live_server
):
    log_in(page, live_server.url, logged_in("admin").user)
    page.goto(live_server.url + address(Approval, "changelist") + "?workflow=rent")
    page.get_by_role("link", name="Approved", exact=True).click()
    days = page.locator("[data-filter-title='time of the decision']")

    days.get_by_label("From").fill(f"{clock.now():%Y-%m-%d}")
    with page.expect_navigation():
        days.get_by_role("button", name="Show these days").click()

    assert page.locator("#result_list tbody tr").count() == 1
    assert all(part in page.url for part in ("workflow=rent", "decision=approved", "date__gte=2"))
