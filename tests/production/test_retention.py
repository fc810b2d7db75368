from pathlib import Path
from typing import Annotated

import pytest
from django.apps import apps
from django.core.management import CommandError, call_command

from ledger import chains, clock
from runs import testing
from runs.models import Run, Worker
from runs.upkeep import retention
from runsconsole import Sensitive, workflow
from tests.support import wait_until

pytestmark = pytest.mark.both_databases
MONTH = 31 * 86400


def test_an_old_run_goes_whole_with_its_child_and_frees_its_key(engine, books, capsys):
    post = books.effect(approval=True)
    helper = workflow("helper")(lambda run: run.artifact("Note", "text") and None)

    def flow(run):
        run.child("Helper", helper)
        run.each("Items", [1], lambda item, n: item.effect("Post", post, n))

    flow = engine.deploy(flow)
    run = engine.approve(engine.run(flow, {"key": "march"}))
    assert retention.prune(30).runs == 0
    clock.move(MONTH)

    call_command("prune", "--days=30", "--dry-run")
    assert "Would delete 2 runs" in capsys.readouterr().out
    assert retention.prune(30).runs == 2
    owned = [model for model in apps.get_models() if hasattr(model, "ledger_id")]
    assert [model for model in owned if model.objects.exists()] == []
    assert not chains.check().breaks
    assert engine.run(flow, {"key": "march"}).pk != run.pk


def test_open_runs_what_they_depend_on_and_writes_in_doubt_stay(engine, books):
    post = books.effect(lookup=False)
    helper = workflow("helper")(lambda run: 1)
    engine.run(workflow("parent")(lambda run: [run.child("Helper", helper), run.wait_for("go")]))
    engine.recover(engine.run(workflow("again")(lambda run: run.wait_for("go"))), "restart")
    books.lose_reply()
    assert engine.recover(
        engine.play(lambda run: run.effect("Post", post, 1)), "terminate"
    ).ended_at
    Worker.objects.update(dead_at=clock.now())
    times = dict.fromkeys(["started_at", "seen_at", "dead_at"], clock.now())
    Worker.objects.create(name="gone", host="old", pid=1, **times)
    clock.move(MONTH)

    assert retention.prune(30) == retention.Pruned(runs=0, kept=3, uploads=0, workers=1)
    assert (Run.objects.count(), Worker.objects.count()) == (5, 1)


def test_an_upload_stays_while_a_run_names_it_even_in_a_marked_input(engine, settings, tmp_path):
    @workflow("reader")
    def reader(run, file: Annotated[Path, Sensitive], wait: bool):
        return wait and run.wait_for("go")

    settings.RUNSCONSOLE_HOME = tmp_path
    folders = [tmp_path / "uploads" / (digit * 32) for digit in "ab"]
    for folder, wait in zip(folders, (True, False), strict=True):
        folder.mkdir(parents=True)
        engine.run(reader, file=folder / "a.csv", wait=wait)
    clock.move(MONTH)

    assert retention.prune(30, dry_run=True).uploads == retention.prune(30).uploads == 1
    assert [folder.exists() for folder in folders] == [True, False]


def test_workers_prune_only_when_the_setting_says_so(engine, settings):
    engine.play(lambda run: 1)
    testing.skip_time(MONTH)
    assert Run.objects.exists()
    with pytest.raises(CommandError, match="--days"):
        call_command("prune")

    settings.RUNSCONSOLE_RETENTION_DAYS = 30
    retention.prune_in_background()
    wait_until(lambda: not retention._pruning.locked())
    assert not Run.objects.exists()
