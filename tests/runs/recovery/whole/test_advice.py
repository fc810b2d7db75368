"""Once its cause is mended, a stop ends if people do what the console recommends."""

from collections import Counter

import pytest

from approvals.models import Approval
from runs.console.presenters import summary
from runs.models import Run
from runs.models.causes import Cause
from runs.recovery import advice, decisions, service
from runs.recovery.actions import ACTIONS
from runs.recovery.options import Request
from runs.recovery.planner import plan
from runs.recovery.queries import gather
from tests.runs.recovery.whole.scenes import OTHERS, PLACES, Scene


def follow_advice(scene, run):
    """Take the recommended action, after checking that the words agree with it."""
    engine, facts = scene.engine, gather(run, Request())
    options = plan(ACTIONS, facts)
    said = summary.next_step(run, facts, options)
    best = next((each for each in options.values() if each.recommended), None)
    if best is None:
        return said.advice
    assert f"“{best.label}”" in said.advice
    tiers = {"Safe to retry": 1, "Source changed": 1, "Needs approval": 3}
    assert said.name == best.label or tiers[said.name] == best.tier
    about = {"cause": advice.narrowed_to(facts)}
    if choices := service.options(run, scene.request(best, **about))[best.name].choices:
        about |= {"step": choices[0][0], "items": tuple(filter(None, choices[0][1:]))}
    receipt = service.recover(run.pk, scene.request(best, **about), engine.operator)
    if receipt.approval:
        decisions.approve(receipt.approval.pk, engine.reviewer)
    return best.name


def check_that_advice_ends_it(engine, kind, place):
    scene = Scene(engine, f"-{kind}", place)
    run = scene.at(kind)
    assert run.cause == kind or kind in OTHERS, run.summary
    for_an_operator = run.needs_person_since and run.state != "awaiting_approval"

    scene.mend()
    taken = follow_advice(scene, engine.reload(run))
    if kind == "child_failed":  # Its advice is about another run.
        assert taken.startswith("Open the child run and restart it")
        engine.recover(run.children.get(), "restart")
    elif for_an_operator:
        assert taken in ACTIONS, (kind, taken)
    run = engine.settle(run)
    if kind in ("approval_expired", "approval_rejected") and not run.ended_at:
        run = engine.approve(run)

    assert (bool(run.ended_at), run.cause) == (True, ""), (kind, taken, run.summary)
    made = Counter(scene.books.values + scene.stock.values) - Counter(scene.books.reversed)
    assert max(made.values()) == 1, kind


def test_for_every_cause_the_recommended_action_ends_the_stop(engine):
    """A new cause fails here until `Scene` has a method of its name."""
    for cause in Cause:
        check_that_advice_ends_it(engine, cause.value, "run")


@pytest.mark.long
@pytest.mark.parametrize("place", PLACES)
def test_it_does_so_wherever_the_stop_is(engine, place):
    placed = [cause.value for cause in Cause if cause.value in vars(Scene) and place != "run"]
    for kind in (*placed, *(each for each in OTHERS if each != "mixed")):
        check_that_advice_ends_it(engine, kind, place)


def test_a_run_with_many_stops_gets_to_its_end_by_one_piece_of_advice_for_each(engine):
    scene = Scene(engine, troubles=("error", "held", "no_lookup", "unknown_effect", "rejected"))
    run, taken = scene.at("mixed"), []
    scene.mend()

    while not run.ended_at and len(taken) < 6:
        taken.append(follow_advice(scene, run))
        run = engine.settle(run)

    assert sorted(taken) == ["confirm_effect", "retry", "retry", "skip", "verify"]
    assert (run.state, Run.objects.count(), Approval.objects.count()) == ("partial_complete", 1, 0)
    assert len(scene.books.values) == len(set(scene.books.values)) == 4
