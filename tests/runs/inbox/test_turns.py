"""A run that keeps continuing as new does not slip away from a page or a bulk action."""

import re

import pytest

from runs.lifecycle.finders import find_run
from runs.starting import start
from runsconsole import client

ENDS = [("cancel", "failed_closed"), ("terminate", "failed_closed"), ("pause", "paused")]


@pytest.fixture
def first(engine):
    flow = engine.deploy(lambda run: [run.wait_for("go"), run.continue_as_new()])
    return engine.settle(start(flow, key="poll"))


def next_turn(desk):
    client.signal("key:poll", "go")
    desk.work()


@pytest.mark.parametrize(("action", "state"), ENDS)
def test_a_page_that_is_some_turns_old_still_stops_it(desk, first, action, state):
    address = f"/runs/{first.pk}/actions/{action}/"
    next_turn(desk)
    token = re.search(r'name="token" value="(\w+)"', desk.operator.get(address).text)[1]
    assert client.preview(first.pk, action)["token"] == token
    next_turn(desk)

    receipt = desk.operator.post(address, {"token": token, "reason": "Not wanted."})
    desk.work()

    last = find_run("key:poll")
    assert (last.turn, last.state) == (3, state)
    assert receipt.url.startswith(f"/runs/{last.pk}/receipts/")


def test_such_a_page_is_refused_if_someone_has_acted_on_the_current_turn(desk, engine, first):
    token = client.preview(first.pk, "cancel")["token"]
    next_turn(desk)
    client.recover("key:poll", "pause", user=engine.operator)

    with pytest.raises(client.Refused, match="changed since you looked"):
        client.recover(first.pk, "cancel", user=engine.operator, reason="No.", token=token)


def test_a_bulk_cancel_follows_it(desk, first):
    next_turn(desk)
    bulk = desk.preview("cancel", run=[first.pk])
    next_turn(desk)

    desk.confirm(bulk)
    desk.work()

    last = find_run("key:poll")
    assert (last.turn, last.state) == (3, "failed_closed")
    assert f"/runs/{last.pk}/" in desk.operator.get(f"/bulk/{bulk.pk}/").text
