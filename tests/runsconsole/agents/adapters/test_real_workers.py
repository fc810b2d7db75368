"""All three adapters side by side in worker processes, which are killed with SIGKILL."""

import json
import os
import signal
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from tests.runsconsole.agents.adapters.kinds import KINDS, refund, refunded
from tests.runsconsole.agents.adapters.test_streams import events_in, responses
from tests.support import free_port, wait_until

pytestmark = [pytest.mark.long, pytest.mark.timeout(1800)]

PATIENCE, FOLLOWERS = 600, 30
START = """
import json
from django.contrib.auth import get_user_model
from django.test import Client
from approvals.roles import grant
from runs.access import tokens
from runsconsole import client

grant(user := get_user_model().objects.create_user("operator"), "operator")
(browser := Client()).force_login(user)
runs = [client.start(name, dict(prompt=prompt))["id"] for name, prompt in {prompts!r}.items()]
cookies = [dict(name=each.key, value=each.value) for each in browser.cookies.values()]
print(json.dumps([runs, tokens.issue(user)[1], cookies]))
"""


def start(site, prompts, **env):
    site.env |= env | {
        "RUNSCONSOLE_WORKFLOWS": f"{__package__}.site_workflows",
        "PYTHONPATH": str(Path(__file__).parents[4]),
    }
    script = START.format(prompts=prompts)
    return json.loads(site.cli("shell", "-v", "0", "-c", script, timeout=PATIENCE).stdout)


def kill(worker):
    worker.kill()
    assert worker.wait() == -signal.SIGKILL


def finish(site):
    site.spawn("worker")
    moving = "SELECT 1 FROM runsconsole_run WHERE ended_at IS NULL AND needs_person_since IS NULL"
    wait_until(lambda: not site.query(moving), PATIENCE, interval=0.5)
    assert site.query("SELECT state FROM runsconsole_run") == [("recovered",)] * 3


def test_kills_in_a_model_call_and_before_and_after_a_write(site, chat, receiver):
    for number, name in enumerate(KINDS):
        calls = [refund(10 * number + 1), refund(10 * number + 2)]
        chat.script(name, ["I will refund both orders.", *calls], "Refunded.")
    chat.hold(0, 2)
    # The held requests arrive only when the test is over, as if they were lost.
    receiver.hold_before_commit(times=3)
    receiver.hold_after_commit(times=3, when=lambda write: write.body["order"] % 10 == 2)
    start(site, {name: name for name in KINDS}, MODEL_URL=chat.url, BANK_URL=receiver.url)

    for seen, count in [(chat.billed, 3), (receiver.requests, 3), (receiver.writes, 6)]:
        worker = site.spawn("worker")
        wait_until(lambda seen=seen, count=count: len(seen) == count, PATIENCE, interval=0.5)
        kill(worker)
        for gate in chat.gates.values():
            gate.release()
    finish(site)

    assert sorted(refunded(receiver)) == [1, 2, 11, 12, 21, 22]
    assert [chat.turns(name) for name in KINDS] == [[0, 0, 1]] * 3  # The first was cut off.


def answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False, timeout=60).is_success


@pytest.fixture
def llama():
    if not (model := os.environ.get("REAL_MODEL")):
        pytest.skip("REAL_MODEL names no GGUF file for llama-server.")
    port = free_port()
    options = f"--host 127.0.0.1 --port {port} --offline -np 3 -c 1536 -n 60 -t 1 --temp 0"
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(["llama-server", "-m", model, *options.split()], **quiet) as server:
        try:
            server.url = f"http://127.0.0.1:{port}/v1"
            wait_until(lambda: answers(f"{server.url}/health"), PATIENCE, interval=0.5)
            yield server
        finally:
            server.kill()


def test_a_real_models_text_is_shown_and_followed_through_a_kill(site, llama, page):
    prompt = "Write a long letter to a customer whose kettle came broken."
    runs, token, cookies = start(site, dict.fromkeys(KINDS, prompt), MODEL_URL=llama.url)
    address = f"http://127.0.0.1:{(port := free_port())}"
    site.spawn("web", "--port", port, "--processes", 1, env={"RUNSCONSOLE_WORKFLOWS": ""})
    headers = {"Authorization": f"Bearer {token}"}
    http = httpx.Client(base_url=address, headers=headers, trust_env=False, timeout=PATIENCE)
    followed = {run: [] for run in runs}

    def reconnect(run):
        last = {"Last-Event-ID": str(followed[run][-1]["id"] if followed[run] else 0)}
        followed[run] += events_in(http.get(f"/api/v1/runs/{run}/stream", headers=last).text)
        return "".join(event["text"] for event in followed[run])

    def let_write(pieces):
        """The model stands still in between, so that no response ends before the kill."""
        count = "SELECT 1 FROM runsconsole_stream_event GROUP BY run_id HAVING count(*) >= %s"
        llama.send_signal(signal.SIGCONT)
        wait_until(lambda: len(site.query(count, [pieces])) == 3, PATIENCE)
        llama.send_signal(signal.SIGSTOP)

    llama.send_signal(signal.SIGSTOP)
    worker = site.spawn("worker")
    wait_until(lambda: len(site.query("SELECT 1 FROM runsconsole_assumption")) == 3, PATIENCE)
    wait_until(lambda: answers(f"{address}/healthz"), PATIENCE, interval=0.5)
    page.context.add_cookies([each | {"url": address} for each in cookies])
    tabs = {run: page.context.new_page() for run in runs}
    for run, tab in tabs.items():
        tab.goto(f"{address}/runs/{run}/")
    for pieces in (1, 3):
        let_write(pieces)
        for run, tab in tabs.items():
            expect(tab.locator("#agent-writing .prose")).to_contain_text(reconnect(run).strip())

    with ExitStack() as followers:
        path, accept = f"/api/v1/runs/{runs[0]}/stream", {"Accept": "text/event-stream"}
        for _ in range(FOLLOWERS):
            assert followers.enter_context(http.stream("GET", path, headers=accept)).is_success
        assert tab.reload().ok
    kill(worker)
    llama.send_signal(signal.SIGCONT)
    finish(site)

    for run in runs:
        reconnect(run)
        (_, first), (whole, second) = responses(followed[run])
        assert (first, second) == ("dropped", "done")
        assert whole.strip() == http.get(f"/api/v1/runs/{run}").json()["result"].strip()
    http.close()
