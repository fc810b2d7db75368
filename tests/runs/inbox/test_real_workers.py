"""Bulk recovery with worker processes, a real kill, and a browser."""

import re
import signal
import socket
import time

import pytest

from tests.support import free_port, wait_until

WORKFLOWS = """
    import os
    from runsconsole import effect, workflow

    @effect("Post")
    def post(op, number: int, token):
        token.reveal()
        with open(os.path.join(os.environ["RUNSCONSOLE_HOME"], "posted"), "a") as file:
            file.write(f"{number}\\n")

    @workflow("guarded")
    def guarded(run, number: int):
        run.effect("Post", post, number, run.secret("accounts-token"))
"""
START = """
from django.contrib.auth import get_user_model
from django.db import transaction
from approvals.roles import grant
from runs.worker.loop import drain
from runs.starting import start

operator = get_user_model().objects.create_user("operator", password="a long passphrase")
grant(operator, "operator")
with transaction.atomic():
    for number in range({count}):
        start("guarded", {{"number": number}}, auto="none")
drain()
"""
RESTART_ALL = """
from runs.bulk import confirmation, selections, queue
from runs.models import Run

bulk = selections.of_runs(operator, "restart", Run.objects.all(), "All runs")
queue.work_off(bulk)
confirmation.confirm(bulk.pk, operator, [2], "The token is gone for good.")
"""


def count(site, table, where):
    return site.query(f"SELECT count(*) FROM runsconsole_{table} WHERE {where}")[0][0]


def test_a_bulk_action_survives_kills_and_takes_no_action_twice(any_site):
    site, runs = any_site, 60
    site.write_workflows(WORKFLOWS)
    site.cli("shell", "-c", START.format(count=runs) + RESTART_ALL)

    done = 0
    for _ in range(2):
        worker = site.spawn("worker")
        while count(site, "bulk_entry", "state = 'done'") < done + 3:
            assert worker.poll() is None
            time.sleep(0.01)
        worker.send_signal(signal.SIGKILL)
        worker.wait()
        done = count(site, "bulk_entry", "state = 'done'")
        assert done < runs
        assert count(site, "run", "restart_of_id IS NOT NULL") == done
    for worker in [site.spawn("worker", "--until-idle") for _ in range(2)]:
        assert worker.wait(120) == 0

    assert count(site, "bulk_entry", "state = 'done'") == runs
    assert count(site, "audit_event", "kind = 'action'") == runs
    assert count(site, "run", "restart_of_id IS NOT NULL") == runs


@pytest.mark.parametrize("runs", [12, pytest.param(500, marks=pytest.mark.long)])
def test_the_runs_on_one_credential_are_finished_in_at_most_five_clicks(server_site, page, runs):
    from playwright.sync_api import expect

    site, port = server_site, free_port()
    site.write_workflows(WORKFLOWS)
    site.cli("shell", "-c", START.format(count=runs), timeout=240)
    site.spawn("up", "--port", port)
    wait_until(lambda: listens(port), 60)
    clicks = []
    page.expose_function("clicked", lambda: clicks.append(1))
    page.add_init_script("addEventListener('pointerdown', () => clicked(), true)")
    page.goto(f"http://127.0.0.1:{port}/")

    page.get_by_label("Username").fill("operator")
    page.get_by_label("Password").fill("a long passphrase")
    page.get_by_role("button", name="Log in").click()
    group = page.get_by_role("region", name=f"{runs} runs wait on the credential accounts-token")
    group.get_by_label("New value").click()
    page.keyboard.type("the-renewed-token")
    group.get_by_role("button", name="Save and resume").click()
    expect(page.locator("#runs-now")).to_have_text(
        re.compile(rf"^\s*{runs} recovered\s*$"), timeout=200_000
    )

    assert len(clicks) == 3  # the login's included
    assert sorted(map(int, (site.home / "posted").read_text().split())) == list(range(runs))
    assert "the-renewed-token" not in site.logs()


@pytest.mark.long
def test_a_receipt_follows_real_workers_as_the_runs_stop_again_and_then_recover(server_site, page):
    from playwright.sync_api import expect

    site, port = server_site, free_port()
    site.write_workflows(WORKFLOWS)
    site.cli("shell", "-c", START.format(count=3))
    site.spawn("up", "--port", port)
    wait_until(lambda: listens(port), 60)
    page.goto(f"http://127.0.0.1:{port}/")
    page.get_by_label("Username").fill("operator")
    page.get_by_label("Password").fill("a long passphrase")
    page.get_by_role("button", name="Log in").click()
    outcome = page.locator("#receipt [role=status]")

    page.get_by_role("button", name="Renewed elsewhere? Resume").click()
    page.get_by_role("button", name="Confirm").click()
    expect(outcome).to_have_text("3 still stopped")
    assert not (site.home / "posted").exists()
    page.get_by_role("link", name="Back to where you were").click()
    page.get_by_label("New value").fill("the-renewed-token")
    page.get_by_role("button", name="Save and resume").click()

    expect(outcome).to_have_text("3 done")
    assert sorted((site.home / "posted").read_text().split()) == ["0", "1", "2"]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
