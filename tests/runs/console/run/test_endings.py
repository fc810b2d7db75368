"""A run that was stopped on purpose says how, and only a failure is red."""

from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection

from runs.bulk import confirmation, queue, selections
from runs.handoff import handoff
from runs.models import Run
from runsconsole import FailClosed, workflow
from tests.runs.console.run.scenes import url, words

WORDS = {
    "cancel": "Cancelled",
    "roll_back": "Rolled back",
    "terminate": "Terminated",
    "discard": "Discarded",
    "restart": "Restarted",
}


@pytest.fixture
def waiting(engine, books):
    post = books.effect()
    flow = workflow("order")(lambda run, n: [run.effect("Post", post, n), run.wait_for("go")])
    return lambda n: engine.run(flow, n=n)


@pytest.mark.both_databases
def test_each_ending_has_its_word_also_for_runs_from_before_it_was_stored(
    engine, books, scenes, waiting, as_viewer
):
    def give_up(run):
        raise FailClosed("operator terminated it. Reason: none.")

    mail, post = books.effect("Mail", undo=False), books.effect("Book")
    mixed = workflow("mixed")(lambda run: [run.effect("A", mail, "a"), run.effect("B", post, "b")])
    ended = {word: engine.recover(waiting(word), action) for action, word in WORDS.items()}
    ended["Partly rolled back"] = engine.recover(engine.run(mixed), "roll_back")
    ended["Ended by its parent"] = engine.recover(engine.run("parent"), "terminate").children.get()
    failed = engine.play(give_up)

    listed = as_viewer.get(url("runs")).text
    for word, run in ended.items():
        page = as_viewer.get(url("run", run.pk))
        assert f'idle">{word}<' in page.text
        assert f'idle">{word}<' in listed
        assert (' bad"' in page.text, "Failed closed" in words(page)) == (False, False), word
        assert handoff(run)["state"] == "failed_closed"
    assert 'bad">Failed closed' in as_viewer.get(url("run", failed.pk)).text

    stored = dict(Run.objects.values_list("pk", "ending"))
    Run.objects.update(ending="")
    migration = import_module("runs.migrations.0021_run_ending")
    migration.read_endings(apps, SimpleNamespace(connection=connection))
    assert dict(Run.objects.values_list("pk", "ending")) == stored


def test_the_latest_ending_counts_and_a_doubt_is_amber(engine, scenes, waiting, as_viewer):
    twice = engine.recover(engine.recover(waiting("A"), "terminate"), "roll_back")
    in_doubt = engine.recover(scenes.invoices(2, INV_2="lost"), "terminate")

    page = as_viewer.get(url("run", twice.pk))
    assert ('idle">Rolled back<' in page.text, ' bad"' in page.text) == (True, False)
    assert "Stopped. operator terminated it." in words(page)
    assert 'warn">Terminated<' in as_viewer.get(url("run", in_doubt.pk)).text


def test_a_bulk_receipt_counts_its_runs_by_their_ending(engine, waiting, as_operator):
    waiting("A"), waiting("B")
    bulk = selections.of_runs(engine.operator, "terminate", Run.objects.all(), "")
    queue.work_off(bulk)
    confirmation.confirm(bulk.pk, engine.operator, [2], "Ordered twice.")
    queue.work_off()

    page = as_operator.get(url("bulk", bulk.pk))

    assert 'idle">2 terminated' in page.text
    assert "The run is now terminated." in words(page)


def test_a_run_that_was_terminated_asks_for_a_fix_only_if_it_left_a_write(
    engine, scenes, waiting, as_viewer
):
    for run, asks in ((waiting("A"), True), (engine.run("signal"), False)):
        page = as_viewer.get(url("run", engine.recover(run, "terminate").pk))
        assert ("Manual fix required" in words(page)) == asks


def test_a_finished_turn_leads_to_the_next_and_does_not_claim_all_the_work(engine, as_viewer):
    def monthly(run, month: int = 1):
        return run.continue_as_new(month=2) if month == 1 else run.wait_for("go")

    run = engine.play(monthly)

    page = as_viewer.get(url("run", run.pk))
    assert ("This turn is done" in page.text, "All its work" in page.text) == (True, False)
    assert f'{url("run", run.continued_as)}">Turn 2</a></dd>' in page.text


def test_on_the_preview_of_a_cancel_only_one_control_says_cancel(engine, waiting, as_operator):
    page = as_operator.get(url("action", waiting("A").pk, "cancel")).text

    assert (page.count("Cancel</button>"), page.count("Cancel</a>")) == (1, 0)
