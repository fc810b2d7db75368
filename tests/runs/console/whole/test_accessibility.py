"""axe in light and dark, the width at 390 px, planted markup and the browser's error log."""

import pytest

from runs.inbox import groups
from tests.runs.console.run.scenes import url
from tests.runs.console.whole import tour
from tests.runs.console.whole.long_lives import LongLives
from tests.support.people import Phone

# Between them, these have each shared component: cards, tables, tabs, forms, charts and notices.
MAIN_PAGES = (
    *("inbox", "search", "run unknown_effect", "writes", "action roll_back", "request review"),
    *("bulk preview", "start form", "metrics", "admin runs"),
)


def test_the_main_pages_have_no_fault(world, inspector):
    pages = tour.full(world)
    chosen = {name: pages[name] for name in MAIN_PAGES} | {"login": tour.empty()["login"]}

    assert not (faults := inspector.walk(chosen)), "\n".join(faults)


def test_the_first_page_of_an_empty_console_has_no_fault(inspector):
    assert inspector.walk({"inbox": tour.empty()["inbox"]}) == []


@pytest.mark.long
def test_no_page_of_an_empty_console_has_a_fault(inspector):
    assert not (faults := inspector.walk(tour.empty())), "\n".join(faults)


@pytest.mark.long
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("long_lives", [LongLives()], ids=["with long lives"])
def test_no_page_of_a_full_console_has_a_fault(world, long_lives, inspector):
    pages = tour.full(world) | long_lives.pages()
    if inspector.thorough:
        pages |= tour.variants(world)

    assert not (faults := inspector.walk(pages)), "\n".join(faults)


@pytest.mark.long
def test_no_page_of_a_second_factor_has_a_fault(inspector, people):
    phone, (before, after) = Phone(people["viewer"]), tour.second_factor()

    faults = inspector.walk(before)
    inspector.page.get_by_label("Code").fill(phone.code(1))
    with inspector.page.expect_navigation():
        inspector.page.keyboard.press("Enter")

    assert faults + inspector.walk(after) == []


def test_the_page_of_a_server_error_has_no_fault(inspector, monkeypatch):
    monkeypatch.setattr(groups, "inbox", lambda *args: 1 / 0)

    assert inspector.walk({"server error": ("viewer", url("inbox"))}) == []


def test_the_inspector_notices_each_kind_of_fault(inspector):
    inspector.open("nobody", url("login"))
    planted = f'<img id=planted><p style="color: red">x</p><table><td class=num>{"wide " * 99}'
    inspector.page.locator("main").evaluate("(main, html) => { main.innerHTML += html; }", planted)

    faults = " ".join(inspector.faults())

    for kind in ("image-alt", "px wide", "planted markup", "Content Security Policy"):
        assert kind in faults
