"""A new admin's first errands, and those of the person whom they add, in Chromium."""

import re

from playwright.sync_api import expect

from runs.authoring.workflows import registry
from runsconsole import workflow


def press(page, name):
    page.get_by_role("button", name=name).click()


def follow(page, name):
    page.get_by_role("link", name=name).first.click()


def log_in(page, name, password):
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password").fill(password)
    press(page, "Log in")


def choose_password(page, password):
    page.get_by_label("New password").fill(password)
    page.get_by_label("The same again").fill(password)


def test_an_account_is_added_changes_its_password_and_is_deactivated(
    admin, new_page, live_server, news
):
    workflow("rent")(lambda run: None)
    office, desk = new_page(), new_page()
    news()

    office.goto(live_server.url)
    log_in(office, "admin", "first password")
    follow(office, "Accounts")
    follow(office, "Add an account")
    office.get_by_label("Name", exact=True).fill("clerk")
    office.get_by_label("Operator: starts").check()
    choices = office.get_by_label("For", exact=True).get_by_role("option").all_inner_texts()
    assert choices == ["Every workflow", *sorted(registry)]
    office.get_by_label("For", exact=True).select_option(label="rent")
    choose_password(office, "plum-ladder-9")
    press(office, "Add the account")
    expect(office.get_by_text("Operator of rent", exact=True)).to_be_visible()

    desk.goto(live_server.url)
    log_in(desk, "clerk", "plum-ladder-9")
    follow(desk, "Your account")
    follow(desk, "Change your password")
    desk.get_by_label("Current password").fill("plum-ladder-9")
    choose_password(desk, "pear-bucket-4")
    press(desk, "Change the password")
    expect(desk.get_by_text("Changed your password")).to_be_visible()

    press(office, "Deactivate")
    expect(office.get_by_text("Deactivated the account clerk")).to_be_visible()
    desk.reload()
    expect(desk).to_have_url(re.compile("/login/"))
    assert news() == [
        "admin: Added the account clerk.",
        "admin: Gave clerk the operator role for rent.",
        "clerk: Changed the password of clerk.",
        "admin: Switched the account clerk off.",
    ]
