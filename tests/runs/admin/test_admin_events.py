"""Every way of changing an account, a role, a token or a schedule leaves an admin event."""

import io

import pytest
from django.contrib.auth import get_user_model
from django.core.management import call_command
from django.db import transaction
from django.test import Client
from django.urls import reverse

from approvals.models import RoleGrant
from approvals.roles import grant
from ledger.integrity import chains
from ledger.models import AdminEvent
from runs.access import tokens
from runs.schedules import service
from runsconsole import workflow
from tests.support.people import logged_in

pytestmark = pytest.mark.both_databases
User = get_user_model()
EVENTS = "admin:runsconsole_ledger_adminevent_changelist"


@pytest.fixture
def news(db):
    """Returns the events since it was last called."""
    seen = []

    def news():
        assert chains.check().breaks == []
        events = list(AdminEvent.objects.order_by("number")[len(seen) :])
        seen.extend(events)
        return [str(event) for event in events]

    return news


def test_commands_are_recorded_without_their_secrets(
    news, workflows, monkeypatch, settings, tmp_path
):
    settings.RUNSCONSOLE_HOME, out = tmp_path, io.StringIO()
    monkeypatch.setattr("sys.stdin", io.StringIO("a-long-password\na-long-value"))
    call_command("adduser", "clerk", "--role=operator", "--workflow=rent", "--password-stdin")
    for _ in "12":
        call_command("grant", "clerk", "--role=viewer")
    call_command("token", "create", "clerk", "--name=nightly", stdout=out)
    for _ in "12":
        call_command("token", "revoke", out.getvalue())
    call_command("credential", "bank")

    _, public, secret = out.getvalue().strip().split("_", 2)
    assert news() == [
        "system: Added the account clerk.",
        "system: Gave clerk the operator role for rent.",
        "system: Gave clerk the viewer role for every workflow.",
        f"system: Created the API token {public} (nightly) of clerk.",
        f"system: Revoked the API token {public} (nightly) of clerk.",
        "system: Stored the credential bank.",
    ]
    stored = str(list(AdminEvent.objects.values()))
    assert [each for each in (secret, "a-long", "md5$") if each in stored] == []


def test_changes_in_the_admin_name_who_made_them_and_outlive_the_account(news):
    root, clerk = Client(), User.objects.create_user("clerk")
    root.force_login(User.objects.create_superuser("root"))
    token, _ = tokens.issue(clerk)
    assert "Gave root superuser status." in news()[1]

    def post(page, form, *args):
        assert root.post(reverse(f"admin:{page}", args=args), form).status_code == 302

    post("runsconsole_approvals_rolegrant_add", {"user": clerk.pk, "role": "reviewer"})
    post("runsconsole_runs_apitoken_changelist", {"action": "revoke", "_selected_action": token.pk})
    password = dict.fromkeys(["password1", "password2"], "a-long-password")
    post("auth_user_password_change", password, clerk.pk)
    joined = {"date_joined_0": "2026-01-01", "date_joined_1": "00:00"}
    post("auth_user_change", {"username": "clerk", **joined}, clerk.pk)
    post("auth_user_change", {"username": "gone", **joined}, clerk.pk)
    assert news() == [
        "root: Gave clerk the reviewer role for every workflow.",
        f"root: Revoked the API token {token.pk} of clerk.",
        "root: Changed the password of clerk.",
        "root: Switched the account clerk off.",
        "root: Renamed the account clerk to gone.",
    ]

    post("auth_user_delete", {"post": "yes"}, clerk.pk)
    assert sorted(news()) == [
        f"root: Deleted the API token {token.pk} of gone.",
        "root: Deleted the account gone.",
        "root: Took the reviewer role for every workflow from gone.",
    ]
    assert "Gave clerk the reviewer role" in root.get(reverse(EVENTS), {"q": "clerk"}).text


def test_a_login_and_a_change_that_is_rolled_back_leave_nothing(news, client):
    user = User.objects.create_user("clerk", password="right")
    news()
    assert client.login(username="clerk", password="right")
    with transaction.atomic():
        grant(user, "admin")
        transaction.set_rollback(True)
    assert news() == []


def test_of_a_host_projects_accounts_only_those_with_a_role_are_followed(news, settings):
    settings.RUNSCONSOLE_STANDALONE = False
    customer, clerk = (User.objects.create_user(name) for name in ("customer", "clerk"))
    held = RoleGrant.objects.create(user=clerk, role="viewer")
    held.role = "admin"
    held.save()
    for user in (customer, clerk):
        user.is_active = False
        user.save()
    customer.delete()

    assert news() == [
        "system: Gave clerk the viewer role for every workflow.",
        "system: Took the viewer role for every workflow from clerk.",
        "system: Gave clerk the admin role for every workflow.",
        "system: Switched the account clerk off.",
    ]


def test_schedules_are_recorded_for_the_admins_of_their_workflow(engine, news):
    engine.deploy(workflow("rent")(lambda run: 1))
    operator, admins = engine.operator, [logged_in("admin", name) for name in ("rent", "wages")]
    news()
    made = service.add(service.Plan("nightly", "rent", "0 2 * * *"), operator)
    for _ in "12":
        service.change(made.pk, service.Plan("nightly", "rent", "0 3 * * *"), None)
    for act in (service.pause, service.pause, service.resume, service.remove):
        act(made.pk, operator)

    assert news() == [
        "operator: Added the schedule nightly.",
        "system: Changed the schedule nightly: cron, run_as.",
        *(f"operator: {did} the schedule nightly." for did in ("Paused", "Resumed", "Removed")),
    ]
    change = AdminEvent.objects.get(message__startswith="Changed").data
    assert (change["before"]["cron"], change["after"]["cron"]) == ("0 2 * * *", "0 3 * * *")
    assert ["nightly" in each.get(reverse(EVENTS)).text for each in admins] == [True, False]
