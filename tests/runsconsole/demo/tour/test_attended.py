import json
import os
import signal
import socket

import pytest
from playwright.sync_api import expect

from tests.support.waiting import wait_until


def start_demo(site, *options):
    demo = site.spawn("demo", "--port", 0, "--no-examples", "--json", *options)
    wait_until(lambda: "Your turn" in demo.log.read_text() or demo.poll() is not None, 180)
    (line,) = [line for line in demo.log.read_text().splitlines() if line.startswith("{")]
    return demo, json.loads(line)


def log_in(page, told, role):
    page.goto(told["url"])
    page.locator("[name=username]").fill(told["logins"][role]["name"])
    page.locator("[name=password]").fill(told["logins"][role]["password"])
    page.get_by_role("button", name="Log in").click()
    return page.get_by_role("complementary", name="Demo guide")


def numbers(site):
    lines = (site.home / "sandbox" / "postings.jsonl").read_text().splitlines()
    return sorted(json.loads(line)["number"] for line in lines)


def press_ctrl_c(site, demo):
    os.killpg(demo.pid, signal.SIGINT)
    assert demo.wait(90) == 0
    assert "Traceback" not in demo.log.read_text()
    assert site.live_workers() == []
    sandbox = int((site.home / "sandbox" / "address").read_text().rpartition(":")[2])
    with socket.socket() as probe:
        assert probe.connect_ex(("127.0.0.1", sandbox)) != 0


def test_a_short_story_is_finished_in_the_browser(site, new_page):
    invoices = [f"INV-{number:04}" for number in range(1, 13)]
    rows = ["Invoice number,Amount", *(f"{number},10.50" for number in invoices)]
    (site.folder / "few.csv").write_text("\n".join(rows))
    demo, told = start_demo(site, "--invoices", "few.csv")

    finish_in_the_browser(site, new_page, told, invoices)
    press_ctrl_c(site, demo)


@pytest.mark.long
def test_the_story_survives_a_restart_and_is_finished_in_the_browser(site, new_page):
    demo, first = start_demo(site)
    for part in ("kill -9", "Another worker took over", "was lost", "the lookup is down"):
        assert part in demo.log.read_text()
    assert len(numbers(site)) == 311
    press_ctrl_c(site, demo)
    demo, told = start_demo(site)
    assert told["run"] == first["run"]

    finish_in_the_browser(site, new_page, told, [f"INV-{number:04}" for number in range(1, 313)])
    press_ctrl_c(site, demo)


def finish_in_the_browser(site, new_page, told, invoices):
    operator = new_page()
    guide = log_in(operator, told, "operator")
    guide.get_by_role("link", name="Ask to repeat the write").click()
    operator.get_by_label("Reason").fill("Accounts does not have it.")
    operator.get_by_role("button", name="Ask for approval").click()
    expect(guide).to_contain_text("log in as reviewer")
    assert len(numbers(site)) == len(invoices) - 1

    reviewer = new_page()
    log_in(reviewer, told, "reviewer").get_by_role("link", name="Open the request").click()
    reviewer.get_by_role("button", name="Approve", exact=True).click()

    expect(guide).to_contain_text("The story is over")
    expect(guide).to_contain_text("was sent again, and is posted once")
    assert numbers(site) == invoices
    assert site.query("SELECT state FROM runsconsole_run") == [("recovered",)]
