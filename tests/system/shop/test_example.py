"""The example as its readers meet it: its source, its own tests, and its pages."""

import ast
import importlib
import re

import pytest
from playwright.sync_api import expect

from tests.support import wait_until
from tests.system.shop.site import SHOP, Shop

OURS = ("runsconsole", "runs", "approvals", "ledger", "tests", "pytest_runsconsole")
PUBLIC = ("runsconsole", "runsconsole.client", "runsconsole.effects")
IN_THE_MANUAL = {"runsconsole.embedding", "runs.urls"}


def names_used(tree):
    """Of each import, attribute of the client, and dotted path in a string."""
    for node in ast.walk(tree):
        match node:
            case ast.Import(names):
                yield from (each.name for each in names)
            case ast.ImportFrom(module, names):
                yield from (f"{module}.{each.name}" for each in names)
            case ast.Attribute(ast.Name("client"), name):
                yield f"runsconsole.client.{name}"
            case ast.Attribute(_, name) if re.match("_[a-z]", name):
                yield f"runsconsole.?.{name}"
            case ast.Constant(str(text)) if re.fullmatch(r"\w+(\.\w+)+", text):
                yield text


def test_it_uses_public_names_only():
    public = {f"{each}.{name}" for each in PUBLIC for name in importlib.import_module(each).__all__}
    used = {name for path in SHOP.rglob("*.py") for name in names_used(ast.parse(path.read_text()))}
    ours = {name for name in used if name.partition(".")[0] in OURS}

    assert {"runsconsole.workflow", "runsconsole.client.signal"} <= ours
    assert ours - public - {*PUBLIC, *IN_THE_MANUAL} == set()


@pytest.mark.timeout(1200)
@pytest.mark.parametrize("which", ["not fault", pytest.param("fault", marks=pytest.mark.long)])
def test_its_own_tests_pass(tmp_path, which):
    options = ("-p", "no:cacheprovider", "-p", "no:schemathesis", "-k", which)
    with Shop(tmp_path) as shop:
        assert " passed" in shop.cli("-m", "pytest", SHOP, *options, timeout=1100).stdout


@pytest.mark.long
@pytest.mark.timeout(900)
def test_the_manuals_tour_in_a_browser(tmp_path, new_page):
    def visit(name, path="/"):
        page = new_page()
        page.goto(shop.url + path)
        page.get_by_label("Username").fill(name)
        page.get_by_label("Password").fill(shop.password)
        page.get_by_role("button", name="Log in").click()
        return page

    def order(product):
        buyer.goto(shop.url)
        buyer.get_by_label(product).fill("1")
        buyer.get_by_role("button", name="Place the order").click()

    def sees(text):
        expect(buyer.locator("main")).to_contain_text(text)

    def sees_on_reload(text):
        wait_until(lambda: buyer.goto(shop.url) and text in buyer.content(), 120, interval=1)

    with Shop(tmp_path) as shop:
        shop.serve()
        buyer, driver = visit("backup-card"), new_page()
        order("Espresso machine")
        sees("Being checked by our staff")
        reviewer = visit("reviewer", "/console/reviews/")
        reviewer.get_by_role("link", name="Large order").first.click()
        reviewer.get_by_role("button", name="Approve").first.click()
        sees("On its way as parcel 1001")
        driver.goto(shop.carrier_url)
        driver.get_by_role("button", name="Deliver").click()
        sees("Delivered")
        sees("Paid: 649.00 EUR from card 4242.")

        order("Espresso beans")
        sees("On its way as parcel 1002")
        buyer.get_by_role("button", name="Cancel the order").click()
        sees("It has been refunded.")
        stranger = visit("good-card")
        assert stranger.goto(f"{shop.url}/orders/1/").status == 404
        assert shop.http.post("/webhooks/carrier/", json={"order": 1}).status_code == 403
        assert shop.webhook(order=1).status_code == 400

        buyer.goto(shop.url)
        buyer.get_by_role("button", name="Join the club").click()
        sees_on_reload("Month 1 is paid")
        shop.server.terminate()
        assert shop.server.wait(120) == 0
        assert shop.live_workers() == []
        shop.serve()
        buyer.get_by_role("button", name="Pay the next month now").click()
        sees_on_reload("Month 2 is paid")
        buyer.get_by_role("button", name="Leave the club").click()
        sees_on_reload("Your last subscription: ended.")

        made = [each for each in shop.at_stripe("charges") if each["paid"]]
        assert [each["amount"] - each["amount_refunded"] for each in made] == [64900, 0, 1900, 1900]
