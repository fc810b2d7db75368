"""What any release stored opens whole in this one, and its runs go on."""

import json
from collections import Counter
from pathlib import Path

import pytest

from runs.models.states import State
from tests.system.stored.opening import DATABASES, stored_site

FORMATS = sorted(Path(__file__).parent.glob("format-*[0-9]"))
GO_ON = """
import json, os
from approvals.models import Approval
from approvals.roles import user_named
from django.test import Client
from ledger.common import clock
from runs import testing
from runs.handoff import handoff
from runs.models import Run
from runs.recovery import service, decisions
from runs.recovery.options import Request
from runs.lifecycle.signals import send_signal
from runs.search import run_text
from runs.search.filters import RunFilter
from runs.search.query import Search

operator, browser = user_named("operator"), Client(SERVER_NAME="localhost")
browser.force_login(operator)
for run in Run.objects.all():
    assert browser.get(f"/runs/{run.pk}/").status_code == 200
def found(text):
    return {run.pk for run in Search(operator, RunFilter(q=text)).runs}
held = Run.objects.get(start_key="held")
with_item = set(Run.objects.filter(ledger__item__key="A/1").values_list("pk", flat=True))
for _ in ("before a worker has indexed them", "after"):
    assert held.pk in with_item and with_item <= found("a-001")
    assert held.pk in found("HELD")
    assert "A/1 is " in browser.get("/item/?key=A/1").text
    run_text.catch_up()
def act(case, action, **more):
    service.recover(Run.objects.get(start_key=case).pk, Request(action, "Go on.", **more), operator)

os.environ["RATE"] = "2"
act("held", "retry"), act("partial", "retry"), act("paused", "resume")
act("question", "answer", result="3"), act("drift", "keep_frozen"), act("terminated", "roll_back")
for approval in Approval.objects.filter(state="pending"):
    decisions.approve(approval.pk, user_named("reviewer"))
for run in Run.objects.filter(ended_at=None):
    send_signal(run.pk, "go", 1)
testing.skip_time(60)
print(json.dumps({run.start_key: handoff(run) for run in Run.objects.filter(parent=None)}))
"""
FINISHED = (
    *("queued", "running", "retrying", "timer", "signal", "child", "question", "review"),
    *("approval", "unknown", "paused", "drift", "held", "partial", "completed", "recovered"),
)


@pytest.fixture(params=DATABASES)
def opened(request, tmp_path, folder):
    with stored_site(request, tmp_path, folder, request.param) as site:
        yield site


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_runs_stored_in_every_state_are_migrated_and_go_on_without_a_second_write(opened):
    assert {state for (state,) in opened.query("SELECT state FROM runsconsole_run")} == set(State)

    opened.cli("migrate")
    runs = json.loads(opened.cli("shell", "-v", "0", "-c", GO_ON).stdout)
    opened.cli("checkaudit")

    for case in FINISHED:
        assert runs[case]["state"] in ("completed", "recovered"), runs[case]
        assert runs[case]["result"] == "31.50"
    assert runs["partial-closed"]["result"] == "21.00"
    assert runs["terminated"]["state"] == "failed_closed"
    lines = (opened.folder / "writes.log").read_text().splitlines()
    assert Counter(line.split(" ", 1)[1] for line in lines) == Counter(
        [f"{case} {what}" for case in FINISHED for what in (0, 1, 2, "last")]
        + [f"{undo}terminated {n}" for undo in ("", "undo ") for n in range(3)]
        + [f"partial-closed {what}" for what in (1, 2, "last")]
        + ["approval paid", "unknown mailed"]
    )
