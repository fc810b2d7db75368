"""What a search finds, what it calls near, and what it never finds."""

import random
import re
from typing import Annotated

import pytest
from django.db import connection

from ledger.common import clock
from ledger.models import Effect, Item
from ledger.postgres_indexes import ACCENTED, UNUSUAL
from runs.client import queries
from runs.maintenance.retention import prune
from runs.models import Run, RunText
from runs.search import keys, query, run_text, terms
from runs.search.filters import RunFilter
from runs.search.query import EVERYONE, Search
from runs.search.terms import Term, folded
from runs.starting import start
from runsconsole import Sensitive, effect, workflow
from tests.runs.inbox.reading import words

pytestmark = pytest.mark.both_databases


def search(text, user=EVERYONE):
    return Search(user, RunFilter(q=text))


def hits(text, user=EVERYONE):
    return [(hit.key, hit.near) for hit in search(text, user).hits]


def said(text, user=EVERYONE):
    """What matched, by run."""
    found = search(text, user)
    rows = found.page().rows
    matches = found.matches(rows)
    return {run: [str(match) for match in matches[run.ledger_id]] for run in rows}


def keyed(engine, *given):
    """A run whose items' keys are not in its input."""
    return engine.play(lambda run: run.each("Invoices", given, lambda item, key: None, key=str))


def test_the_invoice_in_doubt_is_found_before_the_order_with_its_number(desk):
    desk.silent.add("INV-004713")
    doubted = desk.batch(["INV-004713"])
    orders = desk.batch([f"ORD-{n}" for n in range(4700, 4730)])

    page = words(desk.operator.get("/runs/?q=4713"))

    assert hits("4713") == [("INV-004713", False), ("ORD-4713", False)]
    assert set(said("4713")) == {doubted, orders}
    assert "INV-004713 Blocked" in page
    assert page.index("May have happened") < page.index("ORD-4713 Completed")


def test_a_near_match_is_marked_and_shows_no_outcome(desk):
    desk.batch(["INV-047140"])

    page = words(desk.operator.get("/runs/?q=4714"))

    assert "No key matches exactly" in page
    assert "INV-047140 Near match" in page
    assert "the item INV-047140 (near)" in page
    assert "Happened" not in page
    assert "no such item" not in page


def test_a_key_is_found_in_any_spelling(engine):
    keyed(
        engine, "INV-004711", "cr00000042", "2026/7-A", "Café Zoë", "bob@example.com", "%_", "4711"
    )

    for text, expected in {
        "INV-4711": [("INV-004711", False), ("4711", True)],
        "inv4711": [("INV-004711", False), ("4711", True)],
        "Was invoice #004711 posted?": [("4711", False), ("INV-004711", False)],
        "471": [("4711", True), ("INV-004711", True)],
        "42": [("cr00000042", False)],
        "CR-42": [("cr00000042", False)],
        "7": [("2026/7-A", False)],
        "2026-07": [("2026/7-A", False)],
        "CAFÉ": [("Café Zoë", False)],
        "zoË": [("Café Zoë", False)],
        "did Bob@Example.com get it?": [("bob@example.com", False)],
        "was Zoë paid?": [("Café Zoë", False)],
        "CR-42,bob@example.com": [("bob@example.com", False), ("cr00000042", False)],
        "42;bob@example.com": [("bob@example.com", False), ("cr00000042", False)],
        "7,042": [],
        "exam": [("bob@example.com", True)],
        "%_": [("%_", False)],
        "(.*": [],
        "47": [],
    }.items():
        assert hits(text) == expected, text


SPELLINGS = {
    "obrien": ["O'Brien", "O\u2019BRIEN"],
    "muller": ["Müller", "MÜLLER", "Mu\u0308ller"],
    "García": ["Garcia"],
    "darcé": ["D'Arce"],
    "lodz-7": ["Łódź/07"],
    "grossstrasse": ["Großstraße"],
    "nguyen": ["Nguyễn"],
}


def test_a_short_word_or_number_is_found_beside_any_punctuation(engine):
    marks = ["", "-", "_", " ", "\t", "~", "`", "\u00a0", "\u00d7", "\u2013", "№", "、", "\uff0d"]
    marked = [f"{mark}de{mark}047" for mark in marks]
    fill(keyed(engine), [*marked, "made-470", "dé-1", "жde-1"])

    true = sorted((key, False) for key in marked)
    assert sorted(hits("DE")) == sorted([*true, ("dé-1", True)])
    assert sorted(hits("de-47")) == sorted([*true, ("made-470", True)])


def test_every_character_between_parts_is_in_one_index_or_the_other():
    everything = "".join(map(chr, (*range(1, 0xD800), *range(0xE000, 0x110000))))
    between = "".join(re.findall(terms._BETWEEN, everything))

    assert re.sub(f"[{terms._ASCII_BETWEEN}]|{UNUSUAL}", "", between) == ""
    assert re.sub(UNUSUAL, "", "".join(re.findall(ACCENTED, everything))) == ""


def test_a_word_of_another_script_is_found_in_any_case(engine):
    fill(keyed(engine), ["Счёт-7", "СЧЁТ-8", "расчёт-9", "Заказ-7"])

    assert sorted(hits("счёт")) == [("СЧЁТ-8", False), ("Счёт-7", False), ("расчёт-9", True)]
    assert hits("счёт-7") == [("Счёт-7", False)]


def test_a_key_that_differs_in_accents_or_apostrophes_is_near(desk, engine):
    keyed(engine, "Miller", "Möller", *(key for some in SPELLINGS.values() for key in some))

    for text, expected in SPELLINGS.items():
        assert sorted(hits(text)) == sorted((key, True) for key in expected), text
    assert hits("müller") == [("MÜLLER", False), ("Müller", False), ("Mu\u0308ller", True)]
    assert "O'Brien Near match" in words(desk.operator.get("/runs/?q=obrien"))
    assert "No other spelling was tried" in words(desk.operator.get("/runs/?q=mueller"))
    assert hits("ä'ss" * 125) == []


@pytest.mark.parametrize("copied", [False, True], ids=["before a worker has seen it", "after"])
def test_a_title_that_differs_in_accents_or_apostrophes_is_near(engine, copied):
    @workflow("order", title="Order for {customer}")
    def order(run, customer: str) -> None: ...

    runs = {
        text: [start(order, {"customer": name}) for name in names]
        for text, names in (SPELLINGS | {"D'Souza": ["DSouza"]}).items()
    }
    if copied:
        run_text.catch_up()

    for text, expected in runs.items():
        assert said(text) == {run: [f"“{text}” in its title (near)"] for run in expected}, text
    assert said("O'Brien")[runs["obrien"][0]] == ["“O'Brien” in its title"]


def test_a_near_key_is_named_beside_a_true_one_but_its_run_is_not_listed(engine):
    true, _ = keyed(engine, "ORD-4713"), keyed(engine, "INV-20264713")

    assert hits("4713") == [("ORD-4713", False), ("INV-20264713", True)]
    assert said("4713") == {true: ["the item ORD-4713"]}


@pytest.mark.parametrize("copied", [False, True], ids=["before a worker has seen it", "after"])
def test_titles_goals_and_inputs_say_where_they_match(engine, copied):
    @workflow("order", title="Order for {customer}")
    def order(run, customer: str, invoice: int, note: str = "") -> None: ...

    one = start(order, {"customer": "Müller", "invoice": 8801}, goal="Pay the plumber")
    two = start(order, {"customer": "Ito", "invoice": 88010, "note": "INV-000077\n文"})
    if copied:
        run_text.catch_up()

    assert RunText.objects.exclude(text="").count() == 2 * copied
    assert said("invoice 8801") == {
        one: ["“8801” in its input"],
        two: ["“8801” in its input (near)"],
    }
    assert said("MÜLLER plumber") == {one: ["“MÜLLER” in its title", "“plumber” in its goal"]}
    assert said("INV-77") == {two: ["“INV-77” in its input"]}
    assert said("6587") == {}  # Stored JSON spells 文 as \u6587.


def test_a_new_input_is_found_at_once_and_the_old_one_no_longer(desk, engine):
    (run,) = desk.failing("A-1001")

    engine.request(run, "replace_input", input={"number": "A-2002"})

    assert (set(said("2002")), said("1001")) == ({run}, {})
    run_text.catch_up()
    assert (set(said("2002")), said("1001")) == ({run}, {})
    assert "2002" in RunText.objects.get(pk=run.ledger_id).text


@pytest.mark.parametrize("days", [0, 2])
def test_a_start_that_commits_after_a_later_one_is_found(desk, days):
    late, _ = (start("single", {"number": number}) for number in ("A-1001", "A-2002"))
    clock.move(days * 86400)
    Run.objects.filter(pk=late.pk).delete()  # as other sessions see it until it commits
    run_text.catch_up()
    late.save(force_insert=True)

    if days:
        run_text.tidy()

    assert set(said("1001")) == {late}
    run_text.catch_up()
    assert "1001" in RunText.objects.get(pk=late.ledger_id).text


def test_pruning_takes_a_runs_text_with_it(desk):
    desk.runs("single", "A-1001")
    clock.move(3 * 86400)

    assert prune(1).runs == 1
    assert not RunText.objects.exclude(text="").exists()


def test_neither_a_marked_value_nor_its_ciphertext_is_found(desk, engine):
    @workflow("pay", title="Pay {iban}")
    def pay(run, iban: Annotated[str, Sensitive]) -> None: ...

    run = engine.run(pay, iban="DE89370400440532013000")
    ciphertext = max(run.input.split('"'), key=len)

    for text in ("DE89370400440532013000", "370400440532", ciphertext[5:25], "sealed", "hidden"):
        assert said(text) == {}, text
        assert not Search(EVERYONE, RunFilter(input=text)).runs.exists(), text
    assert set(said("iban")) == {run}


def test_a_once_name_leads_to_each_run_that_uses_it_and_that_the_role_shows(desk, engine):
    @effect("Pay", once=lambda number: f"payment:{number}")
    def pay(op, number: int) -> str:
        return "the receipt"

    for name in ("maker", "sharer"):
        workflow(name)(lambda run: run.effect("Pay", pay, 4711))
    maker, sharer = engine.run("maker"), engine.run("sharer")
    shares, outside = (
        desk.person("a", "viewer", only="sharer"),
        desk.person("b", "viewer", only="x"),
    )

    assert said("4711") == {run: ["the once name payment:4711"] for run in (maker, sharer)}
    assert hits("payment:4711") == [("payment:4711", False)]
    page = shares.get("/runs/?q=4711")
    assert "payment:4711 a once name" in words(page)
    assert str(maker.pk) not in page.text
    assert "the receipt" not in page.text
    assert "payment:" not in outside.get("/runs/?q=4711").text
    assert "payment:" not in outside.get(f"/runs/?q={Effect.objects.get().key}").text


def test_no_such_item_is_said_only_without_filters(desk):
    desk.batch(["INV-4711"])

    assert "There is no such item" in words(desk.operator.get("/runs/?q=9999"))
    for more in ("workflow=single", "state=blocked", "owner=@me"):
        assert "no such item" not in words(desk.operator.get(f"/runs/?q=4711&{more}"))


@pytest.mark.parametrize("few_runs", [0, 25], ids=["run by run", "all at once"])
def test_of_too_many_keys_none_is_listed_but_every_run_is(desk, engine, monkeypatch, few_runs):
    monkeypatch.setattr(keys, "MANY", 2)
    monkeypatch.setattr(keys, "_FEW_RUNS", few_runs)
    monkeypatch.setattr(query, "_FEW", 0)
    first, second = keyed(engine, "ORD-1001", "ORD-1002"), keyed(engine, "ORD-1003", "A-100")

    assert (hits("ORD"), hits("100")) == ([], [("A-100", False)])
    assert said("ORD") == {first: ["the item ORD-1001"], second: ["the item ORD-1003"]}
    assert said("RD-100") == {
        second: ["the item A-100 (near)"],
        first: ["the item ORD-1001 (near)"],
    }
    page = words(desk.operator.get("/runs/?q=ORD"))
    assert "keys match, so those are not listed" in page
    assert "no such item" not in page
    assert not queries.list_runs(q="ORD")["keys_complete"]


def test_the_page_the_api_and_the_command_give_one_answer(desk, cli):
    desk.silent.add("INV-004713")
    run = desk.batch(["INV-004713", "INV-047130"])

    answer = queries.list_runs(q="4713")
    printed = cli("list", "4713")

    assert answer["keys"] == [
        {"kind": "item", "key": "INV-004713", "near": False, "run": str(run.pk)},
        {"kind": "item", "key": "INV-047130", "near": True, "run": str(run.pk)},
    ]
    assert answer["runs"][0]["matches"][0] == {"where": "item", "text": "INV-004713", "near": False}
    assert cli.json("list", "4713") == answer["runs"]
    assert "INV-004713 is stopped: “Post invoice” may have happened." in printed
    assert "Only near: INV-047130." in printed
    assert "Matched the item INV-004713" in words(desk.operator.get("/runs/?q=4713"))


def test_the_databases_patterns_agree_with_folded_text(engine):
    pick = random.Random(1)
    pieces = ["INV", "inv", "a", "É", "-", "/", " ", "0", "00", "1", "47", "471", "2026", "é"]
    made = sorted({"".join(pick.choices(pieces, k=pick.randint(1, 5))) for _ in range(250)})
    fill(keyed(engine), made)

    for term in (Term(text) for text in made[::6] if folded(text).strip()):
        rows = Item.objects.filter(term.resembles("key"))
        true = set(rows.filter(term.matches("key")).values_list("key", flat=True))
        like = set(rows.values_list("key", flat=True))
        assert true >= {key for key in made if term.whole in folded(key)}, term
        assert like >= {key for key in made if term.piece in folded(key)}, term
        assert true == {key for key in made if re.search(term.pattern, key)}, term
        squeezed = term.whole.replace(" ", "")
        assert all(squeezed in folded(key).replace(" ", "") for key in true), term


def fill(run, given):
    Item.objects.bulk_create(
        Item(ledger=run.ledger, batch="B", path=f"B[{key}]", key=key, at=clock.now())
        for key in given
    )


def copy(row, count, **columns):
    """So many copies of a row, by SQL. In the columns, `n` counts from 1."""
    meta = row._meta
    names = [f.column for f in meta.concrete_fields if not f.primary_key or f.column in columns]
    listed = ", ".join(f'"{name}"' for name in names)
    values = ", ".join(columns.get(name, f't."{name}"') for name in names)
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO {meta.db_table} ({listed}) WITH RECURSIVE numbers(n) AS "
            f"(SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count}) "
            f"SELECT {values} FROM numbers, {meta.db_table} t WHERE t.id = %s",
            [meta.pk.get_db_prep_value(row.pk, connection)],
        )


@pytest.mark.parametrize("runs", [500, pytest.param(100_000, marks=pytest.mark.long)])
def test_the_answer_among_many_is_the_answer_among_ten(desk, engine, runs):
    forms = [
        "INV-004713",
        "ORD-4713",
        "4713",
        "2026/4713-A",
        "cr00004713",
        "INV-047130",
        "x 4713 y",
    ]
    for key in forms:
        keyed(engine, key)
    desk.runs("single", "4713", "47135")
    (other,) = desk.runs("single", "other")
    texts = ["4713", "INV-4713", "was invoice 4713 posted?", "cr4713", "2026/4713", "7130", "4714"]
    among_ten = [(hits(text), said(text)) for text in texts]
    assert len(among_ten[0][0]) == len(forms)

    # The others' numbers have neither a 3 nor a 4, so none of them is an answer.
    last, number = other.ledger_id, "replace(replace(CAST(n AS TEXT), '4', 'a'), '3', 'b')"
    run_id = (
        "md5(n::text)::uuid" if connection.vendor == "postgresql" else "lower(hex(randomblob(16)))"
    )
    copy(other.ledger, runs, id=f"{last} + n")
    given = f"""'{{"number":"N-' || {number} || '"}}'"""
    copy(other, runs, id=run_id, ledger_id=f"{last} + n", input=given)
    form = "CASE n - n / 3 * 3 WHEN 0 THEN 'INV-0' WHEN 1 THEN 'ORD-' ELSE '2026/' END"
    copy(
        Item.objects.first(),
        10 * runs,
        ledger_id=f"{last} + 1 + (n - 1) / 10",
        path="'B[' || n || ']'",
        key=f"{form} || {number}",
    )
    run_text.catch_up()
    assert [(hits(text), said(text)) for text in texts[:2]] == among_ten[:2]
    while RunText.objects.count() < Run.objects.count():
        run_text.catch_up()

    assert Item.objects.count() > 10 * runs
    assert [(hits(text), said(text)) for text in texts] == among_ten
