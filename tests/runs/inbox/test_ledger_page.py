import csv
import io
from decimal import Decimal

import pytest

from runs.search import csv_export
from runsconsole import workflow
from tests.runs.console.run.scenes import client_of
from tests.runs.inbox.reading import words
from tests.support.people import logged_in

pytestmark = pytest.mark.both_databases


def exported(client, run, query=""):
    response = client.get(f"/runs/{run.pk}/ledger.csv{query}")
    text = b"".join(response.streaming_content).decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(text)))


def test_the_ledger_is_paged_and_filtered(desk):
    desk.broken.add("k7")
    desk.silent.add("k8")
    url = f"/runs/{desk.batch(f'k{n}' for n in range(53)).pk}/ledger/"

    def keys(**query):
        rows = desk.operator.get(url, query).context["rows"]
        return [row["effect"].item_key if "show" in query else row.item.key for row in rows]

    after = desk.operator.get(url).context["page"].next
    assert keys() + keys(after=after) == [f"k{n}" for n in range(53)]
    assert keys(state="failed") == ["k7"]
    assert keys(cause="unknown_effect") == ["k8"]
    assert keys(q="K5") == ["k5", "k50", "k51", "k52"]
    assert keys(show="effects", state="unknown") == ["k8"]
    assert "k7 does not add up" in words(desk.operator.get(url))
    assert "Nothing matches" in words(desk.operator.get(url, {"q": "zebra"}))
    for bad in ({"state": "happened"}, {"after": "9" * 30}, {"after": "x"}, {"q": "\0"}):
        assert desk.operator.get(url, bad).status_code == 400


def test_the_export_has_every_matching_row_and_no_formula(desk, monkeypatch):
    monkeypatch.setattr(csv_export, "_PIECE", 2)
    keys = ["=1+1", "+1", "-1+2", "@SUM(A1)", 'a,"b"\nc']
    desk.held.add("=1+1")
    run = desk.batch(keys)

    items = exported(desk.operator, run)
    writes = exported(desk.operator, run, "?show=effects")

    assert [row["key"] for row in items] == [f"'{key}" for key in keys[:4]] + keys[4:]
    assert items[0]["reason"] == "'=1+1 has two amounts."
    assert [row["result"] for row in writes] == [f"receipt of {key}" for key in keys[1:]]
    assert not [c for row in items + writes for c in row.values() if c.startswith(tuple("=+-@"))]
    assert len(exported(desk.operator, run, "?state=completed")) == 4


def test_a_negative_amount_is_exported_as_a_number(engine):
    amounts = {"a": Decimal("-12.50"), "b": -3, "c": Decimal("20.00"), "d": "-1-1"}
    run = engine.play(lambda run: run.each("Credit", list(amounts), lambda _, key: amounts[key]))

    results = [row["result"] for row in exported(client_of(engine.operator), run)]

    assert results == ["-12.50", "-3", "20.00", "'-1-1"]


def test_the_export_has_the_writes_that_were_already_made_and_names_no_hidden_run(engine, books):
    pay = books.effect(once=lambda value, credential=None: f"payment:{value}")
    maker, second = (
        engine.run(workflow(name)(lambda run: run.effect("Pay", pay, "INV-1"))) for name in "ab"
    )
    [made] = exported(client_of(engine.operator), maker, "?show=effects")

    for client, named in (
        (logged_in("viewer"), maker.pk),
        (logged_in("viewer", "b"), "another run"),
    ):
        [row] = exported(client, second, "?show=effects")
        assert (row["state"], row["times written"]) == ("already_made", "0")
        assert (row["once name"], row["made by run"]) == ("payment:INV-1", str(named))
        assert (row["result"], row["idempotency key"]) == (made["result"], made["idempotency key"])
