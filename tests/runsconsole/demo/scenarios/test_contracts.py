import csv
import os
import shutil
from pathlib import Path

import pytest

from ledger.common import clock
from ledger.models import Artifact, Batch, Blocker, Checkpoint, Item
from runs.engine.passes import Pass
from runs.serialization.plain import readable
from runsconsole.demo.scenarios.contracts import snapshots, world
from runsconsole.demo.scenarios.contracts.workflow import contracts
from runsconsole.demo.scenarios.git import commit, git

pytestmark = pytest.mark.usefixtures("home")

GRANT = "Permission is hereby granted to copy the café's menu.\n"


@pytest.fixture
def after(monkeypatch):
    """Do something in the middle of a run, once a document is finished."""

    def arrange(name, move, seconds=60):
        moves = [move]

        def watcher(execution, moment, path):
            if moves and (moment, path) == ("after_checkpoint", f"Documents[{name}]"):
                moves.pop()()
                clock.move(seconds)

        monkeypatch.setattr(Pass, "watchers", [watcher])

    return arrange


@pytest.fixture
def interrupted(engine, after, tmp_path):
    def run(documents):
        given = world.set_up("", tmp_path, documents)
        folder, half = Path(given["folder"]), documents // 2
        after(world.name_of(half), lambda: world.amend(folder, [2, 3, half + 9], 4, documents + 1))
        stopped = engine.run(contracts, **given)
        assert (stopped.state, stopped.next_action) == ("blocked", "source_changed")
        assert Batch.objects.get(path="Documents").completed == half
        assert Blocker.objects.get().detail["stale"] == [
            f"Extract clauses ({world.name_of(n)})" for n in (2, 3, 4)
        ]
        return stopped, folder

    return run


def keep_frozen(engine, run):
    engine.recover(run, "keep_frozen")
    clock.move(2)
    return engine.settle(run)


def deliverable(name):
    return Artifact.objects.filter(name=name).latest("version")


def clauses():
    return list(csv.DictReader(deliverable("Clauses.csv").body.splitlines()))


def extractions():
    return Checkpoint.objects.filter(name="Extract clauses")


def test_refresh_redoes_only_the_changed_among_1400_documents(engine, interrupted):
    run, folder = interrupted(1400)
    before = extractions().latest("pk").pk

    run = engine.recover(run, "refresh")

    totals = readable(run.result)
    assert (run.state, totals["documents"], totals["not_covered"]) == ("recovered", 1400, {})
    assert totals["revision"] == f"commit {git(folder, 'rev-parse', '--short=12', 'HEAD')}"
    again = extractions().filter(pk__gt=before, item_key__lte=world.name_of(700))
    assert [each.item_key for each in again.order_by("pk")] == [world.name_of(n) for n in (2, 3)]
    assert extractions().count() == 1400 + 2 + 1  # Two were redone, and one has gone since.
    amended = [row["document"] for row in clauses() if row["kind"] == "Indemnity"]
    assert amended == [world.name_of(n) for n in (2, 3, 709)]
    assert world.name_of(4) not in {row["document"] for row in clauses()}
    assert deliverable("Summary").condition == "complete"


@pytest.mark.both_databases
def test_keep_frozen_finishes_from_the_recorded_revision_and_names_its_gaps(engine, interrupted):
    run, folder = interrupted(40)

    run = keep_frozen(engine, run)

    totals = readable(run.result)
    assert (run.state, totals["documents"], extractions().count()) == ("recovered", 40, 40)
    assert totals["revision"] == f"commit {git(folder, 'rev-parse', '--short=12', 'HEAD~')}"
    assert "Indemnity" not in {row["kind"] for row in clauses()}
    gaps = {2: "changed", 3: "changed", 4: "removed", 29: "changed", 41: "added"}
    assert totals["not_covered"] == {world.name_of(n): what for n, what in gaps.items()}
    not_covered = [row for row in clauses() if row["kind"] == "NOT COVERED"]
    assert {row["document"]: row["text"] for row in not_covered} == totals["not_covered"]
    summary = deliverable("Summary")
    assert summary.condition == "stale"
    assert all(f"- {world.name_of(n)}: {what}\n" in summary.body for n, what in gaps.items())
    stale = extractions().filter(stale=True).values_list("item_key", flat=True)
    assert sorted(stale) == [world.name_of(n) for n in (2, 3, 4, 29)]


def test_a_frozen_run_reads_a_plain_folder_that_has_been_deleted(engine, after, tmp_path):
    (folder := tmp_path / "plain").mkdir()
    for name in "abc":
        (folder / name).write_text(f"{name}. {GRANT}")
    after("a", lambda: shutil.rmtree(folder))

    run = keep_frozen(engine, engine.run(contracts, folder=str(folder)))

    assert [row["document"] for row in clauses()[3:]] == ["a", "b", "c"]
    assert [(row["kind"], row["text"]) for row in clauses()[:3]] == [("NOT COVERED", "removed")] * 3
    assert readable(run.result)["not_covered"] == dict.fromkeys("abc", "removed")


def test_a_change_just_before_the_end_stops_the_run_too(engine, after, tmp_path):
    given = world.set_up("", tmp_path) | {"recheck_seconds": 3600}
    after(world.name_of(5), lambda: world.amend(Path(given["folder"]), [1], 2, 6), seconds=0)

    run = engine.run(contracts, **given)
    clock.move(2)

    assert engine.settle(run).next_action == "source_changed"
    assert readable(engine.recover(run, "refresh").result)["not_covered"] == {}


def test_a_slow_look_at_the_folder_does_not_precede_every_document(engine, tmp_path, monkeypatch):
    looks, listing = [], snapshots._listing

    def slowly(root):
        looks.append(root)
        clock.move(601)
        return listing(root)

    monkeypatch.setattr(snapshots, "_listing", slowly)
    given = world.set_up("", tmp_path, 20) | {"recheck_seconds": 600}
    monkeypatch.setenv("RUNSCONSOLE_LEASE_SECONDS", "100000")
    assert engine.run(contracts, **given).result
    assert len(looks) < 10


def test_a_commit_that_touches_no_document_is_no_change(engine, after, tmp_path):
    given = world.set_up("", tmp_path)
    after(world.name_of(2), lambda: commit(Path(given["folder"]), "Nothing", {}))
    assert engine.run(contracts, **given).state == "completed"


def test_every_odd_file_is_read_or_skipped_with_its_reason(engine, tmp_path):
    (folder := tmp_path / "odd" / "inner" / "empty").mkdir(parents=True)
    folder = tmp_path / "odd"
    encodings = ["cp1252", "utf-16", "utf-16-be", "utf-16-le", "utf-32", "utf-8-sig"]
    for encoding in encodings:
        (folder / "inner" / encoding).write_bytes(GRANT.encode(encoding))
    (folder / "=sum").write_text(GRANT)
    (folder / os.fsdecode(b"name-\xff")).write_text(GRANT)
    (folder / "image").write_bytes(bytes(range(256)) * 9)
    (folder / "scan").write_bytes(b"%PDF-1.7")
    (folder / "blank").touch()
    (folder / "huge").write_bytes(b"a" * (snapshots.MAX_FILE_BYTES + 1))
    (folder / "loop").symlink_to(folder)
    os.mkfifo(folder / "pipe")

    run = engine.run(contracts, folder=str(folder))

    assert (run.state, readable(run.result)["documents"]) == ("completed", 8)
    assert [row["kind"] for row in clauses()[:6]] == ["SKIPPED"] * 6
    assert [row["text"] for row in clauses()[6:]] == [GRANT.strip()] * 8
    assert clauses()[6]["document"] == "'=sum"
    assert dict(Item.objects.filter(state="skipped").values_list("key", "reason")) == {
        "blank": "It is empty.",
        "huge": "It is over the limit of 5 MB.",
        "image": "It holds binary data.",
        "loop": f"It is a symbolic link to {folder}, and links are not followed.",
        "pipe": "It is no plain file.",
        "scan": "It is a PDF. Save it as plain text.",
    }
    assert "- inner/cp1252: It was read as Windows-1252" in deliverable("Summary").body


def test_a_missing_or_empty_folder_waits_for_documents(engine, tmp_path):
    folder = tmp_path / "later"
    run = engine.run(contracts, folder=str(folder))
    assert (run.state, "is not a folder" in run.summary) == ("blocked", True)
    folder.mkdir()
    assert "holds no documents" in engine.recover(run, "retry").summary
    (folder / "one").write_text(GRANT)
    assert readable(engine.recover(run, "retry").result)["clauses"] == 1


def test_too_many_files_are_refused(engine, tmp_path, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_FILES", 4)
    assert "limit of 4 files" in engine.run(contracts, **world.set_up("", tmp_path)).summary
