"""`key:START_KEY` in the place of an id, and signals that are sent twice."""

import io
import json

import pytest
from django.core.management import call_command

from approvals.roles import grant
from ledger.models import Signal
from runs import starting, testing
from runsconsole import client
from tests.runs.api.world import Caller
from tests.support.people import logged_in

KEY = "shop/order 7"
REF = f"key:{KEY}"


@pytest.fixture
def run(engine):
    flow = engine.deploy(lambda run: [run.wait_for("go"), run.wait_for("go")])
    return engine.settle(starting.start(flow, key=KEY))


def command(*args):
    call_command(*args, "--json", stdout=(out := io.StringIO()))
    return json.loads(out.getvalue())


def test_a_key_finds_its_run_in_the_client_the_commands_the_api_and_the_pages(engine, run):
    api, viewer = Caller(engine.operator), logged_in("viewer")

    assert client.show(REF)["id"] == command("show", REF)["id"] == str(run.pk)
    assert api.get(f"/runs/{REF}").json()["id"] == str(run.pk)
    assert api.get(f"/runs/{REF}/events").json() == client.events(run.pk)
    assert [each["id"] for each in client.list(q=REF)["runs"]] == [str(run.pk)]
    assert viewer.get(f"/runs/{REF}/").url == f"/runs/{run.pk}/"
    assert viewer.get("/runs/key:other/").status_code == 404
    assert api.get("/runs/key:other").status_code == 404


@pytest.mark.both_databases
@pytest.mark.parametrize("ref", ["key:", "key:shop", "key:\x00", "key:\ud800"])
def test_no_other_key_finds_it(engine, run, ref):
    engine.play(lambda run: None)
    with pytest.raises(client.NotFound):
        client.show(ref)


def test_a_key_tells_nothing_to_a_user_who_may_not_see_its_run(engine, run):
    outsider = engine.user("outsider")
    grant(outsider, "operator", workflows=("other",))

    with pytest.raises(client.NotFound, match="no run with the start key"):
        client.signal(REF, "go", user=outsider)


@pytest.mark.both_databases
def test_a_second_signal_with_an_id_is_accepted_and_dropped(engine, run):
    api = Caller(engine.operator)

    client.signal(REF, "go", 1, id=41)
    assert api.post(f"/runs/{REF}/signals", name="go", data=2, id="41").status_code == 202
    assert command("signal", REF, "go", "--data", "3", "--id", "41")["dropped"]
    assert not command("signal", REF, "go", "--data", "4", "--id", "42")["dropped"]

    assert engine.settle(run).result == "[1,4]"
    assert client.signal(REF, "go", id="41")["state"] == "completed"
    with pytest.raises(client.Refused, match="has ended"):
        client.signal(REF, "go", id="43")


def test_ids_belong_to_one_run(engine, run):
    other = starting.start("under test")
    for each in (run, other):
        client.signal(each.pk, "go", id="41")

    assert Signal.objects.count() == 2


def test_after_a_restart_the_key_follows_and_a_taken_signal_can_be_sent_again(engine, run):
    client.signal(REF, "go", 1, id="taken")
    testing.work()
    client.signal(REF, "go", 2, id="kept")

    engine.recover(run, "restart")
    client.signal(REF, "go", 2, id="kept")
    client.signal(REF, "go", 1, id="taken")
    testing.work()

    assert client.result(REF) == [2, 1]
