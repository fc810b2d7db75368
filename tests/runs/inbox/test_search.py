import pytest

from ledger.common import clock
from ledger.errors import Invalid
from ledger.models import Effect
from runs.lifecycle.ownership import hand_over
from runs.search import query
from runs.search.filters import RunFilter
from runs.search.query import EVERYONE, Search
from runsconsole import workflow
from tests.runs.inbox.reading import words

pytestmark = pytest.mark.both_databases


def found(user=EVERYONE, **given):
    return {run.pk for run in Search(user, RunFilter.parse(given)).page().rows}


@pytest.mark.parametrize("few", [2000, 0], ids=["few matches", "many matches"])
def test_each_filter_finds_its_runs_and_no_others(desk, engine, monkeypatch, few):
    monkeypatch.setattr(query, "_FEW", few)
    (old,) = desk.runs("other", "Müller_50%", key="order-1", goal="Pay the Plumber")
    clock.move(3 * 86400)
    (failing,) = desk.failing("MüllerX50")
    batch = desk.batch(["INV-4711"])
    hand_over(failing.pk, engine.operator, engine.operator)
    key = Effect.objects.get(item_key="INV-4711").key

    for given, runs in [
        ({}, [old, failing, batch]),
        ({"state": "blocked"}, [failing]),
        ({"workflow": "other"}, [old]),
        ({"cause": "error", "subject": "Check"}, [failing]),
        ({"cause": "error", "subject": ""}, []),
        ({"needs": "operator"}, [failing]),
        ({"needs": "reviewer"}, []),
        ({"owner": "operator"}, [failing]),
        ({"owner": "@me"}, [failing]),
        ({"owner": "@nobody"}, [old, batch]),
        ({"since": "24h"}, [failing, batch]),
        ({"until": f"{old.created_at:%Y-%m-%d}"}, [old]),
        ({"input": "müller"}, [old, failing]),
        ({"input": "r_50%"}, [old]),
        ({"item": "INV-4711"}, [batch]),
        ({"item": "4711"}, []),
        ({"key": key}, [batch]),
        ({"key": "order-1"}, [old]),
        ({"q": key}, [batch]),
        ({"q": "order-1"}, [old]),
        ({"q": "plumber"}, [old]),
        ({"q": "müller", "input": "x50"}, [failing]),
        ({"q": "inv-4711"}, [batch]),
        ({"q": failing.short_id}, [failing]),
        ({"q": "MÜLLER", "state": "completed"}, [old]),
    ]:
        assert found(engine.operator, **given) == {run.pk for run in runs}, given


def test_whether_an_invoice_was_posted_is_one_search(desk):
    desk.silent.add("INV-4712")
    desk.broken.add("INV-4713")
    desk.batch(["INV-4711", "INV-4712", "INV-4713"])

    def answer(text):
        return words(desk.operator.get("/runs/", {"q": text}))

    for text in ("INV-4711", "inv-4711", "4711", "Was invoice 4711 posted?"):
        assert "INV-4711 Completed" in answer(text)
        assert "Happened Post invoice" in answer(text)
        assert "receipt of INV-4711" in answer(text)
    assert "May have happened Post invoice" in answer("4712")
    assert "No write was attempted for it." in answer("4713")
    assert "No run matches" in answer("4714")


def test_an_item_that_writes_through_items_of_its_own_is_not_said_to_have_no_write(desk, engine):
    @workflow("nested")
    def nested(run):
        run.each("Orders", ["A-1"], lambda order, _: len(order.each("Lines", [1], line, str)), str)

    def line(item, number):
        return number

    engine.run(nested)

    assert "No write was attempted" not in (page := words(desk.operator.get("/runs/?q=A-1")))
    assert "It has items or child runs of its own" in page


def test_a_role_for_one_workflow_finds_nothing_of_another(desk):
    (own,), secret = desk.failing(1), desk.batch(["INV-4711"])
    desk.failing(2, name="other")
    limited = desk.person("limited", "operator", only="single")

    for given in ("", "?q=4711", "?item=INV-4711", f"?q={secret.short_id}", "?workflow=batch"):
        page = limited.get(f"/runs/{given}")
        assert {run.pk for run, _ in page.context["rows"]} <= {own.pk}
        assert not page.context["findings"]
        assert page.context["workflows"] == ["single"]
    assert "1 run met an error" in words(limited.get("/"))
    for tail in ("ledger/", "ledger.csv"):
        assert limited.get(f"/runs/{secret.pk}/{tail}").status_code == 403


def test_pages_lead_through_every_run_once_and_back(desk):
    runs = desk.runs("single", *range(5))
    search = Search(EVERYONE)

    first = search.page(size=2)
    second = search.page(after=first.next, size=2)
    last = search.page(after=second.next, size=2)

    assert first.rows + second.rows + last.rows == runs[::-1]
    assert (first.previous, last.next) == ("", "")
    assert search.page(before=last.previous, size=2) == second
    assert search.page(before=second.previous, size=2) == first


def test_tabs_carry_counts_and_rows_say_their_progress(desk):
    desk.broken.add("2")
    desk.batch([1, 2, 3])
    desk.runs("single", 7, 8)

    page = words(desk.operator.get("/runs/?state=partial_complete"))

    assert "All 3 Partly complete 1 Completed 2" in page
    assert "Invoices: 2 of 3 done, 1 failed" in page


def test_a_bad_filter_names_its_cause_and_keeps_the_form(desk):
    for given, cause in [
        ({"state": "stuck"}, "no value for state"),
        ({"since": "yesterday"}, "is no time"),
        ({"until": "2026-13-45"}, "is no time"),
        ({"since": "0001-01-01T00:00+23:00"}, "is no time"),
        ({"q": "a\0b"}, "no record can hold"),
        ({"q": "x" * 501}, "at most 500 characters"),
        ({"after": "nonsense"}, "no such page"),
    ]:
        response = desk.operator.get("/runs/", given)
        assert response.status_code == 400
        assert cause in words(response)
        assert "Apply the filters" in words(response)
    with pytest.raises(Invalid, match="1 to 500 rows"):
        Search(EVERYONE).page(size=501)
