"""A model's text on its way to followers: the client, server-sent events, and the page."""

import json
import re
import threading
from contextlib import ExitStack, contextmanager

import httpx
import pytest
from django.db import connections
from django.urls import reverse

from ledger.common import text
from ledger.models import Budget
from runs import testing
from runs.api import following
from runs.starting import start
from runsconsole import client, workflow
from tests.runs.api.world import Caller
from tests.runsconsole.agents.adapters.kinds import (
    KINDS,
    PROMPT,
    flow_of,
    refund,
    refunded,
    support_agent,
)
from tests.support import wait_until

SAID = "The kettle is on its way."
one_kind = pytest.mark.parametrize("kind", [KINDS["agents"]], ids=["agents"])


def responses(events):
    """The text of each response, and how it ended."""
    found = {}
    for event in events:
        said, _ = found.get(event["response"], ("", None))
        end = None if event["event"] == "text" else event["event"]
        found[event["response"]] = said + event["text"], end
    return list(found.values())


def events_in(body):
    return [json.loads(data) for data in re.findall(r'^data: ({".*)', body, re.MULTILINE)]


@contextmanager
def writing(chat, words):
    """A worker is at work, and its model has stopped after so many words."""

    def work():
        try:
            testing.work()
        finally:
            connections.close_all()

    chat.script(PROMPT, SAID)
    gate, worker = chat.hold(0, words), threading.Thread(target=work)
    worker.start()
    try:
        gate.wait()
        yield
    finally:
        gate.release()
        worker.join()


def test_text_is_followed_and_shown_before_its_response_ends(engine, chat, support, request):
    run, browser = start(support()), request.getfixturevalue("client")
    browser.force_login(engine.operator)
    events, first = client.stream(run.pk, timeout=60), []

    with writing(chat, 2):
        while responses(first) != [("The kettle ", None)]:
            first.append(next(events))
        for page in ("run", "writing"):
            shown = browser.get(reverse(f"runsconsole:{page}", args=[run.pk]))
            assert "The kettle </p>" in shown.text

    rest = list(client.stream(run.pk, after=first[-1]["id"]))
    assert responses(first + rest) == [(SAID, "done")]
    assert {event["agent"] for event in rest} == {"support"}


def test_a_response_that_breaks_off_is_dropped_and_asked_for_again(engine, chat, support):
    chat.script(PROMPT, SAID)
    chat.breaks = 1

    run = engine.run(support())

    assert run.result == json.dumps(SAID), run.summary
    *dropped, whole = responses(client.stream(run.pk))
    assert (whole, chat.turns(PROMPT)) == ((SAID, "done"), [0, 0])
    assert all(end == "dropped" for _, end in dropped)


@pytest.mark.parametrize("refusal", [400, 500, "ignore"])
def test_a_server_that_cannot_stream_is_asked_plainly(engine, chat, receiver, support, refusal):
    chat.script(PROMPT, refund(7), SAID)
    chat.on_stream = refusal

    run = engine.run(support())

    assert (run.state, run.result) == ("completed", json.dumps(SAID)), run.summary
    assert (refunded(receiver), chat.streams_asked) == ([7], 1)
    assert responses(client.stream(run.pk)) == [(SAID, "done")]


@pytest.mark.parametrize(
    ("extra", "method"), [("agents", "request"), ("openai-agents", "get_response")]
)
def test_a_model_that_changes_its_plain_request_alone_is_not_streamed(engine, chat, extra, method):
    durable, seen = KINDS[extra].durable(chat.url, []), []
    stock = type(durable.agent.model)

    async def audited(self, *args, **kwargs):
        seen.append(method)
        return await getattr(stock, method)(self, *args, **kwargs)

    durable.agent.model.__class__ = type("Audited", (stock,), {method: audited})
    chat.script(PROMPT, SAID)

    assert engine.run(flow_of(KINDS[extra], durable)).result == json.dumps(SAID)
    assert (seen, chat.streams_asked) == ([method], 0)


def test_a_stream_that_just_stops_is_not_taken_for_the_response(engine, chat, receiver, support):
    chat.script(PROMPT, [SAID, refund(7)], "Done.")
    chat.stops_after = 2

    run = engine.run(support())

    assert (run.result, refunded(receiver)) == ('"Done."', [7]), run.summary
    kept = [each for each in responses(client.stream(run.pk)) if each[1] != "dropped"]
    assert kept == [(SAID, "done"), ("Done.", "done")]


def test_a_budget_gets_the_servers_counts_if_its_streams_have_none(engine, chat, support):
    chat.script(PROMPT, refund(7), refund(8), "Done.")
    chat.on_stream = "uncounted"

    assert engine.run(support({"tokens": 10_000})).state == "completed"
    assert (chat.streams_asked, chat.turns(PROMPT)) == (1, [0, 1, 2])
    assert int(Budget.objects.get().spent) > 200


@pytest.mark.both_databases
@one_kind
@pytest.mark.parametrize(
    ("moment", "ends"), [("before_checkpoint", ["dropped", "done"]), ("after_checkpoint", ["done"])]
)
def test_a_response_is_dropped_only_if_it_was_not_recorded(engine, chat, support, moment, ends):
    chat.script(PROMPT, SAID)
    run = start(support())

    engine.crash(moment, "Model call (support)")
    engine.settle(run)

    assert responses(client.stream(run.pk)) == [(SAID, end) for end in ends]


@one_kind
def test_a_secret_that_comes_in_pieces_reaches_no_follower(engine, chat, support, monkeypatch):
    monkeypatch.setattr(text, "_secrets", {"kettle is on": "token"})
    run = start(support())

    with writing(chat, 3):
        assert next(client.stream(run.pk, timeout=60))["text"] == "The "

    assert "kettle" not in responses(client.stream(run.pk))[0][0]


@one_kind
def test_a_follower_goes_on_to_the_next_turn_of_a_run(engine, kind, chat, receiver):
    durable = support_agent(kind, chat.url, receiver.url)
    chat.script(PROMPT, SAID)

    @workflow("turns")
    def flow(run, left: int = 1):
        durable.run(run, PROMPT)
        if left:
            run.continue_as_new(left=left - 1)

    assert responses(client.stream(engine.run(flow).pk)) == [(SAID, "done")] * 2


@one_kind
def test_a_follower_that_reconnects_gets_nothing_twice(engine, chat, support):
    run, caller = start(support()), Caller(engine.operator)
    path = f"/runs/{run.pk}/stream"

    with writing(chat, 2):
        first = wait_until(lambda: events_in(caller.get(path).text))
    reply = caller.http.get(f"/api/v1{path}", headers={"Last-Event-ID": str(first[-1]["id"])})

    events = first + events_in(reply.text)
    assert reply["Content-Type"] == "text/event-stream"
    assert responses(events) == [(SAID, "done")]
    assert reply.text.endswith("event: end\ndata: {}\n\n")
    assert caller.get(path, after=events[-1]["id"]).status_code == 204
    assert caller.get(path, after="x").status_code == 400


@one_kind
def test_only_a_few_followers_keep_a_thread_of_the_web_server(engine, chat, support, live_server):
    run, token = start(support()), Caller(engine.operator).text
    headers = {"Authorization": f"Bearer {token}", "Accept": following.CONTENT_TYPE}
    url = f"{live_server.url}/api/v1/runs/{run.pk}/stream"

    with ExitStack() as stack:
        http = stack.enter_context(httpx.Client(headers=headers, trust_env=False, timeout=60))
        with writing(chat, 2):
            kept = [
                stack.enter_context(http.stream("GET", url)).iter_lines()
                for _ in range(following.KEPT_OPEN)
            ]
            assert all(":" in lines for lines in kept)  # which reads up to their first heartbeat

            late = http.get(url).text

        assert late.startswith("retry: 1000")
        assert "event: end" not in late
        assert all("event: end" in lines for lines in kept)
