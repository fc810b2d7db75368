"""Each kind of form, sent with Tab, Space and Enter alone, at 390 px."""

import json
import re

import pytest
from django.urls import reverse

from approvals.models import Approval, RoleGrant
from ledger.models import AuditEvent, Signal
from runs import testing
from runs.models import Firing, Run, Schedule
from tests.runs.console.run.scenes import Scenes, url
from tests.runs.console.whole.keyboard import Keyboard


def test_an_action_is_taken_by_keyboard_on_a_phone(engine, page, live_server):
    run, keys = Scenes(engine).invoices(2, INV_2="held"), Keyboard(page, live_server.url)
    keys.become(engine.operator)

    skip_the_held_item(keys, run)

    assert engine.settle(run).state == "partial_complete"


@pytest.mark.long
@pytest.mark.timeout(900)
def test_every_kind_of_form_works_by_keyboard_on_a_phone(world, people, page, live_server):
    keys = Keyboard(page, live_server.url)
    for errands, who in [
        ((log_in_and_out, give_a_role), "admin"),
        ((recover, answer, signal, own, direct, renew, search, in_bulk), "operator"),
        ((start, schedule), "operator"),
        ((review,), "reviewer"),
    ]:
        for errand in errands:
            keys.become(people[who])
            errand(keys, world)


def state(world, name):
    testing.work()
    return world.engine.reload(world.runs[name]).state


def log_in_and_out(keys, world):
    keys.open(url("workers"))
    keys.press("Log out")
    keys.type("Username", "admin")
    keys.type("Password", "only for this test")
    keys.press("Log in")
    keys.reads("What needs a person")


def give_a_role(keys, world):
    keys.open(reverse("admin:runsconsole_approvals_rolegrant_add"))
    keys.type("User", "viewer")
    keys.type("Role", "Reviewer")
    keys.press("Save")
    assert RoleGrant.objects.filter(user__username="viewer", role="reviewer").exists()


def skip_the_held_item(keys, run):
    keys.open(url("run", run.pk))
    keys.follow(re.compile(r"^Skip ?: INV"))
    keys.type("Reason", "Asked.")
    keys.press("Skip")
    keys.follow("Back to the run")


def recover(keys, world):
    skip_the_held_item(keys, world.runs["held"])
    assert state(world, "held") == "partial_complete"

    keys.open(url("action", world.runs["budget"].pk, "change_rule"))
    keys.replace("Tokens", "9000")
    keys.type("Reason", "Agreed.")
    keys.press("Preview the change")
    keys.press("Ask for approval")
    assert state(world, "budget") == "awaiting_approval"


def answer(keys, world):
    keys.open(url("action", world.runs["question"].pk, "answer"))
    keys.type("Carrier", "post")
    keys.type("Parcels", "2")
    keys.press("Answer")
    assert state(world, "question") in ("completed", "recovered")


def signal(keys, world):
    keys.open(url("signal", world.runs["ahead"].pk))
    keys.type("Name", "go")
    keys.press("Send the signal")
    assert state(world, "ahead") == "completed"


def own(keys, world):
    run = world.runs["failed_closed"]
    keys.open(url("run", run.pk))
    keys.unfold("Add a note")
    keys.type("Note", "Seen.")
    keys.press("Add the note")
    assert AuditEvent.objects.get(ledger=run.ledger_id, kind="note")
    keys.unfold("Hand over")
    keys.type("New owner", "night")
    keys.press("Hand it over")
    assert world.engine.reload(run).owner == world.operator


def direct(keys, world):
    keys.open(url("run", world.runs["agent"].pk))
    keys.type("Give it a new direction", "Be kind.")
    keys.press("Send direction")
    assert Signal.objects.filter(data__contains="Be kind.").exists()


def renew(keys, world):
    keys.open(url("inbox") + f"?workflow={world.runs['credential'].workflow}")
    keys.type("New value of accounts-token", "a-new-value")
    keys.press("Save and resume")
    assert state(world, "credential") == "recovered"


def search(keys, world):
    keys.open(url("runs"))
    keys.unfold("Filters")
    keys.type("Cause", "A write was refused")
    keys.press("Apply the filters")
    assert "cause=rejected" in keys.page.url


def in_bulk(keys, world):
    keys.open(url("runs") + "?cause=unavailable")
    keys.tick("Tick all shown")
    keys.type("Bulk action", "Terminate")
    keys.press("Preview")
    keys.type("Reason", "Too late.")
    keys.press("Confirm")
    assert state(world, "unavailable") == "failed_closed"


def start(keys, world):
    keys.open(url("start") + f"?workflow={world.flows.upload.name}")
    keys.upload("File", {"name": "prices.csv", "mimeType": "text/csv", "buffer": b"a,b\n"})
    keys.tick("Dry run")
    keys.press("Start the run")
    assert json.loads(Run.objects.get(workflow=world.flows.upload.name).input)["dry_run"] is True


def schedule(keys, world):
    fired = world.schedules["fired"]
    keys.open(url("schedule", fired.pk))
    keys.press("Start it now")
    assert not Firing.objects.filter(run=None).exists()
    keys.open(url("schedule_change", fired.pk))
    keys.replace("Cron expression", "0 6 * * *")
    keys.press("Save the schedule")
    keys.press("Pause")
    assert Schedule.objects.filter(pk=fired.pk, cron="0 6 * * *", next_at=None).exists()
    keys.follow("Remove")
    keys.press("Remove the schedule")
    assert not Schedule.objects.filter(pk=fired.pk).exists()


def review(keys, world):
    asked = world.approvals["review"]
    keys.open(url("review", asked.pk))
    keys.type("Note", "Shorter.")
    keys.press("Change direction")
    assert Approval.objects.get(pk=asked.pk).state == "sent_back"

    keys.open(url("bulk", world.bulks["asked"].pk))
    keys.press("Approve all 2")
    assert state(world, "bulk asked 1") == "recovered"
