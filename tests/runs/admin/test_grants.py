import pytest
from django.contrib.admin.models import LogEntry
from django.contrib.auth import get_user_model
from django.core.management import CommandError, call_command
from django.urls import reverse

from approvals.models import RoleGrant
from approvals.roles import grant, grants_of
from tests.support.people import logged_in


def address(page, *args):
    return reverse(f"admin:{RoleGrant._meta.app_label}_rolegrant_{page}", args=args)


@pytest.fixture
def newcomer(workflows):
    return get_user_model().objects.create_user("newcomer")


def test_an_admin_gives_a_role_once_and_takes_it_and_both_are_logged(newcomer):
    client, form = logged_in("admin"), {"user": newcomer.pk, "role": "admin", "workflow": "rent"}
    assert client.get(address("add")).status_code == 200
    assert [client.post(address("add"), form).status_code for _ in "12"] == [302, 200]
    newcomer.refresh_from_db()
    assert (grants_of(newcomer), newcomer.is_staff) == ({("admin", "rent")}, True)

    client.post(address("delete", RoleGrant.objects.get(user=newcomer).pk), {"post": "yes"})

    assert grants_of(newcomer) == set()
    assert [entry.object_repr for entry in LogEntry.objects.all()] == [
        "newcomer: admin of rent"
    ] * 2


def test_an_admin_of_one_workflow_manages_roles_for_no_other(newcomer):
    client = logged_in("admin", "rent")
    grant(newcomer, "viewer")
    client.post(address("delete", RoleGrant.objects.get(user=newcomer).pk), {"post": "yes"})
    for workflow in ("", "wages", "rent"):
        client.post(address("add"), {"user": newcomer.pk, "role": "operator", "workflow": workflow})
    assert grants_of(newcomer) == {("viewer", ""), ("operator", "rent")}


def test_a_filter_cannot_reach_into_an_account(db):
    response = logged_in("admin").get(address("changelist"), {"user__password__startswith": "md5"})
    assert response.status_code == 400


def test_adduser_limits_roles_to_the_named_workflows(workflows):
    call_command("adduser", "clerk", "--role=operator", "--workflow=rent", "--workflow=wages")
    clerk = get_user_model().objects.get()
    assert grants_of(clerk) == {("operator", "rent"), ("operator", "wages")}
    with pytest.raises(CommandError, match="workflow's name"):
        call_command("adduser", "other", "--role=admin", "--workflow=")


def test_a_role_for_a_mistyped_workflow_is_refused_in_every_way_of_giving_one(newcomer):
    client, mistyped = logged_in("admin"), {"role": "operator", "workflow": "wagse"}
    page = client.post(address("add"), {"user": newcomer.pk, **mistyped})
    assert "Did you mean &#x27;wages&#x27;?" in page.text
    form = {"name": "newcomer", "roles": "operator", "workflow": ":wagse"}
    assert "no such workflow" in client.post(reverse("runsconsole:role_give"), form).text
    for command in (("grant", "newcomer"), ("adduser", "other")):
        with pytest.raises(CommandError, match="no workflow named 'wagse'"):
            call_command(*command, "--role=operator", "--workflow=wagse")
    assert not RoleGrant.objects.filter(role="operator").exists()
    assert not get_user_model().objects.filter(username="other").exists()
