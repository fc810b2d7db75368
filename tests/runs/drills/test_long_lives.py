"""Drills and the fixture, on workflows that use their own tables and continue as new."""

import itertools

import pytest

from runs.drills import runner
from runs.drills.harness import Harness
from runsconsole import workflow
from tests.support.own_tables import insert, rows


@pytest.fixture
def endless(engine):
    @workflow("endless")
    def endless(run, month: int = 1):
        run.transaction("Bill", insert, f"month {month}")
        run.publish("month", month)
        run.wait_any("News", "renew", "upgrade")
        run.continue_as_new(month=month + 1)

    return endless


def test_a_drill_needs_no_sandbox_for_a_transaction_and_leaves_an_endless_chain(endless):
    report = runner.drill(endless, signals={"upgrade": None}, sample=1)

    report.require_pass()
    assert report.drills["interruption"].trials >= 6
    assert any("first 3 turns" in note for note in report.notes)
    assert rows() == []


def test_a_drill_does_not_pass_what_follows_a_child_that_it_left_among_its_turns(engine):
    @workflow("polls")
    def polls(run):
        run.continue_as_new()

    @workflow("awaits")
    def awaits(run):
        run.child("Report", polls)
        run.transaction("Bill", insert, "never drilled")

    report = runner.drill(awaits, sample=1)

    assert report.verdict == "incomplete"
    assert any("What follows a child" in each for each in report.not_tried)


@pytest.mark.parametrize("key", [None, lambda: "one at a time"])
def test_a_child_that_is_left_among_its_turns_does_not_make_a_finding_of_its_sibling(engine, key):
    @workflow("polls", concurrency_key=key)
    def polls(run):
        run.sleep("Pause", 60)
        run.continue_as_new()

    @workflow("awaits two")
    def awaits(run):
        run.each("Reports", "ab", lambda item, _: item.child("Report", polls))

    report = runner.drill(awaits, sample=1)

    assert (report.verdict, report.findings) == ("incomplete", [])
    assert report.drills["interruption"].trials > 0
    assert any("What follows a child" in each for each in report.not_tried)


@pytest.mark.long
def test_in_a_drill_a_run_that_waits_for_a_once_name_goes_on_when_that_is_settled(engine, books):
    pay = books.effect("Pay", undo=False, once=lambda value, credential=None: f"pay:{value}")

    numbers = itertools.count()
    options = {"sandbox": True, "sample": 2, "reset": lambda: {"number": next(numbers)}}
    child = workflow("pays")(lambda run, number: run.effect("Pay", pay, number))

    @workflow("pays twice")
    def twice(run, number: int = 0):
        run.each("Copies", "ab", lambda item, _: item.child("Pay", child, number=number))

    assert runner.drill(twice, **options).findings == []


def test_the_fixture_follows_a_run_to_its_current_turn(endless):
    console = Harness()
    first = console.start(endless)

    turns = [console.signal(first, "renew", id=each).turn for each in "aab"]

    assert (turns, console.show(first)["published"]) == ([2, 2, 3], {"month": 3})
    assert rows() == ["month 1", "month 2", "month 3"]
