"""What an operator sees who types a number into the search box."""

import pytest
from playwright.sync_api import expect

from runs.starting import start
from tests.runs.console.whole.inspector import log_in
from tests.runs.search.test_matching import fill, keyed


@pytest.fixture
def search(page, live_server, desk):
    log_in(page, live_server.url, desk.engine.operator)

    def type_in(text):
        page.goto(f"{live_server.url}/runs/")
        box = page.get_by_label("Search runs, items and writes")
        box.fill(text)
        with page.expect_navigation():
            box.press("Enter")
        return page.locator("#findings .finding")

    return type_in


def test_the_invoice_in_doubt_shows_above_the_order_with_its_number(page, search, desk):
    desk.silent.add("INV-004713")
    desk.batch(["INV-004713"])
    fill(desk.batch(["ORD-4713"]), [f"ORD-{n}" for n in range(4700, 5000) if n != 4713])

    found = search("4713")

    expect(found).to_contain_text(["INV-004713", "ORD-4713"])
    expect(found.first).to_contain_text("May have happened")
    expect(found.last).to_contain_text("Completed")
    found.get_by_role("link", name="INV-004713", exact=True).click()
    expect(page.locator("#verdict")).to_have_text(
        "INV-004713 is stopped: “Post invoice” may have happened."
    )


def test_a_near_key_is_marked_and_other_spellings_and_inputs_are_found(page, search, engine):
    keyed(engine, "INV-047140", "INV-004711")
    start("single", {"number": "8801"})

    near = search("4714")
    expect(near).to_contain_text(["INV-047140 Near match"])
    expect(near).not_to_contain_text("Completed")
    expect(page.get_by_role("heading", name="No key matches exactly")).to_be_visible()

    expect(search("INV-4711")).to_contain_text(["INV-004711 Completed"])

    search("invoice 8801")
    expect(page.locator("#run-rows .matched")).to_contain_text(["Matched “8801” in its"])

    search("9999")
    expect(page.locator("#no-runs")).to_contain_text("There is no such item")
