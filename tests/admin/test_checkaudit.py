import io
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from django.core.management import CommandError, call_command
from django.db import connection

from ledger import audit, chains
from ledger.models import AuditEvent, Ledger
from runs.locking import locked

pytestmark = pytest.mark.both_databases


def checked(*args):
    out, passed = io.StringIO(), False
    with suppress(CommandError):
        call_command("checkaudit", "--json", *args, stdout=out)
        passed = True
    report = json.loads(out.getvalue())
    assert report["intact"] == passed
    return report


def note(run):
    with locked(run.pk) as held:
        audit.record(held.ledger, "engine", "note", "Later.", data={"b": 1.5, "a": ["é"]})


def test_a_head_still_holds_after_the_trail_has_grown(history):
    first = checked()
    note(history[0])
    second = checked("--against", first["head"])
    assert (second["intact"], second["earlier_head_holds"]) == (True, True)
    assert (second["runs"], second["events"]) == (2, AuditEvent.objects.count())
    assert second["head"] != first["head"]


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        ("UPDATE runsconsole_audit_event SET actor = 'other' WHERE number = 2", "edited"),
        ("UPDATE runsconsole_audit_event SET data = '{' WHERE number = 2", "edited"),
        ("DELETE FROM runsconsole_audit_event WHERE number = 2", "gap"),
        ("DELETE FROM runsconsole_audit_event WHERE number > 3", "cut_off"),
        ("DELETE FROM runsconsole_audit_event WHERE number > 0", "cut_off"),
    ],
)
def test_each_change_is_found_and_names_its_run(history, change, kind):
    wages, rent = history
    with connection.cursor() as cursor:
        cursor.execute(f"{change} AND ledger_id = %s", [wages.ledger_id])
    report = checked()
    assert [(each["run"], each["kind"]) for each in report["breaks"]] == [(str(wages.pk), kind)]
    assert report["head"] is None
    assert checked(rent.short_id)["intact"]


def test_a_trail_that_was_hashed_anew_passes_alone_but_not_against_an_earlier_head(history):
    head, previous = checked()["head"], ""
    for event in AuditEvent.objects.filter(ledger=history[0].ledger_id).order_by("number"):
        event.actor = "other"
        previous = event.hash = event.hash_after(previous)
        event.save()
    Ledger.objects.filter(pk=history[0].ledger_id).update(audit_head=previous)

    assert checked()["intact"]
    assert not checked("--against", head)["intact"]


def test_a_head_that_is_none_is_refused(db):
    with pytest.raises(CommandError, match="A head is"):
        call_command("checkaudit", "--against", "")


def test_a_head_waits_for_an_older_event_that_commits_late(history, monkeypatch):
    if connection.vendor != "postgresql":
        pytest.skip("SQLite has one writer, so its ids commit in order.")
    written, waiting = threading.Event(), threading.Event()
    monkeypatch.setattr(chains.time, "sleep", lambda _: waiting.set())

    def write_slowly():
        with locked(history[0].pk):
            note(history[0])
            written.set()
            assert waiting.wait(60)
        connection.close()

    with ThreadPoolExecutor() as pool:
        slow = pool.submit(write_slowly)
        assert written.wait(60)
        note(history[1])
        head = chains.head()
        slow.result()
    assert chains.still_holds(head)
