"""Drills of workflows that handle their own trouble, and the fixture's part in testing them."""

from runsconsole import step, workflow
from tests.support.books import Books


def paying(post):
    def flow(run):
        with run.saga():
            run.effect("Pay", post, 1)

    return flow


def test_a_drill_cancels_a_saga_and_so_runs_its_undo(drilled):
    books = Books()
    drilled(paying(books.effect(lookup_keeps=0))).require_pass()
    assert books.reversed == [1]


def test_a_drill_finds_an_undo_that_does_not_work(drilled):
    post = Books().effect(lookup_keeps=0)
    post.undo(lambda op, *_: 1 / 0)
    report = drilled(paying(post))
    assert report.verdict == "failed"
    assert all("~undo" in each.where for each in report.findings)


def test_a_fallback_that_a_fault_brings_about_is_no_finding(drilled):
    @step(attempts=1)
    def rate():
        return "live"

    def flow(run):
        try:
            return run.catching().step("Rate", rate)
        except Exception:
            return "cached"

    drilled(flow).require_pass()


def test_the_fixture_cancels_a_run(runs_console):
    books = Books()
    post = books.effect()

    @workflow("cancelled in a test")
    def flow(run):
        with run.saga():
            run.effect("Pay", post, 1)
            run.wait_for("go")

    run = runs_console.recover(runs_console.start(flow), "cancel")
    assert (run.state, books.reversed) == ("failed_closed", [1])
