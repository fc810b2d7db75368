import threading

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test import Client
from django.urls import reverse

from approvals.models import RoleGrant
from approvals.roles import grants_of
from ledger.errors import Refused
from ledger.integrity import chains
from runs.access import grants, tokens
from runs.models import Identity
from runsconsole import workflow
from tests.runs.console.run.scenes import url, words

NEW = dict.fromkeys(["password", "repeated"], "plum-ladder-9")


def logs_in(name, password):
    client = Client()
    form = {"username": name, "password": password}
    return client if client.post(url("login"), form).status_code == 302 else None


def test_an_admin_adds_an_account_changes_its_roles_and_deactivates_it(admin, news):
    workflow("rent")(lambda run: None)
    news()
    admin.post(
        url("account_add"), {"name": "clerk", "roles": "operator", "workflow": ":rent", **NEW}
    )
    clerk, theirs = User.objects.get(username="clerk"), logs_in("clerk", "plum-ladder-9")
    admin.post(url("role_give"), {"name": "clerk", "roles": "admin", "workflow": "*"})
    assert theirs.get("/admin/").status_code == 200
    admin.post(url("role_take", RoleGrant.objects.get(user=clerk, role="admin").pk))
    assert (grants_of(clerk), theirs.get("/admin/").status_code) == ({("operator", "rent")}, 302)
    assert news() == [
        "admin: Added the account clerk.",
        "admin: Gave clerk the operator role for rent.",
        "admin: Gave clerk the admin role for every workflow.",
        "admin: Gave clerk staff status.",
        "admin: Took the admin role for every workflow from clerk.",
        "admin: Took the staff status of clerk.",
    ]
    bearer = {"Authorization": f"Bearer {tokens.issue(clerk)[1]}"}

    for _ in "12":
        admin.post(url("account_active", clerk.pk), {"active": "no"})

    assert news()[1:] == ["admin: Switched the account clerk off."]
    assert (theirs.get(url("runs")).status_code, logs_in("clerk", "plum-ladder-9")) == (302, None)
    assert Client().get("/api/v1/runs", headers=bearer).status_code == 401
    admin.post(url("account_active", clerk.pk), {"active": "yes"})
    assert logs_in("clerk", "plum-ladder-9")
    assert chains.check().breaks == []


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"name": "Admin"}, "name"),
        ({"name": "two words"}, "name"),
        ({"roles": []}, "roles"),
        ({"repeated": "other"}, "repeated"),
        ({"name": "plum-ladder-8"}, "password"),
    ],
)
def test_a_bad_new_account_is_refused_at_its_field(admin, changes, field):
    form = {"name": "clerk", "roles": "viewer", "workflow": "*", **NEW} | changes
    page = admin.post(url("account_add"), form)
    assert (list(page.context["form"].errors), User.objects.count()) == ([field], 3)
    assert "plum-ladder-9" not in page.text


def test_everyone_changes_their_own_password_and_guesses_at_the_old_one_are_throttled(person, news):
    client, elsewhere = person("clerk"), logs_in("clerk", "first password")
    news()

    client.post(url("password"), {"current": "first password", **NEW})

    assert news() == ["clerk: Changed the password of clerk."]
    assert [each.get(url("me")).status_code for each in (client, elsewhere)] == [200, 302]
    assert logs_in("clerk", "plum-ladder-9")
    pages = [client.post(url("password"), {"current": "a guess", **NEW}).text for _ in range(6)]
    assert "not your current password" in pages[0]
    assert "Too many failed logins" in pages[-1]


def test_an_admin_sets_a_forgotten_password_but_takes_over_no_stronger_account(admin, person):
    clerk, root, signed_on = person("clerk"), person("root", is_superuser=True), person("guest")
    Identity.objects.create(issuer="provider", subject="1", user=signed_on.user)

    for each in (clerk, root, signed_on, admin):
        admin.post(url("account_password", each.user.pk), NEW)

    assert [
        user.username for user in User.objects.all() if user.check_password(NEW["password"])
    ] == ["clerk"]
    assert admin.post(url("account_active", root.user.pk), {"active": "no"}).status_code == 403
    form = {"name": "guest", "roles": "operator", "workflow": "*"}
    assert "at the provider" in admin.post(url("role_give"), form).text


def test_an_admin_of_one_workflow_manages_only_roles_for_it(person):
    limited, clerk = person("limited", "admin", workflows=("rent",)), person("clerk", "viewer").user
    assert limited.get(url("account", clerk.pk)).status_code == 404

    for choice in ("*", ":wages", ":rent"):
        limited.post(url("role_give"), {"name": "clerk", "roles": "operator", "workflow": choice})
    limited.post(url("role_take", RoleGrant.objects.get(user=clerk, role="viewer").pk))

    assert grants_of(clerk) == {("viewer", ""), ("operator", "rent")}
    assert "Viewer" not in words(limited.get(url("account", clerk.pk)))
    for page in (url("account_active", clerk.pk), url("account_password", clerk.pk)):
        assert limited.post(page, {"active": "no", **NEW}).status_code == 403


def test_the_last_admin_who_can_log_in_stays_one(admin, engine, news):
    engine.user("no password", "admin")
    own, name = RoleGrant.objects.get(user=admin.user).pk, "admin:runsconsole_approvals_rolegrant"
    ticked = {"action": "delete_selected", "_selected_action": own, "post": "yes"}
    news()

    for address in (
        url("role_take", own),
        reverse(f"{name}_delete", args=[own]),
        reverse(f"{name}_changelist"),
    ):
        page = words(admin.post(address, ticked, follow=True))
        assert "would leave no admin" in page
        assert "uccessfully" not in page

    assert admin.post(url("account_active", admin.user.pk), {"active": "no"}).status_code == 403
    assert (grants_of(admin.user), news()) == ({("admin", "")}, [])


def test_the_last_superuser_cannot_lock_themselves_out_in_the_admin(person):
    root = person("root", is_superuser=True, is_staff=True)
    form = {"username": "root", "date_joined_0": "2030-01-01", "date_joined_1": "00:00"}
    form |= {"post": "yes", "usable_password": "false", "unset-password": "1", "is_staff": "on"}

    for page in ("change", "delete", "password_change"):
        address = reverse(f"admin:auth_user_{page}", args=[root.user.pk])
        assert "would leave no admin" in root.post(address, form, follow=True).text


@pytest.mark.both_databases
def test_two_admins_who_remove_each_other_at_once_leave_one(person):
    both, ready = [person(name, "admin").user for name in "ab"], threading.Barrier(2)

    def remove(by, other):
        held = RoleGrant.objects.get(user=other)
        ready.wait()
        try:
            grants.take(held, by=by)
        except Refused:
            pass
        finally:
            connection.close()

    threads = [threading.Thread(target=remove, args=pair) for pair in (both, both[::-1])]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

    assert RoleGrant.objects.filter(role="admin").count() == 1


def test_the_navigation_marks_no_entry_on_the_pages_of_ones_own_account(admin):
    marked = ['aria-current="page"' in admin.get(url(page)).text for page in ("accounts", "me")]
    assert marked == [True, False]
