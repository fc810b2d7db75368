"""The planner is a pure function of facts, so nothing here has a database."""

import pytest

from runs.models.causes import Cause
from runs.recovery.actions import ACTIONS
from runs.recovery.facts import Facts, Replay, Stopped, Written
from runs.recovery.options import Request
from runs.recovery.planner import plan


def stuck(cause, key="", detail=None, **facts):
    state = "failed" if key and cause == Cause.ERROR else "blocked"
    stopped = Stopped(cause, state, key and f"All[{key}]", key, "Post", "Post", detail or {})
    return Facts(stopped=(stopped,), causes={(cause, state): 1}, root_stuck=not key, **facts)


def write(state="unknown", **more):
    return Written("key-1", "Post", state, "Post", **more)


def legal(facts, request=None):
    return {
        name: each.tier for name, each in plan(ACTIONS, facts, request).items() if each.available
    }


def advice(facts):
    return [name for name, each in plan(ACTIONS, facts).items() if each.recommended]


IN_DOUBT = {"writes": (write(can_verify=True),), "unknown": 1}
ALWAYS = {"pause": 1, "cancel": 2, "terminate": 2, "restart": 2, "discard": 3}


@pytest.mark.parametrize(
    ("facts", "more", "advised"),
    [
        (Facts(state="waiting"), {}, []),
        (Facts(state="running"), {}, []),
        (stuck(Cause.UNAVAILABLE), {"resume": 1, "retry": 1}, ["retry"]),
        (stuck(Cause.CREDENTIAL), {"resume": 1, "retry": 1}, ["resume"]),
        (stuck(Cause.QUESTION), {"answer": 2}, ["answer"]),
        (stuck(Cause.BUDGET, budgets={"money": "5"}), {"change_rule": 3}, ["change_rule"]),
        (
            stuck(Cause.DRIFT, changed=("rates",)),
            {"resume": 1, "refresh": 1, "keep_frozen": 2},
            ["refresh"],
        ),
        (
            stuck(Cause.ERROR, "7"),
            {"resume": 1, "retry": 1, "skip": 2, "close_partial": 2},
            ["retry"],
        ),
        (
            stuck(Cause.ERROR, detail={"is_step": True, "has_default": True}),
            {"resume": 1, "retry": 1, "skip": 2, "override": 3},
            ["retry"],
        ),
        (
            stuck(Cause.UNKNOWN_EFFECT, **IN_DOUBT),
            {"verify": 1, "confirm_effect": 2, "restart": 3, "repeat_effect": 3},
            ["verify"],
        ),
        (
            stuck(Cause.UNKNOWN_EFFECT, writes=(write(),), unknown=1),
            {"confirm_effect": 2, "restart": 3, "repeat_effect": 3},
            ["confirm_effect"],
        ),
    ],
)
def test_the_facts_decide_the_legal_actions_their_tiers_and_the_advice(facts, more, advised):
    assert (legal(facts), advice(facts)) == (ALWAYS | more, advised)


@pytest.mark.parametrize(
    ("facts", "actions"),
    [
        (Facts("completed", ended=True), {}),
        (Facts("completed", ended=True, happened=1, undoable=1), {"roll_back": 3}),
        (Facts("failed_closed", ended=True), {"restart": 2}),
        (Facts("failed_closed", ended=True, restarted=True, happened=1, undoable=1), {}),
        (
            Facts("failed_closed", True, writes=(write(loose=True, can_verify=True),), unknown=1),
            {"verify": 1, "confirm_effect": 2, "restart": 3, "override": 3},
        ),
    ],
)
def test_an_ended_run_offers_only_what_still_makes_sense(facts, actions):
    assert legal(facts) == actions


@pytest.mark.parametrize(
    ("action", "facts", "given", "tier"),
    [
        ("replay", Facts(replay=Replay("Read", 2)), None, 1),
        ("replay", Facts(replay=Replay("Read", 2, effects=1)), None, 2),
        ("replay", Facts(replay=Replay("Read", 2, decisions=1)), None, 2),
        ("restart", Facts(happened=1), None, 3),
        ("restart", Facts(children=1), None, 3),
        ("restart", Facts(rules=frozenset({"limit"})), {"limit": 9}, 3),
        ("replace_input", Facts(rules=frozenset({"limit"})), {"path": "b"}, 2),
        ("replace_input", Facts(rules=frozenset({"limit"})), {"limit": 9}, 3),
    ],
)
def test_the_tier_follows_the_facts_not_the_button(action, facts, given, tier):
    assert legal(facts, Request(input=given))[action] == tier


def test_nothing_that_a_worker_may_hold_in_memory_is_changed_under_it():
    busy = Facts("running", replay=Replay("Read", 1), inputs={"n": 1}, changed=("rates",))
    options = plan(ACTIONS, busy)

    for name in ("replay", "replace_input", "refresh", "roll_back", "close_partial"):
        assert options[name].why_not == "A worker is advancing the run. Pause it first."
    assert "confirm_effect" not in legal(Facts("running", writes=(write("attempted"),)))


@pytest.mark.parametrize("cause", [Cause.UNKNOWN_EFFECT, Cause.UNPROVEN_ABSENT])
def test_neither_resume_nor_retry_gets_past_a_write_in_doubt(cause):
    options = plan(ACTIONS, stuck(cause, **IN_DOUBT))

    assert all("may have happened" in options[name].why_not for name in ("resume", "retry"))


@pytest.mark.parametrize("key", ["", "7"])
@pytest.mark.parametrize("cause", list(Cause))
def test_every_action_has_a_preview_or_a_reason_why_not(cause, key):
    options = plan(ACTIONS, stuck(cause, key, {"names": ["Post"]}, **IN_DOUBT))

    assert list(options) == list(ACTIONS)
    assert all(bool(each.summary) != bool(each.why_not) and each.who for each in options.values())
    assert sum(each.recommended for each in options.values()) <= 1


def test_a_preview_says_what_is_kept_and_what_is_lost():
    facts = Facts(
        items={"completed": 287, "pending": 24, "failed": 1},
        happened=289,
        undoable=287,
        in_place=(("Mail", 2, False), ("Post", 287, True)),
    )
    options = plan(ACTIONS, facts)

    assert "287 completed items." in options["terminate"].kept
    assert "25 unfinished items." in options["terminate"].lost
    assert options["roll_back"].lost == ["287 of Post."]
    assert options["roll_back"].kept == ["2 of Mail, which has no undo."]


def test_a_token_outlives_progress_but_not_another_persons_action():
    def token(**facts):
        return plan(ACTIONS, stuck(Cause.ERROR, "7", **facts))["skip"].token

    assert token() == token(items={"completed": 5}) != token(interventions=1)
