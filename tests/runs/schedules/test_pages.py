import json

from django.urls import reverse

from approvals.models import RoleGrant
from runs.models import Firing, Run, Schedule
from runs.testing import work
from tests.support.people import MARKUP, logged_in

FORM = {"name": MARKUP, "cron": "0 6 * * *", "zone": "Europe/Berlin", "catch_up": "latest"}


def address(name, *args):
    return reverse(f"runsconsole:{name}", args=args)


def test_an_operator_previews_adds_once_and_changes_a_schedule(plan):
    client, add = logged_in("operator"), address("schedule_add") + "?workflow=report"
    assert "report" in client.get(address("schedule_add")).text
    assert "scheduled_for" not in client.get(add).text
    assert "Tue 8 Jan 2030, 06:00 CET" in client.post(add, FORM | {"preview": ""}).text
    assert "bad hour" in client.post(add, FORM | {"cron": "0 25 * * *"}).text
    assert not Schedule.objects.exists()

    assert [client.post(add, FORM).status_code for _ in "12"] == [302, 302]
    assert "exists already" in client.post(add, FORM | {"cron": "0 7 * * *"}).text
    change = address("schedule_change", Schedule.objects.get().pk)
    page = client.post(change, FORM | {"cron": "5 7 * * *", "input-pages": 3}, follow=True)

    assert "Mon 7 Jan 2030, 07:05 CET" in page.text
    assert json.loads(Schedule.objects.get().input) == {"pages": 3}
    for each in (page, client.get(address("schedules")), client.get(change)):
        assert "&lt;img" in each.text
        assert MARKUP not in each.text


def test_pause_resume_and_remove_take_a_post_and_bear_a_repeat(plan):
    client, pk = logged_in("operator"), plan().pk
    for name, paused in (("schedule_pause", True), ("schedule_resume", False)):
        assert client.get(address(name, pk)).status_code == 405
        assert [client.post(address(name, pk)).status_code for _ in "12"] == [302, 302]
        assert (Schedule.objects.get().next_at is None) == paused
    assert "cannot be undone" in client.get(address("schedule_remove", pk)).text
    assert [client.post(address("schedule_remove", pk)).status_code for _ in "12"] == [302, 404]


def test_a_firing_that_failed_shows_its_cause_and_can_be_started_once(plan, set_clock):
    pk = plan().pk
    RoleGrant.objects.all().delete()
    set_clock("2030-01-07T06:00:01Z")
    work()
    client, start = logged_in("operator"), address("firing_start", Firing.objects.get().pk)
    for page in (address("schedules"), address("schedule", pk)):
        assert "takes the operator role" in client.get(page).text
    assert client.get(start).status_code == 405
    assert logged_in("operator", "other").post(start).status_code == 403
    assert {client.post(start).url for _ in "12"} == {address("run", Run.objects.get().pk)}


def test_only_an_operator_of_the_workflow_manages_its_schedules(plan):
    pk = plan().pk
    before, outsider = list(Schedule.objects.values()), logged_in("operator", "other")
    pages = [address(f"schedule_{verb}", pk) for verb in ("pause", "resume", "change", "remove")]
    pages.append(address("schedule_add") + "?workflow=report")
    for client in (logged_in("viewer"), outsider):
        assert {client.post(page, FORM).status_code for page in pages} == {403}
    assert list(Schedule.objects.values()) == before
    assert "hourly" not in outsider.get(address("schedules")).text
    assert outsider.get(address("schedule", pk)).status_code == 403
