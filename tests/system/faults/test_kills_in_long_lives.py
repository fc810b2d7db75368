"""Real workers, killed with SIGKILL around transactions, branches, waits and hand-overs."""

import signal

import pytest

pytestmark = pytest.mark.long

PROGRAM = """
import os, signal
from pathlib import Path

from django.contrib.sessions.models import Session
from django.db import transaction
from django.utils import timezone
from django.utils.crypto import get_random_string

from runs.engine.passes import Pass
from runsconsole import progress, workflow


def die_once(place):
    try:
        Path(f"died {place}").touch(exist_ok=False)
    except FileExistsError:
        return
    os.kill(os.getpid(), signal.SIGKILL)


def record(text):
    Session(session_key=get_random_string(32), session_data=text, expire_date=timezone.now()).save()
    progress(1)
    if text == "1 left":
        die_once("inside the transaction")
    if text == "2 right":
        transaction.on_commit(lambda: die_once("after the commit"))


Pass.watchers.append(lambda _, moment, path: path == "~next" and die_once("in the hand-over"))


@workflow("life")
def life(run, turn: int = 1):
    if turn == 2:
        die_once("after the hand-over")
    side = "left" if run.patched("sides") else "old"
    run.gather(
        "Both",
        left=lambda branch: branch.transaction("Record", record, f"{turn} {side}"),
        right=lambda branch: branch.transaction("Record", record, f"{turn} right"),
    )
    name, _ = run.wait_any("News", "more", "stop")
    run.publish("heard", name)
    if name == "stop":
        die_once("after the wait")
        return turn
    run.continue_as_new(turn=turn + 1)
"""


def test_five_kills_leave_each_row_once(any_site):
    any_site.write_workflows(PROGRAM)
    any_site.cli("start", "life", "--key", "ann")
    for name in ("more", "more", "stop"):
        any_site.cli("signal", "key:ann", name, "--id", name)

    ends = [any_site.cli("worker", "--until-idle", check=False).returncode for _ in range(6)]

    assert ends == [-signal.SIGKILL] * 5 + [0]
    rows = sorted(text for (text,) in any_site.query("SELECT session_data FROM django_session"))
    assert rows == ["1 left", "1 right", "2 left", "2 right"]
    shown = any_site.show("key:ann")
    assert (shown["result"], shown["published"]) == (2, {"heard": "stop"})
