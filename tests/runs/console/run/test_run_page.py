import json
import re

import pytest

from approvals.models import Approval
from ledger.common import clock
from ledger.models import Artifact, AuditEvent
from runs import testing
from runs.recovery import decisions, service
from runs.recovery.options import Request
from runs.starting import start
from runsconsole import effect, workflow
from tests.runs.console.run.scenes import url, words
from tests.support.statements import capturing_queries

POLL = {"HX-Request": "true"}


def says(client, run, *parts):
    text = words(client.get(url("run", run.pk)))
    assert [part for part in parts if part not in text] == [], text
    return text


@pytest.mark.both_databases
def test_a_blocked_run_says_what_is_done_what_is_not_and_what_is_next(scenes, as_operator):
    run = scenes.invoices(5, INV_2="lost", INV_3="refused")

    says(
        as_operator,
        run,
        *("Post the March invoices", "A write may have happened", "Next action Look up the write"),
        *("3 of 5 completed in Invoices", "3 in place, 1 in doubt", "Post (INV-5)"),
        *("The supplier is not known", "line 9 A stray row", "Add up Pending"),
        *("Look up the write Recommended", "Reviewers: reviewer", "120 of 500 spent"),
    )
    link = url("action", run.pk, "confirm_effect") + "?step=Post&amp;item=INV-2"
    assert link in as_operator.get(url("run", run.pk)).text


def test_a_viewer_is_told_who_can_act(scenes, as_viewer):
    says(as_viewer, scenes.start("broken"), "No such column", "Traceback", "role: ask operator")


def test_a_retry_shows_its_attempt_and_next_time(scenes, as_viewer):
    run = start("flaky")
    testing.work()
    says(as_viewer, run, "Attempt 1 of 5", "Next try", "The rates service is down")


def test_drift_shows_both_values_and_what_is_stale(engine, scenes, as_viewer):
    run = scenes.start("publishing")
    says(as_viewer, run, "Who can approve? A reviewer: reviewer.")
    scenes.price = 12
    decisions.approve(Approval.objects.get().pk, engine.reviewer)

    says(as_viewer, engine.settle(run), "Source changed", "Recorded Now 10 12", "stale outputs")


def test_parent_and_child_link_to_each_other(scenes, as_viewer):
    parent = scenes.start("parent")
    child = parent.children.get()

    assert url("run", child.pk) in as_viewer.get(url("run", parent.pk)).text
    assert url("run", parent.pk) in as_viewer.get(url("run", child.pk)).text


def test_a_run_whose_worker_died_is_stalled_and_then_shows_the_crash(engine, scenes, as_viewer):
    run = start("ledgering", {"count": 2})
    engine.crash("after_outcome")

    assert "A worker is advancing it" not in says(as_viewer, run, "Stalled", "No worker is alive")
    says(as_viewer, engine.settle(run), "Recovered", "Crash", "The last resume")


def test_polling_stops_at_the_end_unless_a_write_is_in_doubt(engine, scenes, as_viewer):
    done = url("run", scenes.invoices(1).pk)
    doubtful = engine.recover(scenes.invoices(2, INV_2="lost"), "terminate")

    assert as_viewer.get(done, headers=POLL).status_code == 286
    assert "hx-trigger" not in as_viewer.get(done).text
    assert as_viewer.get(url("run", doubtful.pk), headers=POLL).status_code == 200
    says(as_viewer, doubtful, "A write may have happened", "May have happened")


def test_the_number_of_queries_does_not_grow_with_the_run(scenes, as_operator):
    def queries(count):
        trouble = {f"INV_{n}": "refused" for n in range(2, count, 2)}
        address = url("run", scenes.invoices(count, **trouble).pk)
        with capturing_queries() as captured:
            as_operator.get(address)
        return len(captured)

    assert queries(60) == queries(3)


def test_markup_stays_text_and_no_page_needs_inline_code(engine, scenes, as_operator):
    markup = '<b id="theirs">x</b>'
    broken = scenes.start("broken", markup, text=markup)
    release = scenes.start("publishing", markup, heading=markup)
    event = service.recover(broken.pk, Request("pause", markup), engine.operator).event

    for address in (
        url("run", broken.pk),
        url("receipt", broken.pk, event.number),
        url("action", broken.pk, "replace_input"),
        url("artifact", release.pk, Artifact.objects.get().pk),
        url("review", Approval.objects.get().pk),
        url("reviews"),
    ):
        page = as_operator.get(address).text
        assert "&lt;b id=" in page
        assert not any(part in page for part in ("<b id=", " style=", "<style", "<script>"))


def test_an_artifact_is_compared_and_downloaded_within_its_run(engine, scenes, as_viewer):
    run = scenes.start("publishing")
    decisions.send_back(Approval.objects.get().pk, engine.reviewer, "One more line.")
    engine.settle(run)
    newest = Artifact.objects.get(version=2)
    address = url("artifact", run.pk, newest.pk)

    assert "+One more line." in words(as_viewer.get(address, {"compare": 1}))
    assert as_viewer.get(address, {"compare": "x"}).status_code == 404
    file = as_viewer.get(url("download", run.pk, newest.pk))
    assert file["Content-Disposition"] == 'attachment; filename="Notes.txt"'
    assert file.content.decode() == newest.body
    assert as_viewer.get(url("download", scenes.start("signal").pk, newest.pk)).status_code == 404


def test_the_hand_off_is_downloaded_in_both_forms(scenes, as_viewer):
    run = scenes.invoices(2, INV_2="held")

    assert json.loads(as_viewer.get(url("handoff_json", run.pk)).content)["state"] == "blocked"
    assert "different amounts" in as_viewer.get(url("handoff_markdown", run.pk)).text


def test_the_timeline_folds_idle_time_and_pages_back(engine, scenes, as_viewer):
    run = scenes.start("question")
    clock.move(3 * 86400)
    for _ in range(12):
        engine.recover(engine.recover(run, "pause"), "resume")
    assert AuditEvent.objects.count() > 40

    assert (
        "Started the run"
        not in says(as_viewer, run, "3 days folded", "Older history").split("Earlier events")[1]
    )
    assert "Older history" not in words(as_viewer.get(url("run", run.pk), {"before": 5}))


def test_a_long_goal_is_shown_whole(scenes, as_viewer):
    goal = "Check each host. " * 30 + "Then tell the team."
    says(as_viewer, scenes.start("signal", goal), goal)


@pytest.mark.both_databases
def test_progress_says_what_a_wait_or_a_check_is_and_which_draft_was_sent_back(
    engine, scenes, as_viewer
):
    says(as_viewer, scenes.start("signal"), "Wait for the signal paid Waiting")
    run = scenes.start("publishing")
    decisions.send_back(Approval.objects.get().pk, engine.reviewer, "One more line.")
    engine.settle(run)
    scenes.price = 12
    decisions.approve(Approval.objects.get(state="pending").pk, engine.reviewer)

    says(as_viewer, engine.settle(run), "Check the assumption price Blocked")
    steps = as_viewer.get(url("run", run.pk)).context["steps"].rows
    assert [step.name for step in steps if step.word == "Sent back"] == ["Check the notes"]


@pytest.mark.parametrize(
    ("old", "new", "brief"),
    [("a" * 40, "b" * 40, f"{'a' * 12}… {'b' * 12}…"), ("a" * 40, "a" * 39 + "b", "a" * 39 + "b")],
)
def test_a_change_is_shown_in_brief_and_again_before_it_is_accepted(
    engine, scenes, as_operator, old, new, brief
):
    scenes.price = old
    run = scenes.start("publishing")
    scenes.price = new
    decisions.approve(Approval.objects.get().pk, engine.reviewer)
    page = as_operator.get(url("run", engine.settle(run).pk))

    assert brief in words(page)
    assert re.search(r'<details id="changes-\d+">', page.text)
    for action in ("refresh", "keep_frozen"):
        assert brief in words(as_operator.get(url("action", run.pk, action)))


def test_only_the_kind_of_write_that_is_in_doubt_is_said_to_be(engine, as_viewer):
    @effect("Book the room")
    def book(op):
        return 1

    @effect("Send the invitation", no_lookup=True)
    def invite(op):
        raise TimeoutError

    @workflow("inviting", budgets={"tokens": 20_000})
    def inviting(run):
        run.spend("tokens", 1500)
        run.effect("Book", book)
        run.effect("Invite", invite)

    says(
        as_viewer,
        engine.run(inviting),
        *("Book the room: 1 in place.", "Send the invitation: 1 in place or in doubt."),
        "1,500 of 20,000 spent",
    )


def test_a_kept_source_is_said_at_the_top_and_a_cut_list_of_changes_says_so(
    engine, scenes, as_operator
):
    scenes.price = dict.fromkeys("abcdefghijk", 1)

    @workflow("pricing")
    def pricing(run):
        run.assume("prices", lambda: scenes.price)
        run.sleep("Wait", 60)
        run.step("Add up", lambda: 1)

    run = engine.run(pricing)
    scenes.price = dict.fromkeys("abcdefghijk", 2)
    testing.skip_time(61)
    run = engine.settle(run)

    preview = words(as_operator.get(url("action", run.pk, "keep_frozen")))
    assert "These are the first 10 changes." in preview
    run = engine.recover(run, "keep_frozen")
    says(as_operator, run, "a source that has changed", "keep prices as recorded, although it has")
