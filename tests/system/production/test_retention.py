from pathlib import Path
from typing import Annotated

import pytest
from django.apps import apps
from django.core.management import CommandError, call_command

from ledger.common import clock
from ledger.errors import Refused
from ledger.integrity import chains, heads
from ledger.models import AdminEvent, AuditEvent, Ledger, PrunedEvent
from runs import testing
from runs.maintenance import retention
from runs.models import Run, RunText, Worker
from runsconsole import Hold, Sensitive, workflow
from tests.support import wait_until

pytestmark = pytest.mark.both_databases
MONTH = 31 * 86400


def test_an_old_run_goes_whole_with_its_child_and_its_key_stays_taken(engine, books, capsys):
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
    RunText.objects.filter(text="").delete()  # They hold the place of ids that no run has had.
    owned = [model for model in apps.get_models() if hasattr(model, "ledger_id")]
    assert [model for model in owned if model.objects.exists()] == []
    assert not chains.check().breaks
    with pytest.raises(Refused, match=f"already started run {run.pk}, which has ended"):
        engine.run(flow, {"key": "march"})
    assert not Run.objects.exists()
    assert AdminEvent.objects.last().message.startswith("Deleted 2 runs that ended before")
    assert engine.run(flow, {"key": "april"}).start_key == "april"


def test_heads_hold_through_a_prune_and_through_no_other_deletion(engine, settings):
    def fail(item, n):
        if n:
            raise Hold("Not this one.")

    partial = engine.run(workflow("partial")(lambda run: run.each("Items", [0, 1], fail)))
    stays = engine.run(workflow("stays")(lambda run: run.wait_for("go")))
    taken = [heads.take()]
    engine.recover(partial, "close_partial")
    engine.run(workflow("done")(lambda run: 1))
    taken.append(heads.take())
    clock.move(MONTH)

    assert retention.prune(30).runs == 2
    settings.RUNSCONSOLE_FIELD_KEY = "a new key"
    call_command("sealaudit")
    settings.SECRET_KEY = "another"
    for head in taken:
        call_command("checkaudit", "--against", head)

    events = list(AuditEvent.objects.values("id", "hash"))
    stays.delete()
    Ledger.objects.all().delete()
    assert not any(map(heads.still_holds, taken))
    seal = PrunedEvent.objects.first().audit_seal
    PrunedEvent.objects.bulk_create(PrunedEvent(**event, audit_seal=seal) for event in events)
    assert [each.kind for each in chains.check().breaks] == ["forged"]


def test_pruning_hides_neither_a_changed_trail_nor_a_backdated_run(engine):
    flow = workflow("done")(lambda run: 1)
    edited = engine.run(flow)
    AuditEvent.objects.filter(ledger=edited.ledger_id, number=1).update(actor="other")
    clock.move(MONTH)
    Run.objects.filter(pk=engine.run(flow).pk).update(ended_at=edited.ended_at)

    pruned = retention.prune(30)
    assert (pruned.runs, pruned.kept) == (0, 2)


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
