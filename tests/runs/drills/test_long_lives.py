"""Drills and the fixture, on workflows that use their own tables and continue as new."""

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


def test_the_fixture_follows_a_run_to_its_current_turn(endless):
    console = Harness()
    first = console.start(endless)

    turns = [console.signal(first, "renew", id=each).turn for each in "aab"]

    assert (turns, console.show(first)["published"]) == ([2, 2, 3], {"month": 3})
    assert rows() == ["month 1", "month 2", "month 3"]
