import signal

from playwright.sync_api import expect

from tests.runs.inbox.test_real_workers import listens
from tests.support import free_port, wait_until

PASSWORD = "correct horse battery"


def test_the_page_gives_one_answer_when_the_only_worker_is_killed(site, page):
    site.cli("adduser", "viewer", "--role", "viewer", "--password-stdin", input=PASSWORD)
    worker, port = site.spawn("worker"), free_port()
    site.spawn("runserver", "--noreload", f"127.0.0.1:{port}")
    wait_until(lambda: site.query("SELECT name FROM runsconsole_worker"))
    wait_until(lambda: listens(port))
    page.goto(f"http://127.0.0.1:{port}/workers/")
    page.get_by_label("Username").fill("viewer")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Log in").click()
    alive = page.locator("#worker-stats .stat").first
    expect(alive).to_have_text("1alive")

    worker.send_signal(signal.SIGKILL)
    worker.wait()
    page.reload()

    assert page.locator("#no-worker").is_visible()
    assert alive.text_content() == "0alive"
    assert "Its process is gone" in page.locator("#worker-rows").text_content()
