"""A run of four turns, whose process kills itself once at each place that a turn names.

Turn 1 dies before each call, turn 2 inside it, and turn 3 after it. What each call gave is then
written to the receiver. A site loads this file, and the tests do not import it.
"""

import json
import os
import signal
from contextlib import contextmanager
from pathlib import Path

import httpx
from django.contrib.sessions.models import Session
from django.core.management import call_command
from django.db import connections, transaction
from django.utils import timezone
from django.utils.crypto import get_random_string

from runs.engine.passes import Pass
from runs.worker import entry_point  # noqa: F401 - before the forks, so that each starts at once
from runsconsole import ABSENT, client, effect, progress, workflow

WHEN = {1: "before", 2: "inside", 3: "after", 4: ""}
INSIDE = {
    ("before_checkpoint", "Code change sides"): "patched",
    ("before_commit", "Record"): "transaction",
    ("after_send", "[left]/Write"): "gather",
    ("before_checkpoint", "[right]"): "the end of a branch",
    ("before_checkpoint", "News"): "wait_any",
    ("before_checkpoint", "Publish heard"): "publish",
    ("before_commit", "~next"): "continue_as_new",
}
http = httpx.Client(
    base_url=os.environ["RECEIVER"], trust_env=False, headers={"Connection": "close"}
)


def die(turn, when, call):
    if WHEN[turn] == when and not (mark := Path(f"died {when} {call}")).exists():
        mark.touch()
        os.kill(os.getpid(), signal.SIGKILL)


@contextmanager
def around(turn, call):
    die(turn, "before", call)
    yield
    die(turn, "after", call)


@Pass.watchers.append
def die_inside(execution, moment, path):
    for (at, ending), call in INSIDE.items():
        if moment == at and path.endswith(ending) and not execution.dry:
            die(execution.run.turn, "inside", call)


@effect("Write", timeout=20, settle=0)
def write(op, text):
    http.post("", json=text, headers={"Idempotency-Key": op.key}).raise_for_status()
    return text


@write.verify
def find(op, text):
    return text if http.get("", params={"key": op.key}).status_code == 200 else ABSENT


def record(text):
    Session(session_key=get_random_string(32), session_data=text, expire_date=timezone.now()).save()


def count(turn):
    with around(turn, "progress"):
        progress(1, 2)
        die(turn, "inside", "progress")
        progress(2, 2, f"turn {turn}")


@workflow("life")
def life(run, turn: int = 1):
    if turn == 4:
        die(3, "after", "continue_as_new")
    with around(turn, "patched"):
        side = "new" if run.patched("sides") else "old"
    with around(turn, "transaction"):
        run.transaction("Record", record, f"{turn} {side}")
    with around(turn, "gather"):
        both = run.gather(
            "Both",
            left=lambda branch: branch.effect("Write", write, f"{turn} left"),
            right=lambda branch: branch.transaction("Note", record, f"{turn} right"),
        )
    run.step("Count", count, turn)
    with around(turn, "wait_any"):
        name, data = run.wait_any("News", "odd", "even")
    with around(turn, "publish"):
        run.publish("heard", data)
    shown = run.step("Read", lambda: client.show("key:life")["published"]["heard"])
    run.effect("Report", write, f"{turn} {side} {both['left']} {name} {data} {shown}")
    if turn < 4:
        die(turn, "before", "continue_as_new")
        run.continue_as_new(turn=turn + 1)
    return turn


def send(turn):
    with around(turn, "signal"), transaction.atomic():
        client.signal("key:life", "odd" if turn % 2 else "even", turn, id=turn)
        die(turn, "inside", "signal")


def until_it_survives(do, *arguments):
    """In one new process after another. Returns how many were killed."""
    for kills in range(60):
        connections.close_all()
        if not (pid := os.fork()):
            do(*arguments)
            os._exit(0)
        if (code := os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])) != -signal.SIGKILL:
            assert code == 0
            return kills
    raise AssertionError("It never survived.")


def play():
    client.start(life, key="life")
    kills = sum(until_it_survives(send, turn) for turn in WHEN)
    kills += until_it_survives(call_command, "worker", "--until-idle", "--verbosity=0")
    print(json.dumps({"kills": kills, **client.show("key:life")}))
