import uuid
from urllib.parse import quote

import pytest
from django.db import connection
from django.test import Client

from approvals.roles import grant
from runs.console.urls import urlpatterns
from runs.console.views import run as overview
from tests.runs.console.run.scenes import client_of, url, words

IDS = ("run_id", "approval_id", "bulk_id", "schedule_id", "reconciliation_id")
SAMPLES = {"name": "retry", **dict.fromkeys(IDS, uuid.uuid4())}
ADDRESSES = [
    url(route.name, *(SAMPLES.get(name, 1) for name in route.pattern.converters))
    for route in urlpatterns
    if route.name not in ("login", "logout", "prometheus")  # The last one takes a token.
]
OWN_ACCOUNT = url("me")


def test_every_page_needs_a_login_and_a_role(engine):
    roleless = client_of(engine.user("new"))
    for address in ADDRESSES:
        assert Client().get(address).url == f"/login/?next={quote(address)}"
        if address.startswith(OWN_ACCOUNT):
            continue  # Everyone may change their own password, with a role or without.
        response = roleless.get(address)
        assert (response.status_code, "which new does not have" in words(response)) == (403, True)


def test_a_role_for_one_workflow_opens_no_other(engine, scenes):
    user = engine.user("limited")
    grant(user, "operator", workflows=("signal",))
    client, theirs = client_of(user), scenes.start("broken").pk

    assert client.get(url("run", scenes.start("signal").pk)).status_code == 200
    for address in (
        url("run", theirs),
        url("handoff_json", theirs),
        url("action", theirs, "retry"),
    ):
        assert "for the workflow broken" in words(client.get(address))


@pytest.mark.parametrize(
    ("login", "expected"),
    [("/in/", "/in/?next=/runs/x/%3Fpage%3D2"), ("//sso.test/", "//sso.test/?next=http%3A//")],
)
def test_an_expired_poll_sends_the_whole_page_to_the_hosts_login(settings, db, login, expected):
    settings.LOGIN_URL = login
    headers = {"HX-Request": "true", "HX-Current-URL": "http://testserver/runs/x/?page=2"}

    assert Client().get(url("reviews"), headers=headers)["HX-Redirect"].startswith(expected)
    assert Client().get(url("login")).url.startswith(login)


def test_only_the_consoles_own_responses_get_its_headers(as_viewer, settings):
    # As in another project, which has none of the stand-alone site's middleware.
    settings.MIDDLEWARE = [name for name in settings.MIDDLEWARE if name.startswith("django.")]
    response = as_viewer.get(url("reviews"))

    assert response["Cache-Control"] == "no-store"
    assert "default-src 'none'" in response["Content-Security-Policy"]
    assert "unsafe" not in response["Content-Security-Policy"]
    assert "Content-Security-Policy" not in as_viewer.get("/admin/login/")


def test_a_page_opens_no_transaction_under_atomic_requests(scenes, as_viewer, monkeypatch):
    run, seen, plan = scenes.start("signal"), [], overview.plan
    monkeypatch.setitem(connection.settings_dict, "ATOMIC_REQUESTS", True)
    monkeypatch.setattr(
        overview, "plan", lambda *f: seen.append(connection.in_atomic_block) or plan(*f)
    )

    as_viewer.get(url("run", run.pk))

    assert seen == [False]


def test_errors_get_pages_that_say_what_to_do(engine, scenes, monkeypatch):
    client = client_of(engine.operator, raise_request_exception=False)
    assert "There is no run with the id" in words(client.get(url("run", uuid.uuid4())))
    assert "no page at this address" in words(client.get("/nowhere/"))
    monkeypatch.setattr(overview, "plan", None)

    response = client.get(url("run", scenes.start("signal").pk))

    assert (response.status_code, "Recorded work is safe" in words(response)) == (500, True)


def test_logging_out_takes_a_post(as_viewer):
    assert as_viewer.get(url("logout")).status_code == 405
    assert as_viewer.post(url("logout")).url == url("login")
    assert as_viewer.get(url("reviews")).status_code == 302
