import io

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command

from approvals.roles import grants_of

pytestmark = [pytest.mark.django_db, pytest.mark.both_databases]


@pytest.fixture
def typed(monkeypatch):
    def type_at_a_terminal(*answers):
        remaining = iter(answers)
        monkeypatch.setattr("sys.stdin.isatty", lambda: True)
        monkeypatch.setattr(
            "runsconsole.management.commands.adduser.getpass", lambda _: next(remaining)
        )

    return type_at_a_terminal


def test_the_account_gets_every_role_named():
    call_command("adduser", "both", "--role", "operator", "--role", "reviewer")
    assert grants_of(User.objects.get()) == {("operator", ""), ("reviewer", "")}


@pytest.mark.parametrize(("role", "status"), [("admin", 200), ("operator", 302)])
def test_only_an_admin_gets_into_the_admin_site(client, role, status):
    call_command("adduser", role, "--role", role)
    client.force_login(User.objects.get())
    assert client.get("/admin/").status_code == status


def test_without_a_terminal_there_is_no_password_yet(capsys):
    call_command("adduser", "viewer", "--role", "viewer")
    assert not User.objects.get().has_usable_password()
    assert "runsconsole changepassword viewer" in capsys.readouterr().out


def test_a_terminal_is_asked_for_the_password(typed):
    typed("plum-ladder-9", "plum-ladder-9")
    call_command("adduser", "viewer", "--role", "viewer")
    assert User.objects.get().check_password("plum-ladder-9")


def test_a_script_can_pipe_the_password(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("plum-ladder-9\n"))
    call_command("adduser", "viewer", "--role", "viewer", "--password-stdin")
    assert User.objects.get().check_password("plum-ladder-9")


@pytest.mark.parametrize(
    ("name", "role", "passwords", "cause"),
    [
        ("viewer", "boss", [], "invalid choice"),
        ("two words", "viewer", [], "valid username"),
        ("", "viewer", [], "blank"),
        ("x" * 151, "viewer", [], "at most 150"),
        ("viewer", "viewer", ["plum-ladder-9", "plum-ladder-8"], "differ"),
        ("viewer", "viewer", ["short", "short"], "too short"),
        ("viewer", "viewer", ["", ""], "empty"),
    ],
)
def test_bad_input_names_the_cause_and_adds_nobody(typed, name, role, passwords, cause):
    typed(*passwords)
    with pytest.raises(CommandError, match=cause):
        call_command("adduser", name, "--role", role)
    assert not User.objects.exists()


@pytest.mark.parametrize("name", ["viewer", "Viewer"])
def test_an_existing_account_is_left_alone(name):
    user = User.objects.create_user("viewer")
    with pytest.raises(CommandError, match="exists already"):
        call_command("adduser", name, "--role", "admin")
    assert not grants_of(user)
