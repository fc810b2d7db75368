import json

import pytest
from pydantic import TypeAdapter

from runs import starting
from runs.handoff import Handoff, as_markdown, handoff
from runs.handoff.schema import LISTED
from runs.lifecycle.signals import send_signal
from runsconsole import effect, workflow
from tests.support.statements import capturing_queries

pytestmark = pytest.mark.both_databases


@pytest.fixture
def payments():
    """Odd numbers lose their reply, and have no lookup."""

    @effect("Pay")
    def pay(op, number: int) -> int:
        if number % 2:
            raise TimeoutError
        return number

    pay.undo(lambda op, number: None)

    @workflow("payments", goal="Pay the suppliers.")
    def payments(run, count: int):
        run.assume("rate", lambda: 2)
        run.artifact("plan", "all of them", kind="deliverable")
        run.skip("line 9", "It is a total.")
        run.each("Payments", range(count), lambda item, n: item.effect("Pay", pay, n))

    return payments


def test_it_answers_what_a_newcomer_to_a_stopped_run_asks(engine, payments):
    found = handoff(engine.run(payments, count=3))

    assert (found["goal"], found["state"]) == ("Pay the suppliers.", "blocked")
    assert found["next_action"] == "manual_fix_required"
    assert [(b["step"], b["item"], b["cause"]) for b in found["blockers"]] == [
        ("Pay", "1", "unknown_effect")
    ]
    assert (found["last_checkpoint"]["name"], found["last_checkpoint"]["item"]) == ("Pay", "2")
    assert found["ledger"] == {"completed": 2, "skipped": 1, "failed": 0, "pending": 1}
    assert found["skipped_items"][0]["reason"] == "It is a total."
    assert [(e["happened"], e["in_doubt"]) for e in found["effects"]] == [(2, 1)]
    assert found["effects_in_doubt"][0]["arguments"] == '{"number": 1}'
    assert [(a["name"], a["condition"]) for a in found["artifacts"]] == [("plan", "complete")]
    tiers = {action["name"]: action["tier"] for action in found["actions"]}
    assert (tiers["confirm_effect"], tiers["repeat_effect"]) == (2, 3)
    assert "verify" not in tiers
    assert found["people"] == {"operators": ["operator"], "reviewers": ["reviewer"]}
    assert found["roll_back"]["possible"]


def test_it_is_plain_json_of_the_published_shape(engine, payments):
    run = engine.recover(engine.run(payments, count=2), "repeat_effect")
    found = handoff(run)
    assert [each["state"] for each in found["approvals"]] == ["used"]
    assert found["last_resume"]["counts"]["redone"] == 1
    assert TypeAdapter(Handoff).validate_json(json.dumps(found), strict=True) == found


def test_a_larger_run_takes_no_more_queries_and_gives_totals(engine, payments):
    queries = []
    for count in (4, 2 * LISTED + 10):
        run = engine.run(payments, count=count)
        with capturing_queries() as captured:
            found = handoff(run)
        queries.append(len(captured))
    assert queries[0] == queries[1]
    assert len(found["blockers"]) == len(found["effects_in_doubt"]) == LISTED
    assert found["totals"]["blockers"] == found["totals"]["effects_in_doubt"] == LISTED + 5
    assert "- And 5 more." in as_markdown(found)


def test_drift_shows_the_old_and_the_new_value_and_what_is_stale(engine):
    prices = {"desk": 100}

    @workflow("quote")
    def quote(run):
        run.assume("prices", lambda: dict(prices))
        run.step("Total", lambda: 100)
        run.wait_for("go")
        run.step("Order", lambda: None)

    run = engine.run(quote)
    prices["desk"] = 120
    send_signal(run.pk, "go")
    found = handoff(engine.settle(run))

    assert found["next_action"] == "source_changed"
    assert found["assumptions"][0]["changes"] == [{"where": "desk", "old": "100", "new": "120"}]
    assert "Total" in [call["name"] for call in found["stale"]]


def test_it_says_when_no_worker_is_left(engine, payments):
    run = starting.start(payments, {"count": 1})
    engine.crash("after_checkpoint")
    found = handoff(engine.reload(run))
    assert (found["state"], found["stalled"], found["worker_alive"]) == ("running", True, False)
    assert "No worker is alive" in as_markdown(found)


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("<img src=x>", r"\<img src=x\>"),
        ("![a](b) `c` *d* _e_ f_g", r"!\[a\](b) \`c\` \*d\* \_e\_ f_g"),
        ("a\n# heading", r"a \# heading"),
        ("1. first", r"1\. first"),
        ("--- rule", r"\--- rule"),
        ("https://example.org @all", r"https\://example.org \@all"),
        ("\x1b]0;title\x07", r"\\x1b\]0;title\\x07"),
    ],
)
def test_users_text_stays_text_in_markdown(engine, payments, text, written):
    run = starting.start(payments, {"count": 0}, goal=text)
    assert f"- {written}" in as_markdown(handoff(engine.reload(run))).splitlines()
