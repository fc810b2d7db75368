"""The page of one item, or of one `once` name."""

from contextlib import suppress

import pytest

from approvals.models import Approval
from ledger.common import clock
from ledger.models import Item
from runs.maintenance.retention import prune
from runs.models import Run
from runs.search import csv_export, history
from runs.search.records import LedgerFilter
from runsconsole import FailClosed, Rejected, workflow
from runsconsole.client import decide
from tests.runs.inbox.reading import words
from tests.support.statements import capturing_queries

pytestmark = pytest.mark.both_databases


def sentence(client, **which):
    return client.get("/item/", which).context["history"].sentence


def actions(client, **which):
    cards = client.get("/item/", which).context["cards"]
    return {option.name: url for card in cards for option, url in card.actions}


def batch_of(post, *numbers):
    def flow(run):
        run.each("Invoices", numbers, lambda item, n: item.effect("Post", post, n), key=str)

    return flow


def test_one_sentence_covers_every_run(desk):
    desk.silent.add("B")
    desk.broken.add("C")
    desk.batch("ABC")
    first = {key: sentence(desk.operator, key=key) for key in "ABC"}
    desk.heal()
    desk.batch("ABC")

    assert first == {
        "A": "A is completed: “Post invoice” happened once.",
        "B": "B is stopped: “Post invoice” may have happened.",
        "C": "C has failed: no write was attempted for it.",
    }
    assert [sentence(desk.operator, key=key) for key in "AB"] == [
        "A is completed in both of its runs: “Post invoice” happened twice.",
        (
            "B is completed in 1 run and stopped in 1 run: "
            "“Post invoice” happened once and may have happened again."
        ),
    ]


def test_a_restart_is_no_second_write_and_a_rollback_is_said(desk, engine, books):
    post = books.effect()

    def flow(run):
        batch_of(post, "A")(run)
        run.wait_for("go")

    new = engine.request(engine.play(flow), "restart")
    new = engine.settle(new.new_run or engine.approve(new.run).restarts.get())
    assert sentence(desk.operator, key="A").endswith("“Post” happened once.")

    engine.recover(new, "roll_back")

    found = desk.operator.get("/item/?key=A").context["history"]
    assert found.sentence == "A is undone in both of its runs: “Post” happened but was undone."
    assert found.word == "undone"


def test_it_shows_attempts_evidence_and_approvals(desk, engine, books):
    books.lose_reply()
    engine.approve(engine.play(batch_of(books.effect(approval=True), "A")))

    page = words(desk.operator.get("/item/?key=A"))

    assert "Attempt 1Happened." in page
    assert "settled by lookup" in page
    assert "decided by reviewer" in page


def test_its_actions_are_for_this_item_alone_and_for_operators(desk, engine):
    desk.silent.update("AB")
    desk.broken.update("CD")
    run = desk.batch("ABCD")
    desk.heal()

    assert {"confirm_effect", "repeat_effect"} == actions(desk.operator, key="A").keys()
    assert actions(desk.reviewer, key="C") == {}
    url = actions(desk.operator, key="C")["retry"]
    desk.operator.post(url, {"token": engine.options(run, items=("C",))["retry"].token})
    desk.work()

    assert desk.posted == ["A", "B", "C"]
    assert actions(desk.operator, key="C") == {}


def test_the_writes_of_inner_items_and_children_count_unless_the_role_hides_them(desk, engine):
    desk.silent.add("B")

    @workflow("outer")
    def outer(run):
        run.each("Orders", ["O-1"], lambda o, _: o.child("Post", "batch", numbers=["A", "B"]), str)

    engine.run(outer)

    assert "“Post invoice” happened once and may have happened again" in sentence(
        desk.operator, key="O-1"
    )
    assert sentence(desk.person("limited", "viewer", only="outer"), key="O-1") == (
        "O-1 is waiting: it has a child run that your role does not show."
    )


def test_the_writes_of_every_turn_of_a_child_count(desk, engine, books):
    post = books.effect("Post invoice")

    @workflow("instalments")
    def instalments(run, month: int = 1):
        run.effect("Post", post, f"month {month}")
        if month < 3:
            run.continue_as_new(month=month + 1)

    engine.play(lambda run: run.each("Orders", ["O-1"], lambda o, _: o.child("Pay", instalments)))

    assert len(books.entries) == 3
    assert sentence(desk.operator, key="O-1") == (
        "O-1 is completed: “Post invoice” happened 3 times."
    )


def test_a_child_is_linked_under_its_parent_and_under_the_restart_of_that(desk, engine):
    ship = workflow("ship")(lambda run: None)

    def flow(run):
        run.each("Orders", ["O-1"], lambda order, _: order.child("Ship", ship))
        run.wait_for("go")

    engine.recover(engine.play(flow), "restart")

    cards = desk.operator.get("/item/", {"key": "O-1"}).context["cards"]
    assert [card.children for card in cards] == [[Run.objects.get(workflow="ship")]] * 2


def test_a_child_of_many_turns_costs_no_more_queries_than_one_of_few(desk, engine):
    @workflow("counts down")
    def counts_down(run, left: int):
        if left:
            run.continue_as_new(left=left - 1)

    def order(item, key):
        item.child("Count", counts_down, left=int(key))

    engine.play(lambda run: run.each("Orders", ["2", "9"], order))

    def queries(key):
        with capturing_queries() as captured:
            assert history.of_item(key, Run.objects.all()).children
        return len(captured)

    assert queries("9") == queries("2")


def test_a_hidden_item_looks_like_none(desk):
    limited = desk.person("limited", "viewer", only="single")
    before = limited.get("/item/?key=A")
    desk.batch("A")

    assert (before.status_code, words(before)) == (404, words(limited.get("/item/?key=A")))
    assert limited.get("/item/", {"key": "a\0"}).status_code == 400


def test_a_key_that_very_many_runs_have_is_counted(desk, monkeypatch):
    monkeypatch.setattr(history, "MAX_RUNS", 2)
    for _ in range(3):
        desk.batch("1")

    page = words(desk.operator.get("/item/?key=1"))

    assert "1 is the key of an item in 3 batches: it is completed in 3." in page
    assert "the newest 2 of 3" in page


def test_a_name_says_who_made_it_who_shares_it_and_who_is_held_up(desk, engine, books):
    post, name = books.effect(once=lambda value: f"pay:{value[0]}"), {"name": "pay:A"}
    for each, value in [("maker", "A"), ("sharer", "A"), ("rival", "A, but more")]:
        workflow(each)(batch_of(post, value))
    maker, _, rival = (engine.run(each) for each in ("maker", "sharer", "rival"))
    limited = desk.person("limited", "viewer", only="sharer")

    assert sentence(desk.operator, **name) == (
        "pay:A: “Post” happened once, 1 run took it as already made and 1 call is held up at it."
    )
    assert all(str(rival.pk) in url for url in actions(desk.operator, **name).values())
    assert "adopt" in actions(desk.operator, **name)
    assert sentence(limited, **name) == "pay:A: “Post” had already been made by another call."
    assert str(maker.pk) not in limited.get("/item/", name).text
    assert desk.person("other", "viewer", only="x").get("/item/", name).status_code == 404
    assert sentence(desk.operator, key="A").endswith("“Post” happened once.")
    assert "?name=pay%3AA" in desk.operator.get("/item/?key=A").text


def test_a_name_outlives_its_run_and_is_free_after_a_refusal(desk, engine, books):
    books.fail(Rejected("no"), value="B")
    post = books.effect(once=lambda value: f"pay:{value}")
    engine.play(batch_of(post, "A"))
    engine.play(batch_of(post, "B"))
    clock.move(3 * 86400)
    prune(1)

    assert sentence(desk.operator, name="pay:A") == (
        "pay:A: “Post” happened in a run that has since been deleted."
    )
    assert (
        sentence(desk.operator, name="pay:B")
        == "pay:B: “Post” did not happen and the name is free."
    )
    assert "pay:A a once name" in words(desk.operator.get("/runs/?q=pay:A"))


def test_the_search_the_ledger_and_the_runs_page_lead_to_it(desk):
    desk.silent.add("INV-1")
    run = desk.batch(["INV-1"])

    for url in (
        "/runs/?q=INV-1",
        f"/runs/{run.pk}/ledger/",
        f"/runs/{run.pk}/ledger/?show=effects",
        f"/runs/{run.pk}/",
    ):
        assert 'href="/item/?key=INV-1"' in desk.operator.get(url).text, url


def test_an_item_whose_work_was_taken_back_is_not_called_completed(desk, engine, books):
    post, mail = books.effect(), books.effect("Mail", undo=False)
    calls = {"A": [post], "B": [post, mail], "C": [mail]}

    def settle(item, key):
        for each in calls[key]:
            item.effect(each.label, each, key)

    engine.recover(engine.play(lambda run: run.each("Invoices", "ABC", settle)), "roll_back")
    engine.play(batch_of(post, "A"))

    assert [sentence(desk.operator, key=key).partition(":")[0] for key in "ABC"] == [
        "A is completed in 1 run and undone in 1 run",
        "B is partly undone",
        "C was done before a rollback",
    ]
    assert "B Partly undone" in words(desk.operator.get("/runs/?q=B"))
    assert "C Was done" in words(desk.operator.get("/runs/?q=C"))


def test_an_item_whose_child_wrote_anew_after_a_rollback_is_completed(desk, engine, books):
    post = books.effect("Post invoice")
    child = workflow("posts")(lambda run: run.effect("Post", post, "A"))
    run = engine.play(lambda run: run.each("Orders", ["O-1"], lambda o, _: o.child("Post", child)))

    engine.recover(engine.recover(run, "roll_back"), "restart")

    assert sentence(desk.operator, key="O-1") == (
        "O-1 is completed in 1 run and done before a rollback in 1 run: "
        "“Post invoice” happened once and was undone once besides."
    )


def test_a_childs_rollback_shows_at_its_item_in_a_run_and_in_its_restart(desk, engine, books):
    post = books.effect()
    child = workflow("posts")(lambda run: run.effect("Post", post, "A"))

    def flow(run):
        run.each("Orders", ["O-1"], lambda order, _: order.child("Post", child))
        run.wait_for("go")

    engine.recover(engine.play(flow), "restart")
    engine.recover(Run.objects.get(workflow="posts"), "roll_back")

    assert words(desk.operator.get("/runs/?q=O-1")).count("O-1 Undone") == 2


def test_an_undo_that_was_refused_and_then_made_is_not_said_to_be_missing(desk, engine, books):
    post = books.effect("Post invoice")
    child = workflow("posts")(lambda run: run.effect("Post", post, "A"))
    engine.play(lambda run: run.each("Orders", "A", lambda order, _: order.child("Post", child)))
    books.fail(Rejected("The period is closed."))
    refused = engine.recover(Run.objects.get(workflow="posts"), "roll_back")
    assert "did not happen" in sentence(desk.operator, key="A")

    engine.recover(refused, "retry")

    assert books.reversed == ["A"]
    assert sentence(desk.operator, key="A") == (
        "A is undone: “Post invoice” happened but was undone."
    )


def test_the_reason_for_a_skip_is_shown(desk, engine):
    desk.broken.add("INV-1")
    engine.recover(desk.batch(["INV-1"]), "skip", items=("INV-1",))
    reason = Item.objects.get(key="INV-1").reason

    assert reason
    for url in ("/item/?key=INV-1", "/runs/?q=INV-1"):
        assert f"<p>{reason}</p>" in desk.operator.get(url).text


def test_an_approval_is_shown_as_given_until_its_reviewer_is_deactivated(desk, engine, books):
    run = engine.play(batch_of(books.effect(approval=True), "A"))
    engine.recover(run, "pause")
    request = Approval.objects.get()
    decide(str(request.pk), "approve", user=engine.reviewer)

    assert "waits for approval" not in words(desk.operator.get("/item/?key=A"))
    assert "It does not hold" not in words(desk.operator.get(f"/reviews/{request.pk}/"))

    engine.reviewer.is_active = False
    engine.reviewer.save()

    assert "It does not hold" in words(desk.operator.get(f"/reviews/{request.pk}/"))


@pytest.mark.parametrize("by", ["itself", "a child", "a grandchild", "an inner item"])
def test_every_badge_says_that_an_items_work_was_undone(desk, engine, books, by):
    post = books.effect()

    @workflow("posting")
    def posting(run, key: str):
        run.effect("Post", post, key)

    @workflow("passing on")
    def passing_on(run, key: str):
        run.child("Pass", posting, key=key)

    def settle(item, key):
        if by == "itself":
            item.effect("Post", post, key)
        elif by == "an inner item":
            item.each("Lines", "x", lambda line, _: line.effect("Post", post, key))
        else:
            item.child("Post", posting if by == "a child" else passing_on, key=key)

    def invoice(item, key):
        with suppress(FailClosed), item.saga():
            settle(item, key)
            if key == "A":
                raise FailClosed("Not wanted.")

    run = engine.play(lambda run: run.each("Invoices", "AB", invoice, key=str))

    table = words(desk.operator.get(f"/runs/{run.pk}/ledger/"))
    assert "A Invoices Undone" in table
    assert "B Invoices Completed" in table
    assert "A Undone" in words(desk.operator.get("/runs/?q=A"))
    assert sentence(desk.operator, key="A").startswith("A is undone")
    _, rows = csv_export.table(run, LedgerFilter(), Run.objects.all())
    assert [row[1:3] for row in rows if row[1] != "x"] == [("A", "undone"), ("B", "completed")]


def test_no_link_leads_to_a_parent_or_child_that_the_role_hides(desk, engine):
    workflow("inner")(lambda run: run.wait_for("go"))
    workflow("outer")(lambda run: run.child("Part", "inner"))
    parent = engine.run("outer")
    child = parent.children.get()

    for shown, other, links in ((parent, child, 2), (child, parent, 1)):
        limited = desk.person(shown.workflow, "viewer", only=shown.workflow)
        address, link = f"/runs/{shown.pk}/", f'href="/runs/{other.pk}/"'
        assert desk.operator.get(address).text.count(link) == links
        assert link not in limited.get(address).text
        assert "role does not show" in limited.get(address).text
