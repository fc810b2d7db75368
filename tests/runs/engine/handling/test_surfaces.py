"""Caught failures, sagas and cancels, wherever people look at a run or act on it."""

import pytest

from runs.bulk import queue
from runs.lifecycle.signals import send_signal
from runs.models import Bulk, Run
from runs.search import csv_export
from runs.search.records import LedgerFilter
from runsconsole import Cancelled, Failed, Rejected, client, workflow
from tests.runs.api.world import Caller
from tests.runs.engine.handling.test_sagas import booking, close, net
from tests.runs.inbox.reading import words
from tests.runsconsole.commands.conftest import Commands
from tests.support.people import logged_in

cli = Commands()


@pytest.fixture
def browser(engine):
    return logged_in("operator")


def in_bulk(run, browser):
    form = {"action": "cancel", "scope": "ticked", "run": [run.pk]}
    bulk = Bulk.objects.get(pk=browser.post("/bulk/new/", form).url.split("/")[2])
    queue.work_off(bulk)
    browser.post(f"/bulk/{bulk.pk}/confirm/", {"tier": [2], "reason": "Not wanted"})


WAYS = {
    "command": lambda run, browser: cli(
        "recover", run.pk, "cancel", "--reason", "Not wanted", "--as", browser.user.username
    ),
    "client": lambda run, browser: client.recover(
        run.pk, "cancel", user=browser.user, reason="Not wanted"
    ),
    "api": lambda run, browser: Caller(browser.user).post(
        f"/runs/{run.pk}/recover", action="cancel", reason="Not wanted"
    ),
    "bulk": in_bulk,
}


@pytest.mark.parametrize("way", WAYS)
def test_every_way_in_cancels(engine, books, post, browser, way):
    run = engine.play(booking(post, lambda run: run.wait_for("go")))
    WAYS[way](run, browser)
    assert "Not wanted. 2 writes undone." in engine.settle(run).summary
    assert net(books) == ["before"]


def test_a_run_shows_as_being_cancelled_until_it_has_cleaned_up(engine, post, browser):
    def flow(run):
        try:
            booking(post, lambda run: run.wait_for("go"))(run)
        except Cancelled:
            run.sleep("Nap", 5)

    run = engine.play(flow)
    assert cli.json("show", run.pk)["cancelled"] is False
    engine.recover(run, "cancel", "Not wanted")
    page = words(browser.get(f"/runs/{run.pk}/"))
    for said in (page, " ".join(cli("show", run.pk).split())):
        assert "Not wanted. It ends once its code has cleaned up." in said
    assert "Undo finished" in page
    assert "The cancel reached it at go." in page
    assert "1 open run: 0 would block" in cli("checkdeploy")

    engine.after(6, run)
    assert "It was cancelled" in words(browser.get(f"/runs/{run.pk}/"))
    assert cli.json("show", run.pk)["cancelled"] is True
    ledger = words(browser.get(f"/runs/{run.pk}/ledger/?show=effects"))
    assert ledger.count("Happened, then undone") == 2


@pytest.mark.both_databases
def test_a_caught_failure_shows_as_handled_and_never_as_done(engine, books, post, browser):
    def charge(run, card):
        try:
            run.catching().effect("Charge", post, card)
        except Failed:
            if card == "stolen":
                raise

    def flow(run):
        run.each("Cards", ["old", "stolen"], charge, key=str)

    books.fail(*[Rejected("Declined.")] * 3)
    run = engine.play(flow)
    [shown] = cli.json("show", run.pk)["handled"]
    assert (shown["item"], shown["kind"], shown["reason"]) == ("old", "rejected", "Declined.")
    assert "Failed, and handled: Charge (old). Declined." in cli("show", run.pk)
    for page in ("", "ledger/", "ledger/?show=effects"):
        assert words(browser.get(f"/runs/{run.pk}/{page}")).count("Failed, and handled") == 1

    run = engine.play(lambda run: charge(run, "old"))
    handoff = cli.json("show", run.pk)
    assert (handoff["steps"], handoff["last_checkpoint"]) == ([], None)
    assert words(browser.get(f"/runs/{run.pk}/")).count("Failed, and handled") == 2


def test_the_items_and_children_that_a_saga_undid_do_not_show_as_done(engine, post, browser):
    child = workflow("child")(lambda run: run.effect("Label", post, "label"))

    def flow(run):
        run.each("Kept", "k", lambda item, name: item.effect("Pack", post, name))
        with run.saga():
            run.each("Lines", "ab", lambda item, name: item.effect("Pack", post, name))
            run.child("Ship", child)
            close()

    run = engine.play(flow)
    page = browser.get(f"/runs/{run.pk}/")
    steps = {step.name: step.word for step in page.context["steps"].rows}
    assert (steps["Kept"], steps["Lines"], steps["Ship"]) == ("Done", "Undone", "Undone")
    assert "2 of 2 had been done, before a saga undid them, in Lines" in words(page)
    assert words(browser.get(f"/runs/{run.pk}/ledger/")).count("Undone") == 2
    _, rows = csv_export.table(run, LedgerFilter(), Run.objects.all())
    assert [row[2] for row in rows] == ["completed", "undone", "undone"]


def test_checkdeploy_finds_code_that_has_lost_an_undo(engine, post):
    def flow(run, undoes=True):
        run.effect("Hold", post, "hold")
        if undoes:
            run.undo("Hold")
        run.wait_for("go")
        run.effect("Ship", post, "ship")

    run = engine.play(lambda run: flow(run))  # noqa: PLW0108
    assert "0 would block" in cli("checkdeploy")
    engine.deploy(lambda run: flow(run, undoes=False))
    assert "before the recorded undo of Hold" in cli("checkdeploy")
    assert "not safe to deploy for 1 open run" in cli.refusal("checkdeploy", "--strict")
    send_signal(run.pk, "go")
    assert "has undone Hold" in engine.settle(run).summary
