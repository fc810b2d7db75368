"""The embedding page, followed in a new project with its own users, login and commands."""

import html
import re
import time
from contextlib import suppress

import httpx
import pyotp
import pytest

from tests.support import free_port, wait_until
from tests.system.embedding.host import EMAIL, PASSWORD, Host

PREFIX = "/ops/console/"


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    with Host(tmp_path_factory.mktemp("host")) as host:
        host.create().follow_the_manual_s_python()
        host.run_id = host.follow_the_manual_s_commands()[2]
        yield host


@pytest.fixture(scope="module")
def address(host):
    port = free_port()
    host.spawn("manage.py", "runserver", "--noreload", f"127.0.0.1:{port}")

    def answers():
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/door/", trust_env=False, timeout=60)

    wait_until(answers, 120)
    return f"http://127.0.0.1:{port}"


@pytest.fixture
def visitor(address):
    with httpx.Client(base_url=address, follow_redirects=True, trust_env=False, timeout=60) as http:
        yield http


def links(page):
    return [html.unescape(link) for link in re.findall(r'(?:href|src)="([^"#]+)', page.text)]


def submit(visitor, page, **typed):
    hidden = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page.text))
    return visitor.post(page.url, data=hidden | typed).raise_for_status()


def log_in(visitor):
    door = visitor.get(PREFIX)
    assert "Staff door" in door.text
    return submit(visitor, door, username=EMAIL, password=PASSWORD)


def test_a_run_is_recovered_through_the_pages_under_a_prefix(host, visitor):
    inbox = log_in(visitor)
    run = visitor.get(next(link for link in links(inbox) if link.endswith(f"{host.run_id}/")))
    assert "notice.txt is missing" in run.text

    (host.folder / "notice.txt").write_text("The office is shut on Friday.")
    submit(visitor, visitor.get(next(link for link in links(run) if "/retry/" in link)))
    host.manage("runsconsole", "worker", "--until-idle")

    after = visitor.get(run.url).text
    assert "To staff: The office is shut on Friday." in after
    assert host.query("SELECT state FROM runsconsole_run") == [("recovered",)]
    actors = host.query("SELECT DISTINCT actor FROM runsconsole_audit_event WHERE by_person")
    assert actors == [(EMAIL,)]


def test_every_link_stays_under_the_prefix_and_answers(host, visitor):
    first = [log_in(visitor), visitor.get(f"{PREFIX}runs/{host.run_id}/")]

    found = {link for page in first for link in links(page) if link.startswith("/")}

    assert any(link.endswith(".css") for link in found)
    for link in found:
        assert link.startswith((PREFIX, "/static/"))
        assert visitor.get(link).status_code == 200, link


def test_the_api_comes_with_the_same_include(host, visitor):
    token = host.manage("runsconsole", "token", "create", EMAIL).stdout.strip()
    header = {"Authorization": f"Bearer {token}"}

    listed = visitor.get(f"{PREFIX}api/v1/runs", headers=header)

    assert [run["id"] for run in listed.json()["runs"]] == [host.run_id]
    assert visitor.get(f"{PREFIX}api/v1/runs").json()["code"] == "unauthenticated"
    assert visitor.post(f"{PREFIX}api/v1/runs", headers=header, json={}).status_code == 400
    assert f"{PREFIX}api/v1/runs" in visitor.get(f"{PREFIX}api/v1/openapi.json").json()["paths"]


def test_the_project_keeps_its_commands_and_gains_one(host):
    script = """
from django.core.management import call_command, get_commands
print([name for name, app in get_commands().items() if app.startswith(("runs", "ledger", "appr"))])
call_command("start")
call_command("worker")
call_command("check", fail_level="WARNING")
call_command("makemigrations", check=True)
call_command("runsconsole", "list", "--json")
"""
    printed = host.manage("shell", "-v0", "-c", script).stdout

    assert printed.startswith("['runsconsole']\nthe project's own\nthe project's own\n")
    assert host.run_id in printed
    settings = {"DJANGO_SETTINGS_MODULE": "mysite.settings"}
    assert "announce" in host.cli("-m", "runsconsole", "show", host.run_id, env=settings).stdout


def test_accounts_stay_the_projects_and_a_second_factor_follows_its_login(host, visitor):
    """Last in this file, since it leaves the person with a second factor."""
    host.manage("runsconsole", "grant", EMAIL, "--role", "admin")
    log_in(visitor)
    people = visitor.get(f"{PREFIX}people/")
    own = visitor.get(next(link for link in links(people) if re.search("people/.{36}/$", link)))
    assert "belong to the project" in own.text
    assert [visitor.get(PREFIX + to).status_code for to in ("people/add/", "me/password/")] == [
        403
    ] * 2
    assert visitor.get(f"{PREFIX}people/7x/").status_code == 404
    roles = {"name": EMAIL, "roles": "reviewer", "workflow": ":announce"}
    assert (
        "now reviewer of announce"
        in submit(visitor, visitor.get(f"{PREFIX}people/grant/"), **roles).text
    )

    offer = visitor.get(f"{PREFIX}me/second-factor/")
    phone = pyotp.TOTP(re.search(r"(?:[A-Z2-7]{4} ){7}[A-Z2-7]{4}", offer.text)[0].replace(" ", ""))
    submit(visitor, offer, code=phone.now())
    visitor.cookies.clear()
    asked = log_in(visitor)

    assert asked.url.path == f"{PREFIX}me/code/"
    assert submit(visitor, asked, code=phone.at(int(time.time()) + 30)).url.path == PREFIX


def test_the_manual_warns_that_django_takes_the_driver_that_the_package_brings():
    from django.db.backends.postgresql import psycopg_any

    from tests.system.embedding.host import MANUAL

    assert psycopg_any.is_psycopg3
    assert "If your project uses psycopg2, this changes its driver" in MANUAL.read_text()
